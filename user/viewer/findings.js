// Ranks what the summary lists, for the chosen range and threads.
import { Costs, NO_SPAN } from "./costs.js";
import { ABSENT, RUNNING, UNKNOWN, WAITING } from "./thread.js";

/**
 * @typedef {import("./session.js").Session} Session
 * @typedef {import("./thread.js").Thread} Thread
 * @typedef {object} Finding
 * @property {number} weight
 * @property {number} rank
 * @property {number} largest The weight of the example that the rest describe.
 * @property {Thread} thread
 * @property {number} stack
 * @property {number} span
 */

const WAIT_KEYS = 64;
// So that the waits of threads that never ran still rank among themselves.
const LEAST_ACTIVITY = 1e-4;

/** Sums costs by key, and keeps the largest of each as its example. */
class Ranking {
  constructor() {
    /** @type {Map<number, Finding>} */
    this.findings = new Map();
    this.weight = 0;
  }

  /**
   * @param {number} key
   * @param {Thread} thread
   * @param {number} stack
   * @param {number} span
   * @param {number} weight
   */
  add(key, thread, stack, span, weight, importance = 1) {
    let found = this.findings.get(key);
    if (!found) {
      found = { weight: 0, rank: 0, largest: 0, thread, stack, span };
      this.findings.set(key, found);
    }
    this.weight += weight;
    found.weight += weight;
    found.rank += weight * importance;
    if (weight * importance <= found.largest) return;
    Object.assign(found, { largest: weight * importance, thread, stack, span });
  }

  ranked() {
    const findings = [...this.findings.values()].sort((left, right) => right.rank - left.rank);
    return { findings, weight: this.weight };
  }
}

/**
 * Threads of one name, the busiest first, with their time in each state and kind of wait.
 * @param {Session} session
 */
export function threadGroups(session) {
  const [from, to] = session.range();
  /** @type {Map<string, {threads: Thread[], states: number[], waits: number[]}>} */
  const groups = new Map();
  for (const thread of session.threads()) {
    if (thread.end < from || thread.start > to) continue;
    const group = groups.get(thread.name) ?? {
      threads: /** @type {Thread[]} */ ([]),
      states: new Array(ABSENT + 1).fill(0),
      waits: session.capture.facts.wait_names.map(() => 0),
    };
    const { count, edges, states, waits } = thread.spans;
    groups.set(thread.name, group);
    group.threads.push(thread);
    for (let span = thread.spanAfter(from); span < count && edges[span] < to; span++) {
      const ns = Math.min(edges[span + 1], to) - Math.max(edges[span], from);
      group.states[states[span]] += ns;
      if (states[span] === WAITING) group.waits[waits[span]] += ns;
    }
    const samples = thread.sampleFrom(to) - thread.sampleFrom(from);
    if (!count) group.states[RUNNING] += samples * thread.facts.period_ns;
  }
  return [...groups.values()].sort((left, right) => right.states[RUNNING] - left.states[RUNNING]);
}

/**
 * By the function on top of the site.
 * @param {Session} session
 */
export function cpuFindings(session) {
  const { capture } = session;
  const { leaves, siteTops } = capture.stacks;
  const ranking = new Ranking();
  for (const thread of session.threads()) {
    /** @type {Map<number, number>} */
    const counts = new Map();
    const costs = new Costs(capture, thread, session.range(), (stack) => {
      counts.set(siteTops[stack], (counts.get(siteTops[stack]) ?? 0) + 1);
    });
    costs.samples(1);
    for (const [top, count] of counts) ranking.add(leaves[top], thread, top, NO_SPAN, count);
  }
  return ranking.ranked();
}

/**
 * A wait counts for more the more its thread runs, so parked threads sink.
 * @param {Session} session
 */
export function waitFindings(session) {
  const { capture } = session;
  const [from, to] = session.range();
  const ranking = new Ranking();
  for (const thread of session.threads()) {
    const { states, waits } = thread.spans;
    const life = Math.min(thread.end, to) - Math.max(thread.start, from);
    const activity = LEAST_ACTIVITY + thread.timeIn(RUNNING, from, to) / life;
    const costs = new Costs(capture, thread, session.range(), (stack, ns, span) => {
      if (states[span] !== WAITING) return;
      const key = capture.stacks.siteTops[stack] * WAIT_KEYS + waits[span];
      ranking.add(key, thread, stack, span, ns, activity);
    });
    costs.waits();
  }
  return ranking.ranked();
}

/**
 * By the threads' name, and running or the kind of wait.
 * @param {Session} session
 */
export function pathFindings(session) {
  const { capture } = session;
  const ranking = new Ranking();
  for (const thread of capture.shownThreads) {
    const { states, waits } = thread.spans;
    const costs = new Costs(capture, thread, session.range(), (stack, ns, span) => {
      const kind = span === NO_SPAN ? 0 : states[span] === UNKNOWN ? 1 : 2 + waits[span];
      ranking.add(thread.facts.label * WAIT_KEYS + kind, thread, stack, span, ns);
    });
    costs.elapsed(session.path());
  }
  return ranking.ranked();
}
