// The controls that a capture's page and a diff's have in common.
import { button, byId, element, keyed, titled } from "./dom.js";
import { clamp } from "./format.js";
import { TRANSFORMS } from "./transforms.js";

/**
 * @typedef {import("./store.js").Store} Store
 * @typedef {object} Shortcut
 * @property {string[]} keys
 * @property {string} help
 * @property {(key: string) => void} [act] Without one, it is only listed.
 */

const LEAST_PANE_PX = 90;

/**
 * @param {string} key
 * @param {string} title
 * @param {string} help
 * @param {boolean} pressed
 * @param {() => void} act
 */
export function pressable(key, title, help, pressed, act) {
  const made = keyed(titled(button("", act, title), help), key);
  made.setAttribute("aria-pressed", String(pressed));
  return made;
}

/**
 * @param {Store} store
 * @param {"inverted" | "byThread" | "kernel" | "path" | "cpus"} key
 */
export function flip(store, key) {
  store.set({ [key]: !store.state[key], ...(key === "byThread" ? { zoom: [] } : {}) });
}

/**
 * @param {Store} store
 * @param {"inverted" | "byThread" | "kernel" | "path" | "cpus"} key
 * @param {string} title
 * @param {string} help
 */
export function toggle(store, key, title, help) {
  return pressable(key, title, help, store.state[key], () => flip(store, key));
}

/**
 * Shows something that narrows the selection, and undoes it when clicked.
 * @param {Store} store
 * @param {"range" | "threads" | "hidden" | "window"} key
 * @param {() => string} describe
 */
export function chip(store, key, describe) {
  if (!store.state[key].length) return false;
  const made = button(
    ".chip",
    () => store.set({ [key]: [] }),
    element("span", describe()),
    element("i", "×"),
  );
  return keyed(titled(made, describe()), `clear-${key}`);
}

/**
 * Undoes the narrowest choice there is.
 * @param {Store} store
 */
function stepBack(store) {
  const { state } = store;
  /** @type {("zoom" | "leafZoom")[]} */
  const zooms = state.inverted ? ["leafZoom", "zoom"] : ["zoom", "leafZoom"];
  const narrow = /** @type {const} */ (["interval", "zone", "function", "search"]);
  const wide = /** @type {const} */ (["transforms", "range", "threads", "window"]);
  const key = [...narrow, ...zooms, ...wide].find((each) => state[each].length);
  if (key === "transforms") store.set({ transforms: state.transforms.slice(0, -2) });
  else if (key) store.set({ [key]: key === "search" ? "" : [] });
}

/**
 * @param {Store} store
 * @param {"search" | "rows"} key Also the id of its box.
 * @param {Partial<import("./store.js").State>} others What typing changes besides.
 */
export function connectTextBox(store, key, others) {
  const box = /** @type {HTMLInputElement} */ (byId(key));
  box.addEventListener("input", () => store.set({ [key]: box.value, ...others }));
  box.addEventListener("keydown", (event) => {
    if (event.key !== "Escape") return;
    store.set({ [key]: "" });
    const next = key === "rows" ? "#lanes" : "#profile > [tabindex]:not([hidden])";
    /** @type {HTMLElement} */ (document.querySelector(next)).focus({ preventScroll: true });
  });
  store.watch(
    (state) => [state[key]],
    (state) => {
      if (box.value !== state[key]) box.value = state[key];
    },
  );
  return box;
}

/** @param {import("./explorer.js").Explorer} explorer */
function connectSearch(explorer) {
  const box = connectTextBox(explorer.store, "search", { function: [], interval: [], zone: [] });
  box.addEventListener("keydown", (event) => {
    if (event.key === "Enter") explorer.stepMatch(event.shiftKey ? -1 : 1);
  });
  byId("previous-match").addEventListener("click", () => explorer.stepMatch(-1));
  byId("next-match").addEventListener("click", () => explorer.stepMatch(1));
}

/**
 * @param {import("./explorer.js").Explorer} explorer
 * @param {Shortcut[]} own
 */
export function connectControls(explorer, own) {
  const { store, palette } = explorer;
  const help = /** @type {HTMLDialogElement} */ (byId("help"));
  const switchTheme = () => store.set({ theme: palette.theme === "dark" ? "light" : "dark" });
  /** @type {Shortcut[]} */
  const shortcuts = [
    ...own,
    { keys: ["click"], help: "Flame graph: zoom to a box; with Shift, choose its function" },
    {
      keys: ["←", "↑", "↓", "→"],
      help: "Flame graph: move; then Enter zooms, Space chooses",
    },
    { keys: ["i"], help: "Invert the flame graph", act: () => flip(store, "inverted") },
    {
      keys: ["/"],
      help: "Search, by text or regular expression",
      act: () => byId("search").focus(),
    },
    {
      keys: ["n", "N"],
      help: "Next and previous match",
      act: (key) => explorer.stepMatch(key === "n" ? 1 : -1),
    },
    {
      keys: TRANSFORMS.map(({ key }) => key),
      help: `The chosen function: ${TRANSFORMS.map(({ title }) => title.toLowerCase()).join(", ")}`,
      act: (pressed) => explorer.transform(TRANSFORMS.findIndex(({ key }) => key === pressed)),
    },
    { keys: ["Escape"], help: "Undo the narrowest choice", act: () => stepBack(store) },
    { keys: ["t"], help: "Light or dark", act: switchTheme },
    { keys: ["?"], help: "This help", act: () => help.showModal() },
  ];
  addEventListener("keydown", (event) => {
    const busy = event.target instanceof HTMLInputElement || help.open || event.defaultPrevented;
    if (busy || event.ctrlKey || event.metaKey || event.altKey) return;
    const shortcut = shortcuts.find(({ keys, act }) => act && keys.includes(event.key));
    shortcut?.act?.(event.key);
    if (shortcut) event.preventDefault();
  });
  for (const shortcut of shortcuts) {
    const keys = shortcut.keys.map((key) => element("kbd", key));
    byId("shortcuts").append(element("dt", ...keys), element("dd", shortcut.help));
  }
  byId("show-help").addEventListener("click", () => help.showModal());
  byId("switch-theme").addEventListener("click", switchTheme);
  help.addEventListener("click", () => help.close());
  connectSearch(explorer);
  connectSplitter("side-splitter", "side", (event, box) => ["width", box.right - event.clientX]);
}

/**
 * @param {string} id
 * @param {string} paneId
 * @param {(event: PointerEvent, pane: DOMRect) => ["width" | "height", number]} measure
 */
export function connectSplitter(id, paneId, measure) {
  const splitter = byId(id);
  const pane = byId(paneId);
  splitter.addEventListener("pointerdown", (event) => splitter.setPointerCapture(event.pointerId));
  splitter.addEventListener("pointermove", (event) => {
    if (!splitter.hasPointerCapture(event.pointerId)) return;
    const [dimension, size] = measure(event, pane.getBoundingClientRect());
    const most = (dimension === "width" ? innerWidth : innerHeight) - 3 * LEAST_PANE_PX;
    pane.style[dimension] = `${clamp(size, LEAST_PANE_PX, most)}px`;
  });
}
