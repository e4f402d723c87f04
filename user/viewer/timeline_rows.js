// Which rows the timeline has, and where: CPUs, pinned threads, and then processes in the order of
// their tree, with their threads and counters.
import { matcher } from "./pattern.js";
import { countUpTo } from "./thread.js";

export const ROW_PX = 22;
export const ZONE_LANE_PX = 15;
export const MARK_LANE_PX = 12;
export const COUNTER_ROW_PX = 30;
const MOST_ZONE_LANES = 24;

/**
 * @typedef {import("./thread.js").Thread} Thread
 * @typedef {object} TimelineRow
 * @property {import("./capture.js").Process} process
 * @property {Thread | null} thread Null for a counter, or the heading of a process with several.
 * @property {Thread[]} drawn The threads whose states it shows: all of a collapsed process.
 * @property {import("./thread.js").ZoneLane[]} lanes
 * @property {import("./marks.js").MarkLane | null} marks Below the zones.
 * @property {import("./marks.js").Counter | null} counter
 * @property {import("./cpu_tracks.js").CpuTrack | null} cpu Its process is the blank one.
 * @property {number} top
 * @property {number} height
 */

/**
 * A thread matches by its name, its id, or those of its process.
 * @param {import("./capture.js").Capture} capture
 * @param {string} search
 */
function rowFilter(capture, search) {
  const namesOf = (/** @type {Thread} */ thread) => [
    capture.title(thread),
    capture.processOf(thread).name,
  ];
  const counters = capture.processTree.flatMap((process) =>
    process.counters.map(({ name }) => name),
  );
  const name = matcher(search, [...capture.shownThreads.flatMap(namesOf), ...counters]);
  const hasId = (/** @type {Thread} */ thread) =>
    [thread.facts.tid, capture.processOf(thread).pid].some((id) => String(id) === search);
  return {
    name,
    thread: (/** @type {Thread} */ thread) => hasId(thread) || namesOf(thread).some(name),
  };
}

export class TimelineRows {
  /**
   * @param {import("./capture.js").Capture} capture
   * @param {import("./store.js").State} state
   */
  constructor(capture, { collapsed, cpus, rows, pinned, hidden }) {
    /** @type {TimelineRow[]} */
    this.all = [];
    /** @type {Map<number, TimelineRow>} */
    this.byThread = new Map();
    this.height = 0;
    for (const cpu of cpus ? capture.cpuTracks() : []) this.add(capture.processes[0], { cpu });
    const gone = new Set(hidden);
    for (const id of pinned.filter((each) => !gone.has(each)))
      this.addThread(capture.processOf(capture.threads[id]), capture.threads[id]);
    const isWanted = rowFilter(capture, rows);
    for (const process of capture.processTree) {
      const threads = process.threads.filter(
        (thread) =>
          !gone.has(thread.id) && !this.byThread.has(thread.id) && isWanted.thread(thread),
      );
      const counters = process.counters.filter(
        ({ name }) =>
          isWanted.name(name) && (rows || process.threads.some(({ id }) => !gone.has(id))),
      );
      this.addProcess(process, threads, counters, !rows && collapsed.includes(process.id));
    }
    this.tops = this.all.map((row) => row.top);
  }

  /**
   * @param {import("./capture.js").Process} process
   * @param {Thread[]} threads
   * @param {import("./marks.js").Counter[]} counters
   * @param {boolean} folded
   */
  addProcess(process, threads, counters, folded) {
    const hasHeading = process.threads.length > 1;
    if (folded && threads.length)
      this.add(process, { thread: hasHeading ? null : threads[0], drawn: threads });
    if (folded) return;
    if (hasHeading && threads.length + counters.length) this.add(process, {});
    for (const thread of threads) this.addThread(process, thread);
    for (const counter of counters) this.add(process, { counter, height: COUNTER_ROW_PX });
  }

  /**
   * @param {import("./capture.js").Process} process
   * @param {Thread} thread
   */
  addThread(process, thread) {
    const lanes = thread.zones.slice(0, MOST_ZONE_LANES);
    const height = ROW_PX + lanes.length * ZONE_LANE_PX + (thread.marks ? MARK_LANE_PX : 0);
    this.add(process, { thread, drawn: [thread], lanes, marks: thread.marks, height });
  }

  /**
   * @param {import("./capture.js").Process} process
   * @param {Partial<TimelineRow>} contents
   */
  add(process, contents) {
    const blank = { thread: null, drawn: [], lanes: [], marks: null, counter: null, cpu: null };
    const row = { ...blank, process, top: this.height, height: ROW_PX, ...contents };
    this.all.push(row);
    for (const { id } of row.drawn) this.byThread.set(id, row);
    this.height += row.height;
  }

  /**
   * @param {number} top
   * @param {number} bottom
   */
  between(top, bottom) {
    const first = Math.max(countUpTo(this.tops, top) - 1, 0);
    return top < this.height ? this.all.slice(first, countUpTo(this.tops, bottom)) : [];
  }
}

/**
 * From the row's top.
 * @param {TimelineRow} row
 */
export function markLaneMiddle({ height }) {
  return height - 1 - MARK_LANE_PX / 2;
}
