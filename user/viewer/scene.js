// What the timeline shows at one zoom, with the strips that have been painted for it so far.
import { Coverage, ON_PATH } from "./coverage.js";
import { StripPainter } from "./strip.js";
import { countUpTo } from "./thread.js";

const MOST_KEPT_STRIPS = 200;

export class Scene {
  /**
   * @param {import("./capture.js").Capture} capture
   * @param {import("./palette.js").Palette} palette
   * @param {import("./time_scale.js").TimeScale} scale
   * @param {import("./critical_path.js").CriticalPath | null} path Null if it is hidden.
   * @param {boolean} fadeOffPath
   * @param {Uint8Array | null} markedStacks
   */
  constructor(capture, palette, scale, path, fadeOffPath, markedStacks) {
    this.capture = capture;
    this.palette = palette;
    this.scale = scale;
    this.path = path;
    this.fadeOffPath = fadeOffPath;
    this.markedStacks = markedStacks;
    this.painter = new StripPainter(palette, capture.facts.wait_names, devicePixelRatio);
    /** @type {Map<import("./timeline_rows.js").TimelineRow, ImageData>} */
    this.strips = new Map();
  }

  newCoverage() {
    const columns = Math.round(this.scale.width * devicePixelRatio);
    return new Coverage(this.scale, columns, this.markedStacks);
  }

  /** @param {import("./timeline_rows.js").TimelineRow} row */
  rowStrip(row) {
    const kept = this.strips.get(row);
    if (kept) return kept;
    const coverage = this.newCoverage();
    for (const thread of row.drawn) {
      coverage.addThread(thread);
      this.path?.visitThread(thread.id, this.scale.from, this.scale.to, (start, end) =>
        coverage.cover(ON_PATH, start, end),
      );
    }
    const strip = this.painter.states(coverage, this.fadeOffPath);
    if (this.strips.size >= MOST_KEPT_STRIPS) this.strips.clear();
    this.strips.set(row, strip);
    return strip;
  }

  /** The indexes of the path's first visible step, and of the one after its last. */
  visibleSteps() {
    if (!this.path) return [0, 0];
    return [countUpTo(this.path.ends, this.scale.from), countUpTo(this.path.starts, this.scale.to)];
  }

  /** The states along the critical path, as if it were one thread. */
  pathStrip() {
    const { path, scale, capture } = this;
    const coverage = this.newCoverage();
    const [first, last] = this.visibleSteps();
    for (let step = first; path && step < last; step++) {
      const start = Math.max(path.starts[step], scale.from);
      const end = Math.min(path.ends[step], scale.to);
      coverage.addThread(capture.threads[path.threads[step]], start, end);
      coverage.cover(ON_PATH, start, end);
    }
    return this.painter.states(coverage, false);
  }
}
