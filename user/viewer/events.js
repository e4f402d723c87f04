// Reads the spans, samples and zones that user/export/html_events.c writes.
import { Column } from "./payload.js";
import { ABSENT, RUNNING, WAKE_TIMER } from "./thread.js";

const SAMPLE = 5;
const KIND_MASK = 7;
const SHAPE_REPEATS = 8;
const SHAPE_SOURCE_SHIFT = 4;
const RECENT_THREADS = 32;

/** @typedef {import("./thread.js").Thread} Thread */

/** Each number is 0 for a stack that is new to the column, or else its place among those seen. */
class StackColumn {
  /**
   * @param {Column} numbers
   * @param {Column} newStacks
   */
  constructor(numbers, newStacks) {
    this.numbers = numbers;
    this.newStacks = newStacks;
    /** @type {number[]} */
    this.seen = [];
  }

  next() {
    return this.seen[(this.numbers.next() || this.seen.push(this.newStacks.next())) - 1];
  }
}

export class EventReader {
  /**
   * @param {import("./payload.js").Payload} payload
   * @param {number} tick
   */
  constructor(payload, tick) {
    const column = (/** @type {string} */ name) => new Column(payload, name);
    const kinds = Array.from({ length: SAMPLE + 1 }, (_, kind) => kind);
    const newStacks = column("new stacks");
    this.tick = tick;
    this.shapes = column("shapes");
    this.steps = kinds.map((kind) => column(`steps ${kind}`));
    this.threads = kinds.map((kind) => column(`threads ${kind}`));
    this.farThreads = column("far threads");
    this.waits = column("waits");
    this.waitStacks = new StackColumn(column("wait stacks"), newStacks);
    this.wakers = column("wakers");
    this.wakerStacks = new StackColumn(column("waker stacks"), newStacks);
    this.sampleStacks = new StackColumn(column("sample stacks"), newStacks);
    this.zoneGaps = column("zone gaps");
    this.zoneLengths = column("zone lengths");
    this.zoneStacks = new StackColumn(column("zone stacks"), newStacks);
    this.recent = new Int32Array(RECENT_THREADS);
  }

  /** @param {Column} ranks */
  nextThread(ranks) {
    const { recent } = this;
    const rank = ranks.next();
    const thread = rank < RECENT_THREADS ? recent[rank] : this.farThreads.next();
    for (let at = Math.min(rank, RECENT_THREADS - 1); at; at--) recent[at] = recent[at - 1];
    recent[0] = thread;
    return thread;
  }

  /** @param {Thread[]} threads */
  readSpansAndSamples(threads) {
    let time = 0;
    let sampleTime = 0;
    for (const shape of this.shapes.heads) {
      const kind = shape & KIND_MASK;
      const { spans, samples } = threads[this.nextThread(this.threads[kind])];
      time = (kind === SAMPLE ? sampleTime : time) + this.steps[kind].next() * this.tick;
      if (kind === SAMPLE) {
        samples.times[samples.count] = sampleTime = time;
        samples.stacks[samples.count++] = this.sampleStacks.next();
      } else {
        this.readSpan(spans, shape, time);
      }
    }
  }

  /**
   * @param {Thread["spans"]} spans
   * @param {number} shape
   * @param {number} end
   */
  readSpan(spans, shape, end) {
    const span = spans.count++;
    const state = shape & KIND_MASK;
    const source = shape >> SHAPE_SOURCE_SHIFT;
    const repeats = shape & SHAPE_REPEATS;
    spans.edges[span + 1] = end;
    spans.states[span] = state;
    spans.sources[span] = source;
    if (state === RUNNING || state === ABSENT) return;
    spans.waits[span] = this.waits.next();
    spans.stacks[span] = repeats ? spans.stacks[span - 1] : this.waitStacks.next();
    if (source >= WAKE_TIMER) return;
    spans.wakers[span] = repeats ? spans.wakers[span - 1] : this.nextThread(this.wakers);
    spans.wakerStacks[span] = repeats ? spans.wakerStacks[span - 1] : this.wakerStacks.next();
  }

  /**
   * Call it for each thread in turn, before the spans and samples are read.
   * @param {Thread} thread
   * @param {import("./stacks.js").Stacks} stacks
   */
  readZones({ facts, zones }, stacks) {
    for (let zone = 0, start = 0; zone < facts.zones; zone++) {
      const stack = this.zoneStacks.next();
      while (zones.length < stacks.depths[stack]) zones.push({ starts: [], ends: [], stacks: [] });
      const lane = zones[stacks.depths[stack] - 1];
      start += this.zoneGaps.next() * this.tick;
      lane.starts.push(start);
      lane.ends.push(start + this.zoneLengths.next() * this.tick);
      lane.stacks.push(stack);
    }
  }
}
