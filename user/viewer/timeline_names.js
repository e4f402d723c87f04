// The names beside the timeline's rows. Only those in view exist.
import { button, byId, element, keyed, refill, titled } from "./dom.js";
import { formatCounted } from "./format.js";
import { matcher } from "./search.js";

const INDENT_PX = 9;
const MOST_INDENTS = 6;

/** @typedef {import("./timeline_rows.js").TimelineRow} TimelineRow */

/**
 * @param {import("./session.js").Session} session
 * @param {TimelineRow[]} rows
 * @param {number} scrollTop
 */
export function drawNames(session, rows, scrollTop) {
  const { search, interval } = session.store.state;
  const picked = session.pickedIds();
  const matches = search ? matcher(search) : () => false;
  const waker = session.capture.threads[interval[0]]?.spans.wakers[interval[1]];
  const names = rows.map((row) => {
    const threads = row.thread ? [row.thread] : row.process.threads;
    const made = nameElement(session, row, threads);
    made.classList.toggle(
      "picked",
      threads.every(({ id }) => picked.has(id)),
    );
    made.classList.toggle("matched", matches(row.thread?.name ?? row.process.name));
    made.classList.toggle(
      "waker",
      row.drawn.some(({ id }) => id === waker),
    );
    made.style.top = `${row.top - scrollTop}px`;
    return made;
  });
  refill(byId("names"), ...names);
}

/**
 * @param {import("./session.js").Session} session
 * @param {TimelineRow} row
 * @param {import("./thread.js").Thread[]} threads
 */
function nameElement(session, { process, thread }, threads) {
  const alone = process.threads.length === 1;
  const detail = thread ? (alone ? process.subject : "") : formatCounted(threads.length, "thread");
  const pick = element(
    "button.pick",
    element(thread && !alone ? "span" : "b", thread?.name ?? process.name),
    element("span.detail", detail),
    element("span.id", String(thread?.facts.tid ?? process.pid)),
  );
  pick.addEventListener("click", (event) => {
    session.pick(threads, event.shiftKey || event.ctrlKey || event.metaKey);
  });
  const folded = session.store.state.collapsed.includes(process.id);
  const foldable = !thread || (alone && thread.zones.length > 0);
  const fold = button(".fold", () => session.toggleCollapsed(process), folded ? "▸" : "▾");
  const made = element(
    "div.name-row",
    foldable ? keyed(titled(fold, "Fold or unfold"), `fold-${process.id}`) : element("span.fold"),
    keyed(titled(pick, process.command), thread ? `thread-${thread.id}` : `process-${process.id}`),
  );
  const indents = Math.min(process.depth, MOST_INDENTS) + (thread && !alone ? 1 : 0);
  made.style.paddingLeft = `${indents * INDENT_PX}px`;
  return made;
}
