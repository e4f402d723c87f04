// What the flame graph and the function table share, whether they show a capture or a diff.
import { markLabels } from "./search.js";
import { derived } from "./store.js";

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
 * @property {(label: number, amount: Amount) => string[]} colours A second is for the aside.
 * @property {(label: number, amount: Amount) => HTMLElement[]} describe Lines of a tooltip.
 * @property {(label: number, amount: Amount) => HTMLElement} cell For a caller or a callee.
 * @property {TableColumn[]} columns
 */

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
    this.labels = stacks.labels;
    this.reading = reading;
    this.marked = derived(
      () => [store.state.search, store.state.function],
      () => markLabels(stacks.labels, store.state.search, store.state.function),
    );
  }

  /**
   * Shows a function's callers and callees, or hides them again.
   * @param {number} label
   */
  toggleFunction(label) {
    this.store.set({ function: this.store.state.function[0] === label ? [] : [label] });
  }
}
