// The review queue: labels from the keyboard or the toolbar, for the current card or all selected ones, with undo.

import { $, $$, complain, post } from "./shared.js";

const cards = $$("#queue .card");
const checkbox = (card) => $("input", card);
const selected = () => cards.filter((card) => checkbox(card).checked);
const labels = new Map();
const undoSteps = [];
let current = cards[0];
let saving = Promise.resolve(); // one request at a time, in the order of the keys

function moveTo(card, { focus = true } = {}) {
  current.classList.remove("current");
  current = card ?? current;
  current.classList.add("current");
  if (focus) current.focus();
}

function showTally() {
  const count = selected().length;
  $("#tally").textContent = `${$$(".labelled").length} of ${cards.length} labelled${count ? `, ${count} selected` : ""}`;
  Object.assign($("#all"), { checked: count === cards.length, indeterminate: count > 0 && count < cards.length });
  $("#undo").ariaDisabled = String(!undoSteps.length);
}

async function save(overrides) {
  const headers = { "Content-Type": "application/json" };
  const { before, after } = await (await post("/console/review/labels", JSON.stringify({ overrides }), { headers })).json();
  for (const saved of after) {
    const card = cards.find((each) => each.dataset.id === saved.id);
    labels.set(card, saved);
    const text = [saved.age_band, saved.gender].filter(Boolean).map((value) => $(`[data-value=${value}]`).dataset.text).join(", ");
    Object.assign($(".flag", card), { textContent: text, hidden: !text });
    card.classList.toggle("labelled", Boolean(text));
  }
  return before;
}

function inTurn(step) {
  saving = saving.then(step).catch(complain).then(showTally);
}

/** Our guess, but for any part that has just been given. */
function guess(card) {
  const given = labels.get(card);
  return { age_band: given?.age_band ?? card.dataset.ageBand, gender: given?.gender ?? (card.dataset.gender || null) };
}

/** `parts(card)` gives what to say of each. */
function label(parts, { movesOn }) {
  const chosen = selected().length ? selected() : [current];
  inTurn(async () => {
    const overrides = await save(chosen.map((card) => ({ id: card.dataset.id, ...parts(card) })));
    undoSteps.push({ card: chosen[0], overrides });
  });
  if (!movesOn) return;
  for (const card of chosen) checkbox(card).checked = false;
  moveTo(cards[cards.indexOf(chosen.at(-1)) + 1]);
}

function undo() {
  inTurn(async () => {
    const step = undoSteps.at(-1);
    if (!step) return;
    await save(step.overrides);
    undoSteps.pop();
    moveTo(step.card);
  });
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || !event.target.closest("#queue, #toolbar")) return;
  const columns = cards.filter((card) => card.offsetTop === cards[0].offsetTop).length;
  const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns }[event.key];
  const button = $$("[aria-keyshortcuts]").find((each) => each.ariaKeyShortcuts === event.key.toUpperCase());
  if (step) moveTo(cards[cards.indexOf(current) + step]);
  else if (event.key === " " && event.target === current) checkbox(current).click();
  else if (!button) return;
  else if (!event.repeat) button.click();
  event.preventDefault();
}

function start() {
  for (const button of $$("[data-part]")) {
    const { part, value } = button.dataset;
    button.addEventListener("click", () => label(() => ({ [part]: value }), { movesOn: part === "age_band" }));
  }
  $("#confirm").addEventListener("click", () => label(guess, { movesOn: true }));
  $("#undo").addEventListener("click", undo);
  $("#all").addEventListener("change", ({ target }) => {
    for (const card of cards) checkbox(card).checked = target.checked;
    showTally();
  });
  $("#queue").addEventListener("change", showTally);
  $("#queue").addEventListener("focusin", ({ target }) => moveTo(target.closest(".card"), { focus: false }));
  document.addEventListener("keydown", onKey);
  moveTo(current);
  showTally();
}

if (cards.length) start();
