// Weighted paths of labels: what the flame graph and the function table are made from.
import { isFunction } from "./stacks.js";

/**
 * @typedef {object} Amount
 * @property {number} weight
 * @property {number} aside The part of it spent off the CPU; in a diff, the other capture's weight.
 *
 * @typedef {object} Row
 * @property {number} label
 * @property {Amount} self
 * @property {Amount} total Recursion counts once.
 */

export const NO_LABEL = -1;

/** Gathers weights by stack, for one root at a time. */
export class ProfileBuilder {
  /** @param {import("./stacks.js").Stacks} stacks */
  constructor(stacks) {
    this.tree = stacks;
    /** For each stack: 1 + its latest entry. */
    this.latest = new Int32Array(stacks.callers.length);
    this.root = NO_LABEL;
    this.firstOfRoot = 0;
    /** @type {Record<"roots" | "stacks" | "tips" | "earlier" | "weights" | "asides", number[]>} */
    this.entries = { roots: [], stacks: [], tips: [], earlier: [], weights: [], asides: [] };
  }

  /** @param {number} label What comes before the stacks that follow, or NO_LABEL. */
  setRoot(label) {
    if (label !== this.root) this.firstOfRoot = this.entries.stacks.length;
    this.root = label;
  }

  /**
   * @param {number} stack
   * @param {number} tip A label to put on top of the stack, or NO_LABEL.
   * @param {number} weight
   * @param {number} aside
   */
  add(stack, tip, weight, aside) {
    const { roots, stacks, tips, earlier, weights, asides } = this.entries;
    let entry = this.latest[stack] - 1;
    while (entry >= this.firstOfRoot && tips[entry] !== tip) entry = earlier[entry];
    if (entry >= this.firstOfRoot) {
      weights[entry] += weight;
      asides[entry] += aside;
      return;
    }
    earlier.push(this.latest[stack] - 1);
    this.latest[stack] = stacks.push(stack);
    tips.push(tip);
    roots.push(this.root);
    weights.push(weight);
    asides.push(aside);
  }

  finish() {
    const { roots, stacks, tips, weights, asides } = this.entries;
    const { depths, callers, leaves, labels } = this.tree;
    const starts = new Int32Array(stacks.length + 1);
    stacks.forEach((stack, entry) => {
      const extras = Number(roots[entry] !== NO_LABEL) + Number(tips[entry] !== NO_LABEL);
      starts[entry + 1] = starts[entry] + depths[stack] + extras;
    });
    const paths = new Int32Array(starts[stacks.length]);
    for (let entry = 0; entry < stacks.length; entry++) {
      let at = starts[entry + 1];
      if (tips[entry] !== NO_LABEL) paths[--at] = tips[entry];
      for (let stack = stacks[entry]; stack; stack = callers[stack]) paths[--at] = leaves[stack];
      if (at > starts[entry]) paths[--at] = roots[entry];
    }
    return new Profile(labels, starts, paths, weights, asides);
  }
}

export class Profile {
  /**
   * @param {import("./stacks.js").Label[]} labels
   * @param {Int32Array} starts Where each entry's path begins in `paths`, and the last one ends.
   * @param {Int32Array} paths Root first.
   * @param {number[]} weights
   * @param {number[]} asides
   */
  constructor(labels, starts, paths, weights, asides) {
    this.labels = labels;
    this.starts = starts;
    this.paths = paths;
    this.weights = weights;
    this.asides = asides;
    this.weight = weights.reduce((sum, weight) => sum + weight, 0);
    this.aside = asides.reduce((sum, aside) => sum + aside, 0);
  }

  /** @returns {Row[]} */
  functions() {
    const { starts, paths } = this;
    const selves = new LabelSums(this);
    const totals = new LabelSums(this);
    for (let entry = 0; entry < this.weights.length; entry++) {
      const end = starts[entry + 1];
      if (end > starts[entry]) selves.add(paths[end - 1], entry);
      for (let at = starts[entry]; at < end; at++) totals.add(paths[at], entry);
    }
    return totals
      .seen()
      .filter((label) => isFunction(this.labels[label]))
      .map((label) => ({ label, self: selves.of(label), total: totals.of(label) }));
  }

  /**
   * The direct callers and callees, the heaviest first.
   * @param {number} label
   */
  neighbours(label) {
    const { starts, paths } = this;
    const callers = new LabelSums(this);
    const callees = new LabelSums(this);
    for (let entry = 0; entry < this.weights.length; entry++) {
      for (let at = starts[entry]; at < starts[entry + 1]; at++) {
        if (paths[at] !== label) continue;
        if (at > starts[entry]) callers.add(paths[at - 1], entry);
        if (at + 1 < starts[entry + 1]) callees.add(paths[at + 1], entry);
      }
    }
    return { callers: callers.ranked(), callees: callees.ranked() };
  }

  /**
   * The weight of the paths that hold a marked label.
   * @param {Uint8Array} marked
   */
  weightHolding(marked) {
    let weight = 0;
    for (let entry = 0; entry < this.weights.length; entry++) {
      let at = this.starts[entry];
      while (at < this.starts[entry + 1] && !marked[this.paths[at]]) at++;
      if (at < this.starts[entry + 1]) weight += this.weights[entry];
    }
    return weight;
  }
}

/** Sums entries by label. They come in order, and each counts once for a label. */
class LabelSums {
  /** @param {Profile} profile */
  constructor(profile) {
    this.profile = profile;
    this.weights = new Float64Array(profile.labels.length);
    this.asides = new Float64Array(profile.labels.length);
    this.lastEntries = new Int32Array(profile.labels.length).fill(-1);
  }

  /**
   * @param {number} label
   * @param {number} entry
   */
  add(label, entry) {
    if (this.lastEntries[label] === entry) return;
    this.lastEntries[label] = entry;
    this.weights[label] += this.profile.weights[entry];
    this.asides[label] += this.profile.asides[entry];
  }

  /** @param {number} label */
  of(label) {
    return { weight: this.weights[label], aside: this.asides[label] };
  }

  seen() {
    return [...this.lastEntries.keys()].filter((label) => this.lastEntries[label] >= 0);
  }

  ranked() {
    const amounts = this.seen().map((label) => ({ label, ...this.of(label) }));
    return amounts.sort((left, right) => right.weight - left.weight);
  }
}
