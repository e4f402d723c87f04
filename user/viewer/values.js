// The views that sum valued events. The page knows nothing of them but their names and units.
import { Column, jsonSection } from "./payload.js";

/**
 * @typedef {{name: string, singular: string, is_time: boolean}} UnitFacts
 * @typedef {{times: Float64Array, stacks: Uint32Array, weights: Float64Array}} Values
 * @typedef {{key: string, unit: UnitFacts, byThread: Values[]}} ValueView
 */

/**
 * @param {import("./payload.js").Payload} payload
 * @param {number} tickNs
 * @returns {ValueView[]}
 */
export function readValueViews(payload, tickNs) {
  /** @type {{views: {key: string, unit: UnitFacts, counts: number[]}[]}} */
  const { views } = jsonSection(payload, "values");
  const [gaps, stacks, weights] = ["gaps", "stacks", "weights"].map(
    (name) => new Column(payload, `value ${name}`),
  );
  const readThread = (/** @type {number} */ length) => {
    let time = 0;
    return {
      times: Float64Array.from({ length }, () => (time += gaps.next() * tickNs)),
      stacks: Uint32Array.from({ length }, () => stacks.next()),
      weights: Float64Array.from({ length }, () => weights.next()),
    };
  };
  return views.map(({ key, unit, counts }) => ({ key, unit, byThread: counts.map(readThread) }));
}
