// What the keyboard does in the timeline.
import { flip } from "./controls.js";
import { byId } from "./dom.js";
import { clamp } from "./format.js";
import { countUpTo } from "./thread.js";

const ZOOM_STEP = 1.6;
const PAN_STEP = 0.2;

/**
 * Arrows move among spans and threads, Enter follows a wait to its waker, and Space picks.
 * @param {import("./timeline.js").Timeline} timeline
 * @param {KeyboardEvent} event
 */
export function pressTimelineKey(timeline, event) {
  const { session } = timeline;
  const [id, span] = session.store.state.interval;
  const thread = session.capture.threads[id];
  if (event.target !== timeline.scroller || event.altKey) return;
  if (!thread && session.zone() && event.key.startsWith("Arrow"))
    moveAmongZones(session, event.key);
  else if (!thread && event.key.startsWith("Arrow")) moveAcross(timeline, 0);
  else if (event.key === "ArrowLeft") session.chooseSpan(thread, span - 1, false);
  else if (event.key === "ArrowRight") session.chooseSpan(thread, span + 1, false);
  else if (event.key === "ArrowUp") moveAcross(timeline, -1);
  else if (event.key === "ArrowDown") moveAcross(timeline, 1);
  else if (event.key === "Enter") session.goToCause();
  else if (event.key === " " && thread) session.pick([thread], true);
  else return;
  event.preventDefault();
}

/**
 * @param {import("./session.js").Session} session
 * @param {string} key
 */
function moveAmongZones(session, key) {
  const zone = session.zone();
  if (!zone) return;
  const { thread, depth, at, start, end } = zone;
  if (key === "ArrowLeft" || key === "ArrowRight")
    return session.chooseZone(thread, depth, key === "ArrowLeft" ? at - 1 : at + 1);
  const other = key === "ArrowUp" ? depth - 1 : depth + 1;
  const next = countUpTo(thread.zones[other]?.ends ?? [], start);
  if (thread.zones[other]?.starts[next] < end) session.chooseZone(thread, other, next);
}

/**
 * The outermost zone at or after the chosen span, or else the first in view.
 * @param {import("./session.js").Session} session
 */
function enterZones(session) {
  const own = session.capture.threads[session.store.state.interval[0]];
  const thread = [own, ...session.threads()].find((each) => each?.zones.length);
  if (!thread) return;
  const { ends } = thread.zones[0];
  const [from] = own ? session.choice() : session.window();
  session.chooseZone(thread, 0, Math.min(countUpTo(ends, from), ends.length - 1));
  byId("lanes").focus({ preventScroll: true });
}

/**
 * Takes one edge of the range, or both, from the chosen span or else from the time in view.
 * @param {import("./session.js").Session} session
 * @param {string} key
 */
function setRangeEdges(session, key) {
  const [start, end] = session.store.state.interval.length ? session.choice() : session.window();
  const [from, to] = session.range();
  const [first, last] = session.capture.whole;
  if (key === "[") session.chooseRange(start, to > start ? to : last);
  else if (key === "]") session.chooseRange(from < end ? from : first, end);
  else session.chooseRange(start, end);
}

/**
 * Chooses what another thread was doing at the same time, or as near to it as the thread lived.
 * @param {import("./timeline.js").Timeline} timeline
 * @param {number} rows
 */
function moveAcross(timeline, rows) {
  const { session } = timeline;
  const threads = timeline
    .rows()
    .all.flatMap(({ thread }) => (thread?.spans.count ? [thread] : []));
  const at = threads.findIndex(({ id }) => id === session.store.state.interval[0]);
  const thread = threads[clamp(at + rows, 0, threads.length - 1)];
  const [from, to] = session.choice();
  if (!thread) return;
  const span = Math.min(thread.spanAfter((from + to) / 2), thread.spans.count - 1);
  session.chooseSpan(thread, span, false);
}

/**
 * @param {import("./session.js").Session} session
 * @returns {import("./controls.js").Shortcut[]}
 */
export function timelineShortcuts(session) {
  const { store } = session;
  const pan = (/** @type {string} */ key) => {
    const [from, to] = session.window();
    session.pan((to - from) * (key === "a" ? -PAN_STEP : PAN_STEP));
  };
  const zoom = (/** @type {string} */ key) => {
    const [from, to] = session.window();
    const [start, end] = session.choice();
    const pivot = from <= start && end <= to ? (start + end) / 2 : undefined;
    session.zoom(key === "w" ? 1 / ZOOM_STEP : ZOOM_STEP, pivot);
  };
  return [
    { keys: ["drag"], help: "Timeline: choose a range, or move its edge; with Shift, pan" },
    { keys: ["click"], help: "Timeline: a span's stack and waker; on a name, pick (Shift adds)" },
    {
      keys: ["←", "↑", "↓", "→"],
      help: "Timeline: move; then Enter goes to the waker, Space picks",
    },
    {
      keys: ["r", "[", "]"],
      help: "Make the span, or the time in view, the range; or its start; or its end",
      act: (key) => setRangeEdges(session, key),
    },
    {
      keys: ["e"],
      help: "Choose a zone; then arrows move among zones",
      act: () => enterZones(session),
    },
    { keys: ["w", "s"], help: "Zoom in and out, as does Ctrl with the wheel", act: zoom },
    { keys: ["a", "d"], help: "Pan", act: pan },
    { keys: ["z"], help: "Zoom to the span or the range", act: () => session.zoomToChoice() },
    { keys: ["0"], help: "Show all the time", act: () => store.set({ window: [] }) },
    { keys: ["c"], help: "Show or hide the critical path", act: () => flip(store, "path") },
  ];
}
