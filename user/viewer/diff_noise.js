// Whether a change is beyond the noise. analysis/diff.c has judged each function, and each box of
// the plain tree. Any other sum of stacks is judged here, by the same parts of the noise.
import { Column } from "./payload.js";

/** @typedef {import("./profile.js").Amount} Amount */

const NOISE_BITS = { box: 1, self: 2, total: 4 };

export class DiffNoise {
  /**
   * @param {import("./payload.js").Payload} payload
   * @param {import("./diff_page.js").DiffFacts} facts
   * @param {import("./stacks.js").Stacks} stacks
   * @param {import("./store.js").Store} store
   * @param {() => import("./profile.js").Profile} profile That of the table.
   */
  constructor(payload, facts, stacks, store, profile) {
    const [nodes, flags, bounds] = ["nodes", "noise", "self noise"].map(
      (name) => new Column(payload, name),
    );
    this.facts = facts;
    this.stacks = stacks;
    this.store = store;
    this.profile = profile;
    this.byStack = new Uint8Array(stacks.callers.length);
    this.byLabel = new Uint8Array(stacks.labels.length);
    this.selfNoise = new Float64Array(stacks.callers.length);
    for (let left = nodes.heads.length; left; left--) {
      const stack = nodes.next();
      this.byLabel[stacks.leaves[stack]] = this.byStack[stack] = flags.next();
      this.selfNoise[stack] = bounds.next();
    }
    /** @type {WeakMap<Amount, boolean>} */
    this.judged = new WeakMap();
  }

  /**
   * @param {Amount} amount
   * @param {number} old Its old side.
   */
  exceededBy(amount, old, findStacks = amount.stacks) {
    const { run_noise, least_noise } = this.facts;
    const size = Math.abs(amount.weight - amount.aside);
    if (size <= least_noise) return false;
    const known = this.judged.get(amount);
    if (known !== undefined) return known;
    const { inverted, transforms, leafZoom } = this.store.state;
    const held = findStacks?.() ?? [];
    const squares = held.reduce((sum, stack) => sum + this.selfNoise[stack] ** 2, 0);
    let exceeds = size > Math.hypot(Math.sqrt(squares), run_noise * old);
    if (amount.depth && !inverted && !transforms.length && !leafZoom.length) {
      const frames = this.stacks.frames(held[0]);
      exceeds = !(this.byStack[frames[frames.length - amount.depth]] & NOISE_BITS.box);
    }
    this.judged.set(amount, exceeds);
    return exceeds;
  }

  /**
   * @param {import("./profile.js").Row} row
   * @param {"self" | "total"} key
   * @param {number} old
   */
  exceededByRow(row, key, old) {
    const { transforms, zoom, leafZoom } = this.store.state;
    if (!transforms.length && !zoom.length && !leafZoom.length)
      return !(this.byLabel[row.label] & NOISE_BITS[key]);
    const profile = this.profile();
    const counts = (/** @type {Int32Array} */ path) =>
      key === "self" ? path.at(-1) === row.label : path.includes(row.label);
    return this.exceededBy(row[key], old, () =>
      profile.stacks.filter((_, entry) => counts(profile.path(entry))),
    );
  }
}
