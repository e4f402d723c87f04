// Spans and stacks in words, for tooltips and the details of a span.
import { element, swatch, titled } from "./dom.js";
import { formatCounted, formatDuration, shortName } from "./format.js";
import { waitColour } from "./strip.js";
import {
  RUNNABLE,
  RUNNING,
  STATE_NAMES,
  UNKNOWN,
  WAITING,
  WAKE_INTERRUPT,
  WAKE_TIMER,
} from "./thread.js";

const PREVIEW_FRAMES = 5;

/**
 * @typedef {import("./capture.js").Capture} Capture
 * @typedef {import("./thread.js").Thread} Thread
 */

/**
 * The name of its colour in theme.css.
 * @param {Capture} capture
 * @param {Thread} thread
 * @param {number} span
 */
export function spanColour(capture, thread, span) {
  const state = thread.spans.states[span];
  return state === WAITING ? waitColour(capture.waitName(thread, span)) : STATE_NAMES[state];
}

/**
 * As in "3.20 ms waiting: lock".
 * @param {Capture} capture
 * @param {Thread} thread
 * @param {number} span
 */
export function spanHeadline(capture, thread, span) {
  const { states, edges } = thread.spans;
  const hasKind = states[span] === WAITING || states[span] === RUNNABLE;
  return element(
    "span.headline",
    swatch(`var(--${spanColour(capture, thread, span)})`),
    element("b", formatDuration(edges[span + 1] - edges[span])),
    ` ${STATE_NAMES[states[span]]}`,
    hasKind && `: ${capture.waitName(thread, span)}`,
    states[span] === UNKNOWN && ": events were lost",
  );
}

/**
 * Empty if nothing is known to have woken it.
 * @param {Capture} capture
 * @param {Thread} thread
 * @param {number} span
 */
export function wakerName(capture, { spans }, span) {
  if (spans.sources[span] === WAKE_TIMER) return "a timer";
  if (spans.sources[span] === WAKE_INTERRUPT) return "an interrupt";
  return spans.wakers[span] ? capture.title(capture.threads[spans.wakers[span]]) : "";
}

/**
 * @param {import("./stacks.js").Stacks} stacks
 * @param {number} stack
 */
export function stackPreview(stacks, stack) {
  const frames = stacks.frames(stacks.userParts[stack] || stack).map((at) => stacks.leaf(at));
  const cut = frames.slice(PREVIEW_FRAMES).find(({ kind }) => kind === "cut");
  return element(
    "div.preview.mono",
    ...frames
      .slice(0, PREVIEW_FRAMES)
      .map(({ kind, name }) => element(`div.${kind}`, shortName(name))),
    frames.length > PREVIEW_FRAMES && element("div.muted", cut ? "… [cut]" : "…"),
  );
}

/**
 * The whole stack, leaf first. Kernel frames start folded, since the program's own matter more.
 * @param {import("./stacks.js").Stacks} stacks
 * @param {number} stack
 */
export function stackList(stacks, stack) {
  const items = stacks.frames(stack).map((at) => {
    const { kind, name, origin } = stacks.leaf(at);
    const where = stacks.where(stacks.sourceNumbers[at]) || origin;
    const item = element(
      `div.frame.${kind}`,
      element("span.name", stacks.shownNames()[stacks.leaves[at]]),
      element("span.origin", where),
    );
    return titled(item, `${name}\n${where}`);
  });
  if (!items.length) return element("p.empty", "No stack.");
  const userPart = stacks.userParts[stack];
  const folded = items.splice(0, userPart && stacks.depths[stack] - stacks.depths[userPart]);
  const summary = element("summary.muted", formatCounted(folded.length, "kernel frame"));
  return element(
    "div.stack.mono",
    folded.length > 0 && element("details", summary, ...folded),
    ...items,
  );
}

/**
 * The lines of a tooltip.
 * @param {Capture} capture
 * @param {Thread} thread
 * @param {number | undefined} span
 * @param {number} time
 */
export function describeSpan(capture, thread, span, time) {
  const title = element(
    "div.name",
    capture.title(thread),
    element("span.id", `${thread.facts.tid}`),
  );
  const { stacks, states, edges } = thread.spans;
  const near = (from = 0, to = Infinity) => {
    const half = thread.facts.period_ns / 2;
    return capture.usualStack(thread, Math.max(time - half, from), Math.min(time + half, to));
  };
  if (span === undefined) return [title, stackPreview(capture.stacks, near())];
  const stack = states[span] === RUNNING ? near(edges[span], edges[span + 1]) : stacks[span];
  const waker = wakerName(capture, thread, span);
  const holder = capture.holder(thread, span);
  return [
    title,
    element(
      "div",
      spanHeadline(capture, thread, span),
      states[span] === RUNNING && ` on CPU ${thread.spans.cpus[span]}`,
    ),
    element("div.resource", capture.waitedOn(thread, span)),
    stackPreview(capture.stacks, stack),
    element(
      "div",
      holder ? "held by " : "",
      element("b", holder ? capture.title(holder.thread) : ""),
    ),
    element("div", waker && "woken by ", element("b", waker)),
  ];
}
