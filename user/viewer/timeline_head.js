// The part of the timeline that does not scroll: the axis, the load, and the critical path.
import { byId } from "./dom.js";
import { formatDuration, formatMoment } from "./format.js";
import { derived } from "./store.js";
import { STRIP_PX } from "./strip.js";
import { Surface } from "./surface.js";
import { TimeScale } from "./time_scale.js";
import { drawGrid, drawRange, putStrip } from "./timeline_lanes.js";

// timeline.css sets the same heights for the titles beside them.
const AXIS_PX = 22;
const LOAD_PX = 28;
export const PATH_LANE_TOP_PX = AXIS_PX + LOAD_PX + 4;
const LEAST_NAMED_STEP_PX = 32;

/** @typedef {import("./scene.js").Scene} Scene */

export class TimelineHead {
  /**
   * @param {import("./session.js").Session} session
   * @param {() => Scene} scene
   */
  constructor(session, scene) {
    this.surface = new Surface(byId("head-canvas"), () => session.store.redraw());
    this.scene = scene;
    this.load = derived(
      () => [scene().scale, session.palette.theme, session.threads()],
      () => paintLoad(scene(), session.threads()),
    );
    this.pathStrip = derived(
      () => [scene()],
      () => scene().pathStrip(),
    );
  }

  /** @param {number[]} range */
  draw(range) {
    const { surface } = this;
    const scene = this.scene();
    const load = this.load();
    byId("path-title").hidden = !scene.path;
    byId("load-peak").textContent = `up to ${load.peak}`;
    surface.clear();
    putStrip(surface, load.image, AXIS_PX);
    if (scene.path) {
      putStrip(surface, this.pathStrip(), PATH_LANE_TOP_PX);
      this.nameSteps(scene, scene.path);
    }
    drawGrid(surface, scene);
    this.drawAxis(scene);
    this.drawPosition(scene);
    drawRange(surface, scene, range, AXIS_PX);
    if (range.length) this.drawRangeLength(scene, range);
  }

  /**
   * @param {Scene} scene
   * @param {import("./critical_path.js").CriticalPath} path
   */
  nameSteps(scene, path) {
    const { scale, palette, capture } = scene;
    const { context } = this.surface;
    const [first, last] = scene.visibleSteps();
    for (let step = first; step < last; step++) {
      if (path.ends[step] - path.starts[step] < LEAST_NAMED_STEP_PX * scale.nsPerPixel) continue;
      const left = Math.max(scale.clippedX(path.starts[step]), 0);
      const maxWidth = scale.clippedX(path.ends[step]) - left - 16;
      const name = capture.title(capture.threads[path.threads[step]]);
      const width = Math.min(this.surface.textWidth(name), maxWidth);
      context.fillStyle = palette.colour("panel");
      context.fillRect(left, PATH_LANE_TOP_PX, 1, STRIP_PX);
      if (maxWidth < LEAST_NAMED_STEP_PX) continue;
      context.globalAlpha = 0.85;
      this.surface.box(
        palette.colour("panel"),
        [left + 4, PATH_LANE_TOP_PX + 1.5, width + 8, STRIP_PX - 3],
        3,
      );
      context.globalAlpha = 1;
      context.fillStyle = palette.colour("text");
      this.surface.write(name, left + 8, PATH_LANE_TOP_PX + STRIP_PX / 2 + 0.5, maxWidth);
    }
  }

  /** @param {Scene} scene */
  drawAxis({ scale, palette, capture }) {
    const { context } = this.surface;
    const { times, step } = scale.ticks();
    context.fillStyle = palette.colour("muted");
    for (const time of times) {
      const text = time ? formatMoment(time, step, scale.to) : "0";
      const left = scale.x(time) + 5;
      if (left + this.surface.textWidth(text) < scale.width)
        context.fillText(text, left, AXIS_PX / 2);
    }
    context.fillStyle = palette.colour("unknown");
    for (const { start, end } of capture.facts.losses) {
      const left = scale.clippedX(start);
      context.fillRect(left, AXIS_PX - 4, Math.max(scale.clippedX(end) - left, 3), 3);
    }
  }

  /**
   * Where in the capture the window lies.
   * @param {Scene} scene
   */
  drawPosition({ scale, palette, capture }) {
    const whole = new TimeScale(capture.whole, scale.width);
    const left = whole.x(scale.from);
    const width = Math.max(whole.x(scale.to) - left, 4);
    if (width < scale.width - 1) this.surface.box(palette.colour("muted"), [left, 0, width, 2], 1);
  }

  /**
   * @param {Scene} scene
   * @param {number[]} range
   */
  drawRangeLength({ scale, palette }, [from, to]) {
    const { context } = this.surface;
    const text = formatDuration(to - from);
    const [left, right] = [from, to].map((time) => Math.round(scale.clippedX(time)));
    const middle = (left + right) / 2;
    const textWidth = this.surface.textWidth(text);
    const width = Math.max(right - left + 2, textWidth + 12);
    if (right < 0 || left > scale.width) return;
    this.surface.box(
      palette.colour("accent"),
      [middle - width / 2, 3, width, AXIS_PX - 3],
      [4, 4, 0, 0],
    );
    context.fillStyle = palette.colour("on-accent");
    context.fillText(text, middle - textWidth / 2, AXIS_PX / 2 + 2);
  }
}

/**
 * @param {Scene} scene
 * @param {import("./thread.js").Thread[]} threads
 */
function paintLoad(scene, threads) {
  const coverage = scene.newCoverage();
  for (const thread of threads) coverage.addLoad(thread);
  return scene.painter.load(coverage, LOAD_PX);
}
