// A capture together with what the user has chosen of it: what follows from that, and the actions.
import { CriticalPath } from "./critical_path.js";
import { Explorer } from "./explorer.js";
import { Palette } from "./palette.js";
import { vetProfileState } from "./panes.js";
import { DEFAULT_STATE, Store, derived } from "./store.js";
import { ABSENT, RUNNING, WAITING } from "./thread.js";
import { fitWindow } from "./time_scale.js";
import { readView, viewNamed } from "./views.js";
import { zoneInstances } from "./zone_details.js";

/**
 * @typedef {import("./capture.js").Capture} Capture
 * @typedef {import("./store.js").State} State
 * @typedef {import("./thread.js").Thread} Thread
 */

const MOST_THREAD_ROOTS = 24;
const BRIEF_SHARE = 0.75;
const ZOOM_MARGIN = 0.15;

/** @param {Capture} capture */
function initialState(capture) {
  const { facts, shownThreads, whole } = capture;
  const matching = shownThreads.filter((thread) => thread.facts.matches);
  const names = new Set(matching.map((thread) => thread.name)).size;
  const start = shownThreads.reduce((least, thread) => Math.min(least, thread.start), whole[1]);
  const length = shownThreads.reduce((most, thread) => Math.max(most, thread.end - start), 0);
  // A short command fills little of its recording.
  const isBrief = length > 0 && length < (whole[1] - whole[0]) * BRIEF_SHARE;
  return {
    ...DEFAULT_STATE,
    window: isBrief ? fitWindow(start, length, whole) : [],
    view: facts.view,
    kernel: !!viewNamed(capture, facts.view).startsWithKernel,
    byThread: names > 1 && names <= MOST_THREAD_ROOTS,
    threads: matching.length < shownThreads.length ? matching.map(({ id }) => id) : [],
  };
}

/**
 * @param {Capture} capture
 * @param {State} state
 */
function vetState(capture, state) {
  const { threads, whole, stacks } = capture;
  const inside = (/** @type {number[]} */ pair) =>
    pair.length === 2 && whole[0] <= pair[0] && pair[0] < pair[1] && pair[1] <= whole[1];
  const spanOrNone = (/** @type {number[]} */ [thread, span]) =>
    span < threads[thread]?.spans.count ? [thread, span] : [];
  const shown = (/** @type {number[]} */ ids) =>
    [...new Set(ids)].filter((id) => threads[id]?.facts.shown);
  const [owner, depth, zone] = state.zone;
  return {
    ...vetProfileState(state, stacks, panesOf(capture)),
    view: viewNamed(capture, state.view).key,
    range: inside(state.range) ? state.range : [],
    window: inside(state.window) ? state.window : [],
    threads: shown(state.threads),
    pinned: shown(state.pinned),
    hidden: shown(state.hidden),
    interval: spanOrNone(state.interval),
    woken: spanOrNone(state.woken),
    zone: zone < threads[owner]?.zones[depth]?.starts.length ? [owner, depth, zone] : [],
  };
}

/** @param {Capture} capture */
export function panesOf({ stacks }) {
  return ["flame", "tree", "chart", ...(stacks.files.length > 1 ? ["source"] : [])];
}

export class Session {
  /** @param {Capture} capture */
  constructor(capture) {
    const store = new Store(initialState(capture), (state) => vetState(capture, state));
    const reading = derived(
      () => [
        store.state.view,
        store.state.kernel,
        store.state.byThread,
        this.range(),
        this.threads(),
      ],
      () => readView(this),
    );
    this.capture = capture;
    this.store = store;
    this.palette = new Palette(store);
    this.explorer = new Explorer(store, this.palette, capture.stacks, reading);
    /** Whether the timeline should scroll on from the chosen span to its waker. */
    this.followsWaker = false;
    this.pickedIds = derived(
      () => [store.state.threads],
      () => new Set(store.state.threads),
    );
    /** @type {() => Thread[]} The picked threads, or else all. */
    this.threads = derived(
      () => [this.pickedIds()],
      () =>
        capture.shownThreads.filter(({ id }) => !this.pickedIds().size || this.pickedIds().has(id)),
    );
    /** @type {() => CriticalPath} */
    this.path = derived(
      () => [this.threads(), this.range()],
      () => new CriticalPath(capture, this.pickedIds().size ? this.threads() : [], this.range()),
    );
    this.instances = derived(
      () => [this.zone()?.label],
      () => zoneInstances(capture, this.zone()?.label ?? 0),
    );
    this.markedStacks = derived(
      () => [this.explorer.marked()],
      () => capture.stacks.holding(this.explorer.marked()),
    );
  }

  range() {
    return this.store.state.range.length ? this.store.state.range : this.capture.whole;
  }

  window() {
    return this.store.state.window.length ? this.store.state.window : this.capture.whole;
  }

  /** @param {string} view */
  showView(view) {
    const kernel = !!viewNamed(this.capture, view).startsWithKernel;
    this.store.set({ view, kernel, zoom: [], leafZoom: [] });
  }

