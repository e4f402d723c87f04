// The stretch of time that the timeline shows, laid over its width.
import { clamp } from "./format.js";

const NARROWEST_WINDOW_NS = 1000;
const LEAST_TICK_GAP_PX = 90;

export class TimeScale {
  /**
   * @param {number[]} window
   * @param {number} width
   */
  constructor([from, to], width) {
    this.from = from;
    this.to = Math.max(to, from + 1);
    this.width = Math.max(width, 1);
    this.nsPerPixel = (this.to - from) / this.width;
  }

  /** @param {number} time */
  x(time) {
    return (time - this.from) / this.nsPerPixel;
  }

  /**
   * Kept near the canvas, whose coordinates are only single precision.
   * @param {number} time
   */
  clippedX(time) {
    return clamp(this.x(time), -2, this.width + 2);
  }

  /** @param {number} x */
  time(x) {
    return this.from + x * this.nsPerPixel;
  }

  /** Round times, and the step between them. */
  ticks() {
    const least = Math.max(this.nsPerPixel * LEAST_TICK_GAP_PX, 1);
    const power = 10 ** Math.floor(Math.log10(least));
    const step = power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
    const times = [];
    for (let time = Math.ceil(this.from / step) * step; time < this.to; time += step) {
      times.push(time);
    }
    return { times, step };
  }
}

/**
 * A window of about this start and length that lies inside `whole`; empty if it is all of it.
 * @param {number} from
 * @param {number} length
 * @param {number[]} whole
 */
export function fitWindow(from, length, [first, last]) {
  const fitted = Math.round(Math.max(length, NARROWEST_WINDOW_NS));
  if (fitted >= last - first) return [];
  const start = Math.round(clamp(from, first, last - fitted));
  return [start, start + fitted];
}
