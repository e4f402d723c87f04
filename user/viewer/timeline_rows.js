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
      const several = process.threads.length > 1;
      const folded = several && collapsed.includes(process.id);
      if (several) this.add(process, null, folded ? process.threads : []);
      if (!folded) process.threads.forEach((thread) => this.add(process, thread, [thread]));
    }
    this.tops = this.all.map((row) => row.top);
  }

  /**
   * @param {import("./capture.js").Process} process
   * @param {Thread | null} thread
   * @param {Thread[]} drawn
   */
  add(process, thread, drawn) {
    const lanes = thread?.zones.slice(0, MOST_ZONE_LANES) ?? [];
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
