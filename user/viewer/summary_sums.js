// Sums the summary's rows anew, for the chosen range and threads. What makes a row, and whether it
// is parked, comes with the page.
import { Costs } from "./costs.js";
import { ABSENT, RUNNING, WAITING } from "./thread.js";

/**
 * @typedef {import("./session.js").Session} Session
 * @typedef {import("./thread.js").Thread} Thread
 * @typedef {{weight: number, longest: number, thread: Thread, span: number}} SpanRow
 *   Spans of one sort, with the longest as their example.
 */

const WAIT_KEYS = 64;

/**
 * @template Key
 * @param {Map<Key, SpanRow>} rows
 * @param {Key} key
 * @param {SpanRow} more
 */
function mergeSpanRow(rows, key, more) {
  const known = rows.get(key);
  const example = known && known.longest >= more.longest ? known : more;
  rows.set(key, { ...example, weight: more.weight + (known?.weight ?? 0) });
}

/**
 * @param {Map<number, SpanRow>} rows
 * @param {number} key
 * @param {Thread} thread
 * @param {number} span
 * @param {number} ns
 */
function addSpan(rows, key, thread, span, ns) {
  const found = rows.get(key);
  if (!found) {
    rows.set(key, { weight: ns, longest: ns, thread, span });
    return;
  }
  found.weight += ns;
  if (ns > found.longest) Object.assign(found, { longest: ns, thread, span });
}

/**
 * Threads of one name, the busiest first, with their time in each state and kind of wait.
 * @param {Session} session
 */
export function threadGroups(session) {
  const [from, to] = session.range();
  /** @type {Map<string, {threads: Thread[], states: Float64Array, waits: Float64Array}>} */
  const groups = new Map();
  for (const thread of session.threads()) {
    if (thread.end < from || thread.start > to) continue;
    const group = groups.get(thread.name) ?? {
      threads: /** @type {Thread[]} */ ([]),
      states: new Float64Array(ABSENT + 1),
      waits: new Float64Array(session.capture.facts.wait_names.length),
    };
    groups.set(thread.name, group);
    group.threads.push(thread);
    addStateTimes(group, thread, from, to);
  }
  return [...groups.values()].sort((left, right) => right.states[RUNNING] - left.states[RUNNING]);
}

/**
 * @param {{states: Float64Array, waits: Float64Array}} times
 * @param {Thread} thread
 * @param {number} from
 * @param {number} to
 */
function addStateTimes(times, thread, from, to) {
  const { count, edges, states, waits } = thread.spans;
  for (let span = thread.spanAfter(from); span < count && edges[span] < to; span++) {
    const ns = Math.min(edges[span + 1], to) - Math.max(edges[span], from);
    times.states[states[span]] += ns;
    if (states[span] === WAITING) times.waits[waits[span]] += ns;
  }
  const samples = thread.sampleFrom(to) - thread.sampleFrom(from);
  if (!count) times.states[RUNNING] += samples * thread.facts.period_ns;
}

/**
 * @template {{weight: number}} Row
 * @param {Row[]} rows The heaviest first.
 * @param {(row: Row) => string} keyOf
 * @returns {Row[]} The first of each key with the weight of them all, the heaviest first.
 */
function mergeRows(rows, keyOf) {
  /** @type {Map<string, Row>} */
  const merged = new Map();
  for (const row of rows) {
    const first = merged.get(keyOf(row));
    if (first) first.weight += row.weight;
    else merged.set(keyOf(row), row);
  }
  return [...merged.values()].sort((left, right) => right.weight - left.weight);
}

/**
 * The hottest functions, each with its commonest callers and a stack that has them.
 * @param {Session} session
 */
export function hotFunctions(session) {
  const { sites } = session.capture;
  const counts = new Float64Array(sites.byStack.length);
  const count = (/** @type {number} */ stack) => counts[stack]++;
  for (const thread of session.threads()) {
    new Costs(session.capture, thread, session.range(), count).samples(1);
  }
  const byStack = [...counts.entries()]
    .filter(([, weight]) => weight)
    .map(([stack, weight]) => ({ ...sites.of(stack), stack, weight }));
  const bySite = mergeRows(byStack, ({ inKernel, names }) => [inKernel, ...names].join("\n"));
  return mergeRows(bySite, ({ inKernel, names }) => `${inKernel} ${names[0]}`);
}

/**
 * By site and kind, ranked by the time that held somebody up.
 * @param {Session} session
 */
export function waitRows(session) {
  const { sites, stacks } = session.capture;
  /** @type {Map<number, SpanRow>} */
  const byStack = new Map();
  for (const thread of session.threads())
    addWaits(byStack, thread, session.range(), stacks.excluded);

  /** @type {Map<number, SpanRow>} */
  const bySite = new Map();
  for (const found of byStack.values()) {
    const { site } = session.capture.waitSite(found.thread, found.span);
    mergeSpanRow(bySite, site * WAIT_KEYS + found.thread.spans.waits[found.span], found);
  }
  const shares = new Map(
    sites.parkedWaits.map(({ wait, site, share }) => [site * WAIT_KEYS + wait, share]),
  );
  const rows = [...bySite].map(([key, found]) => {
    return { ...found, mattering: found.weight * (1 - (shares.get(key) ?? 0)) };
  });
  return rows.sort((left, right) => right.mattering - left.mattering || right.weight - left.weight);
}

/**
 * @param {Map<number, SpanRow>} rows
 * @param {Thread} thread
 * @param {number[]} range
 * @param {Int32Array} excluded
 */
function addWaits(rows, thread, [from, to], excluded) {
  const { count, edges, states, waits, stacks } = thread.spans;
  for (let span = thread.spanAfter(from); span < count && edges[span] < to; span++) {
    if (states[span] === RUNNING || states[span] > WAITING || excluded[stacks[span]]) continue;
    const ns = Math.min(edges[span + 1], to) - Math.max(edges[span], from);
    const stack = states[span] === WAITING ? stacks[span] : 0;
    addSpan(rows, stack * WAIT_KEYS + waits[span], thread, span, ns);
  }
}

/**
 * By the threads' title, and their state or kind of wait.
 * @param {Session} session
 */
export function pathRows(session) {
  const [from, to] = session.range();
  /** @type {Map<string, SpanRow>} */
  const byTitle = new Map();
  for (const thread of session.capture.shownThreads) {
    const { count, edges, states, waits } = thread.spans;
    /** @type {Map<number, SpanRow>} */
    const own = new Map();
    let first = thread.spanAfter(from);
    session.path().visitThread(thread.id, from, to, (start, end) => {
      while (edges[first + 1] <= start) first++;
      for (let span = first; span < count && edges[span] < end; span++) {
        const ns = Math.min(edges[span + 1], end) - Math.max(edges[span], start);
        addSpan(own, states[span] * WAIT_KEYS + waits[span], thread, span, ns);
      }
    });
    for (const [key, found] of own)
      mergeSpanRow(byTitle, `${key} ${session.capture.title(thread)}`, found);
  }
  return [...byTitle.values()].sort((left, right) => right.weight - left.weight);
}
