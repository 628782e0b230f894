// Live progress of jobs, and the upload of a feed.

import { $, $$, acceptDrops, complain, formValues, pageOf, post, send } from "./shared.js";

const POLL_MILLISECONDS = 1500;

async function follow() {
  const live = $("#live");
  if (!live.hasAttribute("data-busy")) return;
  await new Promise((resolve) => setTimeout(resolve, POLL_MILLISECONDS));
  try {
    if (!document.hidden) {
      const fresh = $("#live", await pageOf(await send(location.href)));
      const focused = $$("a", live).indexOf(document.activeElement);
      live.replaceWith(fresh);
      $$("a", fresh)[focused]?.focus({ preventScroll: true });
    }
  } catch (error) {
    complain(error);
  }
  follow();
}

function offerUpload(form) {
  const { file } = form.elements;
  acceptDrops(file);
  file.addEventListener("change", () => ($("#feed-name").textContent = file.files[0]?.name ?? "Choose a file"));
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    const [button, body, order] = [$("button", form), new FormData(), formValues(form)];
    body.append("file", file.files[0]);
    order.delete("file");
    Object.assign(button, { disabled: true, textContent: "Uploading…" });
    try {
      location.assign((await (await post(`${form.action}?${order}`, body)).json()).url);
    } catch (error) {
      complain(error);
    }
    Object.assign(button, { disabled: false, textContent: "Upload" });
  });
}

follow();
if ($("#upload")) offerUpload($("#upload"));
