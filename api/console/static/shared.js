// What every page's script needs: requests, messages and dropped files.

export const $ = (selector, within = document) => within.querySelector(selector);
export const $$ = (selector, within = document) => [...within.querySelectorAll(selector)];

/** A console request. It throws the server's own words for anything but success. */
export async function send(url, { headers, ...options } = {}) {
  const token = $("meta[name=csrf-token]").content;
  const response = await fetch(url, { ...options, headers: { ...headers, "X-CSRF-Token": token } }).catch((error) => {
    throw error.name === "AbortError" ? error : new Error("The server cannot be reached.");
  });
  if (response.ok) return response;
  const problem = await response.json().catch(() => ({}));
  throw new Error(problem.detail ?? `The server answered ${response.status}.`);
}

export const post = (url, body, options) => send(url, { method: "POST", body, ...options });

export const formValues = (form) => new URLSearchParams(new FormData(form));

/** The server's HTML, which its templates have escaped. */
export async function pageOf(response) {
  return new DOMParser().parseFromString(await response.text(), "text/html");
}

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** Fills `region` from `load(signal)`. A newer call cancels an older one, so a slow answer never wins. */
export function refresher(region, showError) {
  let latest;
  return async (load) => {
    latest?.abort();
    const { signal } = (latest = new AbortController());
    region.ariaBusy = "true";
    let children;
    try {
      children = await load(signal);
    } catch (error) {
      children = [showError(error)];
    }
    if (signal.aborted) return;
    region.replaceChildren(...children);
    region.ariaBusy = "false";
  };
}

export function toast(text, tone, undo) {
  const close = () => $("#toast").replaceChildren();
  const button = (label, action) => element("button", { onclick: () => (close(), action?.()) }, label);
  const buttons = [...(undo ? [button("Undo", undo)] : []), button("Close")];
  $("#toast").replaceChildren(element("div", { className: `notice ${tone}` }, element("span", {}, text), ...buttons));
}

export const complain = (error) => toast(error.message, "bad");

/** A file dropped anywhere on the page goes into `input`, as if it had been chosen there. */
export function acceptDrops(input) {
  const mark = (dragging) => document.body.classList.toggle("dragging", dragging);
  const onFiles = (type, handle) =>
    document.addEventListener(type, (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      handle(event);
    });
  onFiles("dragover", () => mark(true));
  onFiles("dragleave", () => mark(false));
  onFiles("drop", (event) => {
    mark(false);
    input.files = event.dataTransfer.files;
    input.dispatchEvent(new Event("change"));
  });
}
