// Weighs a thread's samples, spans and zones for a view, as analysis/costs.c does.
import { ABSENT, RUNNING, UNKNOWN, countUpTo } from "./thread.js";

export const NO_SPAN = -1;

/**
 * @typedef {import("./thread.js").Thread} Thread
 * @typedef {(stack: number, weight: number, span: number, time: number) => void} CostVisitor
 *   `span` is NO_SPAN unless the thread was off the CPU.
 */

export class Costs {
  /**
   * @param {import("./capture.js").Capture} capture
   * @param {Thread} thread
   * @param {number[]} range
   * @param {CostVisitor} visit
   */
  constructor(capture, thread, [from, to], visit) {
    const { excluded } = capture.stacks;
    this.capture = capture;
    this.thread = thread;
    this.from = from;
    this.to = to;
    /** @type {CostVisitor} */
    this.emit = (stack, weight, span, time) => {
      if (weight > 0 && !excluded[stack]) visit(stack, weight, span, time);
    };
  }

  /** @param {number} weight Of each. */
  samples(weight) {
    const { thread, from, to } = this;
    // The page's last moment is inside it.
    const end = thread.sampleFrom(to === this.capture.whole[1] ? Infinity : to);
    for (let at = thread.sampleFrom(from); at < end; at++) {
      this.emit(thread.samples.stacks[at], weight, NO_SPAN, thread.samples.times[at]);
    }
  }

  /** @param {import("./values.js").Values} values */
  values({ times, stacks, weights }) {
    const end = this.to === this.capture.whole[1] ? Infinity : this.to;
    for (let at = countUpTo(times, this.from - 1); at < times.length && times[at] < end; at++) {
      this.emit(stacks[at], weights[at], NO_SPAN, times[at]);
    }
  }

  waits() {
    this.stretch(this.from, this.to, () => {});
  }

  /**
   * Emits the waits of a stretch of time, and hands its running parts to `run`.
   * @param {number} from
   * @param {number} to
   * @param {(start: number, end: number) => void} run
   */
  stretch(from, to, run) {
    const { count, edges, states, stacks } = this.thread.spans;
    for (let span = this.thread.spanAfter(from); span < count && edges[span] < to; span++) {
      const start = Math.max(edges[span], from);
      const end = Math.min(edges[span + 1], to);
      const stack = states[span] === UNKNOWN ? this.capture.facts.unknown_stack : stacks[span];
      if (states[span] === RUNNING) run(start, end);
      else if (states[span] !== ABSENT) this.emit(stack, end - start, span, start);
    }
  }

  /**
   * Waits, and running time spread over the samples that fell in it.
   * @param {import("./critical_path.js").CriticalPath} [path] Only along this.
   */
  elapsed(path) {
    const { thread, capture, from, to } = this;
    const { count, times, stacks } = thread.samples;
    if (!thread.spans.count && !path) return this.samples(thread.facts.period_ns);
    /** @type {number[]} */
    const sampled = [];
    /** @type {number[][]} Running stretches, for as long as no sample has fallen in any. */
    const unsampled = [];
    let runningNs = 0;
    let next = thread.sampleFrom(from);
    const run = (/** @type {number} */ start, /** @type {number} */ end) => {
      runningNs += end - start;
      while (next < count && times[next] < start) next++;
      while (next < count && times[next] < end) sampled.push(next++);
      if (!sampled.length && thread.facts.names) unsampled.push([start, end]);
    };
    if (path) path.visitThread(thread.id, from, to, (start, end) => this.stretch(start, end, run));
    else this.stretch(from, to, run);

    // A sample can stand for little more than its period, and never for time that is not sampled.
    const recording = capture.facts.recordings[capture.processOf(thread).recording];
    const most = sampled.length * thread.facts.period_ns * (recording.has_kernel_time ? 2 : 1);
    const sampledNs = Math.min(runningNs, most);
    const { unsampled_stack } = capture.facts;
    for (const at of sampled) this.emit(stacks[at], sampledNs / sampled.length, NO_SPAN, times[at]);
    if (sampled.length || !unsampled.length)
      return this.emit(
        unsampled_stack,
        runningNs - sampledNs,
        NO_SPAN,
        Math.min(to, thread.end) - 1,
      );
    for (const [start, end] of unsampled) this.emit(unsampled_stack, end - start, NO_SPAN, start);
  }

  /** A part for each name that the thread had. */
  zones() {
    const { from, to } = this;
    const cuts = [from, ...this.thread.renamings.filter((time) => from < time && time < to), to];
    for (let at = 1; at < cuts.length; at++) this.zonesBetween(cuts[at - 1], cuts[at]);
  }

  /**
   * Each zone's time, less that of the zones inside it.
   * @param {number} from
   * @param {number} to
   */
  zonesBetween(from, to) {
    const { callers } = this.capture.stacks;
    /** @type {Map<number, number>} */
    const selves = new Map();
    for (const { starts, ends, stacks } of this.thread.zones) {
      for (let at = countUpTo(ends, from); at < ends.length && starts[at] < to; at++) {
        const ns = Math.min(ends[at], to) - Math.max(starts[at], from);
        const outer = callers[stacks[at]];
        selves.set(stacks[at], (selves.get(stacks[at]) ?? 0) + ns);
        if (outer) selves.set(outer, (selves.get(outer) ?? 0) - ns);
      }
    }
    for (const [stack, ns] of selves) this.emit(stack, ns, NO_SPAN, from);
  }
}
