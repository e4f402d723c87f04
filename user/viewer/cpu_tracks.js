// Which of the page's threads ran on each CPU. A gap is idle time, or another program's.
import { STRIP_PX } from "./strip.js";
import { RUNNING, countUpTo } from "./thread.js";

/**
 * @typedef {import("./thread.js").Thread} Thread
 * @typedef {object} CpuTrack Its stretches are in order of time.
 * @property {number} cpu
 * @property {Float64Array} ends
 * @property {Int32Array} threads
 * @property {Int32Array} spans
 */

/**
 * Only the CPUs that were used, in order.
 * @param {Thread[]} threads
 * @returns {CpuTrack[]}
 */
export function cpuTracksOf(threads) {
  /** @type {Record<"ends" | "threads" | "spans", number[]>[]} */
  const byCpu = [];
  for (const { id, spans } of threads) {
    for (let span = 0; span < spans.count; span++) {
      if (spans.states[span] !== RUNNING) continue;
      const track = (byCpu[spans.cpus[span]] ??= { ends: [], threads: [], spans: [] });
      track.ends.push(spans.edges[span + 1]);
      track.threads.push(id);
      track.spans.push(span);
    }
  }
  return byCpu.flatMap((track, cpu) => {
    const order = [...track.ends.keys()].sort((a, b) => track.ends[a] - track.ends[b]);
    return {
      cpu,
      ends: Float64Array.from(order, (at) => track.ends[at]),
      threads: Int32Array.from(order, (at) => track.threads[at]),
      spans: Int32Array.from(order, (at) => track.spans[at]),
    };
  });
}

/**
 * The first stretch that ends after `time`.
 * @param {import("./capture.js").Capture} capture
 * @param {CpuTrack} track
 * @param {number} time
 */
export function stretchAfter(capture, { ends, threads, spans }, time) {
  const at = countUpTo(ends, time);
  if (at === ends.length) return undefined;
  const thread = capture.threads[threads[at]];
  return { thread, span: spans[at], start: thread.spans.edges[spans[at]], end: ends[at] };
}

/**
 * The threads that ran on a CPU in this time, the longest first.
 * @param {import("./capture.js").Capture} capture
 * @param {number} cpu
 * @param {number} from
 * @param {number} to
 */
export function occupants(capture, cpu, from, to) {
  const track = capture.cpuTracks().find((each) => each.cpu === cpu);
  /** @type {Map<Thread, {thread: Thread, span: number, ns: number}>} */
  const sums = new Map();
  let next = track && stretchAfter(capture, track, from);
  for (; track && next && next.start < to; next = stretchAfter(capture, track, next.end)) {
    const sum = sums.get(next.thread) ?? { thread: next.thread, span: next.span, ns: 0 };
    sum.ns += Math.min(next.end, to) - Math.max(next.start, from);
    sums.set(next.thread, sum);
  }
  return [...sums.values()].sort((left, right) => right.ns - left.ns);
}

/**
 * Each pixel shows the thread that ran at its middle.
 * @param {import("./surface.js").Surface} surface
 * @param {import("./scene.js").Scene} scene
 * @param {CpuTrack} track
 * @param {number} top
 */
export function drawCpu(surface, { scale, palette, capture }, track, top) {
  const { context } = surface;
  for (let x = 0; x < scale.width;) {
    const stretch = stretchAfter(capture, track, scale.time(x + 0.5));
    if (!stretch) return;
    const left = Math.max(Math.round(scale.clippedX(stretch.start)), x);
    x = Math.max(Math.round(scale.clippedX(stretch.end)), x + 1);
    if (x <= left) continue;
    context.fillStyle = palette.hue(stretch.thread.id);
    context.fillRect(left, top, x - left > 3 ? x - left - 1 : x - left, STRIP_PX);
    context.fillStyle = palette.colour("on-box");
    const name = `${capture.title(stretch.thread)} ${stretch.thread.facts.tid}`;
    surface.write(name, left + 4, top + STRIP_PX / 2 + 0.5, x - left - 8);
  }
}
