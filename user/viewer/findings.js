// Ranks what the summary lists, for the chosen range and threads.
import { Costs } from "./costs.js";
import { ABSENT, RUNNING, WAITING } from "./thread.js";

/**
 * @typedef {import("./session.js").Session} Session
 * @typedef {import("./thread.js").Thread} Thread
 * @typedef {{weight: number, longest: number, thread: Thread, span: number}} SpanFinding
 *   Spans of one sort, with the longest as their example.
 */

const SITE_FRAMES = 3;
// A caller is named only if it accounts for this much of a function's samples.
const DOMINANT_SHARE = 0.8;
const WAIT_KEYS = 64;

/**
 * @template Key
 * @param {Map<Key, SpanFinding>} findings
 * @param {Key} key
 * @param {SpanFinding} more
 */
function mergeFinding(findings, key, more) {
  const known = findings.get(key);
  const example = known && known.longest >= more.longest ? known : more;
  findings.set(key, { ...example, weight: more.weight + (known?.weight ?? 0) });
}

/**
 * @param {Map<number, SpanFinding>} findings
 * @param {number} key
 * @param {Thread} thread
 * @param {number} span
 * @param {number} ns
 */
function addSpan(findings, key, thread, span, ns) {
  const found = findings.get(key);
  if (!found) {
    findings.set(key, { weight: ns, longest: ns, thread, span });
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
 * The heaviest group first.
 * @param {import("./stacks.js").Stacks} stacks
 * @param {[number, number][]} weighted Stacks and their weights.
 */
function groupByLeaf({ leaves }, weighted) {
  /** @type {Map<number, {label: number, weight: number, members: [number, number][]}>} */
  const groups = new Map();
  for (const member of weighted) {
    const label = leaves[member[0]];
    const group = groups.get(label) ?? {
      label,
      weight: 0,
      members: /** @type {typeof weighted} */ ([]),
    };
    groups.set(label, group);
    group.weight += member[1];
    group.members.push(member);
  }
  return [...groups.values()].sort((left, right) => right.weight - left.weight);
}

/**
 * The functions on top of most sites, each with the labels of its usual callers.
 * @param {Session} session
 * @param {number} most
 */
export function cpuFindings(session, most) {
  const { stacks } = session.capture;
  const counts = new Float64Array(stacks.callers.length);
  const count = (/** @type {number} */ stack) => counts[stacks.siteTops[stack]]++;
  for (const thread of session.threads()) {
    new Costs(session.capture, thread, session.range(), count).samples(1);
  }
  const sites = [...counts.entries()].filter(([, samples]) => samples);
  const findings = groupByLeaf(stacks, sites)
    .slice(0, most)
    .map((top) => {
      const labels = [];
      for (let group = top; group.label && group.weight >= top.weight * DOMINANT_SHARE;) {
        labels.push(group.label);
        if (labels.length === SITE_FRAMES) break;
        [group] = groupByLeaf(
          stacks,
          group.members.map(([stack, weight]) => [stacks.callers[stack], weight]),
        );
      }
      return { weight: top.weight, labels };
    });
  return { findings, weight: counts.reduce((sum, samples) => sum + samples, 0) };
}

/**
 * By site and kind, ranked by the time that held somebody up.
 * @param {Session} session
 */
export function waitFindings(session) {
  const { facts, stacks } = session.capture;
  /** @type {Map<number, SpanFinding>} */
  const byStack = new Map();
  for (const thread of session.threads())
    addWaits(byStack, thread, session.range(), stacks.excluded);

  /** @type {Map<number, SpanFinding>} */
  const bySite = new Map();
  for (const found of byStack.values()) {
    const { site } = session.capture.waitSite(found.thread, found.span);
    mergeFinding(bySite, site * WAIT_KEYS + found.thread.spans.waits[found.span], found);
  }
  const shares = new Map(
    facts.parked_waits.map(({ wait, site, share }) => [site * WAIT_KEYS + wait, share]),
  );
  const findings = [...bySite].map(([key, found]) => {
    return { ...found, mattering: found.weight * (1 - (shares.get(key) ?? 0)) };
  });
  return findings.sort(
    (left, right) => right.mattering - left.mattering || right.weight - left.weight,
  );
}

/**
 * @param {Map<number, SpanFinding>} findings
 * @param {Thread} thread
 * @param {number[]} range
 * @param {Int32Array} excluded
 */
function addWaits(findings, thread, [from, to], excluded) {
  const { count, edges, states, waits, stacks } = thread.spans;
  for (let span = thread.spanAfter(from); span < count && edges[span] < to; span++) {
    if (states[span] === RUNNING || states[span] > WAITING || excluded[stacks[span]]) continue;
    const ns = Math.min(edges[span + 1], to) - Math.max(edges[span], from);
    const stack = states[span] === WAITING ? stacks[span] : 0;
    addSpan(findings, stack * WAIT_KEYS + waits[span], thread, span, ns);
  }
}

/**
 * By the threads' title, and their state or kind of wait.
 * @param {Session} session
 */
export function pathFindings(session) {
  const [from, to] = session.range();
  /** @type {Map<string, SpanFinding>} */
  const byTitle = new Map();
  for (const thread of session.capture.shownThreads) {
    const { count, edges, states, waits } = thread.spans;
    /** @type {Map<number, SpanFinding>} */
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
      mergeFinding(byTitle, `${key} ${session.capture.title(thread)}`, found);
  }
  return [...byTitle.values()].sort((left, right) => right.weight - left.weight);
}
