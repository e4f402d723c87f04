// The walk of analysis/critical_path.c, here too so that it can start from any range and thread.
// tests/e2e/exports/test_page.py holds the two to the same answers.
import { ABSENT, RUNNABLE, RUNNING, WAITING, countUpTo } from "./thread.js";

/** @typedef {import("./thread.js").Thread} Thread */

const MOST_TIME_TO_DIE_NS = 2e6;

/** Its steps are in order of time. */
export class CriticalPath {
  /**
   * @param {import("./capture.js").Capture} capture
   * @param {Thread[]} picked Where it may start; empty for any thread.
   * @param {number[]} range
   */
  constructor(capture, picked, [from, to]) {
    /** @type {number[]} */
    this.starts = [];
    /** @type {number[]} */
    this.ends = [];
    /** @type {number[]} */
    this.threads = [];
    const candidates = [...(picked.length ? picked : capture.shownThreads)];
    candidates.sort((left, right) => left.end - right.end);
    for (const recording of [...capture.facts.recordings].reverse()) {
      // A child that the command left running did not hold up its end.
      const rootsFirst = recording.target_ended && !picked.length && to >= recording.end;
      const walk = new Walk(this, capture, Math.max(from, recording.start));
      walk.cross(candidates, Math.min(to, recording.end), rootsFirst);
    }
    for (const column of [this.starts, this.ends, this.threads]) column.reverse();
    /** The indexes of each thread's steps. */
    this.stepsOf = capture.threads.map(() => /** @type {number[]} */ ([]));
    this.threads.forEach((thread, step) => this.stepsOf[thread].push(step));
  }

  /**
   * @param {number} thread
   * @param {number} from
   * @param {number} to
   * @param {(start: number, end: number) => void} visit
   */
  visitThread(thread, from, to, visit) {
    const steps = this.stepsOf[thread];
    const first = countUpTo(steps, countUpTo(this.ends, from) - 1);
    for (let at = first; at < steps.length && this.starts[steps[at]] < to; at++) {
      visit(this.starts[steps[at]], this.ends[steps[at]]);
    }
  }
}

class Walk {
  /**
   * @param {CriticalPath} path
   * @param {import("./capture.js").Capture} capture
   * @param {number} from
   */
  constructor(path, capture, from) {
    this.path = path;
    this.capture = capture;
    this.from = from;
    /** The walk has explained everything after this. */
    this.time = from;
    /** @type {{thread: Thread, time: number}[]} Where to come back to; the last is the latest. */
    this.detours = [];
    /** By thread: its edges before the time when last asked. Time only goes back, so this is quick. */
    this.begun = new Int32Array(capture.threads.length).fill(-1);
    /** By thread: the time of the last step on it. */
    this.visits = new Float64Array(capture.threads.length);
  }

  /**
   * @param {Thread[]} candidates The last ends latest.
   * @param {number} to
   * @param {boolean} rootsFirst
   */
  cross(candidates, to, rootsFirst) {
    const isRoot = (/** @type {Thread} */ thread) => !this.capture.processOf(thread).parent;
    this.time = to;
    let thread = this.chooseStart(rootsFirst ? candidates.filter(isRoot) : []);
    thread ??= this.chooseStart(candidates);
    for (; thread; thread = this.chooseStart(candidates)) {
      const { time } = this;
      const span = this.spanBefore(thread);
      this.follow(thread);
      // It led nowhere, and would be chosen again.
      if (this.time === time) this.stepBackTo(thread, thread.spans.edges[span] ?? this.from);
    }
  }

  /**
   * Of the threads that were watched latest, the busiest. Moves the walk to that time, and drops
   * the candidates that it has left behind.
   * @param {Thread[]} candidates
   */
  chooseStart(candidates) {
    const kept = [];
    let best;
    let bestTime = this.from;
    let bestNs = 0;
    while (candidates.length && candidates[candidates.length - 1].end >= bestTime) {
      const [thread] = candidates.splice(-1);
      const time = this.lastWatched(thread);
      if (time) kept.push(thread);
      if (time <= this.from || time < bestTime) continue;
      const ns = thread.timeIn(RUNNING, this.from, this.time);
      const winsTie = ns > bestNs || (ns === bestNs && best && thread.id < best.id);
      if (time > bestTime || winsTie) [best, bestTime, bestNs] = [thread, time, ns];
    }
    for (const thread of kept.reverse()) candidates.push(thread);
    if (best) this.time = bestTime;
    return best;
  }

