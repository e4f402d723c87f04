// One thread's spans, samples and zones. Times are nanoseconds since the capture's start.

// As in analysis/thread_states.h, and then a gap in which the thread was not followed.
export const RUNNING = 0;
export const RUNNABLE = 1;
export const WAITING = 2;
export const UNKNOWN = 3;
export const ABSENT = 4;
export const STATE_NAMES = ["running", "runnable", "waiting", "unknown", "not followed"];

// As in capture/event.h and analysis/timeline.h.
export const WAKE_TIMER = 2;
export const WAKE_INTERRUPT = 3;

/**
 * @typedef {object} ThreadFacts As user/export/html_facts.c writes them.
 * @property {number} tid
 * @property {number} process
 * @property {number} creator
 * @property {boolean} shown Otherwise it is known only as a waker.
 * @property {boolean} matches Otherwise it is shown for lying on the critical path.
 * @property {number} label Of its last name.
 * @property {{since: number, label: number}[]} [names] If it had several.
 * @property {number} start
 * @property {boolean} exited
 * @property {number} exit_time
 * @property {number} end
 * @property {number} period_ns
 * @property {number} spans
 * @property {number} samples
 * @property {number} zones
 * @property {number} marks
 */

/** @typedef {{starts: number[], ends: number[], stacks: number[]}} ZoneLane Those of one depth. */

/** The spans and samples of all threads, one thread after the other. */
export class EventArrays {
  /** @param {ThreadFacts[]} threads */
  constructor(threads) {
    this.firstSpans = new Int32Array(threads.length + 1);
    this.firstSamples = new Int32Array(threads.length + 1);
    threads.forEach(({ spans, samples }, id) => {
      // A thread has one edge more than it has spans.
      this.firstSpans[id + 1] = this.firstSpans[id] + spans + 1;
      this.firstSamples[id + 1] = this.firstSamples[id] + samples;
    });
    const spans = this.firstSpans[threads.length];
    this.edges = new Float64Array(spans);
    this.states = new Uint8Array(spans);
    this.waits = new Uint8Array(spans);
    /** Whether a wait is for something that another thread happens to hold. */
    this.contentions = new Uint8Array(spans);
    this.stacks = new Int32Array(spans);
    /** What a wait was on; for a runnable span, who had the CPU. */
    this.resources = new Int32Array(spans);
    /** Twice the thread that held it, plus 1 if that was itself waiting. */
    this.holders = new Int32Array(spans);
    this.holderStacks = new Int32Array(spans);
    /** Only of running spans. */
    this.cpus = new Uint16Array(spans);
    this.sources = new Uint8Array(spans);
    this.wakers = new Int32Array(spans);
    this.wakerStacks = new Int32Array(spans);
    this.sampleTimes = new Float64Array(this.firstSamples[threads.length]);
    this.sampleStacks = new Int32Array(this.firstSamples[threads.length]);
    threads.forEach(({ start }, id) => (this.edges[this.firstSpans[id]] = start));
  }
}

export class Thread {
  /**
   * @param {number} id
   * @param {ThreadFacts} facts
   * @param {string} name
   * @param {EventArrays} all
   * @param {ZoneLane[]} zones
   */
  constructor(id, facts, name, all, zones) {
    const spans = [all.firstSpans[id], all.firstSpans[id] + facts.spans];
    const samples = [all.firstSamples[id], all.firstSamples[id + 1]];
    this.id = id;
    this.facts = facts;
    this.name = name;
    this.start = facts.start;
    this.end = facts.end;
    this.spans = {
      count: facts.spans,
      /** A span lasts from its own edge to the next one. */
      edges: all.edges.subarray(spans[0], spans[1] + 1),
      states: all.states.subarray(...spans),
      waits: all.waits.subarray(...spans),
      contentions: all.contentions.subarray(...spans),
      stacks: all.stacks.subarray(...spans),
      resources: all.resources.subarray(...spans),
      holders: all.holders.subarray(...spans),
      holderStacks: all.holderStacks.subarray(...spans),
      cpus: all.cpus.subarray(...spans),
      sources: all.sources.subarray(...spans),
      wakers: all.wakers.subarray(...spans),
      wakerStacks: all.wakerStacks.subarray(...spans),
    };
    this.samples = {
      count: facts.samples,
      times: all.sampleTimes.subarray(...samples),
      stacks: all.sampleStacks.subarray(...samples),
    };
    this.renamings = facts.names?.map(({ since }) => since) ?? [];
    this.zones = zones;
    /** @type {import("./marks.js").MarkLane | null} */
    this.marks = null;
  }

  /**
   * The label of the name that it had then.
   * @param {number} time
   */
  labelAt(time) {
    return (
      this.facts.names?.[Math.max(countUpTo(this.renamings, time) - 1, 0)].label ?? this.facts.label
    );
  }

  /**
   * The first span that ends after `time`; the count of spans if there is none.
   * @param {number} time
   */
  spanAfter(time) {
    return Math.max(countUpTo(this.spans.edges, time) - 1, 0);
  }

  /**
   * The first sample at or after `time`.
   * @param {number} time
   */
  sampleFrom(time) {
    return countUpTo(this.samples.times, Math.ceil(time) - 1);
  }

  /**
   * @param {number} state
   * @param {number} from
   * @param {number} to
   */
  timeIn(state, from, to) {
    const { count, edges, states } = this.spans;
    let ns = 0;
    for (let span = this.spanAfter(from); span < count && edges[span] < to; span++) {
      if (states[span] === state) ns += Math.min(edges[span + 1], to) - Math.max(edges[span], from);
    }
    return ns;
  }

  /**
   * When the span's waker acted: at the end of a wait, which is the start of what follows it.
   * @param {number} span
   */
  wakeTime(span) {
    return this.spans.edges[this.spans.states[span] === WAITING ? span + 1 : span];
  }
}

/**
 * How many of the sorted values are at or below `key`.
 * @param {ArrayLike<number>} values
 * @param {number} key
 */
export function countUpTo(values, key) {
  let low = 0;
  for (let high = values.length; low < high;) {
    const middle = (low + high) >>> 1;
    if (values[middle] <= key) low = middle + 1;
    else high = middle;
  }
  return low;
}
