// The sortable table of functions, and the share of those that were searched for.
import { button, byId, element, fill, keyed, refill } from "./dom.js";
import { formatCount, formatCounted, formatPercent } from "./format.js";
import { derived } from "./store.js";
import { functionRow, stepFocus } from "./tree_rows.js";

/** @typedef {import("./profile.js").Row} Row */

const ROWS_AT_A_TIME = 100;
const NAME_KEY = "name";

export class FunctionTable {
  /** @param {import("./explorer.js").Explorer} explorer */
  constructor(explorer) {
    const { store, profile } = explorer;
    this.explorer = explorer;
    this.rows = derived(
      () => [profile()],
      () => profile().functions(),
    );
    this.limit = ROWS_AT_A_TIME;
    store.watch(
      (state) => [profile(), state.sort, state.reversed, state.search, state.function, this.limit],
      () => this.drawTable(),
    );
    store.watch(
      () => [profile(), explorer.marked()],
      () => this.drawMatchShare(),
    );
    byId("functions").addEventListener("keydown", stepFocus);
  }

  sortKey() {
    const { sort } = this.explorer.store.state;
    const { columns } = this.explorer.reading();
    return sort === NAME_KEY || columns.some(({ key }) => key === sort) ? sort : columns[0].key;
  }

  sortedRows() {
    const { labels, store } = this.explorer;
    const { columns } = this.explorer.reading();
    const found = this.explorer.found();
    const rows = this.rows().filter((row) => !found || found[row.label]);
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
      ...rows
        .slice(0, this.limit)
        .map((row) => functionRow(this.explorer, row.label, cellsOf(row))),
      hidden > 0 && button(".more", showMore, `${formatCount(hidden)} more…`),
      !rows.length && element("p.empty", "No functions."),
    );
  }

  drawMatchShare() {
    const { explorer } = this;
    const marked = explorer.marked();
    byId("match-steps").hidden = !marked || !explorer.store.state.search;
    if (!marked || !explorer.store.state.search) return fill(byId("matches"));
    const profile = explorer.searched();
    const rows = profile === explorer.profile() ? this.rows() : profile.functions();
    const count = formatCounted(rows.filter((row) => marked[row.label]).length, "function");
    const share = formatPercent(profile.weightHolding(marked), explorer.reading().profile.weight);
    const at = explorer.matchIndex() + 1;
    const place = at ? `${formatCount(at)} of ${formatCount(explorer.matches().length)}` : count;
    fill(byId("matches"), `${place} · ${share}`);
  }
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
