// What the search box, or else the chosen function, marks.
import { matcher } from "./pattern.js";

/**
 * By label: whether it matches, by its whole name or by what is shown of that.
 * @param {import("./stacks.js").Stacks} stacks
 * @param {string} search
 */
export function searchLabels(stacks, search) {
  const names = stacks.labels.map(({ name }) => name);
  if (search.includes("…")) {
    const lower = search.toLowerCase();
    const found = Uint8Array.from(stacks.shownNames(), (name) =>
      Number(name.toLowerCase().includes(lower)),
    );
    if (found.includes(1)) return found;
  }
  const matches = matcher(search, names);
  return Uint8Array.from(names, (name, label) => Number(label > 0 && matches(name)));
}

/**
 * The paths to the outermost boxes that are marked, the heaviest first.
 * @param {import("./profile.js").Profile} profile
 * @param {Uint8Array} marked
 * @param {boolean} inverted
 */
export function matchingPaths(profile, marked, inverted) {
  /** @type {Map<string, number>} */
  const weights = new Map();
  profile.weights.forEach((weight, entry) => {
    const path = inverted ? profile.path(entry).slice().reverse() : profile.path(entry);
    const key = path.subarray(0, path.findIndex((label) => marked[label] > 0) + 1).join();
    if (key && weight) weights.set(key, weight + (weights.get(key) ?? 0));
  });
  return [...weights].sort((left, right) => right[1] - left[1]).map(([key]) => key);
}
