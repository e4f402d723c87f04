// Puts together the page of a diff: red where the weight has grown, and blue where it has shrunk.
import { connectControls, pressable, toggle } from "./controls.js";
import { DiffNoise } from "./diff_noise.js";
import { byId, element, fill, refill, swatch } from "./dom.js";
import { Explorer } from "./explorer.js";
import { formatPercent } from "./format.js";
import { shareCell } from "./function_table.js";
import { drawTitle, figure } from "./header.js";
import { Palette } from "./palette.js";
import { connectPanes, vetProfileState } from "./panes.js";
import { Column, jsonSection } from "./payload.js";
import { NO_LABEL, ProfileBuilder } from "./profile.js";
import { Stacks } from "./stacks.js";
import { DEFAULT_STATE, Store, derived } from "./store.js";
import { unitOf } from "./views.js";

/**
 * @typedef {import("./profile.js").Amount} Amount
 * @typedef {{before: number, after: number}} Change
 * @typedef {(amount: number) => string} Format
 *
 * @typedef {object} DiffFacts As user/export/html_diff.c writes them.
 * @property {string} view
 * @property {import("./values.js").UnitFacts} unit
 * @property {string} old
 * @property {string} new
 * @property {string} filters
 * @property {number} scale
 * @property {number} run_noise
 * @property {number} least_noise
 */

/**
 * Each stack's own weight in the old capture and in the new.
 * @param {import("./payload.js").Payload} payload
 * @param {Stacks} stacks
 */
function readSelfAmounts(payload, { callers }) {
  return ["old amounts", "new amounts"].map((name) => {
    const nodes = new Column(payload, "nodes");
    const totals = new Column(payload, name);
    const selves = new Float64Array(callers.length);
    for (let left = nodes.heads.length; left; left--) {
      const stack = nodes.next();
      const amount = totals.next();
      selves[stack] += amount;
      selves[callers[stack]] -= amount;
    }
    return selves;
  });
}

/**
 * @param {Stacks} stacks
 * @param {Float64Array} weights
 * @param {Float64Array} asides
 */
function diffProfile(stacks, weights, asides) {
  const builder = new ProfileBuilder(stacks);
  for (let stack = 1; stack < weights.length; stack++) {
    if (weights[stack] || asides[stack])
      builder.add(stack, NO_LABEL, weights[stack], asides[stack]);
  }
  return builder.finish();
}

/**
 * @param {Change} change
 * @param {Format} format
 */
function formatDifference({ before, after }, format) {
  const sign = after > before ? "+" : after < before ? "−" : "";
  return sign + format(Math.abs(after - before));
}

/** @param {Change} change */
function formatRatio({ before, after }) {
  if (before === after) return "";
  if (!before || !after) return before ? "gone" : "new";
  if (after >= 2 * before) return `×${(after / before).toFixed(after < 10 * before ? 1 : 0)}`;
  return (after < before ? "−" : "+") + formatPercent(Math.abs(after - before), before);
}

/**
 * @param {Change} change
 * @param {number} whole
 * @param {boolean} beyondNoise
 * @param {Format} format
 */
function changeCell(change, whole, beyondNoise, format) {
  const size = Math.abs(change.after - change.before);
  const cell = shareCell(formatDifference(change, format), size, whole, formatRatio(change));
  cell.classList.add(!beyondNoise ? "noise" : change.after > change.before ? "grown" : "shrunk");
  return cell;
}

/**
 * @param {import("./profile.js").Profile} profile Its weights are those that set the widths.
 * @param {boolean} showsOld
 * @param {Palette} palette
 * @param {DiffNoise} noise
 * @param {Format} format
 * @returns {import("./explorer.js").Reading}
 */
