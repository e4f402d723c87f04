// What the keyboard does in the timeline.
import { flip } from "./controls.js";
import { clamp } from "./format.js";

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
  if (event.target !== timeline.scroller) return;
  if (!thread && event.key.startsWith("Arrow")) moveAcross(timeline, 0);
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
    { keys: ["drag"], help: "Timeline: choose a range; with Shift, pan" },
    { keys: ["click"], help: "Timeline: a span's stack and waker; on a name, pick (Shift adds)" },
    {
      keys: ["←", "↑", "↓", "→"],
      help: "Timeline: move; then Enter goes to the waker, Space picks",
    },
    { keys: ["w", "s"], help: "Zoom in and out, as does Ctrl with the wheel", act: zoom },
    { keys: ["a", "d"], help: "Pan", act: pan },
    { keys: ["z"], help: "Zoom to the span or the range", act: () => session.zoomToChoice() },
    { keys: ["0"], help: "Show all the time", act: () => store.set({ window: [] }) },
    { keys: ["c"], help: "Show or hide the critical path", act: () => flip(store, "path") },
  ];
}
