// Weighted paths of labels: what the flame graph and the function table are made from.
import { isFunction } from "./stacks.js";

/**
 * @typedef {object} Amount
 * @property {number} weight
 * @property {number} aside The part of it spent off the CPU; in a diff, the other capture's weight.
 * @property {() => number[]} [stacks] Those that it sums, where a diff may need them.
 * @property {number} [depth] Of a box.
 *
 * @typedef {Amount & {label: number, goesOn: boolean, further: () => Neighbour[]}} Neighbour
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
    const { depths, callers, leaves, labels, files, sourceNumbers } = this.tree;
    const starts = new Int32Array(stacks.length + 1);
    stacks.forEach((stack, entry) => {
      const extras = Number(roots[entry] !== NO_LABEL) + Number(tips[entry] !== NO_LABEL);
      starts[entry + 1] = starts[entry] + depths[stack] + extras;
    });
    const paths = new Int32Array(starts[stacks.length]);
    const sources = files.length > 1 ? new Int32Array(paths.length) : null;
    for (let entry = 0; entry < stacks.length; entry++) {
      let at = starts[entry + 1];
      if (tips[entry] !== NO_LABEL) paths[--at] = tips[entry];
      for (let stack = stacks[entry]; stack; stack = callers[stack]) {
        paths[--at] = leaves[stack];
        if (sources) sources[at] = sourceNumbers[stack];
      }
      if (at > starts[entry]) paths[--at] = roots[entry];
    }
    return new Profile(labels, starts, paths, sources, { weights, asides, stacks });
  }
}

export class Profile {
  /**
   * @param {import("./stacks.js").Label[]} labels
   * @param {Int32Array} starts Where each entry's path begins in `paths`, and the last one ends.
   * @param {Int32Array} paths Root first.
   * @param {Int32Array | null} sources Beside `paths`; null if the page has no lines.
   * @param {Record<"weights" | "asides" | "stacks", number[]>} entries
   */
  constructor(labels, starts, paths, sources, { weights, asides, stacks }) {
    this.sources = sources;
    this.stacks = stacks;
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

  /** @param {number} entry */
  path(entry) {
    return this.paths.subarray(this.starts[entry], this.starts[entry + 1]);
  }

  /**
   * Each of its frames, as an entry and an index in `paths`.
   * @param {number} label
   */
  framesOf(label) {
    /** @type {[number, number][]} */
    const frames = [];
    for (let entry = 0; entry < this.weights.length; entry++) {
      for (let at = this.starts[entry]; at < this.starts[entry + 1]; at++)
        if (this.paths[at] === label) frames.push([entry, at]);
    }
    return frames;
  }

  /**
   * The direct callers or callees, the heaviest first. Recursion counts once.
   * @param {number} label
   * @param {number} step -1 for callers, and 1 for callees.
   * @returns {Neighbour[]}
   */
  neighbours(label, step, frames = this.framesOf(label)) {
    const { starts, paths } = this;
    const hasNext = (/** @type {[number, number]} */ [entry, at]) =>
      starts[entry] <= at + step && at + step < starts[entry + 1];
    /** @type {Map<number, [number, number][]>} */
    const groups = new Map();
    for (const [entry, at] of frames.filter(hasNext)) {
      if (!groups.has(paths[at + step])) groups.set(paths[at + step], []);
      groups.get(paths[at + step])?.push([entry, at + step]);
    }
    const found = [...groups].map(([next, own]) => ({
      ...this.amountOf([...new Set(own.map(([entry]) => entry))]),
      label: next,
      goesOn: own.some(hasNext),
      further: () => this.neighbours(next, step, own),
    }));
    return found.sort((left, right) => right.weight - left.weight);
  }

  /**
   * @param {number[]} entries
   * @returns {Amount}
   */
  amountOf(entries) {
    return {
      weight: entries.reduce((sum, entry) => sum + this.weights[entry], 0),
      aside: entries.reduce((sum, entry) => sum + this.asides[entry], 0),
      stacks: () => entries.map((entry) => this.stacks[entry]),
    };
  }

  /**
   * A function's total, and its weight at each source, as annotate/annotation.c gives them.
   * @param {number} label
   */
  lines(label) {
    /** @type {Map<number, {source: number, self: number, total: number, last: number}>} */
    const lines = new Map();
    const entries = new Set();
    for (const [entry, at] of this.framesOf(label)) {
      const source = this.sources?.[at] ?? 0;
      const line = lines.get(source) ?? { source, self: 0, total: 0, last: -1 };
      lines.set(source, line);
      entries.add(entry);
      if (line.last !== entry) line.total += this.weights[entry];
      if (at === this.lastFrame(entry)) line.self += this.weights[entry];
      line.last = entry;
    }
    return { total: this.amountOf([...entries]).weight, lines: [...lines.values()] };
  }

  /**
   * Its index in `paths`. The kind of a wait is no frame.
   * @param {number} entry
   */
  lastFrame(entry) {
    const last = this.starts[entry + 1] - 1;
    return this.labels[this.paths[last]]?.kind === "wait" ? last - 1 : last;
  }

  /**
   * The label that is most often the innermost with a line; 0 if there is none.
   * @param {boolean} inLibraries Whether their functions count too.
   */
  heaviestWithLines(inLibraries) {
    const counts = (/** @type {number} */ at) =>
      this.sources?.[at] && (inLibraries || this.labels[this.paths[at]].kind !== "library");
    const sums = new Float64Array(this.labels.length);
    this.weights.forEach((weight, entry) => {
      let at = this.starts[entry + 1] - 1;
      while (at >= this.starts[entry] && !counts(at)) at--;
      if (at >= this.starts[entry]) sums[this.paths[at]] += weight;
    });
    return sums.reduce((best, sum, label) => (sum > sums[best] ? label : best), 0);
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
}
