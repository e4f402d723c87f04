// Turns coverage into pixels. A strip is made once for each zoom, so scrolling only copies it.
import { COVERAGE_LAYERS, MARKED, ON_PATH } from "./coverage.js";
import { RUNNABLE, RUNNING, UNKNOWN, WAITING } from "./thread.js";

export const STRIP_PX = 16;
export const PATH_LINE_PX = 2;
const MARK_PX = 3;
const OFF_PATH_OPACITY = 0.3;

/**
 * The name of a wait's colour in theme.css.
 * @param {string} wait
 */
export function waitColour(wait) {
  const colours = {
    lock: "lock",
    disk: "disk",
    "page fault": "disk",
    pipe: "pipe",
    network: "network",
    poll: "network",
    child: "child",
  };
  return `wait-${Object.entries(colours).find(([name]) => name === wait)?.[1] ?? "other"}`;
}

export class StripPainter {
  /**
   * @param {import("./palette.js").Palette} palette
   * @param {string[]} waitNames
   * @param {number} pixelRatio
   */
  constructor(palette, waitNames, pixelRatio) {
    const packed = (/** @type {string} */ name) => {
      const [red, green, blue] = palette.channels(name);
      return red | (green << 8) | (blue << 16);
    };
    this.pixelRatio = pixelRatio;
    this.running = packed("running");
    this.runnable = packed("runnable");
    this.unknown = packed("unknown");
    this.path = packed("path");
    this.mark = packed("text");
    this.waits = waitNames.map((wait) => packed(waitColour(wait)));
  }

  /**
   * A column shows its states one above the other, running at the bottom, and the path beneath.
   * @param {import("./coverage.js").Coverage} coverage
   * @param {boolean} fadeOffPath
   */
  states({ columns, amounts, waits }, fadeOffPath) {
    const height = Math.round(STRIP_PX * this.pixelRatio);
    const line = Math.round(PATH_LINE_PX * this.pixelRatio);
    const bitmap = new Bitmap(columns, height + line);
    for (let column = 0, at = 0; column < columns; column++, at += COVERAGE_LAYERS) {
      const running = amounts[at + RUNNING];
      const ready = running + amounts[at + RUNNABLE];
      const known = ready + amounts[at + WAITING];
      const all = known + amounts[at + UNKNOWN];
      if (!all) continue;
      const onPath = Math.min(amounts[at + ON_PATH] / Math.min(all, 1), 1);
      const opacity = fadeOffPath ? OFF_PATH_OPACITY + (1 - OFF_PATH_OPACITY) * onPath : 1;
      const runningTop = height - Math.ceil((running / all) * height - 1e-3);
      const readyTop = Math.min(height - Math.round((ready / all) * height), runningTop);
      const knownTop = Math.min(height - Math.round((known / all) * height), readyTop);
      bitmap.fill(column, 0, knownTop, this.unknown, opacity);
      bitmap.fill(column, knownTop, readyTop, this.waits[waits[column]], opacity);
      bitmap.fill(column, readyTop, runningTop, this.runnable, opacity);
      bitmap.fill(column, runningTop, height, this.running, opacity);
      bitmap.fill(column, height, height + line, this.path, Math.sqrt(onPath));
      if (amounts[at + MARKED]) bitmap.fill(column, 0, MARK_PX * this.pixelRatio, this.mark, 1);
    }
    return bitmap.image;
  }

  /**
   * How many threads were running, and how many more wanted to.
   * @param {import("./coverage.js").Coverage} coverage
   * @param {number} heightPx
   */
  load({ columns, amounts }, heightPx) {
    const height = Math.round(heightPx * this.pixelRatio);
    const bitmap = new Bitmap(columns, height);
    let peak = 1;
    for (let at = 0; at < amounts.length; at += COVERAGE_LAYERS) {
      peak = Math.max(peak, Math.ceil(amounts[at + RUNNING] + amounts[at + RUNNABLE] - 0.01));
    }
    for (let column = 0, at = 0; column < columns; column++, at += COVERAGE_LAYERS) {
      const topOf = (/** @type {number} */ threads) => Math.round(height * (1 - threads / peak));
      const runningTop = topOf(amounts[at + RUNNING]);
      const readyTop = topOf(amounts[at + RUNNING] + amounts[at + RUNNABLE]);
      bitmap.fill(column, readyTop, runningTop, this.runnable, 1);
      bitmap.fill(column, runningTop, height, this.running, 1);
    }
    return { image: bitmap.image, peak };
  }
}

class Bitmap {
  /**
   * @param {number} width
   * @param {number} height
   */
  constructor(width, height) {
    this.image = new ImageData(width, height);
    this.pixels = new Int32Array(this.image.data.buffer);
    this.width = width;
  }

  /**
   * @param {number} column
   * @param {number} top
   * @param {number} bottom
   * @param {number} colour
   * @param {number} opacity
   */
  fill(column, top, bottom, colour, opacity) {
    const pixel = colour | ((opacity * 255) << 24);
    for (let y = Math.max(top, 0); y < bottom; y++) this.pixels[y * this.width + column] = pixel;
  }
}
