// Numbers and names as people read them.

/** @type {[number, string][]} */
const TIME_UNITS = [
  [1e9, "s"],
  [1e6, "ms"],
  [1e3, "µs"],
  [1, "ns"],
];
const GROUPED = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });

/** @param {number} count */
export function formatCount(count) {
  return GROUPED.format(count);
}

/**
 * A counter's, which may be any double.
 * @param {number} value
 */
export function formatValue(value) {
  return Number.isSafeInteger(value) ? formatCount(value) : String(Number(value.toPrecision(6)));
}

/**
 * @param {number} count
 * @param {string} one
 */
export function formatCounted(count, one, many = `${one}s`) {
  return `${formatCount(count)} ${count === 1 ? one : many}`;
}

/** @param {number} ns */
function timeUnit(ns) {
  return TIME_UNITS.find(([size]) => ns >= size * 0.9995) ?? TIME_UNITS[3];
}

/**
 * To three digits.
 * @param {number} ns
 */
export function formatDuration(ns) {
  if (!ns) return "0";
  const [size, unit] = timeUnit(ns);
  const amount = ns / size;
  if (amount >= 99.95 || size === 1) return `${formatCount(amount)} ${unit}`;
  return `${amount.toFixed(amount >= 9.995 ? 1 : 2)} ${unit}`;
}

/**
 * A moment, with the digits that tell it from one `step` later, in a unit that suits `largest`.
 * @param {number} ns
 * @param {number} step
 */
export function formatMoment(ns, step, largest = ns) {
  const [size, unit] = timeUnit(largest);
  const decimals = clamp(Math.ceil(Math.log10(size / step) - 1e-9), 0, Math.log10(size));
  return `${(ns / size).toFixed(decimals)} ${unit}`;
}

/**
 * Only all of `whole` reads 100%, and only none of it 0%.
 * @param {number} part
 * @param {number} whole
 */
export function formatPercent(part, whole) {
  if (!part || !whole) return "0%";
  const percent = (100 * part) / whole;
  if (Math.abs(percent - 100) < 1e-9) return "100%";
  if (percent < 0.05) return "<0.1%";
  return `${(percent < 100 ? Math.min(percent, 99.9) : percent).toFixed(1)}%`;
}

/**
 * Drops the arguments of C++ templates from a long name.
 * @param {string} name
 */
export function shortName(name) {
  if (name.length < 40 || name.startsWith("<")) return name;
  let kept = "";
  let depth = 0;
  for (const character of name) {
    if (character === ">" && depth) depth--;
    if (!depth) kept += character;
    if (character !== "<") continue;
    if (!depth) kept += "…";
    depth++;
  }
  return depth ? name : kept;
}

/**
 * Short names. Where instantiations would look alike, each keeps the words that set it apart.
 * @param {string[]} names
 */
export function distinctNames(names) {
  /** @type {Map<string, Set<string>>} */
  const groups = new Map();
  const shorts = names.map(shortName);
  shorts.forEach((short, at) => {
    if (short !== names[at]) groups.set(short, (groups.get(short) ?? new Set()).add(names[at]));
  });
  /** @type {Map<string, string>} */
  const distinct = new Map();
  for (const [short, group] of groups) {
    if (group.size < 2) continue;
    const wordLists = [...group].map((name) => new Set(name.match(/[^<>,():\s]+/g)));
    const common = wordLists.reduce(
      (kept, words) => new Set([...kept].filter((word) => words.has(word))),
    );
    const hints = wordLists.map((words) =>
      [...words].filter((word) => !common.has(word)).join(" "),
    );
    const counts = new Map();
    for (const hint of hints) counts.set(hint, (counts.get(hint) ?? 0) + 1);
    [...group].forEach((name, at) => {
      const hinted = short.replace("…", () => `${hints[at]}…`);
      distinct.set(name, counts.get(hints[at]) > 1 ? name : hinted);
    });
  }
  return names.map((name, at) => distinct.get(name) ?? shorts[at]);
}

/**
 * @param {number} value
 * @param {number} low
 * @param {number} high
 */
export function clamp(value, low, high) {
  return Math.max(low, Math.min(value, high));
}
