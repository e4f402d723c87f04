// The ways to look at a profile, and the breadcrumbs of what has reshaped it.
import { connectCallTree } from "./call_tree.js";
import { pressable } from "./controls.js";
import { button, byId, element, keyed, refill, titled } from "./dom.js";
import { FlameGraph } from "./flame_graph.js";
import { FunctionPanel } from "./function_panel.js";
import { FunctionTable } from "./function_table.js";
import { connectSource } from "./source_view.js";
import { transformSteps } from "./transforms.js";

/** @typedef {import("./explorer.js").Explorer} Explorer */

/** Each key is also the id of its element. */
const PANES = [
  { key: "flame", title: "Flame graph", help: "The stacks merged, the heaviest on the left" },
  { key: "tree", title: "Call tree", help: "The same as rows that open" },
  { key: "chart", title: "Chart", help: "One thread's stacks in order of time" },
  { key: "source", title: "Lines", help: "The chosen function's source lines" },
];

/** @param {Explorer} explorer */
function breadcrumbs({ store, stacks, labels }) {
  const { transforms, zoom, leafZoom } = store.state;
  const nameOf = (/** @type {number} */ label) => stacks.shownNames()[label] ?? "";
  /** @type {[string, Partial<import("./store.js").State>][]} */
  const crumbs = [["All", { transforms: [], zoom: [], leafZoom: [] }]];
  transformSteps(transforms).forEach(([{ crumb }, label], at) => {
    const before = { transforms: transforms.slice(0, 2 * at + 2), zoom: [], leafZoom: [] };
    crumbs.push([crumb(labels[label], nameOf(label)), before]);
  });
  if (zoom.length) crumbs.push([`In ${nameOf(zoom[zoom.length - 1])}`, { leafZoom: [] }]);
  if (leafZoom.length) crumbs.push([`Ending in ${leafZoom.map(nameOf).join(" ← ")}`, {}]);
  if (crumbs.length === 1) return [];
  return crumbs.map(([title, change], at) => {
    const made = button(".crumb", () => store.set(change), title);
    return keyed(titled(made, title), `crumb-${at}`);
  });
}

/**
 * @param {Explorer} explorer
 * @param {string[]} offered The keys of the panes that this page has.
 */
export function connectPanes(explorer, offered) {
  const { store } = explorer;
  const panes = PANES.filter(({ key }) => offered.includes(key));
  store.watch(
    (state) => [state.pane, state.transforms, state.zoom, state.leafZoom],
    (state) => {
      for (const { key } of PANES) byId(key).hidden = key !== state.pane;
      const tabs = panes.map(({ key, title, help }) =>
        pressable(key, title, help, key === state.pane, () => store.set({ pane: key })),
      );
      const crumbs = state.pane === "chart" ? [] : breadcrumbs(explorer);
      refill(byId("pane-tools"), element("div.tabs", ...tabs), element("nav", ...crumbs));
    },
  );
  new FlameGraph(explorer);
  new FunctionTable(explorer);
  new FunctionPanel(explorer);
  connectCallTree(explorer);
  connectSource(explorer);
}

/**
 * Mends what an old link says of the profile.
 * @param {import("./store.js").State} state
 * @param {import("./stacks.js").Stacks} stacks
 * @param {string[]} offered
 */
export function vetProfileState(state, { labels }, offered) {
  const areLabels = (/** @type {number[]} */ path) => path.every((label) => labels[label]);
  const steps = transformSteps(state.transforms);
  return {
    ...state,
    pane: offered.includes(state.pane) ? state.pane : offered[0],
    function: state.function.slice(0, 1).filter((label) => labels[label]),
    zoom: areLabels(state.zoom) ? state.zoom : [],
    leafZoom: areLabels(state.leafZoom) ? state.leafZoom : [],
    transforms: steps.every(([known, label]) => known && labels[label]) ? state.transforms : [],
  };
}
