// A function's lines with their shares of it, and their text if the page holds that.
import { button, byId, element, keyed, refill, titled } from "./dom.js";
import { formatPercent } from "./format.js";
import { shareCell } from "./function_table.js";

/**
 * @typedef {import("./explorer.js").Explorer} Explorer
 * @typedef {ReturnType<import("./profile.js").Profile["lines"]>} LineSums
 */

const HEAVIEST_LINES = 3;
// As in annotate/source_files.c.
const CONTEXT_LINES = 3;
const MOST_GAP_LINES = 24;

/**
 * @param {Explorer} explorer
 * @param {number} weight
 * @param {number} whole
 */
function lineCell(explorer, weight, whole) {
  const text = explorer.reading().formatBare(weight);
  return weight ? shareCell(text, weight, whole) : element("span.cell");
}

/**
 * False if it has none.
 * @param {Explorer} explorer
 * @param {number} label
 */
export function heaviestLines(explorer, label) {
  const { stacks, store } = explorer;
  const { total, lines } = explorer.profile().lines(label);
  const known = lines
    .filter(({ source }) => source)
    .sort((left, right) => right.total - left.total);
  const rows = known.slice(0, HEAVIEST_LINES).map(({ source, total: weight }) => {
    const text = stacks.textOf(stacks.sourceFiles[source], stacks.sourceLines[source]) ?? "";
    const made = button(
      ".row",
      () => store.set({ pane: "source" }),
      lineCell(explorer, weight, total),
      element("span.where.mono", stacks.where(source)),
      element("span.name.mono.muted", text.trim()),
    );
    return keyed(titled(made, stacks.where(source)), `line-${source}`);
  });
  return rows.length > 0 && element("div.lines", element("h3", "Heaviest lines"), ...rows);
}

/**
 * @param {Explorer} explorer
 * @param {number} file
 * @param {LineSums["lines"]} lines That file's.
 * @param {number} whole
 */
function fileListing(explorer, file, lines, whole) {
  const { stacks } = explorer;
  const byLine = new Map(lines.map((each) => [stacks.sourceLines[each.source], each]));
  const numbers = [...byLine.keys()].sort((left, right) => left - right);
  const hasText = numbers.some((line) => stacks.textOf(file, line) !== undefined);
  const remark = !hasText
    ? stacks.texts
      ? "not found; name its tree with --source DIR"
      : "bpfprof view, or export with --source, also shows the text"
    : stacks.newerFiles.has(file)
      ? "newer than the build, so its lines may have moved"
      : "";
  const heading = element("h3", element("b", stacks.files[file]), " ", element("span", remark));
  const made = element(hasText && remark ? "div.file.newer" : "div.file", heading);
  let drawn = 0;
  numbers.forEach((number, at) => {
    const first = Math.max(number - CONTEXT_LINES, drawn + 1);
    const next = numbers[at + 1];
    if (hasText && drawn && first > drawn + 1) made.append(element("div.gap", "⋯"));
    drawn = next - number <= MOST_GAP_LINES ? next - 1 : number + CONTEXT_LINES;
    for (let line = first; line <= drawn; line++) {
      const text = stacks.textOf(file, line);
      const { total = 0, self = 0 } = byLine.get(line) ?? {};
      if (text === undefined && !total) continue;
      const row = element(
        "div.row.code",
        lineCell(explorer, total, whole),
        lineCell(explorer, self, whole),
        element("span.number.mono", String(line)),
        element("span.text.mono", text ?? ""),
      );
      row.style.setProperty("--heat", String(total / whole));
      made.append(titled(row, `${stacks.files[file]}:${line}`));
    }
  });
  return made;
}

/**
 * Without a chosen function, the heaviest with lines, and if possible one of the program's own.
 * @param {Explorer} explorer
 */
function drawSource(explorer) {
  const { stacks, store } = explorer;
  const pane = byId("source");
  const profile = explorer.profile();
  const label =
    store.state.function[0] ??
    (profile.heaviestWithLines(false) || profile.heaviestWithLines(true));
  const { total, lines } = profile.lines(label);
  const weights = new Map();
  for (const { source, total: weight } of lines.filter((each) => each.source)) {
    const file = stacks.sourceFiles[source];
    weights.set(file, weight + (weights.get(file) ?? 0));
  }
  const files = [...weights.keys()].sort((left, right) => weights.get(right) - weights.get(left));
  const inFile = (/** @type {number} */ file) =>
    lines.filter(({ source }) => stacks.sourceFiles[source] === file);
  const unknown = lines.find(({ source }) => !source)?.total ?? 0;
  const name = element("span.name.mono", stacks.shownNames()[label]);
  const why = total ? "The capture has no lines for this function." : "Choose a function.";
  refill(
    pane,
    element("div.headings", element("span", "Total"), element("span", "Self"), name),
    ...files.map((file) => fileListing(explorer, file, inFile(file), total)),
    !files.length && element("p.empty", why),
    files.length > 0 &&
      unknown > 0 &&
      element("p.empty", `${formatPercent(unknown, total)} of it has no line.`),
  );
  const heat = (/** @type {HTMLElement} */ row) => Number(row.style.getPropertyValue("--heat"));
  const rows = [.../** @type {NodeListOf<HTMLElement>} */ (pane.querySelectorAll(".code"))];
  const [hottest] = rows.sort((left, right) => heat(right) - heat(left));
  pane.scrollTop = hottest ? hottest.offsetTop - pane.clientHeight / 2 : 0;
}

/** @param {Explorer} explorer */
export function connectSource(explorer) {
  explorer.store.watch(
    (state) => (state.pane === "source" ? [explorer.profile(), state.function] : [null]),
    (state) => state.pane === "source" && drawSource(explorer),
  );
}
