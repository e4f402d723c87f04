import { showCapture } from "./capture_page.js";
import { showDiff } from "./diff_page.js";
import { byId } from "./dom.js";
import { unpackPayload } from "./payload.js";

async function start() {
  const payload = await unpackPayload(byId("payload").textContent ?? "");
  const isDiff = payload.has("diff");
  byId("payload").remove();
  document.body.className = isDiff ? "diff" : "capture";
  (isDiff ? showDiff(payload) : showCapture(payload)).render();
  document.body.dataset.ready = "yes";
}

/** @param {unknown} error */
function explainFailure(error) {
  document.body.className = "loading";
  byId("status").textContent =
    `This page cannot be shown (${error}). If it was cut short on its way here, export it ` +
    "again; otherwise use a browser from 2023 or later.";
}

// The data follows the script, so that a page which is cut short can still say so.
addEventListener("DOMContentLoaded", () => start().catch(explainFailure));
