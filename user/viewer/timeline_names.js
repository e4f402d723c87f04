// The names beside the timeline's rows. Only the visible ones exist.
import { button, byId, element, keyed, refill, titled } from "./dom.js";
import { formatCounted, formatValue } from "./format.js";

const INDENT_PX = 9;
const MOST_INDENTS = 6;

/** @typedef {import("./timeline_rows.js").TimelineRow} TimelineRow */

export class TimelineNames {
  /** @param {import("./session.js").Session} session */
  constructor(session) {
    this.session = session;
    /** @type {Map<TimelineRow, HTMLElement>} */
    this.elements = new Map();
  }

  /**
   * Keeps the elements of rows that stay visible, and so the keyboard's focus.
   * @param {TimelineRow[]} rows
   * @param {number} scrollTop
   */
  draw(rows, scrollTop) {
    const list = byId("names");
    const kept = rows.flatMap((row) => this.elements.get(row) ?? []);
    this.elements = new Map(
      rows.map((row) => [row, this.elements.get(row) ?? nameElement(this.session, row)]),
    );
    const wanted = [...this.elements.values()];
    if (kept.length) {
      for (const child of [...list.children])
        if (!kept.some((each) => each === child)) child.remove();
      list.prepend(...wanted.slice(0, wanted.indexOf(kept[0])));
      list.append(...wanted.slice(wanted.indexOf(kept[0]) + kept.length));
    } else {
      refill(list, ...wanted);
    }
    list.style.translate = `0 ${-scrollTop}px`;
    this.mark();
  }

  mark() {
    const { interval } = this.session.store.state;
    const picked = this.session.pickedIds();
    const found = this.session.explorer.found();
    const waker = this.session.capture.threads[interval[0]]?.spans.wakers[interval[1]];
    for (const [row, { classList }] of this.elements) {
      if (row.cpu) continue;
      const isPicked = threadsOf(row).every(({ id }) => picked.has(id));
      const isWaker = row.drawn.some(({ id }) => id === waker);
      classList.toggle("picked", isPicked);
      classList.toggle(
        "matched",
        row.drawn.some(({ facts }) => found?.[facts.label]),
      );
      classList.toggle("waker", isWaker);
    }
  }
}

/** @param {TimelineRow} row */
function threadsOf({ thread, process }) {
  return thread ? [thread] : process.threads;
}

/**
 * @param {import("./session.js").Session} session
 * @param {TimelineRow} row
 */
function nameElement(session, row) {
  const { process, thread, counter } = row;
  if (counter) return counterName(row, counter);
  if (row.cpu) {
    const name = element("span.cpu-name", `CPU ${row.cpu.cpu}`);
    return positionName(element("div.name-row", element("span.fold"), name), row, false);
  }
  const threads = threadsOf(row);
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
  const hasMore = thread?.zones.length || thread?.marks || process.counters.length;
  const foldable = !thread || (alone && hasMore);
  const fold = button(".fold", () => session.toggleCollapsed(process), folded ? "▸" : "▾");
  const id = thread ? `thread-${thread.id}` : `process-${process.id}`;
  const isPinned = threads.every((each) => session.store.state.pinned.includes(each.id));
  const pin = button("", () => session.toggleRows("pinned", threads), isPinned ? "unpin" : "pin");
  const hide = button("", () => session.toggleRows("hidden", threads), "hide");
  const made = element(
    isPinned ? "div.name-row.on-top" : "div.name-row",
    foldable ? keyed(titled(fold, "Fold or unfold"), `fold-${process.id}`) : element("span.fold"),
    keyed(titled(pick, process.command), id),
    element("span.row-tools", keyed(pin, `pin-${id}`), keyed(hide, `hide-${id}`)),
  );
  return positionName(made, row, Boolean(thread) && !alone);
}

/**
 * @param {TimelineRow} row
 * @param {import("./marks.js").Counter} counter
 */
function counterName(row, { name, low, high }) {
  const range = element("span.id", `${formatValue(low)} to ${formatValue(high)}`);
  const made = element("div.name-row.counter", element("span.fold"), element("span", name), range);
  return positionName(titled(made, name), row, true);
}

/**
 * @param {HTMLElement} made
 * @param {TimelineRow} row
 * @param {boolean} underHeading
 */
function positionName(made, { top, process }, underHeading) {
  const indents = Math.min(process.depth, MOST_INDENTS) + Number(underHeading);
  made.style.top = `${top}px`;
  made.style.paddingLeft = `${indents * INDENT_PX}px`;
  return made;
}
