// The rule form: the parts that its action needs, values to pick from, and the draft's effect.

import { $, $$, element, formValues, pageOf, post, refresher, send } from "./shared.js";

const PAUSE_MILLISECONDS = 300;
const NO_OPERAND = ["same_as_viewed", "other_than_viewed"];

const [form, tryOn] = [$("#rule"), $("#try-on")];
const refresh = refresher($("#effect"), (error) => element("p", { className: "notice" }, error.message));
const suggest = refresher($("#suggestions"), () => "");
let pause;

function showRelevantParts() {
  const { action, target } = form.elements;
  for (const part of $$("[data-actions]")) part.hidden = !part.dataset.actions.split(" ").includes(action.value);
  for (const part of $$("[data-target]")) part.hidden = part.dataset.target !== target.value;
  for (const input of $$("[type=number]")) input.disabled = Boolean(input.closest("[hidden]")); // or it is validated
  for (const row of $$(".condition")) $(".chips", row).hidden = NO_OPERAND.includes($$("select", row)[1].value);
}

function showEffect() {
  const draft = formValues(form);
  draft.set("try_on", tryOn.value);
  refresh(async (signal) => (await pageOf(await post("/console/rule/effect", draft, { signal }))).body.childNodes);
}

function changed() {
  showRelevantParts();
  clearTimeout(pause);
  pause = setTimeout(showEffect, PAUSE_MILLISECONDS);
}

function suggestValues(input) {
  const field = input.closest(".condition")?.querySelector("select").value;
  suggest(async (signal) => {
    if (!field) return [];
    const query = new URLSearchParams({ field, typed: input.value });
    const values = await (await send(`/console/rule/values?${query}`, { signal })).json();
    return values.map((value) => element("option", { value }));
  });
}

function addChips(input, values) {
  for (const value of values.map((each) => each.trim()).filter(Boolean)) {
    const chip = $("#chip").content.firstElementChild.cloneNode(true);
    Object.assign($("input", chip), { name: input.name, value });
    $("span", chip).textContent = value;
    $("button", chip).ariaLabel = `Remove ${value}`;
    input.before(chip);
  }
  input.value = "";
  suggestValues(input);
  changed();
}

/** Listens to the boxes where values are typed, those of conditions added later too. */
function onValueBox(type, handle) {
  form.addEventListener(type, (event) => event.target.matches(".chips > input") && handle(event.target, event));
}

onValueBox("focusin", suggestValues);
onValueBox("input", (input, { inputType }) => {
  const wasPicked = !inputType || inputType === "insertReplacementText";
  if (wasPicked) addChips(input, [input.value]);
  else suggestValues(input);
});
onValueBox("keydown", (input, event) => {
  if (event.key !== "Enter") return;
  event.preventDefault();
  addChips(input, [input.value]);
});
onValueBox("paste", (input, event) => {
  const values = event.clipboardData.getData("text").split(/[\r\n\t]+/);
  if (values.length < 2) return;
  event.preventDefault();
  addChips(input, values);
});

form.addEventListener("click", (event) => {
  const button = event.target.closest("button[type=button]");
  if (!button) return;
  if (button.matches(".add")) {
    button.before(button.nextElementSibling.content.cloneNode(true));
    $("select", button.previousElementSibling).focus();
  } else {
    const next = button.matches(".remove") ? $(".add", button.closest(".conditions")) : button.closest(".chips").lastElementChild;
    button.closest(".chip, .condition").remove();
    next.focus();
  }
  changed();
});
form.addEventListener("input", changed);
tryOn.addEventListener("input", changed);

if (!form.elements.id.value) form.elements["when.time_zone"].value ||= Intl.DateTimeFormat().resolvedOptions().timeZone;
showRelevantParts();
showEffect();
