// What the flame graph, the call tree and the function table share, for a capture or a diff.
import { FlameTree, lineage } from "./flame_tree.js";
import { matchingPaths, searchLabels } from "./search.js";
import { isFunction } from "./stacks.js";
import { derived } from "./store.js";
import { applyTransforms, zoomProfile } from "./transforms.js";

/**
 * @typedef {import("./profile.js").Amount} Amount
 * @typedef {import("./profile.js").Profile} Profile
 * @typedef {import("./profile.js").Row} Row
 *
 * @typedef {object} TableColumn
 * @property {string} key
 * @property {string} title
 * @property {(row: Row) => number} value What it sorts by.
 * @property {(row: Row) => HTMLElement} cell
 *
 * @typedef {object} Reading A profile, and how to show its numbers.
 * @property {Profile} profile
 * @property {string} whyEmpty
 * @property {(weight: number) => string} format
 * @property {(weight: number) => string} formatBare
 * @property {(label: number, amount: Amount) => string[]} colours A second is for the aside.
 * @property {(label: number, amount: Amount) => HTMLElement[]} describe Lines of a tooltip.
 * @property {(label: number, amount: Amount) => HTMLElement} cell For a row of a tree.
 * @property {TableColumn[]} columns
 */

/**
 * @param {import("./store.js").Store} store
 * @param {() => Reading} reading
 */
function deriveProfiles(store, reading) {
  const zooms = () => {
    const { inverted, zoom, leafZoom } = store.state;
    return inverted ? [leafZoom, zoom] : [zoom, leafZoom];
  };
  const transformed = derived(
    () => [reading(), store.state.transforms],
    () => applyTransforms(reading().profile, store.state.transforms),
  );
  // A zoom that was made the other way up narrows the whole tree.
  const crossed = derived(
    () => [transformed(), zooms()[1], store.state.inverted],
    () => zoomProfile(transformed(), zooms()[1], !store.state.inverted).profile,
  );
  const zoomed = derived(
    () => [crossed(), zooms()[0], store.state.inverted],
    () => zoomProfile(crossed(), zooms()[0], store.state.inverted),
  );
  return { crossed, zoomed };
}

export class Explorer {
  /**
   * @param {import("./store.js").Store} store
   * @param {import("./palette.js").Palette} palette
   * @param {import("./stacks.js").Stacks} stacks
   * @param {() => Reading} reading The very same one, until the state calls for another.
   */
  constructor(store, palette, stacks, reading) {
    this.store = store;
    this.palette = palette;
    this.stacks = stacks;
    this.labels = stacks.labels;
    this.reading = reading;
    /** Null without a search. */
    this.found = derived(
      () => [store.state.search],
      () => (store.state.search ? searchLabels(stacks, store.state.search) : null),
    );
    /** The chosen function, or else the functions that were found; threads are none. */
    this.marked = derived(
      () => [this.found(), store.state.function],
      () => this.mark(store.state.function[0], this.found()),
    );
    const { crossed, zoomed } = deriveProfiles(store, reading);
    const treeProfile = () => (zoomed().path.length ? crossed() : zoomed().profile);
    /** @type {() => Profile} Before the zoom of this way up. */
    this.searched = crossed;
    /** @type {() => Profile} What the table, the callers and the lines are made from. */
    this.profile = () => zoomed().profile;
    /** @type {() => FlameTree} */
    this.tree = derived(
      () => [treeProfile(), store.state.inverted],
      () => new FlameTree(treeProfile(), store.state.inverted),
    );
    /** @type {() => import("./flame_tree.js").FlameNode} */
    this.top = () => this.tree().find(zoomed().path);
    /** @type {() => string[]} */
    this.matches = derived(
      () => [crossed(), this.marked(), store.state.inverted],
      () => matchingPaths(crossed(), this.marked() ?? new Uint8Array(), store.state.inverted),
    );
  }

  /**
   * @param {number | undefined} chosen
   * @param {Uint8Array | null} found
   */
  mark(chosen, found) {
    if (chosen !== undefined) return Uint8Array.from(this.labels, (_, at) => Number(at === chosen));
    const marked = found?.map((is, label) => is && Number(this.labels[label].kind !== "thread"));
    return marked ?? null;
  }

  /** @returns {"zoom" | "leafZoom"} */
  zoomKey() {
    return this.store.state.inverted ? "leafZoom" : "zoom";
  }

  /** @param {import("./flame_tree.js").FlameNode} node */
  zoomTo(node) {
    const path = lineage(node).map(({ label }) => label);
    this.store.set({ [this.zoomKey()]: path.slice(1) });
  }

  /** The index of the match that is zoomed to; -1 if none is. */
  matchIndex() {
    const zoom = this.store.state[this.zoomKey()];
    return this.marked()?.[zoom[zoom.length - 1]] ? this.matches().indexOf(zoom.join()) : -1;
  }

  /** @param {number} step */
  stepMatch(step) {
    const matches = this.matches();
    const from = this.matchIndex();
    const path = matches.at(from < 0 ? Math.min(step, 0) : (from + step) % matches.length);
    if (path) this.store.set({ [this.zoomKey()]: path.split(",").map(Number) });
  }

  /**
   * Shows a function's lines, callers and callees, or hides them again.
   * @param {number} label
   */
  toggleFunction(label) {
    if (!this.labels[label] || !isFunction(this.labels[label])) return;
    const chosen = this.store.state.function[0] === label ? [] : [label];
    this.store.set({ function: chosen, interval: [], zone: [] });
  }

  /** @param {number} index Of a transform, which is applied to the chosen function. */
  transform(index) {
    const { transforms, function: chosen } = this.store.state;
    if (!chosen.length) return;
    this.store.set({
      transforms: [...transforms, index, chosen[0]],
      function: [],
      zoom: [],
      leafZoom: [],
    });
  }
}
