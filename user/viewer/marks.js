// Reads the instants, frame marks, counters and flows that user/export/html_marks.c writes.
import { Column, jsonSection } from "./payload.js";
import { countUpTo } from "./thread.js";

/**
 * @typedef {import("./thread.js").Thread} Thread
 * @typedef {object} MarkSort
 * @property {"instant" | "frame_mark" | "counter" | "flow_begin" | "flow_end"} type
 * @property {string} name
 * @property {string} category
 *
 * @typedef {object} FlowEnd
 * @property {Thread} thread
 * @property {number} time
 * @property {boolean} begins
 * @property {FlowEnd | null} other Null if the page lacks it.
 */

/** One thread's marks, but for its counters' values. */
export class MarkLane {
  constructor() {
    /** @type {number[]} */
    this.times = [];
    /** @type {MarkSort[]} */
    this.sorts = [];
    /** @type {Map<number, FlowEnd>} By index among the marks. */
    this.flowEnds = new Map();
    /** @type {number[]} Those indexes, in order. */
    this.flowIndexes = [];
  }

  /**
   * The index of the mark nearest to `time`; -1 if none is within `reach`.
   * @param {number} time
   * @param {number} reach
   */
  nearest(time, reach) {
    const distance = (/** @type {number} */ at) => Math.abs((this.times[at] ?? Infinity) - time);
    const after = countUpTo(this.times, time);
    const best = distance(after) < distance(after - 1) ? after : after - 1;
    return distance(best) <= reach ? best : -1;
  }

  /**
   * The indexes of the first flow's end in this time and of the one after the last, in `flowIndexes`.
   * @param {number} from
   * @param {number} to
   */
  flowsBetween(from, to) {
    return [from - 1, to].map((time) =>
      countUpTo(this.flowIndexes, countUpTo(this.times, time) - 1),
    );
  }
}

/** A process has one counter of each name and category. A value holds until the next. */
export class Counter {
  /**
   * @param {string} name
   * @param {{time: number, value: number}[]} changes
   */
  constructor(name, changes) {
    changes.sort((left, right) => left.time - right.time);
    this.name = name;
    this.times = Float64Array.from(changes, ({ time }) => time);
    this.values = Float64Array.from(changes, ({ value }) => value);
    const finite = this.values.filter(Number.isFinite);
    /** The graph's range, which always holds zero. */
    this.low = finite.reduce((least, value) => Math.min(least, value), 0);
    this.high = finite.reduce((most, value) => Math.max(most, value), 0);
  }

  /**
   * Undefined before the first.
   * @param {number} time
   * @returns {number | undefined}
   */
  valueAt(time) {
    return this.values[countUpTo(this.times, time) - 1];
  }
}

/**
 * @template Key, Item
 * @param {Map<Key, Item[]>} lists
 * @param {Key} key
 * @param {Item} item
 */
function addToList(lists, key, item) {
  const list = lists.get(key);
  if (list) list.push(item);
  else lists.set(key, [item]);
}

/**
 * An id may be used again, so each end belongs to the begin just before it.
 * @param {FlowEnd[]} ends Of one id.
 */
function joinFlows(ends) {
  ends.sort((left, right) => left.time - right.time || Number(right.begins) - Number(left.begins));
  ends.forEach((end, at) => {
    const begin = ends[at - 1];
    if (end.begins || !begin?.begins) return;
    begin.other = end;
    end.other = begin;
  });
}

export class MarkReader {
  /**
   * @param {import("./payload.js").Payload} payload
   * @param {number} tick
   */
  constructor(payload, tick) {
    /** @type {{sorts: MarkSort[], standing: {process: number, sort: number, value: number?}[]}} */
    const facts = jsonSection(payload, "marks");
    this.sorts = facts.sorts;
    /** The counters' last values before the page's start. */
    this.standing = facts.standing;
    this.tick = tick;
    this.gaps = new Column(payload, "mark gaps");
    this.sortNumbers = new Column(payload, "mark sorts");
    this.flowNumbers = new Column(payload, "flows");
    this.values = new Column(payload, "counter values");
    this.double = new DataView(new ArrayBuffer(8));
    /** @type {Map<number, FlowEnd[]>} */
    this.flows = new Map();
  }

  /**
   * Fills in each thread's lane and each process's counters.
   * @param {Thread[]} threads
   * @param {import("./capture.js").Process[]} processes
   * @param {number} from
   */
  read(threads, processes, from) {
    const changes = processes.map(() => new Map());
    for (const { process, sort, value } of this.standing)
      addToList(changes[process], this.sorts[sort], { time: from, value: value ?? NaN });
    for (const thread of threads) this.readThread(thread, changes[thread.facts.process]);
    for (const ends of this.flows.values()) joinFlows(ends);
    for (const process of processes) {
      const uses = new Map();
      for (const { name } of changes[process.id].keys()) uses.set(name, (uses.get(name) ?? 0) + 1);
      const counters = [...changes[process.id]].map(
        ([{ name, category }, own]) =>
          new Counter(uses.get(name) > 1 && category ? `${name} (${category})` : name, own),
      );
      process.counters = counters.sort((left, right) => left.name.localeCompare(right.name, "en"));
    }
  }

  /**
   * @param {Thread} thread
   * @param {Map<MarkSort, {time: number, value: number}[]>} changes Its process's.
   */
  readThread(thread, changes) {
    const lane = new MarkLane();
    for (let mark = 0, time = 0; mark < thread.facts.marks; mark++) {
      const sort = this.sorts[this.sortNumbers.next()];
      time += this.gaps.next() * this.tick;
      if (sort.type === "counter") {
        addToList(changes, sort, { time, value: this.nextValue() });
        continue;
      }
      if (sort.type === "flow_begin" || sort.type === "flow_end") {
        const end = { thread, time, begins: sort.type === "flow_begin", other: null };
        addToList(this.flows, this.flowNumbers.next(), end);
        lane.flowEnds.set(lane.times.length, end);
        lane.flowIndexes.push(lane.times.length);
      }
      lane.times.push(time);
      lane.sorts.push(sort);
    }
    thread.marks = lane.times.length ? lane : null;
  }

  nextValue() {
    this.double.setUint32(0, this.values.next());
    this.double.setUint32(4, this.values.next());
    return this.double.getFloat64(0);
  }
}