  /** @param {Thread} thread */
  lastWatched({ spans: { count, edges, states } }) {
    let begun = Math.min(countUpTo(edges, this.time - 1), count);
    while (begun && (states[begun - 1] === ABSENT || edges[begun - 1] === edges[begun])) begun--;
    return begun ? Math.min(edges[begun], this.time) : 0;
  }

  /**
   * The span that holds the moment before the walk's time; -1 if the thread was not watched then.
   * @param {Thread} thread
   */
  spanBefore({ id, spans: { count, edges, states } }) {
    let begun = this.begun[id] < 0 ? countUpTo(edges, this.time - 1) : this.begun[id];
    while (begun && edges[begun - 1] >= this.time) begun--;
    this.begun[id] = begun;
    return begun <= count && states[begun - 1] !== ABSENT ? begun - 1 : -1;
  }

  /**
   * It may be waiting itself, if that ends before `until`.
   * @param {Thread} thread
   * @param {number} until
   */
  canHandOverTo(thread, until) {
    const { states, edges } = thread.spans;
    const span = this.spanBefore(thread);
    return span >= 0 && (states[span] !== WAITING || edges[span + 1] < until);
  }

  nextStop() {
    return this.detours.at(-1)?.time ?? this.from;
  }

  /**
   * A running thread that its process's exit killed hands over to the main thread.
   * @param {Thread} thread
   */
  passOverDeath(thread) {
    const main = this.capture.threads[this.capture.processOf(thread).mainThread];
    if (thread === main || !thread.facts.exited || !main.facts.exited) return thread;
    const [ordered, died] = [main.facts.exit_time, thread.facts.exit_time];
    if (Math.max(ordered, died) > this.time || ordered < thread.start) return thread;
    const ownNs = died - ordered - thread.timeIn(RUNNABLE, ordered, died);
    if (died > ordered && ownNs > MOST_TIME_TO_DIE_NS) return thread;
    if (main.end < this.time) this.stepBackTo(thread, main.end);
    return main;
  }

  /**
   * Returns the thread to go on with, if anything is known to have led to this one.
   * @param {Thread} thread
   */
  takeStep(thread) {
    const { threads } = this.capture;
    const { edges, states, wakers, contentions } = thread.spans;
    const span = this.spanBefore(thread);
    // Threads can lead back to each other, as when a dying one wakes its killer.
    const isInRing = this.visits[thread.id] === this.time;
    this.visits[thread.id] = this.time;
    if (isInRing && span < 0) return undefined;
    if (span < 0) {
      const creator = threads[thread.facts.creator];
      return this.time <= thread.start && this.canHandOverTo(creator, 0) ? creator : undefined;
    }
    const mayHandOver = !isInRing && states[span] === WAITING;
    if (!mayHandOver || !this.canHandOverTo(threads[wakers[span]], edges[span + 1])) {
      this.stepBackTo(thread, edges[span]);
      return thread;
    }
    // A lock's holder matters only while it is waited for.
    if (contentions[span] && edges[span] > this.nextStop()) {
      this.detours.push({ thread, time: edges[span] });
    }
    return this.passOverDeath(threads[wakers[span]]);
  }

  /** @param {Thread} start */
  follow(start) {
    const { detours } = this;
    /** @type {Thread | undefined} */
    let thread = this.passOverDeath(start);
    while (this.time > this.from && (thread || detours.length)) {
      if (!thread) this.stepBackTo(detours[detours.length - 1].thread, this.nextStop());
      thread =
        thread && this.time > this.nextStop() ? this.takeStep(thread) : detours.pop()?.thread;
    }
  }

  /**
   * @param {Thread} thread
   * @param {number} wanted
   */
  stepBackTo(thread, wanted) {
    const time = Math.max(wanted, this.nextStop());
    const { starts, ends, threads } = this.path;
    const later = starts.length - 1;
    if (later >= 0 && threads[later] === thread.id && starts[later] === this.time) {
      starts[later] = time;
    } else {
      starts.push(time);
      ends.push(this.time);
      threads.push(thread.id);
    }
    this.time = time;
  }
}
