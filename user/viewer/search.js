// What the search box, or else the chosen function, marks.

/**
 * Case is ignored. Text that is no regular expression, such as "operator[", stands for itself.
 * @param {string} search
 * @returns {(name: string) => boolean}
 */
export function matcher(search) {
  const lower = search.toLowerCase();
  try {
    const pattern = new RegExp(search, "i");
    return (name) => name.toLowerCase().includes(lower) || pattern.test(name);
  } catch {
    return (name) => name.toLowerCase().includes(lower);
  }
}

/**
 * Null if there is nothing to mark.
 * @param {import("./stacks.js").Label[]} labels
 * @param {string} search
 * @param {number[]} chosen
 */
export function markLabels(labels, search, chosen) {
  if (chosen.length) return Uint8Array.from(labels, (_, label) => Number(label === chosen[0]));
  if (!search) return null;
  const matches = matcher(search);
  return Uint8Array.from(labels, (label) => Number(matches(label.name)));
}
