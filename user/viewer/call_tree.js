// The flame graph's tree as rows that open and close.
import { byId, element, refill } from "./dom.js";
import { TreeRows, stepFocus } from "./tree_rows.js";

// A branch starts open if it has this share of what is shown, and is not too deep to read.
const OPEN_SHARE = 0.2;
const MOST_OPEN_DEPTH = 40;

/** @param {import("./explorer.js").Explorer} explorer */
export function connectCallTree(explorer) {
  const rows = new TreeRows(explorer, "tree");
  const pane = byId("tree");
  pane.addEventListener("keydown", stepFocus);
  explorer.store.watch(
    (state) =>
      state.pane === "tree" ? [explorer.top(), rows.version, state.function, state.search] : [null],
    (state) => state.pane === "tree" && drawCallTree(explorer, rows, pane),
  );
}

/**
 * @param {import("./explorer.js").Explorer} explorer
 * @param {TreeRows} rows
 * @param {HTMLElement} pane
 */
function drawCallTree(explorer, rows, pane) {
  const { cell, whyEmpty } = explorer.reading();
  const tree = explorer.tree();
  const top = explorer.top();
  /**
   * @param {import("./flame_tree.js").FlameNode} node
   * @returns {import("./tree_rows.js").Branch}
   */
  const branchOf = (node) => ({
    label: node.label,
    cells: () => [
      cell(node.label, node),
      ...(tree.inverted ? [] : [cell(node.label, tree.ownAmount(node))]),
    ],
    isLeaf: !tree.children(node).length,
    startsOpen: node.weight >= top.weight * OPEN_SHARE && node.depth < top.depth + MOST_OPEN_DEPTH,
    children: () => tree.children(node).map(branchOf),
  });
  const titles = tree.inverted
    ? ["Self", "Function, then its callers"]
    : ["Total", "Self", "Function"];
  const roots = top.parent ? [top] : tree.children(top);
  refill(
    pane,
    element("div.headings", ...titles.map((title) => element("span", title))),
    ...rows.list(roots.map(branchOf)),
    !roots.length && element("p.empty", whyEmpty),
  );
}
