// The sortable table of functions, and the callers and callees of the chosen one.
import { button, byId, element, fill, keyed, refill, titled } from "./dom.js";
import { formatCount, formatCounted, formatPercent, shortName } from "./format.js";
import { matcher } from "./search.js";
import { isFunction } from "./stacks.js";
import { derived } from "./store.js";

/** @typedef {import("./profile.js").Row} Row */

const ROWS_AT_A_TIME = 100;
const NAME_KEY = "name";

export class FunctionTable {
  /** @param {import("./explorer.js").Explorer} explorer */
  constructor(explorer) {
    const { store, reading } = explorer;
    this.explorer = explorer;
    this.rows = derived(
      () => [reading()],
      () => reading().profile.functions(),
    );
    this.limit = ROWS_AT_A_TIME;
    store.watch(
      (state) => [reading(), state.sort, state.reversed, state.search, state.function, this.limit],
      () => this.drawTable(),
    );
    store.watch(
      (state) => [reading(), state.function],
      () => this.drawNeighbours(),
    );
    store.watch(
      (state) => [reading(), state.search, state.function],
      () => this.drawMatchShare(),
    );
    for (const id of ["functions", "neighbours"]) byId(id).addEventListener("keydown", stepFocus);
  }

  sortKey() {
    const { sort } = this.explorer.store.state;
    const { columns } = this.explorer.reading();
    return sort === NAME_KEY || columns.some(({ key }) => key === sort) ? sort : columns[0].key;
  }

  sortedRows() {
    const { labels, store } = this.explorer;
    const { columns } = this.explorer.reading();
    const matches = matcher(store.state.search);
    const rows = this.rows().filter((row) => matches(labels[row.label].name));
    const column = columns.find(({ key }) => key === this.sortKey());
    const collator = new Intl.Collator("en");
    rows.sort((left, right) =>
      column
        ? column.value(right) - column.value(left) || right.total.weight - left.total.weight
        : collator.compare(labels[left.label].name, labels[right.label].name),
    );
    return store.state.reversed ? rows.reverse() : rows;
  }

  /**
   * @param {string} key
   * @param {string} title
   */
  heading(key, title) {
    const { store } = this.explorer;
    const sorted = this.sortKey() === key;
    const arrow = (key === NAME_KEY) === store.state.reversed ? "↓" : "↑";
    const sort = () => store.set({ sort: key, reversed: sorted && !store.state.reversed });
    const made = button(sorted ? ".sorted" : "", sort, title, sorted && ` ${arrow}`);
    return keyed(made, `sort-${key}`);
  }

  /**
   * @param {number} label
   * @param {HTMLElement[]} cells
   */
  row(label, cells) {
    const { labels, store } = this.explorer;
    const { name, origin, kind } = labels[label];
    const made = button(
      store.state.function[0] === label ? ".row.chosen" : ".row",
      () => isFunction(labels[label]) && this.explorer.toggleFunction(label),
      ...cells,
      element(`span.name.mono.${kind}`, shortName(name)),
      element("span.origin", origin),
    );
    return keyed(titled(made, name), `label-${label}`);
  }

  drawTable() {
    const { columns } = this.explorer.reading();
    const rows = this.sortedRows();
    const hidden = rows.length - this.limit;
    const showMore = () => {
      this.limit *= 4;
      this.explorer.store.redraw();
    };
    const headings = columns.map(({ key, title }) => this.heading(key, title));
    const cellsOf = (/** @type {Row} */ row) => columns.map((column) => column.cell(row));
    refill(
      byId("functions"),
      element("div.headings", ...headings, this.heading(NAME_KEY, "Function")),
      ...rows.slice(0, this.limit).map((row) => this.row(row.label, cellsOf(row))),
      hidden > 0 && button(".more", showMore, `${formatCount(hidden)} more…`),
      !rows.length && element("p.empty", "No functions."),
    );
  }

  drawNeighbours() {
    const { labels, store } = this.explorer;
    const { profile, cell } = this.explorer.reading();
    const [label] = store.state.function;
    const panel = byId("neighbours");
    panel.hidden = label === undefined;
    if (panel.hidden) return;
    const lists = Object.entries(profile.neighbours(label)).map(([title, all]) => {
      const rows = all
        .slice(0, ROWS_AT_A_TIME)
        .map((each) => this.row(each.label, [cell(each.label, each)]));
      const hidden = all.length - rows.length;
      return element(
        `div.${title}`,
        element("h3", title),
        ...rows,
        hidden > 0 && element("p.empty", `and ${formatCount(hidden)} lighter ones`),
        !rows.length && element("p.empty", "None."),
      );
    });
    const close = button(".close", () => store.set({ function: [] }), "×");
    const title = element("span.name.mono", labels[label].name);
    refill(panel, element("div.title", title, titled(close, "Close")), element("div", ...lists));
  }

  drawMatchShare() {
    const { profile } = this.explorer.reading();
    const marked = this.explorer.marked();
    if (!marked || !this.explorer.store.state.search) return fill(byId("matches"));
    const count = this.rows().filter((row) => marked[row.label]).length;
    const share = formatPercent(profile.weightHolding(marked), profile.weight);
    fill(byId("matches"), `${formatCounted(count, "function")} · ${share}`);
  }
}

/** @param {KeyboardEvent} event */
function stepFocus(event) {
  const { target, key } = event;
  if (!(target instanceof HTMLElement) || (key !== "ArrowUp" && key !== "ArrowDown")) return;
  const next = key === "ArrowUp" ? target.previousElementSibling : target.nextElementSibling;
  if (next instanceof HTMLButtonElement) next.focus();
  event.preventDefault();
}

/**
 * A number and its share, over a bar as long as that share.
 * @param {string} text
 * @param {number} part
 * @param {number} whole
 */
export function shareCell(text, part, whole, note = formatPercent(part, whole)) {
  const cell = element("span.cell", element("b", text), element("small", note));
  cell.style.setProperty("--share", `${whole && (100 * part) / whole}%`);
  return cell;
}
