// The controls that a capture's page and a diff's have in common.
import { button, byId, element, keyed, titled } from "./dom.js";
import { clamp } from "./format.js";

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
 * @param {"inverted" | "byThread" | "kernel" | "path"} key
 */
export function flip(store, key) {
  store.set({ [key]: !store.state[key], ...(key === "path" ? {} : { zoom: [] }) });
}

/**
 * @param {Store} store
 * @param {"inverted" | "byThread" | "kernel" | "path"} key
 * @param {string} title
 * @param {string} help
 */
export function toggle(store, key, title, help) {
  return pressable(key, title, help, store.state[key], () => flip(store, key));
}

/**
 * Shows something that narrows the selection, and undoes it when clicked.
 * @param {Store} store
 * @param {"range" | "threads" | "zoom" | "window"} key
 * @param {() => string} describe
 */
export function chip(store, key, describe) {
  if (!store.state[key].length) return false;
  const made = button(".chip", () => store.set({ [key]: [] }), describe(), element("span", "×"));
  return keyed(made, `clear-${key}`);
}

/**
 * Undoes the narrowest choice there is.
 * @param {Store} store
 */
function stepBack(store) {
  /** @type {("interval" | "function" | "search" | "zoom" | "range" | "threads" | "window")[]} */
  const order = ["interval", "function", "search", "zoom", "range", "threads", "window"];
  const key = order.find((each) => store.state[each].length);
  if (key) store.set({ [key]: key === "search" ? "" : [] });
}

/** @param {Store} store */
function connectSearch(store) {
  const search = /** @type {HTMLInputElement} */ (byId("search"));
  search.addEventListener("input", () => {
    store.set({ search: search.value, function: [], interval: [] });
  });
  search.addEventListener("keydown", (event) => {
    if (event.key === "Enter" || event.key === "Escape") search.blur();
    if (event.key === "Escape") store.set({ search: "" });
  });
  store.watch(
    (state) => [state.search],
    (state) => {
      if (search.value !== state.search) search.value = state.search;
    },
  );
}

/**
 * @param {import("./explorer.js").Explorer} explorer
 * @param {Shortcut[]} own
 */
export function connectControls({ store, palette }, own) {
  const help = /** @type {HTMLDialogElement} */ (byId("help"));
  const switchTheme = () => store.set({ theme: palette.theme === "dark" ? "light" : "dark" });
  /** @type {Shortcut[]} */
  const shortcuts = [
    ...own,
    { keys: ["click"], help: "Flame graph: zoom to a box; with Shift, its callers and callees" },
    {
      keys: ["←", "↑", "↓", "→"],
      help: "Flame graph: move; then Enter zooms, Space shows callers",
    },
    { keys: ["i"], help: "Invert the flame graph", act: () => flip(store, "inverted") },
    {
      keys: ["/"],
      help: "Search, by text or regular expression",
      act: () => byId("search").focus(),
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
  connectSearch(store);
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
