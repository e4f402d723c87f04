// Reads the spans, samples and zones that user/export/html_events.c writes.
import { Column } from "./payload.js";
import { ABSENT, EventArrays, RUNNING, WAKE_TIMER } from "./thread.js";

const SAMPLE = 5;
const KIND_MASK = 7;
const SHAPE_REPEATS = 8;
const SHAPE_SOURCE_SHIFT = 4;
const WAIT_HAS_RESOURCE = 2;
const RECENT_MENTIONS = 128;

/** Each number is 0 for a stack that is new to the column, or else its index among those seen. */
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
    const number = this.numbers.next();
    if (!number) this.seen.push(this.newStacks.next());
    return this.seen[(number || this.seen.length) - 1];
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
    this.cpus = column("cpus");
    this.waits = column("waits");
    this.waitStacks = new StackColumn(column("wait stacks"), newStacks);
    this.resources = column("span resources");
    this.holders = column("holders");
    this.holderStacks = column("holder stacks");
    this.wakers = column("wakers");
    this.wakerStacks = new StackColumn(column("waker stacks"), newStacks);
    this.sampleStacks = new StackColumn(column("sample stacks"), newStacks);
    this.zoneGaps = column("zone gaps");
    this.zoneLengths = column("zone lengths");
    this.zoneStacks = new StackColumn(column("zone stacks"), newStacks);
    this.recent = new Int32Array(RECENT_MENTIONS);
    this.mentions = RECENT_MENTIONS;
  }

  /** @param {Column} distances */
  nextThread(distances) {
    const { recent } = this;
    const mention = this.mentions++;
    const distance = distances.next();
    const thread = distance
      ? recent[(mention - distance) % RECENT_MENTIONS]
      : this.farThreads.next();
    recent[mention % RECENT_MENTIONS] = thread;
    return thread;
  }

  /**
   * Fills arrays that all threads share, which is several times faster than each thread's own.
   * @param {import("./thread.js").ThreadFacts[]} threads
   */
  readSpansAndSamples(threads) {
    const all = new EventArrays(threads);
    const { edges, states, sampleTimes, sampleStacks } = all;
    const nextSpans = all.firstSpans.slice();
    const nextSamples = all.firstSamples.slice();
    const { heads: shapes } = this.shapes;
    const lastCpus = new Uint16Array(threads.length);
    let time = 0;
    let sampleTime = 0;
    for (let event = 0; event < shapes.length; event++) {
      const kind = shapes[event] & KIND_MASK;
      const thread = this.nextThread(this.threads[kind]);
      time = (kind === SAMPLE ? sampleTime : time) + this.steps[kind].next() * this.tick;
      if (kind === SAMPLE) {
        sampleTimes[nextSamples[thread]] = sampleTime = time;
        sampleStacks[nextSamples[thread]++] = this.sampleStacks.next();
        continue;
      }
      const span = nextSpans[thread]++;
      edges[span + 1] = time;
      states[span] = shapes[event];
      if (kind === RUNNING) all.cpus[span] = lastCpus[thread] ^= this.cpus.next();
      else if (kind !== ABSENT) this.readWait(all, span, shapes[event]);
    }
    expandShapes(all);
    return all;
  }

  /**
   * @param {EventArrays} all
   * @param {number} span
   * @param {number} shape
   */
  readWait(all, span, shape) {
    all.waits[span] = this.waits.next();
    if (all.waits[span] & WAIT_HAS_RESOURCE) {
      all.resources[span] = this.resources.next();
      all.holders[span] = this.holders.next();
      if (all.holders[span] >> 1) all.holderStacks[span] = this.holderStacks.next();
    }
    if (shape & SHAPE_REPEATS) return;
    all.stacks[span] = this.waitStacks.next();
    if (shape >> SHAPE_SOURCE_SHIFT >= WAKE_TIMER) return;
    all.wakers[span] = this.nextThread(this.wakers);
    all.wakerStacks[span] = this.wakerStacks.next();
  }

  /**
   * Call it for each thread in turn, before the spans and samples are read.
   * @param {number} count
   * @param {import("./stacks.js").Stacks} stacks
   */
  readZones(count, stacks) {
    /** @type {import("./thread.js").ZoneLane[]} */
    const zones = [];
    for (let zone = 0, start = 0; zone < count; zone++) {
      const stack = this.zoneStacks.next();
      while (zones.length < stacks.depths[stack]) zones.push({ starts: [], ends: [], stacks: [] });
      const lane = zones[stacks.depths[stack] - 1];
      start += this.zoneGaps.next() * this.tick;
      lane.starts.push(start);
      lane.ends.push(start + this.zoneLengths.next() * this.tick);
      lane.stacks.push(stack);
    }
    return zones;
  }
}

/** @param {EventArrays} all Its `states` and `waits` still hold all that their columns did. */
function expandShapes({ states, sources, waits, contentions, stacks, wakers, wakerStacks }) {
  for (let span = 0; span < states.length; span++) {
    const shape = states[span];
    states[span] = shape & KIND_MASK;
    sources[span] = shape >> SHAPE_SOURCE_SHIFT;
    contentions[span] = waits[span] & 1;
    waits[span] >>= 2;
    if (!(shape & SHAPE_REPEATS)) continue;
    stacks[span] = stacks[span - 1];
    wakers[span] = wakers[span - 1];
    wakerStacks[span] = wakerStacks[span - 1];
  }
}
