// The tree of stacks, and the labels of its frames. Stack 0 is the empty one.
import { distinctNames } from "./format.js";
import { Column, jsonSection } from "./payload.js";

/**
 * @typedef {"program" | "library" | "kernel" | "zone" | "thread" | "cut" | "wait" | "note"} LabelKind
 * @typedef {object} Label What a box of the flame graph or a row of the table stands for.
 * @property {string} name
 * @property {LabelKind} kind
 * @property {string} origin A function's module, or why a stack is cut.
 *
 * @typedef {object} StackFacts As user/export/html_stacks.c writes them.
 * @property {number} count
 * @property {boolean} excludes_empty
 * @property {[string, LabelKind, string][]} labels
 * @property {string[]} files
 */

/** @type {Label} */
const BLANK_LABEL = { name: "", kind: "note", origin: "" };

export class Stacks {
  /** @param {import("./payload.js").Payload} payload */
  constructor(payload) {
    /** @type {StackFacts} */
    const facts = jsonSection(payload, "stacks");
    const numbers = (/** @type {string} */ name) => {
      const column = new Column(payload, name);
      return new Int32Array(facts.count + 1).map((_, stack) => stack && column.next());
    };
    const below = (/** @type {string} */ name) =>
      numbers(name).map((distance, stack) => stack - distance);

    /** @type {Label[]} */
    this.labels = [
      BLANK_LABEL,
      ...facts.labels.map(([name, kind, origin]) => ({ name, kind, origin })),
    ];
    /** A caller's number is always the lower. */
    this.callers = below("caller distances");
    this.leaves = numbers("stack labels");
    /** A source is a file and a line; 0 stands for none, among files too. */
    this.sourceNumbers = numbers("stack sources");
    const [files, lines] = ["source files", "source lines"].map((name) => {
      const column = new Column(payload, name);
      return new Uint32Array(column.heads.length + 1).map((_, source) => source && column.next());
    });
    this.sourceFiles = files;
    this.sourceLines = lines;
    this.files = ["", ...facts.files];
    /** @type {{lines: [number, number, string][], newer: number[]} | null} */
    const source = payload.has("source") ? jsonSection(payload, "source") : null;
    /** Null unless the page was asked to hold source text. */
    this.texts = source && new Map(source.lines.map(([file, at, text]) => [`${file}:${at}`, text]));
    this.newerFiles = new Set(source?.newer);
    /** @type {string[]} */
    this.shown = [];
    /** Each stack as far as the call that left the program. */
    this.siteTops = below("site distances");
    /** By --focus or --ignore. */
    this.excluded = numbers("stack exclusions").fill(Number(facts.excludes_empty), 0, 1);
    this.depths = new Int32Array(facts.count + 1);
    /** Each stack without its kernel frames. */
    this.userParts = new Int32Array(facts.count + 1);
    for (let stack = 1; stack <= facts.count; stack++) {
      const caller = this.callers[stack];
      this.depths[stack] = this.depths[caller] + 1;
      this.userParts[stack] = this.leaf(stack).kind === "kernel" ? this.userParts[caller] : stack;
    }
  }

  /** By label: its name, shortened only as far as still tells it from the others. */
  shownNames() {
    if (this.shown.length < this.labels.length)
      this.shown = distinctNames(this.labels.map(({ name }) => name));
    return this.shown;
  }

  /**
   * As "file:line"; empty for source 0.
   * @param {number} source
   */
  where(source) {
    return source ? `${this.files[this.sourceFiles[source]]}:${this.sourceLines[source]}` : "";
  }

  /**
   * @param {number} file
   * @param {number} line
   */
  textOf(file, line) {
    return this.texts?.get(`${file}:${line}`);
  }

  /** @param {number} stack */
  leaf(stack) {
    return this.labels[this.leaves[stack]];
  }

  /**
   * The stack itself, then each caller's.
   * @param {number} stack
   */
  frames(stack) {
    const frames = [];
    for (; stack; stack = this.callers[stack]) frames.push(stack);
    return frames;
  }

  /**
   * Marks the stacks that hold a marked label.
   * @param {Uint8Array | null} marked
   */
  holding(marked) {
    if (!marked) return null;
    const held = new Uint8Array(this.callers.length);
    for (let stack = 1; stack < held.length; stack++) {
      held[stack] = held[this.callers[stack]] | marked[this.leaves[stack]];
    }
    return held;
  }
}

/** @param {Label} label */
export function isFunction(label) {
  return label.kind !== "thread" && label.kind !== "cut";
}
