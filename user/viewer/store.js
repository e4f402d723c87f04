// The page's state. All of it lives in the URL's fragment, so a link shows the same thing,
// and Back and Forward undo and redo choices.
import { keepingFocus } from "./dom.js";

export const DEFAULT_STATE = {
  view: "cpu",
  pane: "flame",
  inverted: false,
  byThread: false,
  kernel: true,
  /** Whether the timeline shows the critical path. */
  path: true,
  /** @type {number[]} The chosen time, as two numbers of nanoseconds; empty for all. */
  range: [],
  /** @type {number[]} The time that the timeline shows, likewise. */
  window: [],
  /** @type {number[]} The picked threads; empty for all. */
  threads: [],
  /** @type {number[]} Processes. */
  collapsed: [],
  /** @type {number[]} A thread and one of its intervals, or empty. */
  interval: [],
  /** @type {number[]} The thread and wait that led to that interval, as their waker's; or empty. */
  woken: [],
  /** @type {number[]} A thread, a depth and a zone's index there; or empty. */
  zone: [],
  /** Whether the timeline has a track for each CPU. */
  cpus: false,
  /** Only the rows whose names or ids match this. */
  rows: "",
  /** @type {number[]} Threads whose rows come first, and those that have none. */
  pinned: [],
  /** @type {number[]} */
  hidden: [],
  /** @type {number[]} For each transform in turn, its index and a label. */
  transforms: [],
  /** @type {number[]} The labels from the flame graph's root to the box that fills it. */
  zoom: [],
  /** @type {number[]} The same for the inverted one. */
  leafZoom: [],
  /** @type {number[]} The label whose callers and callees are shown, or empty. */
  function: [],
  search: "",
  sort: "self",
  reversed: false,
  theme: "auto",
};

/** @typedef {typeof DEFAULT_STATE} State */

// Safari refuses more than a few changes of the URL in a second.
const FRAGMENT_DELAY_MS = 150;
// These change with each key or turn of the wheel, so a run of changes is one step of history.
const GRADUAL_KEYS = ["window", "search", "rows"];

/**
 * @param {State} state
 * @param {State} initial
 */
function toFragment(state, initial) {
  const fields = new URLSearchParams();
  for (const [key, value] of Object.entries(state)) {
    const text = String(value);
    if (text !== String(initial[/** @type {keyof State} */ (key)])) fields.set(key, text);
  }
  return `#${fields.toString().replaceAll("%2C", ",")}`;
}

/**
 * @param {string} fragment
 * @param {State} initial
 * @returns {State}
 */
function fromFragment(fragment, initial) {
  const fields = new URLSearchParams(fragment.slice(1));
  const entries = Object.entries(initial).map(([key, value]) => {
    const text = fields.get(key);
    if (text === null) return [key, value];
    if (typeof value === "string") return [key, text];
    if (typeof value === "boolean") return [key, text === "true"];
    return [key, /^\d{1,16}(,\d{1,16})*$/.test(text) ? text.split(",").map(Number) : []];
  });
  return Object.fromEntries(entries);
}

/**
 * @param {State} before
 * @param {State} after
 */
function changedKeys(before, after) {
  const keys = /** @type {(keyof State)[]} */ (Object.keys(before));
  return keys.filter((key) => String(before[key]) !== String(after[key]));
}

export class Store {
  /**
   * @param {State} initial
   * @param {(state: State) => State} vet Mends what does not fit this capture: a link may be old.
   */
  constructor(initial, vet) {
    this.initial = initial;
    this.state = vet(fromFragment(location.hash, initial));
    /** @type {(() => void)[]} */
    this.renderers = [];
    this.frame = 0;
    this.fragmentTimer = 0;
    /** The state that the browser's current entry has, or is about to. */
    this.recorded = this.state;
    /** The keys whose change made that entry. */
    this.lastStep = "";
    /** A key that is held down also makes one step. */
    this.keyRepeats = false;
    addEventListener("keydown", (event) => (this.keyRepeats = event.repeat), true);
    addEventListener("keyup", () => (this.keyRepeats = false), true);
    addEventListener("hashchange", () => {
      clearTimeout(this.fragmentTimer);
      this.fragmentTimer = 0;
      this.set(vet(fromFragment(location.hash, initial)));
      this.recorded = this.state;
      this.lastStep = "";
    });
  }

  /** @param {Partial<State>} change */
  set(change) {
    const changed = changedKeys(this.state, { ...this.state, ...change });
    // What is equal stays the very same, so that nothing is derived from it anew.
    this.state = { ...this.state, ...Object.fromEntries(changed.map((key) => [key, change[key]])) };
    this.redraw();
    // One click may make several changes.
    queueMicrotask(() => this.record());
  }

  record() {
    const step = changedKeys(this.recorded, this.state).join();
    if (!step) return;
    const replace = () => {
      this.fragmentTimer = 0;
      history.replaceState(null, "", toFragment(this.recorded, this.initial));
    };
    clearTimeout(this.fragmentTimer);
    if (step === this.lastStep && (this.keyRepeats || GRADUAL_KEYS.includes(step))) {
      this.fragmentTimer = setTimeout(replace, FRAGMENT_DELAY_MS);
    } else {
      if (this.fragmentTimer) replace();
      history.pushState(null, "", toFragment(this.state, this.initial));
    }
    this.recorded = this.state;
    this.lastStep = step;
  }

  redraw() {
    this.frame ||= requestAnimationFrame(() => this.render());
  }

  render() {
    this.frame = 0;
    keepingFocus(() => this.renderers.forEach((render) => render()));
  }

  /**
   * Calls `render` in each frame in which one of the values that `needs` lists has changed.
   * @param {(state: State) => unknown[]} needs
   * @param {(state: State) => void} render
   */
  watch(needs, render) {
    const inputs = () => needs(this.state);
    this.renderers.push(derived(inputs, () => render(this.state)));
  }
}

/**
 * A getter that computes its value anew only when one of those that `needs` lists has changed.
 * @template Value
 * @param {() => unknown[]} needs
 * @param {() => Value} compute
 * @returns {() => Value}
 */
export function derived(needs, compute) {
  /** @type {{inputs: unknown[], value: Value} | undefined} */
  let last;
  return () => {
    const inputs = needs();
    if (!last || last.inputs.some((input, index) => input !== inputs[index])) {
      last = { inputs, value: compute() };
    }
    return last.value;
  };
}
