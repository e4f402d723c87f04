// Draws and describes what a program marked besides zones: instants, flows and counters.
import { element } from "./dom.js";
import { formatDuration, formatValue } from "./format.js";
import { countUpTo } from "./thread.js";
import { COUNTER_ROW_PX, MARK_LANE_PX } from "./timeline_rows.js";

export const MARK_REACH_PX = 4;
const COUNTER_MARGIN_PX = 3;
// Beyond this, lines would hide what they explain; zooming in brings them back.
const MOST_FLOW_ENDS = 300;
const MARK_WORDS = {
  instant: "instant",
  frame_mark: "frame mark",
  counter: "counter",
  flow_begin: "flow begins",
  flow_end: "flow ends",
};

/**
 * @typedef {import("./scene.js").Scene} Scene
 * @typedef {import("./surface.js").Surface} Surface
 * @typedef {import("./marks.js").MarkLane} MarkLane
 * @typedef {import("./timeline_rows.js").TimelineRow} TimelineRow
 */

/**
 * A diamond for an instant, a bar for a frame mark, and a dot for a flow's end.
 * @param {CanvasRenderingContext2D} context
 * @param {import("./marks.js").MarkSort} sort
 * @param {number} x
 * @param {number} y
 */
function traceMark(context, { type }, x, y) {
  if (type === "frame_mark") {
    context.rect(x - 1, y - MARK_LANE_PX / 2, 2, MARK_LANE_PX);
  } else if (type === "instant") {
    context.moveTo(x - MARK_REACH_PX, y);
    context.lineTo(x, y - MARK_REACH_PX);
    context.lineTo(x + MARK_REACH_PX, y);
    context.lineTo(x, y + MARK_REACH_PX);
  } else {
    context.arc(x, y, MARK_REACH_PX - 1, 0, 2 * Math.PI);
  }
}

/**
 * Of the marks that fall on one pixel, only the last.
 * @param {Surface} surface
 * @param {Scene} scene
 * @param {MarkLane} lane
 * @param {number} middle
 */
export function drawMarks({ context }, { scale, palette }, lane, middle) {
  let at = countUpTo(lane.times, scale.from - 1);
  while (lane.times[at] <= scale.to) {
    const x = scale.x(lane.times[at]);
    at = Math.max(at, countUpTo(lane.times, scale.time(Math.floor(x) + 1)) - 1);
    context.fillStyle = palette.colour(lane.flowEnds.has(at) ? "flow" : "mark");
    context.beginPath();
    traceMark(context, lane.sorts[at], x, middle);
    context.fill();
    at++;
  }
}

/**
 * A line for each flow that has a visible end.
 * @param {Surface} surface
 * @param {Scene} scene
 * @param {TimelineRow[]} rows The visible ones.
 * @param {(thread: import("./thread.js").Thread) => number} middleOf NaN if it has no row.
 */
export function drawFlows({ context }, { scale, palette }, rows, middleOf) {
  const begins = new Set();
  let count = 0;
  for (const lane of rows.flatMap((row) => row.marks ?? [])) {
    const [first, last] = lane.flowsBetween(scale.from, scale.to);
    count += last - first;
    if (count > MOST_FLOW_ENDS) return;
    for (const index of lane.flowIndexes.slice(first, last)) {
      const end = lane.flowEnds.get(index);
      if (end?.other) begins.add(end.begins ? end : end.other);
    }
  }
  context.strokeStyle = palette.colour("flow");
  context.lineWidth = 1;
  context.beginPath();
  for (const begin of begins) {
    const [from, to] = [begin, begin.other].map(({ time, thread }) => ({
      x: scale.clippedX(time),
      y: middleOf(thread),
    }));
    if (Number.isNaN(from.y + to.y)) continue;
    const bend = (from.x + to.x) / 2;
    context.moveTo(from.x, from.y);
    context.bezierCurveTo(bend, from.y, bend, to.y, to.x, to.y);
  }
  context.stroke();
}

/**
 * A column of pixels is solid between the least and the greatest value that it holds, and pale
 * from there to zero. A value that is not finite leaves a gap.
 * @param {Surface} surface
 * @param {Scene} scene
 * @param {TimelineRow} row
 * @param {number} top
 */
export function drawCounter({ context }, { scale, palette }, { counter, process }, top) {
  if (!counter) return;
  const { times, values, low, high } = counter;
  const height = COUNTER_ROW_PX - 2 * COUNTER_MARGIN_PX;
  // Halved, so that the widest range of doubles does not overflow.
  const share = (/** @type {number} */ value) => (high / 2 - value / 2) / (high / 2 - low / 2 || 1);
  const bottom = top + COUNTER_MARGIN_PX + height;
  const y = (/** @type {number} */ value) =>
    high === low ? bottom : Math.round(top + COUNTER_MARGIN_PX + height * share(value));
  const right = Math.min(scale.x(process.end), scale.width);
  context.fillStyle = palette.colour("counter");
  let next = countUpTo(times, scale.from);
  for (let x = 0; x < right; x++) {
    const first = Math.max(next - 1, 0);
    while (times[next] < scale.time(x + 1)) next++;
    let [least, most] = [Infinity, -Infinity];
    for (let at = first; at < next; at++) {
      if (!Number.isFinite(values[at])) continue;
      least = Math.min(least, values[at]);
      most = Math.max(most, values[at]);
    }
    if (least > most) continue;
    context.globalAlpha = 0.25;
    context.fillRect(x, y(0), 1, y(most > 0 ? most : least) - y(0));
    context.globalAlpha = 1;
    context.fillRect(x, y(most), 1, y(least) - y(most) + 1);
  }
}

/**
 * The lines of a tooltip.
 * @param {import("./capture.js").Capture} capture
 * @param {MarkLane} lane
 * @param {number} at
 */
export function describeMark(capture, lane, at) {
  const { type, name, category } = lane.sorts[at];
  const end = lane.flowEnds.get(at);
  const lines = [
    element("div.name", name, element("span.id", category)),
    element("div", MARK_WORDS[type]),
  ];
  if (end?.other) {
    const distance = element("b", formatDuration(Math.abs(end.other.time - end.time)));
    const [before, after] = end.begins ? ["ends ", " later on "] : ["began ", " earlier on "];
    lines.push(element("div", before, distance, after, capture.title(end.other.thread)));
  }
  return lines;
}

/**
 * @param {import("./marks.js").Counter} counter
 * @param {number} time
 */
export function describeCounter(counter, time) {
  const value = counter.valueAt(time);
  return [
    element("div.name", counter.name),
    element(
      "div",
      value === undefined ? "no value is known yet" : element("b", formatValue(value)),
    ),
  ];
}
