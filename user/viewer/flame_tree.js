// A profile as a tree that grows only where it is looked at: most of a large one is too thin to see.
import { NO_LABEL } from "./profile.js";

/**
 * @typedef {object} FlameNode
 * @property {number} label NO_LABEL for the root.
 * @property {number} depth
 * @property {number} weight
 * @property {number} aside
 * @property {number} offset The weight to its left.
 * @property {number} first Its entries are those of `order` from here.
 * @property {number} count
 * @property {() => number[]} [stacks]
 * @property {FlameNode | null} parent
 * @property {FlameNode[] | null} children Null until asked for.
 */

/**
 * @param {number} label
 * @param {FlameNode | null} parent
 * @returns {FlameNode}
 */
function newFlameNode(label, parent) {
  const depth = parent ? parent.depth + 1 : 0;
  return {
    label,
    depth,
    weight: 0,
    aside: 0,
    offset: 0,
    first: 0,
    count: 0,
    parent,
    children: null,
  };
}

export class FlameTree {
  /**
   * @param {import("./profile.js").Profile} profile
   * @param {boolean} inverted
   */
  constructor(profile, inverted) {
    const { weight, aside, weights, labels } = profile;
    this.profile = profile;
    this.inverted = inverted;
    this.order = Int32Array.from(weights.keys());
    /** While a node is being split: for each label, 1 + its index among the children. */
    this.indexes = new Int32Array(labels.length);
    this.root = { ...newFlameNode(NO_LABEL, null), weight, aside, count: weights.length };
  }

  /**
   * The heaviest first.
   * @param {FlameNode} node
   */
  children(node) {
    node.children ??= this.split(node);
    return node.children;
  }

  /** @param {FlameNode} node */
  entries(node) {
    return [...this.order.subarray(node.first, node.first + node.count)];
  }

  /**
   * Of the paths that end in it.
   * @param {FlameNode} node
   */
  ownAmount(node) {
    const ends = (/** @type {number} */ entry) => this.profile.path(entry).length === node.depth;
    return this.profile.amountOf(this.entries(node).filter(ends));
  }

  /** @param {FlameNode} node */
  split(node) {
    const { starts, paths, weights, asides } = this.profile;
    const entries = this.order.slice(node.first, node.first + node.count);
    let last = node.first + node.count;
    const owners = new Int32Array(entries.length);
    /** @type {FlameNode[]} */
    const children = [];
    for (let index = 0; index < entries.length; index++) {
      const entry = entries[index];
      if (starts[entry] + node.depth >= starts[entry + 1]) continue;
      const label =
        paths[this.inverted ? starts[entry + 1] - 1 - node.depth : starts[entry] + node.depth];
      this.indexes[label] ||= children.push(newFlameNode(label, node));
      owners[index] = this.indexes[label];
      const child = children[owners[index] - 1];
      child.weight += weights[entry];
      child.aside += asides[entry];
      child.count++;
    }

    let first = node.first;
    for (const child of children) {
      this.indexes[child.label] = 0;
      first += child.count;
      child.first = first;
      child.stacks = () => this.entries(child).map((entry) => this.profile.stacks[entry]);
    }
    for (let index = 0; index < entries.length; index++) {
      if (owners[index]) this.order[--children[owners[index] - 1].first] = entries[index];
      else this.order[--last] = entries[index];
    }

    children.sort((left, right) => right.weight - left.weight || left.label - right.label);
    let offset = node.offset;
    for (const child of children) {
      child.offset = offset;
      offset += child.weight;
    }
    return children;
  }

  /**
   * Follows the labels for as long as the tree has them.
   * @param {number[]} labels
   */
  find(labels) {
    let node = this.root;
    for (const label of labels) {
      const child = this.children(node).find((candidate) => candidate.label === label);
      if (!child?.weight) break;
      node = child;
    }
    return node;
  }

  /**
   * The node's ancestors, itself, and its descendants of at least `least` weight, by depth.
   * @param {FlameNode} top
   * @param {number} least
   */
  levels(top, least) {
    const levels = lineage(top).map((node) => [node]);
    for (let level = [top]; ; levels.push(level)) {
      level = level.flatMap((node) => this.children(node).filter((child) => child.weight > least));
      if (!level.length) return levels;
    }
  }
}

/**
 * From the root to the node.
 * @param {FlameNode} node
 */
export function lineage(node) {
  const nodes = [node];
  for (let above = node.parent; above; above = above.parent) nodes.push(above);
  return nodes.reverse();
}
