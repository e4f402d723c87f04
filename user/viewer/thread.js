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
 * @property {number} label
 * @property {number} start
 * @property {number} end
 * @property {number} period_ns
 * @property {number} spans
 * @property {number} samples
 * @property {number} zones
 */

/** @typedef {{starts: number[], ends: number[], stacks: number[]}} ZoneLane Those of one depth. */

export class Thread {
  /**
   * Only makes room for its events.
   * @param {number} id
   * @param {ThreadFacts} facts
   * @param {string} name
   */
  constructor(id, facts, name) {
    this.id = id;
    this.facts = facts;
    this.name = name;
    this.start = facts.start;
    this.end = facts.end;
    this.spans = {
      count: 0,
      /** A span lasts from its own edge to the next one. */
      edges: new Float64Array(facts.spans + 1).fill(facts.start, 0, 1),
      states: new Uint8Array(facts.spans),
      waits: new Uint8Array(facts.spans),
      stacks: new Int32Array(facts.spans),
      sources: new Uint8Array(facts.spans),
      wakers: new Int32Array(facts.spans),
      wakerStacks: new Int32Array(facts.spans),
    };
    this.samples = {
      count: 0,
      times: new Float64Array(facts.samples),
      stacks: new Int32Array(facts.samples),
    };
    /** @type {ZoneLane[]} */
    this.zones = [];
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
