// One thread's stacks in order of time. Each column of pixels shows the stack at its middle.
import { byId, element } from "./dom.js";
import { LEVEL_PX } from "./flame_graph.js";
import { formatDuration, formatMoment } from "./format.js";
import { derived } from "./store.js";
import { Surface } from "./surface.js";
import { ABSENT, RUNNING, UNKNOWN } from "./thread.js";
import { TimeScale } from "./time_scale.js";
import { hideTooltip, showTooltip } from "./tooltip.js";
import { boxColours } from "./views.js";

/**
 * @typedef {import("./session.js").Session} Session
 * @typedef {import("./thread.js").Thread} Thread
 * @typedef {{label: number, left: number, right: number, waiting: number}} ChartBox
 */

/**
 * That of the chosen span or zone, or else the busiest of the picked ones.
 * @param {Session} session
 * @param {number[]} times
 * @returns {Thread | undefined}
 */
function chartedThread(session, [from, to]) {
  const { interval, zone } = session.store.state;
  const samples = (/** @type {Thread} */ each) => each.sampleFrom(to) - each.sampleFrom(from);
  const busiest = () => [...session.threads()].sort((a, b) => samples(b) - samples(a))[0];
  return session.capture.threads[interval[0] ?? zone[0]] ?? busiest();
}

/**
 * Root first. While it runs, a thread has the stack of the nearest sample of that stretch, or in
 * a brief one without any, the stack with which it left the CPU.
 * @param {Session} session
 * @param {Thread} thread
 * @param {number} time
 */
function labelsAt({ capture, store }, thread, time) {
  const { stacks, facts } = capture;
  const { spans, samples } = thread;
  const span = thread.spanAfter(time);
  const state = spans.count ? spans.states[span] : RUNNING;
  if (time < thread.start || time >= thread.end || state === ABSENT || state === undefined)
    return { labels: [], waits: false };
  let stack = state === UNKNOWN ? facts.unknown_stack : spans.stacks[span];
  if (state === RUNNING) {
    const reach = thread.facts.period_ns * (spans.count ? 2 : 0.5);
    const from = Math.max(time - reach, spans.count ? spans.edges[span] : 0);
    const to = Math.min(time + reach, spans.count ? spans.edges[span + 1] : Infinity);
    const distance = (/** @type {number} */ at) => Math.abs(samples.times[at] - time);
    const [nearest] = [thread.sampleFrom(time) - 1, thread.sampleFrom(time)]
      .filter((at) => from <= samples.times[at] && samples.times[at] < to)
      .sort((left, right) => distance(left) - distance(right));
    const isBrief = spans.edges[span + 1] - spans.edges[span] < reach;
    const leaving = isBrief ? stacks.userParts[spans.stacks[span + 1]] : 0;
    stack = samples.stacks[nearest] ?? (leaving || (spans.count ? facts.unsampled_stack : 0));
  }
  const waits = state !== RUNNING && state !== UNKNOWN;
  const kept = store.state.kernel ? stack : stacks.userParts[stack] || (waits ? 0 : stack);
  const labels = stacks.frames(kept).map((at) => stacks.leaves[at]);
  if (waits && !store.state.kernel) labels.unshift(capture.waitLabels[spans.waits[span]]);
  return { labels: labels.reverse(), waits };
}

/**
 * By depth.
 * @param {Session} session
 * @param {Thread} thread
 * @param {TimeScale} scale
 */
function layOutChart(session, thread, scale) {
  /** @type {ChartBox[][]} */
  const levels = [];
  for (let x = 0; x < scale.width; x++) {
    const { labels, waits } = labelsAt(session, thread, scale.time(x + 0.5));
    let goesOn = true;
    [thread.facts.label, ...labels].forEach((label, depth) => {
      const level = (levels[depth] ??= []);
      goesOn &&= level.at(-1)?.label === label && level.at(-1)?.right === x;
      if (!goesOn) level.push({ label, left: x, right: x, waiting: 0 });
      level[level.length - 1].right++;
      level[level.length - 1].waiting += Number(waits);
    });
  }
  return levels;
}

