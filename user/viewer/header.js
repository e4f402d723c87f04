// The top line: what was recorded, its counts, and whatever makes it less than whole.
import { byId, element, fill, titled } from "./dom.js";
import { formatCount, formatCounted, formatDuration, formatPercent } from "./format.js";

// More cut stacks than one in this many are worth a warning.
const NEGLIGIBLE_CUTS = 100;

/**
 * @param {string} key
 * @param {string} value
 * @param {string} name
 */
export function figure(key, value, name) {
  return element(`span.figure.${key}`, element("b", value), ` ${name}`);
}

/**
 * @param {string} title
 * @param {string} details
 */
export function drawTitle(title, details) {
  document.title = `${title} · bpfprof`;
  fill(titled(byId("target"), details), title);
}

/** @param {import("./capture.js").Capture} capture */
export function drawHeader({ facts, shownThreads, processTree, hasSpans, stacks }) {
  const cut = facts.cuts.reduce((sum, { count }) => sum + count, 0);
  const lost = facts.losses.reduce((sum, { count }) => sum + count, 0);
  const whole = figure("whole", formatPercent(facts.stacks - cut, facts.stacks), "of stacks whole");
  const cutLines = facts.cuts.map(
    ({ count, why }) => `${formatCounted(count, "stack")} cut: ${why}`,
  );
  const when = facts.start_unix_ms ? new Date(facts.start_unix_ms).toLocaleString() : "";
  const origin = [facts.host, facts.kernel && `Linux ${facts.kernel}`, when].filter(Boolean);

  drawTitle(facts.target.replace(/^\/\S*\//, ""), `${facts.target}\n${origin.join(" · ")}`);
  fill(
    byId("figures"),
    element(facts.failed ? "span.badge.alarm" : "span.badge", facts.ending),
    Boolean(stacks.texts?.size) &&
      titled(
        element("span.badge", "holds source"),
        "To pass on a page without it, use bpfprof export",
      ),
    figure("wall", formatDuration(facts.wall_ns), "wall"),
    figure("cpu", formatDuration(facts.cpu_ns), "CPU"),
    titled(
      figure("samples", formatCount(facts.samples), facts.samples === 1 ? "sample" : "samples"),
      `${formatCounted(processTree.length, "process", "processes")}, ` +
        formatCounted(shownThreads.length, "thread"),
    ),
    hasSpans &&
      figure("switches", formatCount(facts.switches), facts.switches === 1 ? "switch" : "switches"),
    figure(lost ? "lost.alarm" : "lost", formatCount(lost), "lost"),
    facts.stacks > 0 && titled(whole, cutLines.join("\n")),
  );

  const warnings = [...facts.notes];
  if (cut * NEGLIGIBLE_CUTS > facts.stacks) warnings.unshift(`${cutLines.join("; ")}.`);
  if (lost) {
    warnings.unshift(
      `${formatCounted(lost, "event")} lost, in the times marked red on the timeline. ` +
        "Totals there are too low, and thread states unknown.",
    );
  }
  if (facts.filters) {
    const rest = "Only the counts above are of all that was read.";
    warnings.push(`Filters left part of the capture out of this page: ${facts.filters}. ${rest}`);
  }
  fill(byId("warnings"), ...warnings.map((warning) => element("p", warning)));
}
