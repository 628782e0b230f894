// The preview: its query, a dropped photo, and pinning or hiding from a card.

import { $, $$, acceptDrops, complain, element, formValues, pageOf, post, refresher, send, toast } from "./shared.js";

const [form, results, dialog, chooser] = [$("#query"), $("#results"), $("#card-dialog"), $("#photo")];
const { product, words, placement, time_zone: timeZone } = form.elements;
const cardForm = $("form", dialog);
const refresh = refresher(results, (error) => element("p", { className: "notice bad", role: "alert" }, error.message));

// The server keeps no photo, so the page holds it and sends it with each query.
let photo = null;

function setPhoto(file) {
  if (photo) URL.revokeObjectURL(photo.url);
  photo = file ? { file, url: URL.createObjectURL(file), person: "" } : null;
}

async function show() {
  const query = new URLSearchParams([...formValues(form)].filter(([, value]) => value));
  if (!query.has("date")) query.delete("time_zone");
  history.replaceState(null, "", `?${query}`);
  await refresh(async (signal) => {
    if (!photo) return $("#results", await pageOf(await send(`?${query}`, { signal }))).childNodes;
    const body = new FormData();
    body.append("photo", photo.file);
    query.set("person", photo.person);
    const page = await pageOf(await post(`${form.action}/photo?${query}`, body, { signal }));
    $("#query-photo", page).append(element("img", { src: photo.url, alt: "Your photo" }));
    for (const part of $$("#query-photo, #drop-photo", page)) part.hidden = false;
    return page.body.childNodes;
  });
}

function ask(action, card) {
  const fields = cardForm.elements;
  const viewed = $("#subject").dataset.viewed;
  const [onPage, everywhere] = fields.reach;
  fields.action.value = action;
  fields.id.value = card.dataset.id;
  fields.viewed.value = viewed;
  fields.placement.value = placement.value;
  onPage.disabled = !viewed;
  (viewed ? onPage : everywhere).checked = true;
  $("#position").hidden = fields.position.disabled = action !== "pin";
  $("#this-page").textContent = `On this product’s page${placement.value ? `, in “${placement.value}”` : ""}`;
  $("#card-heading").textContent = `${action === "pin" ? "Pin" : "Hide"} ${$(".card-name", card).textContent}`;
  dialog.showModal();
}

async function saveRule() {
  dialog.close();
  const { id, version, name, warnings } = await (await post(cardForm.getAttribute("action"), formValues(cardForm))).json();
  const undo = () => post("/console/rule/delete", new URLSearchParams({ id, version })).then(show, complain);
  await show();
  results.focus({ preventScroll: true });
  toast([`Saved “${name}”.`, ...warnings].join(" "), warnings.length ? "warn" : "good", undo);
}

timeZone.value ||= Intl.DateTimeFormat().resolvedOptions().timeZone;
$("#zone").textContent = `· ${timeZone.value}`;
acceptDrops(chooser);

chooser.addEventListener("change", () => {
  setPhoto(chooser.files[0]);
  chooser.value = product.value = "";
  show();
});
product.addEventListener("input", () => {
  words.value = "";
  setPhoto(null);
});
words.addEventListener("input", () => (product.value = ""));
$(".options").addEventListener("change", show);
form.addEventListener("submit", (event) => {
  event.preventDefault();
  show();
});
results.addEventListener("click", (event) => {
  const control = event.target.closest("button, #choices a");
  if (!control) return;
  if (control.dataset.action) return ask(control.dataset.action, control.closest(".card"));
  event.preventDefault();
  if (control.dataset.person) photo.person = control.dataset.person;
  else if (control.id === "drop-photo") setPhoto(null);
  else product.value = control.closest(".card").dataset.id;
  show().then(() => results.focus({ preventScroll: true }));
});
cardForm.addEventListener("submit", (event) => {
  event.preventDefault();
  saveRule().catch(complain);
});
$("#cancel").addEventListener("click", () => dialog.close());
