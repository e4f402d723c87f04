// What the mouse does in the timeline: hover, click, drag a range, pan and zoom.
import { stretchAfter } from "./cpu_tracks.js";
import { byId, element } from "./dom.js";
import { clamp, formatCounted, formatMoment } from "./format.js";
import { describeSpan, stackPreview } from "./span_text.js";
import { ABSENT, countUpTo } from "./thread.js";
import { PATH_LANE_TOP_PX } from "./timeline_head.js";
import { MARK_REACH_PX, describeCounter, describeMark } from "./timeline_marks.js";
import { ROW_PX, ZONE_LANE_PX } from "./timeline_rows.js";
import { hideTooltip, showTooltip } from "./tooltip.js";
import { zoneLength } from "./zone_details.js";

const LEAST_DRAG_PX = 4;
const ZOOM_PER_WHEEL_PX = 0.004;
const LOSS_REACH_PX = 3;
const EDGE_REACH_PX = 4;

/**
 * @typedef {object} Hit What lies under the pointer.
 * @property {number} time
 * @property {import("./thread.js").Thread} [thread]
 * @property {number} [span]
 * @property {{owner: import("./thread.js").Thread, depth: number, at: number}} [zone]
 * @property {{lane: import("./marks.js").MarkLane, at: number}} [mark]
 * @property {import("./marks.js").Counter} [counter]
 */

export class TimelinePointer {
  /** @param {import("./timeline.js").Timeline} timeline */
  constructor(timeline) {
    this.timeline = timeline;
    this.session = timeline.session;
    /** @type {{x: number, time: number, pans: boolean, moved: boolean} | null} */
    this.press = null;
    for (const { canvas } of [timeline.surface, timeline.head.surface]) {
      canvas.addEventListener("pointerdown", (event) => this.start(event, canvas));
      canvas.addEventListener("pointermove", (event) => this.move(event));
      canvas.addEventListener("pointerup", (event) => this.finish(event));
      canvas.addEventListener("pointercancel", () => this.reset());
      canvas.addEventListener("pointerleave", () => this.reset());
      canvas.addEventListener("dblclick", () => this.session.zoomToChoice());
      canvas.addEventListener("wheel", (event) => this.wheel(event), { passive: false });
    }
  }

  /**
   * @param {MouseEvent} event
   * @returns {Hit}
   */
  hit(event) {
    const { timeline } = this;
    const { x, y } = timeline.surface.pointOf(event);
    const time = timeline.scale().time(x);
    if (event.target !== timeline.surface.canvas) return this.hitHead(event, time);
    const depth = y + timeline.scrollTop;
    const [row] = timeline.rows().between(depth, depth);
    if (row?.counter && time <= row.process.end) return { time, counter: row.counter };
    const stretch = row?.cpu && stretchAfter(this.session.capture, row.cpu, time);
    if (stretch && stretch.start <= time) return hitThread(stretch.thread, time);
    if (!row?.thread) return { time };
    const below = Math.floor((depth - row.top - ROW_PX) / ZONE_LANE_PX);
    if (row.marks && below >= row.lanes.length) {
      const at = row.marks.nearest(time, MARK_REACH_PX * timeline.scale().nsPerPixel);
      return at < 0 ? { time } : { time, mark: { lane: row.marks, at } };
    }
    const lane = row.lanes[below];
    if (!lane) return hitThread(row.thread, time);
    const at = countUpTo(lane.ends, time - timeline.scale().nsPerPixel);
    if (!(lane.starts[at] <= time)) return { time };
    return { time, zone: { owner: row.thread, depth: below, at } };
  }

  /**
   * If an edge of the range is at this time, its other edge, which stays while that is dragged.
   * @param {number} time
   * @returns {number | undefined}
   */
  otherEdge(time) {
    const { range } = this.session.store.state;
    const [left, right] = range.map((edge) => Math.abs(edge - time));
    const isNear = Math.min(left, right) <= EDGE_REACH_PX * this.timeline.scale().nsPerPixel;
    return isNear ? range[Number(left < right)] : undefined;
  }

  /**
   * @param {MouseEvent} event
   * @param {number} time
   */
  hitHead(event, time) {
    const { path } = this.timeline.scene();
    if (!path || this.timeline.head.surface.pointOf(event).y < PATH_LANE_TOP_PX) return { time };
    const step = countUpTo(path.ends, time);
    if (!(path.starts[step] <= time)) return { time };
    return hitThread(this.session.capture.threads[path.threads[step]], time);
  }

