// The views of a capture, and how each one's numbers read.
import { Costs, NO_SPAN } from "./costs.js";
import { element } from "./dom.js";
import { formatCount, formatCounted, formatDuration, formatPercent } from "./format.js";
import { shareCell } from "./function_table.js";
import { NO_LABEL, ProfileBuilder } from "./profile.js";
import { UNKNOWN } from "./thread.js";

/**
 * @typedef {import("./session.js").Session} Session
 * @typedef {import("./profile.js").Amount} Amount
 * @typedef {import("./profile.js").Profile} Profile
 * @typedef {object} Unit
 * @property {(weight: number) => string} format
 * @property {(weight: number) => string} formatBare For a table's cell.
 */

/**
 * @typedef {object} View
 * @property {string} key
 * @property {string} title
 * @property {string} help
 * @property {string} things What it would lack if it were empty.
 * @property {Unit} unit
 * @property {(costs: Costs, session: Session) => void} weigh
 * @property {(capture: Session["capture"]) => boolean} [isOffered] Without it, always.
 * @property {boolean} [isMixed] It has time both on and off the CPU.
 * @property {boolean} [followsPath] Picked threads only choose where the critical path starts.
 * @property {boolean} [startsWithKernel] A wait's kernel frames say less than its kind does.
 */

/** @type {Unit} */
const SAMPLES = { format: (count) => formatCounted(count, "sample"), formatBare: formatCount };
/** @type {Unit} */
const TIME = { format: formatDuration, formatBare: formatDuration };

/** @type {View[]} */
const VIEWS = [
  {
    key: "cpu",
    title: "CPU",
    help: "Samples on a CPU",
    things: "samples",
    unit: SAMPLES,
    startsWithKernel: true,
    weigh: (costs) => costs.samples(1),
  },
  {
    key: "wait",
    title: "Wait",
    help: "Time blocked or runnable",
    things: "waits",
    unit: TIME,
    weigh: (costs) => costs.waits(),
  },
  {
    key: "wall",
    title: "Wall",
    help: "All of each thread's time",
    things: "events",
    unit: TIME,
    isMixed: true,
    weigh: (costs) => costs.elapsed(),
  },
  {
    key: "critical",
    title: "Critical",
    help: "What the elapsed time depended on, back from the end of the range and the picked threads",
    things: "scheduler events",
    unit: TIME,
    isMixed: true,
    followsPath: true,
    weigh: (costs, session) => costs.elapsed(session.path()),
  },
  {
    key: "zones",
    title: "Zones",
    help: "Time in the zones that the program marked",
    things: "zones",
    unit: TIME,
    isOffered: (capture) => capture.hasZones,
    weigh: (costs) => costs.zones(),
  },
];

/**
 * @param {import("./values.js").UnitFacts} facts
 * @returns {Unit}
 */
export function unitOf({ name, singular, is_time }) {
  const format = (/** @type {number} */ count) => formatCounted(count, singular, name);
  return is_time ? TIME : { format, formatBare: formatCount };
}

/**
 * @param {Session["capture"]} capture
 * @returns {View[]}
 */
export function viewsOf(capture) {
  /** @type {View[]} */
  const summed = capture.valueViews.map(({ key, unit, byThread }) => ({
    key,
    title: key[0].toUpperCase() + key.slice(1),
    help: `The ${unit.name} of each stack`,
    things: unit.name,
    unit: unitOf(unit),
    weigh: (costs) => costs.values(byThread[costs.thread.id]),
  }));
  return [...VIEWS, ...summed];
}

/**
 * @param {Session["capture"]} capture
 * @param {string} key
 */
export function viewNamed(capture, key) {
  return viewsOf(capture).find((view) => view.key === key) ?? VIEWS[0];
}

/**
 * @param {Session} session
 * @param {View} view
 */
function weighView(session, view) {
  const { capture } = session;
  const { kernel, byThread } = session.store.state;
  const builder = new ProfileBuilder(capture.stacks);
  const threads = view.followsPath ? capture.shownThreads : session.threads();
  for (const thread of [...threads].sort((left, right) => left.facts.label - right.facts.label)) {
    const { waits, states } = thread.spans;
    /** @type {import("./costs.js").CostVisitor} */
    const add = (stack, weight, span, time) => {
      if (byThread && thread.facts.names) builder.setRoot(thread.labelAt(time));
      const offCpu = span !== NO_SPAN;
      const named = offCpu && !kernel && states[span] !== UNKNOWN;
      const kept = kernel ? stack : capture.stacks.userParts[stack] || (named ? 0 : stack);
      builder.add(
        kept,
        named ? capture.waitLabels[waits[span]] : NO_LABEL,
        weight,
        offCpu ? weight : 0,
      );
    };
    builder.setRoot(byThread ? thread.facts.label : NO_LABEL);
    view.weigh(new Costs(capture, thread, session.range(), add), session);
  }
  return builder.finish();
}

/**
 * @param {Session} session
 * @param {number} number
 * @param {Amount} amount
 */
export function boxColours({ palette, capture }, number, { weight, aside }) {
  const { kind, name } = capture.stacks.labels[number];
  if (kind === "wait") return [palette.shade("waiting-kernel", name)];
  if (kind !== "program" && kind !== "library" && kind !== "kernel")
    return [palette.shade(kind, name)];
  const families = [weight > aside && kind, aside > 0 && `waiting-${kind}`];
  return families.flatMap((family) => (family ? palette.shade(family, name) : []));
}

/**
 * @param {Session} session
 * @returns {import("./explorer.js").Reading}
 */
export function readView(session) {
  const { state } = session.store;
  const view = viewNamed(session.capture, state.view);
  const profile = weighView(session, view);
  const { format, formatBare } = view.unit;
  const cell = (/** @type {Amount} */ { weight }) =>
    shareCell(formatBare(weight), weight, profile.weight);
  const narrowed = state.range.length || state.threads.length || session.capture.facts.filters;
  return {
    profile,
    format,
    formatBare,
    cell: (_, amount) => cell(amount),
    whyEmpty: `No ${view.things} in ${narrowed ? "this selection" : "this capture"}.`,
    colours: (label, amount) => boxColours(session, label, amount),
    describe: (_, { weight, aside }) => [
      element("div", element("b", format(weight)), ` · ${formatPercent(weight, profile.weight)}`),
      ...(view.isMixed
        ? [element("div.muted", `${formatPercent(aside, weight)} of it off the CPU`)]
        : []),
    ],
    columns: [
      {
        key: "self",
        title: "Self",
        value: (row) => row.self.weight,
        cell: (row) => cell(row.self),
      },
      {
        key: "total",
        title: "Total",
        value: (row) => row.total.weight,
        cell: (row) => cell(row.total),
      },
    ],
  };
}
