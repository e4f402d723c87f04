// Which rows the timeline has, and where: processes in the order of their tree, then their threads
// and counters.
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
 * @property {number} top
 * @property {number} height
 */

export class TimelineRows {
  /**
   * @param {import("./capture.js").Capture} capture
   * @param {number[]} collapsed
   */
  constructor(capture, collapsed) {
    /** @type {TimelineRow[]} */
    this.all = [];
    /** @type {Map<number, TimelineRow>} */
    this.byThread = new Map();
    this.height = 0;
    for (const process of capture.processTree) {
      this.addProcess(process, collapsed.includes(process.id));
    }
    this.tops = this.all.map((row) => row.top);
  }

  /**
   * @param {import("./capture.js").Process} process
   * @param {boolean} folded
   */
  addProcess(process, folded) {
    const { threads, counters } = process;
    if (folded) {
      this.add(process, { thread: threads.length > 1 ? null : threads[0], drawn: threads });
      return;
    }
    if (threads.length > 1) this.add(process, {});
    for (const thread of threads) {
      const lanes = thread.zones.slice(0, MOST_ZONE_LANES);
      const height = ROW_PX + lanes.length * ZONE_LANE_PX + (thread.marks ? MARK_LANE_PX : 0);
      this.add(process, { thread, drawn: [thread], lanes, marks: thread.marks, height });
    }
    for (const counter of counters) this.add(process, { counter, height: COUNTER_ROW_PX });
  }

  /**
   * @param {import("./capture.js").Process} process
   * @param {Partial<TimelineRow>} contents
   */
  add(process, contents) {
    const blank = { thread: null, drawn: [], lanes: [], marks: null, counter: null };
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
