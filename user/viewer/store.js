// The page's state. All of it lives in the URL's fragment, so a link shows the same thing.

export const DEFAULT_STATE = {
  view: "cpu",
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
  /** @type {number[]} The labels from the flame graph's root to the box that fills it. */
  zoom: [],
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
    addEventListener("hashchange", () => this.set(vet(fromFragment(location.hash, initial))));
  }

  /** @param {Partial<State>} change */
  set(change) {
    this.state = { ...this.state, ...change };
    this.redraw();
    clearTimeout(this.fragmentTimer);
    this.fragmentTimer = setTimeout(() => {
      history.replaceState(null, "", toFragment(this.state, this.initial));
    }, FRAGMENT_DELAY_MS);
  }

  redraw() {
    this.frame ||= requestAnimationFrame(() => this.render());
  }

  render() {
    this.frame = 0;
    for (const render of this.renderers) render();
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
