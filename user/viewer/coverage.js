// How much of each column of pixels threads spent in each state. A million spans cost one pass,
// and a column that holds many shows their true proportions.
import { ABSENT, RUNNING, WAITING } from "./thread.js";

/** After the states: time on the critical path, and in marked stacks. */
export const ON_PATH = 4;
export const MARKED = 5;
export const COVERAGE_LAYERS = 6;

export class Coverage {
  /**
   * @param {import("./time_scale.js").TimeScale} scale
   * @param {number} columns
   * @param {Uint8Array | null} markedStacks
   */
  constructor(scale, columns, markedStacks) {
    this.scale = scale;
    this.columns = columns;
    this.markedStacks = markedStacks;
    this.perNs = columns / (scale.to - scale.from);
    /** By column, then layer; one thread throughout a column makes 1. */
    this.amounts = new Float32Array((columns + 1) * COVERAGE_LAYERS);
    /** The kind and length of each column's longest wait. */
    this.waits = new Uint8Array(columns + 1);
    this.waitLengths = new Float32Array(columns + 1);
  }

  /**
   * @param {number} layer
   * @param {number} start
   * @param {number} end
   */
  cover(layer, start, end, wait = 0) {
    const left = Math.max((start - this.scale.from) * this.perNs, 0);
    const right = Math.min((end - this.scale.from) * this.perNs, this.columns);
    for (let column = Math.floor(left); column < right; column++) {
      const amount = Math.min(right, column + 1) - Math.max(left, column);
      this.amounts[column * COVERAGE_LAYERS + layer] += amount;
      if (layer === WAITING && amount > this.waitLengths[column]) {
        this.waitLengths[column] = amount;
        this.waits[column] = wait;
      }
    }
  }

  /** @param {import("./thread.js").Thread} thread */
  addThread(thread, from = this.scale.from, to = this.scale.to) {
    const { count, edges, states, waits, stacks } = thread.spans;
    for (let span = thread.spanAfter(from); span < count && edges[span] < to; span++) {
      if (states[span] === ABSENT) continue;
      const start = Math.max(edges[span], from);
      const end = Math.min(edges[span + 1], to);
      this.cover(states[span], start, end, waits[span]);
      if (this.markedStacks?.[stacks[span]]) this.cover(MARKED, start, end);
    }
    if (!count || this.markedStacks) this.addSamples(thread, from, to);
  }

  /**
   * Only the time running or runnable, and quickly: this is done for all threads at each zoom.
   * @param {import("./thread.js").Thread} thread
   */
  addLoad(thread) {
    const {
      amounts,
      perNs,
      scale: { from, to },
    } = this;
    const { count, edges, states } = thread.spans;
    const last = Math.min(thread.spanAfter(to), count - 1);
    for (let span = thread.spanAfter(from); span <= last; span++) {
      const state = states[span];
      if (state >= WAITING) continue;
      const left = (edges[span] - from) * perNs;
      const right = (edges[span + 1] - from) * perNs;
      const column = Math.floor(left);
      if (column >= 0 && right < column + 1)
        amounts[column * COVERAGE_LAYERS + state] += right - left;
      else this.cover(state, edges[span], edges[span + 1]);
    }
    if (!count) this.addSamples(thread, from, to);
  }

  /**
   * Without scheduler events, samples are the only sign of running.
   * @param {import("./thread.js").Thread} thread
   * @param {number} from
   * @param {number} to
   */
  addSamples(thread, from, to) {
    const { count, times, stacks } = thread.samples;
    const half = thread.facts.period_ns / 2;
    for (let at = thread.sampleFrom(from - half); at < count && times[at] < to + half; at++) {
      const start = Math.max(times[at] - half, from);
      const end = Math.min(times[at] + half, to);
      if (!thread.spans.count) this.cover(RUNNING, start, end);
      if (this.markedStacks?.[stacks[at]]) this.cover(MARKED, start, end);
    }
  }
}
