// Rows that name functions, and trees of them that open to any depth.
import { button, element, keyed, titled } from "./dom.js";
import { formatCount } from "./format.js";

/**
 * @typedef {import("./explorer.js").Explorer} Explorer
 * @typedef {object} Branch
 * @property {number} label
 * @property {() => HTMLElement[]} cells
 * @property {boolean} isLeaf
 * @property {boolean} [startsOpen]
 * @property {() => Branch[]} children The heaviest first.
 */

const BRANCHES_AT_A_TIME = 100;
const TREE_INDENT_PX = 12;
const MOST_TREE_INDENTS = 40;

/**
 * @param {Explorer} explorer
 * @param {number} label
 * @param {HTMLElement[]} cells
 */
export function functionRow(explorer, label, cells) {
  const { name, origin, kind } = explorer.labels[label];
  const made = button(
    explorer.store.state.function[0] === label ? ".row.chosen" : ".row",
    () => explorer.toggleFunction(label),
    ...cells,
    element(`span.name.mono.${kind}`, explorer.stacks.shownNames()[label]),
    element("span.origin", origin),
  );
  return keyed(titled(made, name), `label-${label}`);
}

/** Remembers which branches are open, by their paths. */
export class TreeRows {
  /**
   * @param {Explorer} explorer
   * @param {string} name Tells its keys from those of other trees.
   */
  constructor(explorer, name) {
    this.explorer = explorer;
    this.name = name;
    /** @type {Map<string, boolean>} */
    this.opened = new Map();
    /** @type {Map<string, number>} */
    this.limits = new Map();
    /** Counts the changes to those. */
    this.version = 0;
  }

  changed() {
    this.version++;
    this.explorer.store.redraw();
  }

  /**
   * @param {Branch[]} branches
   * @param {HTMLElement[]} rows Gets them.
   */
  list(branches, rows = [], above = this.name, depth = 0) {
    const limit = this.limits.get(above) ?? BRANCHES_AT_A_TIME;
    for (const branch of branches.slice(0, limit)) {
      const key = `${above}-${branch.label}`;
      const isOpen = !branch.isLeaf && Boolean(this.opened.get(key) ?? branch.startsOpen);
      rows.push(this.row(branch, key, isOpen, depth));
      if (isOpen) this.list(branch.children(), rows, key, depth + 1);
    }
    const showMore = () => {
      this.limits.set(above, 4 * limit);
      this.changed();
    };
    const hidden = branches.length - limit;
    if (hidden > 0) rows.push(button(".more", showMore, `${formatCount(hidden)} more…`));
    return rows;
  }

  /**
   * @param {Branch} branch
   * @param {string} key
   * @param {boolean} isOpen
   * @param {number} depth
   */
  row({ label, cells, isLeaf }, key, isOpen, depth) {
    const open = (/** @type {boolean} */ wanted) => {
      this.opened.set(key, wanted);
      this.changed();
    };
    const twist = element("span.twist", isLeaf ? "" : isOpen ? "▾" : "▸");
    const made = keyed(functionRow(this.explorer, label, [...cells(), twist]), key);
    twist.style.marginLeft = `${Math.min(depth, MOST_TREE_INDENTS) * TREE_INDENT_PX}px`;
    made.classList.toggle("matched", Boolean(this.explorer.found()?.[label]));
    if (isLeaf) return made;
    made.setAttribute("aria-expanded", String(isOpen));
    twist.addEventListener("click", (event) => {
      event.stopPropagation();
      open(!isOpen);
    });
    made.addEventListener("keydown", (event) => {
      if (event.altKey || (event.key !== "ArrowRight" && event.key !== "ArrowLeft")) return;
      open(event.key === "ArrowRight");
      event.preventDefault();
    });
    return made;
  }
}

/** @param {KeyboardEvent} event */
export function stepFocus(event) {
  const { target, key } = event;
  if (!(target instanceof HTMLElement) || (key !== "ArrowUp" && key !== "ArrowDown")) return;
  const next = key === "ArrowUp" ? target.previousElementSibling : target.nextElementSibling;
  if (next instanceof HTMLButtonElement) next.focus();
  event.preventDefault();
}
