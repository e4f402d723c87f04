// Draws what ties rows together: wake-up arrows, the critical path's hops, and the chosen span.
import { PATH_LINE_PX, STRIP_PX } from "./strip.js";
import { WAITING } from "./thread.js";
import { STRIP_TOP_PX } from "./timeline_lanes.js";
import { ROW_PX, ZONE_LANE_PX } from "./timeline_rows.js";

// Beyond these, lines would hide what they explain; zooming in brings them back.
const MOST_ARROWS = 150;
const MOST_HOPS = 150;
const ARROW_HEAD_PX = 3;

/** @typedef {import("./thread.js").Thread} Thread */

export class ArrowLayer {
  /**
   * @param {import("./surface.js").Surface} surface
   * @param {import("./scene.js").Scene} scene
   * @param {import("./timeline_rows.js").TimelineRows} rows
   * @param {number} scrollTop
   */
  constructor(surface, scene, rows, scrollTop) {
    this.context = surface.context;
    this.scene = scene;
    this.rows = rows;
    this.scrollTop = scrollTop;
  }

  /**
   * NaN for a thread without a row.
   * @param {number} thread
   */
  stripTop(thread) {
    return (this.rows.byThread.get(thread)?.top ?? NaN) - this.scrollTop + STRIP_TOP_PX;
  }

  drawHops() {
    const { path, scale, palette } = this.scene;
    const [first, last] = this.scene.visibleSteps();
    if (!path || last - first > MOST_HOPS) return;
    this.context.fillStyle = palette.colour("path");
    for (let step = first + 1; step < last; step++) {
      const ends = [step - 1, step].map((at) => this.stripTop(path.threads[at]) + STRIP_PX);
      const height = Math.abs(ends[1] - ends[0]) + PATH_LINE_PX;
      this.context.fillRect(scale.x(path.starts[step]) - 0.75, Math.min(...ends), 1.5, height);
    }
  }

  /** @param {Thread[]} threads The visible ones. */
  drawWakes(threads) {
    const { scale, palette, capture } = this.scene;
    /** @type {[Thread, number][]} */
    const wakes = [];
    for (const thread of threads) {
      const { count, edges, states, wakers } = thread.spans;
      let span = thread.spanAfter(scale.from);
      for (; span < count && edges[span + 1] <= scale.to; span++) {
        if (states[span] !== WAITING || !capture.threads[wakers[span]].facts.shown) continue;
        if (wakes.push([thread, span]) > MOST_ARROWS) return;
      }
    }
    this.context.globalAlpha = 0.55;
    for (const [thread, span] of wakes) this.drawWake(thread, span, palette.colour("text"), 1);
    this.context.globalAlpha = 1;
  }

  /**
   * @param {Thread} thread
   * @param {number} span
   * @param {string} colour
   * @param {number} weight
   */
  drawWake(thread, span, colour, weight) {
    const { context } = this;
    const x = Math.round(this.scene.scale.clippedX(thread.wakeTime(span))) - 0.5;
    const from = this.stripTop(thread.spans.wakers[span]) + STRIP_PX / 2;
    const middle = this.stripTop(thread.id) + STRIP_PX / 2;
    const direction = Math.sign(middle - from);
    if (!direction) return;
    const head = ARROW_HEAD_PX + weight - 1;
    const tip = middle - direction * 2;
    const neck = tip - direction * head * 2;
    context.fillStyle = colour;
    context.beginPath();
    context.rect(x - weight / 2, Math.min(from, neck), weight, Math.abs(neck - from));
    context.moveTo(x, from);
    context.arc(x, from, head - 1, 0, 2 * Math.PI);
    context.moveTo(x, tip);
    context.lineTo(x - head, neck);
    context.lineTo(x + head, neck);
    context.fill();
  }

  /** @param {ReturnType<import("./session.js").Session["zone"]>} zone */
  drawZone(zone) {
    if (!zone || !this.rows.byThread.get(zone.thread.id)?.lanes[zone.depth]) return;
    const { scale, palette } = this.scene;
    const left = scale.clippedX(zone.start);
    const top = this.stripTop(zone.thread.id) - STRIP_TOP_PX + ROW_PX + zone.depth * ZONE_LANE_PX;
    this.context.strokeStyle = palette.colour("text");
    this.context.lineWidth = 2;
    this.context.strokeRect(left, top - 1, scale.clippedX(zone.end) - left, ZONE_LANE_PX - 1);
  }

  /**
   * Outlines a span, and points at it from its waker.
   * @param {number[]} interval A thread and a span, or empty.
   * @param {number} weight
   */
  drawInterval([id, span], weight) {
    const { scale, palette, capture } = this.scene;
    const thread = capture.threads[id];
    if (!thread) return;
    const left = scale.clippedX(thread.spans.edges[span]);
    const width = scale.clippedX(thread.spans.edges[span + 1]) - left;
    this.context.strokeStyle = palette.colour("text");
    this.context.lineWidth = weight;
    this.context.strokeRect(left, this.stripTop(id) - 0.5, width, STRIP_PX + 1);
    this.drawWake(thread, span, palette.colour("text"), weight);
  }
}