export class FlameChart {
  /** @param {Session} session */
  constructor(session) {
    const { store, explorer, palette } = session;
    const times = () => (store.state.range.length ? store.state.range : session.window());
    const scroller = byId("chart");
    this.session = session;
    this.surface = new Surface(byId("chart-canvas"), () => store.redraw());
    this.layout = derived(
      () => [times(), store.state, this.surface.width],
      () => {
        const scale = new TimeScale(times(), this.surface.width);
        const thread = chartedThread(session, times());
        return { scale, thread, levels: thread ? layOutChart(session, thread, scale) : [] };
      },
    );
    this.scrollTop = 0;
    scroller.addEventListener("scroll", () => {
      this.scrollTop = scroller.scrollTop;
      store.redraw();
    });
    this.listen();
    store.watch(
      (state) =>
        state.pane === "chart"
          ? [this.layout(), explorer.marked(), palette.theme, this.surface.size, this.scrollTop]
          : [null],
      (state) => state.pane === "chart" && this.draw(),
    );
  }

  listen() {
    const { canvas } = this.surface;
    const { explorer, store } = this.session;
    canvas.addEventListener("pointerleave", hideTooltip);
    canvas.addEventListener("pointermove", (event) => {
      const found = this.boxAt(event);
      canvas.style.cursor = found ? "pointer" : "";
      if (!found) return hideTooltip();
      const { nsPerPixel } = this.layout().scale;
      const { name, origin } = explorer.labels[found.label];
      showTooltip(
        event,
        element("div.name.mono", name),
        Boolean(origin) && element("div.muted", origin),
        element("div", "about ", element("b", formatDuration(found.to - found.from))),
        element("div.muted", `from ${formatMoment(found.from, nsPerPixel)}`),
      );
    });
    canvas.addEventListener("click", (event) => {
      const found = this.boxAt(event);
      hideTooltip();
      if (!found) return;
      if (event.shiftKey) explorer.toggleFunction(found.label);
      else if (found.from < found.to) store.set({ range: [found.from, found.to] });
    });
  }

  /** @param {MouseEvent} event */
  boxAt(event) {
    const { x, y } = this.surface.pointOf(event);
    const { levels, scale } = this.layout();
    const level = levels[Math.floor((y + this.scrollTop) / LEVEL_PX)];
    const box = level?.find(({ left, right }) => left <= x && x < right);
    if (!box) return undefined;
    const [from, to] = [box.left, box.right].map((at) => Math.round(scale.time(at)));
    return { label: box.label, from, to: Math.min(to, scale.to) };
  }

  draw() {
    const { surface, session } = this;
    const { palette, capture } = session;
    const { levels, thread, scale } = this.layout();
    const marked = session.explorer.marked();
    const context = surface.clear();
    const first = Math.floor(this.scrollTop / LEVEL_PX);
    const moments = [scale.from, scale.to].map((at) =>
      formatMoment(at, scale.nsPerPixel, scale.to),
    );
    const title = `${thread?.name} ${thread?.facts.tid} · ${moments.join(" to ")}`;
    byId("chart-extent").style.height = `${levels.length * LEVEL_PX}px`;
    levels.slice(first, first + surface.height / LEVEL_PX + 2).forEach((level, at) => {
      const y = (first + at) * LEVEL_PX - this.scrollTop;
      for (const { label, left, right, waiting } of level) {
        const width = right - left;
        const colours = boxColours(session, label, { weight: width, aside: waiting });
        const usual = colours[waiting * 2 > width ? colours.length - 1 : 0];
        context.globalAlpha = marked && !marked[label] ? 0.3 : 1;
        context.fillStyle = marked?.[label] ? palette.colour("match") : usual;
        context.fillRect(left, y, width > 2 ? width - 1 : width, LEVEL_PX - 1);
        context.globalAlpha = 1;
        context.fillStyle = palette.colour(
          marked ? (marked[label] ? "on-match" : "on-wait") : "on-box",
        );
        const name = first + at ? capture.stacks.shownNames()[label] : title;
        surface.write(name, left + 5, y + LEVEL_PX / 2, width - 9);
      }
    });
  }
}
