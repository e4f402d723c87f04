// Which rows the timeline has, and where: processes in the order of their tree, then their threads.
import { countUpTo } from "./thread.js";

export const ROW_PX = 22;
export const ZONE_LANE_PX = 15;
const MOST_ZONE_LANES = 24;

/**
 * @typedef {import("./thread.js").Thread} Thread
 * @typedef {object} TimelineRow
 * @property {import("./capture.js").Process} process
 * @property {Thread | null} thread Null for the heading of a process with several.
 * @property {Thread[]} drawn The threads whose states it shows: all of a collapsed process.
 * @property {import("./thread.js").ZoneLane[]} lanes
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
      const folded = collapsed.includes(process.id);
      if (process.threads.length > 1) this.add(process, null, folded ? process.threads : [], []);
      for (const thread of folded && process.threads.length > 1 ? [] : process.threads) {
        this.add(process, thread, [thread], folded ? [] : thread.zones.slice(0, MOST_ZONE_LANES));
      }
    }
    this.tops = this.all.map((row) => row.top);
  }

  /**
   * @param {import("./capture.js").Process} process
   * @param {Thread | null} thread
   * @param {Thread[]} drawn
   * @param {import("./thread.js").ZoneLane[]} lanes
   */
  add(process, thread, drawn, lanes) {
    const height = ROW_PX + lanes.length * ZONE_LANE_PX;
    const row = { process, thread, drawn, lanes, top: this.height, height };
    this.all.push(row);
    for (const { id } of drawn) this.byThread.set(id, row);
    this.height += height;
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
