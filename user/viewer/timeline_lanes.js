// Draws the rows of the timeline: states, captions, zones, and then what lies over them.
import { drawCpu } from "./cpu_tracks.js";
import { shortName } from "./format.js";
import { STRIP_PX } from "./strip.js";
import { countUpTo } from "./thread.js";
import { drawCounter, drawMarks } from "./timeline_marks.js";
import { ROW_PX, ZONE_LANE_PX, markLaneMiddle } from "./timeline_rows.js";

export const STRIP_TOP_PX = 2;
const LEAST_CAPTIONED_PX = 36;
// By state.
const CAPTION_COLOURS = ["on-running", "on-runnable", "on-wait", "on-running"];
const LEAST_SAMPLE_GAP_PX = 6;

/**
 * @typedef {import("./scene.js").Scene} Scene
 * @typedef {import("./surface.js").Surface} Surface
 * @typedef {import("./thread.js").Thread} Thread
 */

/**
 * @param {Surface} surface
 * @param {Scene} scene
 * @param {import("./timeline_rows.js").TimelineRow} row
 * @param {number} top
 */
export function drawRow(surface, scene, row, top) {
  if (row.drawn.length) putStrip(surface, scene.rowStrip(row), top + STRIP_TOP_PX);
  else if (row.cpu) drawCpu(surface, scene, row.cpu, top + STRIP_TOP_PX);
  else if (row.counter) drawCounter(surface, scene, row, top);
  else drawProcess(surface, scene, row.process, top);
  if (!row.thread) return;
  drawCaptions(surface, scene, row.thread, top + STRIP_TOP_PX);
  drawSampleTicks(surface, scene, row.thread, top + STRIP_TOP_PX + STRIP_PX);
  row.lanes.forEach((lane, depth) => {
    drawZones(surface, scene, lane, top + ROW_PX - 1 + depth * ZONE_LANE_PX);
  });
  if (row.marks) drawMarks(surface, scene, row.marks, top + markLaneMiddle(row));
}

/**
 * @param {Surface} surface
 * @param {ImageData} strip
 * @param {number} top
 */
export function putStrip(surface, strip, top) {
  surface.context.putImageData(strip, 0, Math.round(top * surface.scale));
}

/**
 * @param {Surface} surface
 * @param {Scene} scene
 * @param {import("./capture.js").Process} process
 * @param {number} top
 */
function drawProcess(surface, { scale, palette }, process, top) {
  const left = Math.max(scale.clippedX(process.start), 0);
  const width = scale.clippedX(process.end) - left;
  surface.context.fillStyle = palette.colour("border");
  surface.context.fillRect(left, top + ROW_PX - 3, width, 1);
  surface.context.fillStyle = palette.colour("muted");
  surface.write(process.command, left + 4, top + ROW_PX / 2, width - 8);
}

/**
 * Probes at intervals rather than visiting every span, since few are wide enough for words.
 * @param {Surface} surface
 * @param {Scene} scene
 * @param {Thread} thread
 * @param {number} top
 */
function drawCaptions(surface, { scale, palette, capture }, thread, top) {
  const { count, edges, states } = thread.spans;
  for (let x = 0; x < scale.width; x += LEAST_CAPTIONED_PX) {
    const span = thread.spanAfter(scale.time(x));
    if (span >= count) return;
    const left = Math.max(scale.clippedX(edges[span]), 0);
    const right = scale.clippedX(edges[span + 1]);
    if (right - left < LEAST_CAPTIONED_PX) continue;
    const maxWidth = right - left - 9;
    const caption = capture
      .captions(thread, span, scale.time(left), scale.time(right))
      .find((text) => surface.textWidth(text) <= maxWidth);
    surface.context.fillStyle = palette.colour(CAPTION_COLOURS[states[span]] ?? "muted");
    surface.write(caption ?? "", left + 5, top + STRIP_PX / 2 + 0.5, maxWidth);
    x = Math.max(x, right - LEAST_CAPTIONED_PX + 1);
  }
}

/**
 * @param {Surface} surface
 * @param {Scene} scene
 * @param {Thread} thread
 * @param {number} bottom
 */
function drawSampleTicks({ context }, { scale, palette }, thread, bottom) {
  const first = thread.sampleFrom(scale.from);
  const last = thread.sampleFrom(scale.to);
  if (thread.facts.period_ns < LEAST_SAMPLE_GAP_PX * scale.nsPerPixel) return;
  context.fillStyle = palette.colour("on-running");
  for (const time of thread.samples.times.subarray(first, last)) {
    context.fillRect(Math.round(scale.x(time)), bottom - 2, 1, 2);
  }
}

/**
 * At most one zone for each pixel.
 * @param {Surface} surface
 * @param {Scene} scene
 * @param {import("./thread.js").ZoneLane} lane
 * @param {number} top
 */
function drawZones(surface, { scale, palette, capture, markedStacks }, lane, top) {
  const { context } = surface;
  let zone = countUpTo(lane.ends, scale.from);
  while (zone < lane.starts.length && lane.starts[zone] < scale.to) {
    const left = Math.max(scale.clippedX(lane.starts[zone]), 0);
    const width = Math.max(scale.clippedX(lane.ends[zone]) - left, 1);
    const { name } = capture.stacks.leaf(lane.stacks[zone]);
    const marked = markedStacks?.[lane.stacks[zone]];
    context.fillStyle = marked ? palette.colour("match") : palette.shade("zone", name);
    context.fillRect(left, top, width > 3 ? width - 1 : width, ZONE_LANE_PX - 1);
    context.fillStyle = palette.colour(marked ? "on-match" : "on-box");
    const [before, after] = capture.zoneCuts(lane.starts[zone], lane.ends[zone]);
    const caption = `${before ? "◂ " : ""}${shortName(name)}${after ? " ▸" : ""}`;
    surface.write(caption, left + 4, top + ZONE_LANE_PX / 2, width - 8);
    zone = Math.max(zone + 1, countUpTo(lane.ends, scale.time(left + width)));
  }
}

/**
 * Goes behind what is drawn already.
 * @param {Surface} surface
 * @param {Scene} scene
 */
export function drawGrid({ context, height }, { scale, palette, capture }) {
  context.globalCompositeOperation = "destination-over";
  context.fillStyle = palette.colour("unknown");
  context.globalAlpha = 0.14;
  for (const { start, end } of capture.facts.losses) {
    const left = scale.clippedX(start);
    context.fillRect(left, 0, Math.max(scale.clippedX(end) - left, 1), height);
  }
  context.globalAlpha = 1;
  context.fillStyle = palette.colour("grid");
  for (const time of scale.ticks().times) context.fillRect(Math.round(scale.x(time)), 0, 1, height);
  context.globalCompositeOperation = "source-over";
}

/**
 * @param {Surface} surface
 * @param {Scene} scene
 * @param {[number, number, number, number]} box
 */
export function drawVeil({ context }, { palette }, box) {
  context.globalAlpha = 0.62;
  context.fillStyle = palette.colour("panel");
  context.fillRect(...box);
  context.globalAlpha = 1;
}

/**
 * @param {Surface} surface
 * @param {Scene} scene
 * @param {number[]} range
 */
export function drawRange(surface, scene, range, top = 0) {
  if (!range.length) return;
  const { context, width, height } = surface;
  const [left, right] = range.map((time) => Math.round(scene.scale.clippedX(time)));
  drawVeil(surface, scene, [0, top, left, height]);
  drawVeil(surface, scene, [right, top, width - right, height]);
  context.fillStyle = scene.palette.colour("accent");
  context.fillRect(left - 1, top, 1, height);
  context.fillRect(right, top, 1, height);
}
