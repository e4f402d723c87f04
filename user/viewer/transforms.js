// Reshapes a profile's paths: what the user has focused on, hidden or collapsed, and the zoom.
import { Profile } from "./profile.js";

/**
 * @typedef {import("./stacks.js").Label} Label
 * @typedef {object} Transform
 * @property {string} key
 * @property {string} title
 * @property {string} help
 * @property {(label: Label, name: string) => string} crumb
 * @property {(path: Int32Array, label: number, labels: Label[]) => number[] | null} keep
 *   The indexes of the frames that stay; null if the whole stack goes.
 */

/** @type {Transform[]} The state names them by index. */
export const TRANSFORMS = [
  {
    key: "f",
    title: "Focus",
    help: "Only what this function does, with itself as the root",
    crumb: (_, name) => `Focus ${name}`,
    keep: (path, label) =>
      path.includes(label) ? [...path.keys()].slice(path.indexOf(label)) : null,
  },
  {
    key: "h",
    title: "Hide",
    help: "Take it out of the stacks; its own time counts for its caller",
    crumb: (_, name) => `Hide ${name}`,
    keep: (path, label) => [...path.keys()].filter((at) => path[at] !== label),
  },
  {
    key: "x",
    title: "Drop",
    help: "Leave out the stacks that hold it",
    crumb: (_, name) => `Drop ${name}`,
    keep: (path, label) => (path.includes(label) ? null : [...path.keys()]),
  },
  {
    key: "u",
    title: "Collapse recursion",
    help: "Leave out what lies between its first call and its last",
    crumb: (_, name) => `Collapse recursion of ${name}`,
    keep: (path, label) => {
      const [first, last] = [path.indexOf(label), path.lastIndexOf(label)];
      return [...path.keys()].filter((at) => at < first || at >= last);
    },
  },
  {
    key: "l",
    title: "Collapse library",
    help: "Of the calls inside its file, keep only those that enter it",
    crumb: ({ origin }) => `Collapse ${origin}`,
    keep: (path, label, labels) => {
      const isInside = (/** @type {number} */ at) =>
        labels[path[at]]?.origin === labels[label].origin;
      return [...path.keys()].filter((at) => !isInside(at) || !isInside(at - 1));
    },
  },
];

/**
 * @param {Profile} profile
 * @param {(path: Int32Array) => number[] | boolean | null} keep True keeps all of a path.
 */
function reshape(profile, keep) {
  const paths = new Int32Array(profile.paths.length);
  const sources = profile.sources && new Int32Array(paths.length);
  const starts = [0];
  /** @type {number[]} */
  const entries = [];
  for (let entry = 0, end = 0; entry < profile.weights.length; entry++) {
    const path = profile.path(entry);
    const kept = keep(path);
    if (!kept) continue;
    for (const at of kept === true ? path.keys() : kept) {
      if (sources && profile.sources) sources[end] = profile.sources[profile.starts[entry] + at];
      paths[end++] = path[at];
    }
    starts.push(end);
    entries.push(entry);
  }
  const pick = (/** @type {number[]} */ values) => entries.map((entry) => values[entry]);
  return new Profile(profile.labels, Int32Array.from(starts), paths, sources, {
    weights: pick(profile.weights),
    asides: pick(profile.asides),
    stacks: pick(profile.stacks),
  });
}

/**
 * @param {number[]} transforms Each one's index, and then its label.
 * @returns {[Transform, number][]}
 */
export function transformSteps(transforms) {
  return transforms.flatMap((index, at) =>
    at % 2 ? [] : [[TRANSFORMS[index], transforms[at + 1]]],
  );
}

/**
 * @param {Profile} profile
 * @param {number[]} transforms
 */
export function applyTransforms(profile, transforms) {
  for (const [{ keep }, label] of transformSteps(transforms)) {
    const { labels } = profile;
    profile = reshape(profile, (path) => keep(path, label, labels));
  }
  return profile;
}

/**
 * The stacks of a box. The box may have been chosen with kernel frames or without, or in another
 * range, so those are passed over if need be, and then the path is followed only as far as it goes.
 * @param {Profile} profile
 * @param {number[]} wanted From the root, or from the leaf.
 * @param {boolean} fromLeaf
 * @returns {{profile: Profile, path: number[]}} And what the tree still has of the path.
 */
export function zoomProfile(profile, wanted, fromLeaf) {
  if (!wanted.length) return { profile, path: [] };
  const isUser = (/** @type {number} */ label) =>
    !["kernel", "wait"].includes(profile.labels[label]?.kind);
  const follow = (/** @type {number[]} */ labels, userOnly = false) => {
    const depthOf = (/** @type {Int32Array} */ path) => {
      let [end, depth] = [path.length, 0];
      while (userOnly && end && !isUser(path[end - 1])) end--;
      const most = Math.min(end, labels.length);
      while (depth < most && path[fromLeaf ? end - 1 - depth : depth] === labels[depth]) depth++;
      return depth;
    };
    const reach = profile.weights.reduce(
      (most, weight, entry) => (weight ? Math.max(most, depthOf(profile.path(entry))) : most),
      0,
    );
    return { reach, narrow: () => reshape(profile, (path) => depthOf(path) >= reach) };
  };
  const exact = follow(wanted);
  if (exact.reach || !fromLeaf)
    return { profile: exact.narrow(), path: wanted.slice(0, exact.reach) };
  return { profile: follow(wanted.filter(isUser), true).narrow(), path: [] };
}