  /**
   * @param {PointerEvent} event
   * @param {HTMLElement} canvas
   */
  start(event, canvas) {
    if (event.button > 1) return;
    const pans = event.shiftKey || event.button === 1;
    const { time } = this.hit(event);
    const anchor = pans ? time : (this.otherEdge(time) ?? time);
    this.press = { x: event.clientX, time: anchor, pans, moved: false };
    canvas.setPointerCapture(event.pointerId);
  }

  /** @param {PointerEvent} event */
  move(event) {
    const { press, timeline, session } = this;
    const hit = this.hit(event);
    if (!press) return this.hover(event, hit);
    press.moved ||= Math.abs(event.clientX - press.x) >= LEAST_DRAG_PX;
    if (!press.moved) return;
    hideTooltip();
    timeline.hovered = [];
    if (press.pans) return session.pan(press.time - hit.time);
    const [first, last] = session.window();
    const ends = [press.time, clamp(hit.time, first, last)].map(Math.round);
    timeline.dragged = ends.sort((left, right) => left - right);
    session.store.redraw();
  }

  /** @param {PointerEvent} event */
  finish(event) {
    const { press, session } = this;
    const { dragged } = this.timeline;
    const { thread, span, zone } = this.hit(event);
    this.reset();
    if (dragged && dragged[0] < dragged[1])
      session.store.set({ range: dragged, interval: [], zone: [] });
    if (!press || press.moved) return;
    if (zone) session.chooseZone(zone.owner, zone.depth, zone.at);
    else if (thread && span !== undefined) session.chooseSpan(thread, span, true);
    else session.store.set({ interval: [] });
    byId("lanes").focus({ preventScroll: true });
  }

  reset() {
    this.press = null;
    this.timeline.dragged = null;
    this.timeline.hovered = [];
    hideTooltip();
    this.session.store.redraw();
  }

  /** @param {WheelEvent} event */
  wheel(event) {
    const overHead = event.target !== this.timeline.surface.canvas;
    const sideways = event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY);
    if (sideways) {
      this.session.pan((event.deltaX || event.deltaY) * this.timeline.scale().nsPerPixel);
    } else if (event.ctrlKey || event.metaKey || overHead) {
      this.session.zoom(Math.exp(event.deltaY * ZOOM_PER_WHEEL_PX), this.hit(event).time);
    } else {
      return this.reset();
    }
    event.preventDefault();
    this.reset();
  }

  /**
   * @param {PointerEvent} event
   * @param {Hit} hit
   */
  hover(event, { time, thread, span, zone, mark, counter }) {
    const { capture, store } = this.session;
    const { nsPerPixel } = this.timeline.scale();
    const reach = LOSS_REACH_PX * nsPerPixel;
    const losses = capture.facts.losses
      .filter(({ start, end }) => start - reach <= time && time <= end + reach)
      .map(({ count, kind }) =>
        element("div.alarm", `${formatCounted(count, "event")} lost: ${kind}`),
      );
    const lines = [];
    byId("timeline").classList.toggle("on-edge", this.otherEdge(time) !== undefined);
    if (thread) lines.push(...describeSpan(capture, thread, span, time));
    if (zone) {
      const { starts, ends, stacks } = zone.owner.zones[zone.depth];
      const length = element("b", zoneLength(capture, starts[zone.at], ends[zone.at]));
      lines.push(element("div", length, " zone"), stackPreview(capture.stacks, stacks[zone.at]));
    }
    if (mark) lines.push(...describeMark(capture, mark.lane, mark.at));
    if (counter) lines.push(...describeCounter(counter, time));
    const moment = element("div.muted", `at ${formatMoment(time, nsPerPixel)}`);
    showTooltip(event, ...lines, ...losses.slice(0, 4), moment);
    this.timeline.hovered = thread && span !== undefined ? [thread.id, span] : [];
    store.redraw();
  }
}

/**
 * @param {import("./thread.js").Thread} thread
 * @param {number} time
 * @returns {Hit}
 */
function hitThread(thread, time) {
  if (time < thread.start || time >= thread.end) return { time };
  const span = thread.spanAfter(time);
  const followed = span < thread.spans.count && thread.spans.states[span] !== ABSENT;
  return { time, thread, span: followed ? span : undefined };
}