  /** The chosen one, or null. */
  zone() {
    const [id, depth, at] = this.store.state.zone;
    const thread = this.capture.threads[id];
    if (!thread) return null;
    const { starts, ends, stacks } = thread.zones[depth];
    const label = this.capture.stacks.leaves[stacks[at]];
    return { thread, depth, at, start: starts[at], end: ends[at], label };
  }

  /**
   * Shows a zone's details, and narrows all views to its time and its thread.
   * @param {Thread} thread
   * @param {number} depth
   * @param {number} at
   */
  chooseZone(thread, depth, at) {
    const lane = thread.zones[depth];
    if (lane?.starts[at] === undefined) return;
    const [start, end] = [lane.starts[at], lane.ends[at]];
    this.store.set({
      zone: [thread.id, depth, at],
      range: start < end ? [start, end] : [],
      threads: [thread.id],
      interval: [],
    });
    this.panTo(start, end);
  }

  /**
   * @param {number} start
   * @param {number} end
   */
  chooseRange(start, end) {
    if (start < end) this.store.set({ range: [start, end], zone: [] });
  }

  /**
   * Only if that time is off the screen.
   * @param {number} start
   * @param {number} end
   */
  panTo(start, end) {
    const [from, to] = this.window();
    if (end <= from) this.pan(end - (from + to) / 2);
    else if (start >= to) this.pan(start - (from + to) / 2);
  }

  /**
   * @param {"pinned" | "hidden"} key
   * @param {Thread[]} threads
   */
  toggleRows(key, threads) {
    const ids = new Set(this.store.state[key]);
    const hadAll = threads.every(({ id }) => ids.has(id));
    for (const { id } of threads) ids[hadAll ? "delete" : "add"](id);
    this.store.set({ [key]: [...ids] });
  }

  /**
   * Picks the threads, or lets them go if they were picked.
   * @param {Thread[]} threads
   * @param {boolean} keepOthers
   */
  pick(threads, keepOthers) {
    const picked = this.pickedIds();
    const ids = new Set(threads.map(({ id }) => id));
    const others = [...picked].filter((id) => !ids.has(id));
    const hadAll = picked.size - others.length === ids.size;
    const added = hadAll && (keepOthers || !others.length) ? [] : ids;
    this.store.set({ threads: [...(keepOthers ? others : []), ...added] });
  }

  /** @param {import("./capture.js").Process} process */
  toggleCollapsed({ id }) {
    const { collapsed } = this.store.state;
    const others = collapsed.filter((other) => other !== id);
    this.store.set({ collapsed: others.length < collapsed.length ? others : [...others, id] });
  }

  /**
   * @param {number} factor Above 1 shows more.
   * @param {number} [around] The time that stays where it is.
   */
  zoom(factor, around) {
    const [from, to] = this.window();
    const pivot = around ?? (from + to) / 2;
    const start = pivot - (pivot - from) * factor;
    this.store.set({ window: fitWindow(start, (to - from) * factor, this.capture.whole) });
  }

  /** @param {number} ns */
  pan(ns) {
    const [from, to] = this.window();
    this.store.set({ window: fitWindow(from + ns, to - from, this.capture.whole) });
  }

  /** The chosen span's start and end, or else the range's. */
  choice() {
    const [id, span] = this.store.state.interval;
    const edges = this.capture.threads[id]?.spans.edges;
    return edges ? [edges[span], edges[span + 1]] : this.range();
  }

  zoomToChoice(margin = ZOOM_MARGIN) {
    const [from, to] = this.choice();
    const extra = (to - from) * margin;
    this.store.set({ window: fitWindow(from - extra, to - from + 2 * extra, this.capture.whole) });
  }

  /**
   * Shows a span's details, and pans to it if it is off the screen.
   * @param {Thread} thread
   * @param {number} span
   * @param {boolean} followsWaker
   */
  chooseSpan(thread, span, followsWaker) {
    const { count, edges } = thread.spans;
    if (span < 0 || span >= count) return;
    this.followsWaker = followsWaker;
    this.store.set({ interval: [thread.id, span], woken: [] });
    this.panTo(edges[span], edges[span + 1]);
  }

  /**
   * One step back along the chain of causes: from a wait to what its waker was doing, and from
   * running to the wait before it. Null where the chain ends.
   * @returns {[Thread, number] | null}
   */
  cause() {
    const [id, span] = this.store.state.interval;
    const thread = this.capture.threads[id];
    if (!thread) return null;
    if (thread.spans.states[span] === RUNNING) {
      const wait = thread.spans.states.lastIndexOf(WAITING, span);
      return wait < 0 ? null : [thread, wait];
    }
    const waker = this.capture.threads[thread.spans.wakers[span]];
    const at = waker.spanAfter(thread.wakeTime(span) - 1);
    return at < waker.spans.count && waker.spans.states[at] !== ABSENT ? [waker, at] : null;
  }

  goToCause() {
    const cause = this.cause();
    const { interval } = this.store.state;
    if (!cause) return;
    this.chooseSpan(cause[0], cause[1], false);
    if (cause[0].id !== interval[0]) this.store.set({ woken: interval });
  }
}