function readDiff(profile, showsOld, palette, noise, format) {
  const changeOf = (/** @type {Amount} */ { weight, aside }) =>
    showsOld ? { before: weight, after: aside } : { before: aside, after: weight };
  const whole = Math.max(profile.weight, profile.aside);
  const hasChanged = (/** @type {Amount} */ amount) =>
    noise.exceededBy(amount, changeOf(amount).before);
  /** @type {(row: import("./profile.js").Row, key: "self" | "total") => boolean} */
  const rowChanged = (row, key) => noise.exceededByRow(row, key, changeOf(row[key]).before);
  /** @type {(key: "self" | "total", title: string) => import("./explorer.js").TableColumn} */
  const column = (key, title) => ({
    key,
    title,
    value: (row) => {
      const size = Math.abs(row[key].weight - row[key].aside);
      return size && rowChanged(row, key) ? whole + size : size;
    },
    cell: (row) => changeCell(changeOf(row[key]), whole, rowChanged(row, key), format),
  });
  return {
    profile,
    cell: (_, amount) => changeCell(changeOf(amount), whole, hasChanged(amount), format),
    format,
    formatBare: format,
    whyEmpty: `The ${showsOld ? "old" : "new"} capture has nothing in this view.`,
    columns: [column("self", "Self change"), column("total", "Total change")],
    colours: (_, amount) => {
      if (!hasChanged(amount)) return [palette.colour("thread-a")];
      const { before, after } = changeOf(amount);
      const share = Math.abs(after - before) / Math.max(before, after);
      return [palette.mix("thread-a", after > before ? "grown" : "shrunk", Math.sqrt(share))];
    },
    describe: (label, amount) => {
      const change = changeOf(amount);
      return [
        element(
          "div",
          element("b", formatDifference(change, format)),
          ` ${formatRatio(change)}`,
          label !== NO_LABEL && !hasChanged(amount) && ", within the noise",
        ),
        element("div.muted", `${format(change.before)} → ${format(change.after)}`),
      ];
    },
  };
}

/** @param {Store} store */
function drawDiffTools(store) {
  const side = (/** @type {string} */ key, /** @type {string} */ title) =>
    pressable(key, title, `Widths from the ${key} capture`, store.state.view === key, () =>
      store.set({ view: key }),
    );
  const meanings = ["grown", "shrunk"].map((word) =>
    element("span", swatch(`var(--${word})`), word),
  );
  refill(
    byId("profile-tools"),
    element("div.segments", side("old", "Old widths"), side("new", "New widths")),
    toggle(store, "inverted", "Inverted", "Leaves on top, and their callers below"),
    element("span.grow"),
    element(
      "div.legend",
      ...meanings,
      element("span", swatch("var(--thread-a)"), "within the noise"),
    ),
  );
}

/** @param {import("./payload.js").Payload} payload */
export function showDiff(payload) {
  /** @type {DiffFacts} */
  const facts = jsonSection(payload, "diff");
  const { format } = unitOf(facts.unit);
  const stacks = new Stacks(payload);
  const amounts = readSelfAmounts(payload, stacks);
  const panes = ["flame", "tree"];
  const store = new Store({ ...DEFAULT_STATE, view: "new" }, (state) =>
    vetProfileState(state, stacks, panes),
  );
  const noise = new DiffNoise(payload, facts, stacks, store, () => explorer.profile());
  const palette = new Palette(store);
  const reading = derived(
    () => [store.state.view],
    () => {
      const showsOld = store.state.view === "old";
      const [weights, asides] = showsOld ? amounts : [amounts[1], amounts[0]];
      return readDiff(diffProfile(stacks, weights, asides), showsOld, palette, noise, format);
    },
  );
  /** @type {Explorer} */
  const explorer = new Explorer(store, palette, stacks, reading);
  const [before, after] = amounts.map((selves) => Math.abs(selves[0]));

  drawTitle(`${facts.old} → ${facts.new}`, "");
  fill(
    byId("figures"),
    element("span.badge", `${facts.view} view`),
    figure("old", format(before), "old"),
    figure("new", format(after), "new"),
    figure("change", formatDifference({ before, after }, format), formatRatio({ before, after })),
  );
  store.watch(
    (state) => [state],
    () => drawDiffTools(store),
  );
  const scaled = `Neither capture holds a whole run, so the new one's amounts are multiplied by ${facts.scale.toPrecision(3)}, to the length of the old.`;
  fill(
    byId("warnings"),
    facts.scale !== 1 && element("p", scaled),
    Boolean(facts.filters) && element("p", `Filters apply to both captures: ${facts.filters}`),
  );
  connectPanes(explorer, panes);
  connectControls(explorer, []);
  return store;
}
