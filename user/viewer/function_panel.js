// The chosen function: what can be done with it, its heaviest lines, and its callers and callees.
import { button, byId, element, keyed, refillPanel, titled } from "./dom.js";
import { heaviestLines } from "./source_view.js";
import { TRANSFORMS } from "./transforms.js";
import { TreeRows, stepFocus } from "./tree_rows.js";

export class FunctionPanel {
  /** @param {import("./explorer.js").Explorer} explorer */
  constructor(explorer) {
    this.explorer = explorer;
    this.trees = {
      callers: new TreeRows(explorer, "callers"),
      callees: new TreeRows(explorer, "callees"),
    };
    byId("neighbours").addEventListener("keydown", stepFocus);
    explorer.store.watch(
      (state) => [
        explorer.profile(),
        state.function,
        state.pane,
        this.trees.callers.version + this.trees.callees.version,
      ],
      () => this.draw(),
    );
  }

  /**
   * @param {import("./profile.js").Neighbour[]} neighbours
   * @returns {import("./tree_rows.js").Branch[]}
   */
  branches(neighbours) {
    return neighbours.map((each) => ({
      label: each.label,
      cells: () => [this.explorer.reading().cell(each.label, each)],
      isLeaf: !each.goesOn,
      children: () => this.branches(each.further()),
    }));
  }

  /**
   * @param {"callers" | "callees"} title
   * @param {number} label
   */
  list(title, label) {
    const found = this.explorer.profile().neighbours(label, title === "callers" ? -1 : 1);
    const rows = this.trees[title].list(this.branches(found));
    return element(
      `div.${title}`,
      element("h3", title),
      ...rows,
      !rows.length && element("p.empty", "None."),
    );
  }

  draw() {
    const { explorer } = this;
    const { labels, store } = explorer;
    const [label] = store.state.function;
    const panel = byId("neighbours");
    panel.hidden = label === undefined;
    if (panel.hidden) return;
    const close = button(".close", () => store.set({ function: [] }), "×");
    const name = titled(element("span.name.mono", labels[label].name), labels[label].name);
    const actions = TRANSFORMS.map(({ key, title, help }, index) => {
      const made = button("", () => explorer.transform(index), title);
      return keyed(titled(made, `${help} (${key.toUpperCase()})`), `transform-${key}`);
    });
    refillPanel(
      panel,
      label,
      element("div.title", name, keyed(titled(close, "Close"), "close-function")),
      element("div.actions", ...(labels[label].origin ? actions : actions.slice(0, -1))),
      element(
        "div",
        store.state.pane !== "source" && heaviestLines(explorer, label),
        this.list("callers", label),
        this.list("callees", label),
      ),
    );
  }
}
