// The chosen zone: what its own thread did meanwhile, and the other zones of its name.
import { button, byId, element, keyed, refillPanel, swatch, titled } from "./dom.js";
import { formatCount, formatCounted, formatDuration, formatMoment, shortName } from "./format.js";
import { shareCell } from "./function_table.js";
import { spanColour } from "./span_text.js";
import { ABSENT, STATE_NAMES, WAITING } from "./thread.js";

/**
 * @typedef {import("./session.js").Session} Session
 * @typedef {import("./thread.js").Thread} Thread
 * @typedef {{thread: Thread, depth: number, at: number, start: number, length: number}} Instance
 */

const SLOWEST_INSTANCES = 50;

/**
 * As in "3.20 ms", or "at least 3.20 ms" for a zone that --from or --to cut.
 * @param {import("./capture.js").Capture} capture
 * @param {number} start
 * @param {number} end
 */
export function zoneLength(capture, start, end) {
  const isCut = capture.zoneCuts(start, end).includes(true);
  return `${isCut ? "at least " : ""}${formatDuration(end - start)}`;
}

/**
 * A row for each state, and for each kind and site of wait. A wait's row leads to its longest.
 * @param {Session} session
 * @param {Thread} thread
 * @param {number} from
 * @param {number} to
 */
function stateRows(session, thread, from, to) {
  const { capture } = session;
  const { count, edges, states, waits } = thread.spans;
  /** @type {Map<string, {ns: number, longest: number, span: number}>} */
  const sums = new Map();
  for (let span = thread.spanAfter(from); span < count && edges[span] < to; span++) {
    const ns = Math.min(edges[span + 1], to) - Math.max(edges[span], from);
    const wait = states[span] === WAITING && [waits[span], capture.waitSite(thread, span).site];
    const sum = sums.get(`${states[span]} ${wait}`) ?? { ns: 0, longest: 0, span };
    sums.set(`${states[span]} ${wait}`, sum);
    sum.ns += ns;
    if (ns > sum.longest) Object.assign(sum, { longest: ns, span });
  }
  const rows = [...sums.values()].filter(({ span }) => states[span] !== ABSENT);
  rows.sort((left, right) => right.ns - left.ns);
  return rows.slice(0, SLOWEST_INSTANCES).map(({ ns, span }, at) => {
    const state = STATE_NAMES[states[span]];
    const name = states[span] === WAITING ? `${state}: ${capture.waitName(thread, span)}` : state;
    const site = capture.waitSite(thread, span).names.map(shortName).join(" ← ");
    const made = button(
      ".row",
      () => session.chooseSpan(thread, span, true),
      shareCell(formatDuration(ns), ns, to - from),
      element("span.kind", swatch(`var(--${spanColour(capture, thread, span)})`), name),
      element("span.name.mono.muted", site),
    );
    return keyed(titled(made, name), `state-${at}`);
  });
}

/**
 * All on the page that have this name, the slowest first.
 * @param {import("./capture.js").Capture} capture
 * @param {number} label
 */
export function zoneInstances({ shownThreads, stacks }, label) {
  /** @type {Instance[]} */
  const found = [];
  for (const thread of shownThreads) {
    thread.zones.forEach((lane, depth) => {
      lane.starts.forEach((start, at) => {
        if (stacks.leaves[lane.stacks[at]] === label)
          found.push({ thread, depth, at, start, length: lane.ends[at] - start });
      });
    });
  }
  return found.sort((left, right) => right.length - left.length);
}

/**
 * @param {Session} session
 * @param {Instance[]} instances
 */
function instanceList(session, instances) {
  const { capture, store } = session;
  const isChosen = (/** @type {Instance} */ { thread, depth, at }) =>
    String([thread.id, depth, at]) === String(store.state.zone);
  const rows = instances.slice(0, SLOWEST_INSTANCES).map((instance, rank) => {
    const { thread, depth, at, start, length } = instance;
    const jump = () => {
      session.chooseZone(thread, depth, at);
      session.zoomToChoice();
    };
    const isCut = capture.zoneCuts(start, start + length).includes(true);
    const made = button(
      isChosen(instance) ? ".row.chosen" : ".row",
      jump,
      shareCell(`${isCut ? "≥ " : ""}${formatDuration(length)}`, length, instances[0].length, ""),
      element("span.name", capture.title(thread), element("span.id", String(thread.facts.tid))),
      element("span.origin", `at ${formatMoment(start, Math.max(length / 10, 1))}`),
    );
    return keyed(made, `instance-${rank}`);
  });
  const median = formatDuration(instances[instances.length >> 1].length);
  const rank = formatCount(instances.findIndex(isChosen) + 1);
  const count = formatCounted(instances.length, "instance");
  const heading = `${count} · median ${median} · this one ranks ${rank}`;
  return element("div.instances", element("h3", heading), ...rows);
}

/** @param {Session} session */
export function drawZoneDetails(session) {
  const { capture, store } = session;
  const zone = session.zone();
  const panel = byId("zone");
  panel.hidden = !zone || store.state.interval.length > 0;
  if (!zone || panel.hidden) return;
  const { thread, start, end, label } = zone;
  const states = stateRows(session, thread, start, end);
  const zoom = button(".plain", () => session.zoomToChoice(), "Zoom");
  const close = button(".close", () => store.set({ zone: [] }), "×");
  const title = element(
    "div.title",
    element("span.headline", element("b", zoneLength(capture, start, end))),
    element("span.name.mono.grow", capture.stacks.labels[label].name),
    keyed(titled(zoom, "Z"), "zoom-zone"),
    keyed(titled(close, "Close"), "close-zone"),
  );
  const id = element("span.id", String(thread.facts.tid));
  const own = element(
    "div.states",
    element("h3", "Meanwhile, in ", element("b", capture.title(thread)), id),
    ...states,
    !states.length && element("p.empty", "The capture has no scheduler events."),
  );
  refillPanel(panel, label, title, element("div", own, instanceList(session, session.instances())));
}
