// Puts together the page of a capture.
import { Capture } from "./capture.js";
import {
  chip,
  connectControls,
  connectSplitter,
  connectTextBox,
  pressable,
  toggle,
} from "./controls.js";
import { button, byId, element, keyed, refill, titled } from "./dom.js";
import { FlameChart } from "./flame_chart.js";
import { formatCounted, formatMoment } from "./format.js";
import { drawHeader } from "./header.js";
import { connectPanes } from "./panes.js";
import { Session, panesOf } from "./session.js";
import { drawSpanDetails } from "./span_details.js";
import { drawSummary } from "./summary.js";
import { Timeline } from "./timeline.js";
import { pressTimelineKey, timelineShortcuts } from "./timeline_keys.js";
import { TimelinePointer } from "./timeline_pointer.js";
import { stepFocus } from "./tree_rows.js";
import { viewsOf } from "./views.js";
import { drawZoneDetails } from "./zone_details.js";

/** @param {Session} session */
function offeredViews({ capture }) {
  return viewsOf(capture).filter(({ isOffered }) => isOffered?.(capture) ?? true);
}

/** @param {Session} session */
function drawProfileTools(session) {
  const { store, capture } = session;
  const { view, range, threads } = store.state;
  const views = offeredViews(session).map(({ key, title, help }) =>
    pressable(key, title, help, key === view, () => session.showView(key)),
  );
  const describeRange = () =>
    range.map((time) => formatMoment(time, (range[1] - range[0]) / 100, range[1])).join(" to ");
  const describeThreads = () =>
    threads.length > 1 ? formatCounted(threads.length, "thread") : capture.threads[threads[0]].name;
  refill(
    byId("profile-tools"),
    element("div.segments", ...views),
    toggle(store, "inverted", "Inverted", "Leaves on top, and their callers below"),
    toggle(store, "byThread", "By thread", "Keep threads of different names apart"),
    toggle(store, "kernel", "Kernel", "Show kernel frames; without them a wait ends in its kind"),
    element("span.grow"),
    chip(store, "range", describeRange),
    chip(store, "threads", describeThreads),
  );
}

/** @param {Session} session */
function drawTimelineTools(session) {
  const { store, capture } = session;
  const zoom = button("", () => session.zoomToChoice(), "Zoom to range");
  const help = "The chain of threads that the elapsed time depended on";
  refill(
    byId("timeline-tools"),
    !store.state.range.length &&
      element("span.hint", "Drag to choose a range · Ctrl + wheel zooms"),
    store.state.range.length > 0 && keyed(titled(zoom, "Z"), "zoom"),
    chip(store, "window", () => "Zoomed"),
    chip(store, "hidden", () => `${formatCounted(store.state.hidden.length, "row")} hidden`),
    capture.hasSpans && toggle(store, "cpus", "CPUs", "Which thread ran on each CPU"),
    capture.hasSpans && toggle(store, "path", "Critical path", help),
  );
}

/** @param {import("./payload.js").Payload} payload */
export function showCapture(payload) {
  const session = new Session(new Capture(payload));
  const { store, capture, explorer } = session;
  const views = offeredViews(session);
  drawHeader(capture);
  store.watch(
    (state) => [state.range, state.threads],
    () => drawSummary(session),
  );
  store.watch(
    (state) => [state.interval, state.woken, state.zone],
    () => {
      drawSpanDetails(session);
      drawZoneDetails(session);
    },
  );
  store.watch(
    (state) => [state],
    () => {
      drawProfileTools(session);
      drawTimelineTools(session);
    },
  );
  const timeline = new Timeline(session);
  new TimelinePointer(timeline);
  connectPanes(explorer, panesOf(capture));
  new FlameChart(session);
  connectTextBox(store, "rows", {});
  byId("zone").addEventListener("keydown", stepFocus);
  timeline.scroller.addEventListener("keydown", (event) => pressTimelineKey(timeline, event));
  connectSplitter("lanes-splitter", "lanes", (event, box) => ["height", event.clientY - box.top]);
  connectControls(explorer, [
    ...timelineShortcuts(session),
    {
      keys: views.map((_, at) => String(at + 1)),
      help: views.map(({ title }) => title).join(", "),
      act: (key) => session.showView(views[Number(key) - 1].key),
    },
  ]);
  return store;
}
