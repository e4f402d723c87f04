// The chosen span in full: a wait's stack beside its waker's.
import { occupants } from "./cpu_tracks.js";
import { button, byId, element, keyed, refill, titled } from "./dom.js";
import { formatCounted, formatDuration, formatMoment } from "./format.js";
import { shareCell } from "./function_table.js";
import { spanHeadline, stackList, wakerName } from "./span_text.js";
import { RUNNABLE, RUNNING, WAITING } from "./thread.js";

/**
 * @typedef {import("./capture.js").Capture} Capture
 * @typedef {import("./thread.js").Thread} Thread
 */

const MOST_OCCUPANTS = 50;

/** @param {import("./session.js").Session} session */
export function drawSpanDetails(session) {
  const { capture, store } = session;
  const [id, span] = store.state.interval;
  const thread = capture.threads[id];
  const panel = byId("details");
  panel.hidden = !thread;
  if (!thread) return;
  const [from, to] = session.choice();
  const running = thread.spans.states[span] === RUNNING;
  const back = () => session.goToCause();
  const title = element(
    "div.title",
    spanHeadline(capture, thread, span),
    element("span.muted.grow", `at ${formatMoment(from, Math.max((to - from) / 10, 1))}`),
    Boolean(session.cause()) &&
      keyed(
        titled(button(".primary", back, running ? "Wait before" : "Go to waker"), "Enter"),
        "cause",
      ),
    keyed(
      titled(
        button(".plain", () => session.zoomToChoice(), "Zoom"),
        "Z",
      ),
      "zoom",
    ),
    keyed(
      titled(
        button(".close", () => store.set({ interval: [] }), "×"),
        "Close",
      ),
      "close-span",
    ),
  );
  const columns = running
    ? runningColumns(session, thread, span)
    : waitColumns(capture, thread, span);
  // The wait before it shows its waker.
  if (thread.spans.states[span] === RUNNABLE)
    columns.splice(1, 1, ...cpuColumn(session, thread, span));
  const waitedOn = capture.waitedOn(thread, span);
  const resource = Boolean(waitedOn) && titled(element("p.resource.name.mono", waitedOn), waitedOn);
  refill(panel, title, resource, element("div.stacks", ...columns));
}

/**
 * Most stretches are shorter than the time between samples, so it also has what else is known.
 * @param {import("./session.js").Session} session
 * @param {Thread} thread
 * @param {number} span
 */
function runningColumns({ capture, store }, thread, span) {
  const { edges, stacks } = thread.spans;
  const samples = thread.sampleFrom(edges[span + 1]) - thread.sampleFrom(edges[span]);
  const usual = capture.usualStack(thread, edges[span], edges[span + 1]);
  const [id, wait] = store.state.woken;
  const woken = capture.threads[id];
  /** @type {[string, number][]} */
  const known = [
    [`Woke ${woken?.name} from here, in`, woken?.spans.wakerStacks[wait]],
    [`Shared by most of ${formatCounted(samples, "sample")} of`, usual],
    ["Left the CPU here:", stacks[span + 1]],
    ["Went on from here:", stacks[span - 1]],
  ];
  const shown = known.filter(([, stack]) => stack).slice(0, woken || !usual ? 2 : 1);
  if (!shown.length) shown.push(["No sample fell in this stretch of", 0]);
  return shown.map(([words, stack], at) =>
    element(
      at ? "div.waker" : "div.own",
      stackHeading(words, thread.name, thread),
      stackList(capture.stacks, stack),
    ),
  );
}

/**
 * Who had the CPU that a runnable thread was taken off, or else the one that it then got.
 * @param {import("./session.js").Session} session
 * @param {Thread} thread
 * @param {number} span
 */
function cpuColumn(session, thread, span) {
  const { capture } = session;
  const { edges, states, cpus, count } = thread.spans;
  const beside = [span - 1, span + 1].find((at) => at < count && states[at] === RUNNING);
  if (beside === undefined) return [];
  const length = edges[span + 1] - edges[span];
  const others = occupants(capture, cpus[beside], edges[span], edges[span + 1]);
  const rest = others.reduce((left, { ns }) => left - ns, length);
  const cell = (/** @type {number} */ ns) => shareCell(formatDuration(ns), ns, length);
  const rows = others
    .slice(0, MOST_OCCUPANTS)
    .map((other) =>
      button(
        ".row",
        () => session.chooseSpan(other.thread, other.span, false),
        cell(other.ns),
        element(
          "span.name",
          capture.title(other.thread),
          element("span.id", `${other.thread.facts.tid}`),
        ),
      ),
    );
  const unknown =
    rest > 0 &&
    element("div.row.muted", cell(rest), element("span.name", "not on this page, or idle"));
  const heading = element("h3", "Meanwhile on ", element("b", `CPU ${cpus[beside]}`));
  return [element("div.waker.occupants", heading, element("div.list", ...rows, unknown))];
}

/**
 * @param {Capture} capture
 * @param {Thread} thread
 * @param {number} span
 */
function waitColumns(capture, thread, span) {
  const { stacks, wakers, wakerStacks, states } = thread.spans;
  const name = wakerName(capture, thread, span);
  const waker = wakers[span] ? capture.threads[wakers[span]] : undefined;
  const own = stackHeading("Stack of", capture.title(thread), thread);
  const columns = [element("div.own", own, stackList(capture.stacks, stacks[span]))];
  const holder = capture.holder(thread, span);
  if (holder?.stack) {
    const words = `Holder, ${holder.waits ? "waiting" : "running"}:`;
    const heading = stackHeading(words, capture.title(holder.thread), holder.thread);
    columns.push(element("div.waker.holder", heading, stackList(capture.stacks, holder.stack)));
  }
  // The holder is mostly the waker too, and the stack with which it let go says little.
  if (holder?.stack && holder.thread === waker) return columns;
  if (name) {
    const list = waker ? stackList(capture.stacks, wakerStacks[span]) : false;
    columns.push(element("div.waker", stackHeading("Woken by", name, waker), list));
  } else if (states[span] === WAITING) {
    const why = "The wait had not ended, or its wake-up was not recorded.";
    columns.push(element("div.waker", element("h3", "No waker"), element("p.empty", why)));
  }
  return columns;
}

/**
 * @param {string} words
 * @param {string} name
 * @param {Thread} [thread]
 */
function stackHeading(words, name, thread) {
  const id = thread ? `${thread.facts.tid}${thread.facts.shown ? "" : ", not on this page"}` : "";
  return element("h3", `${words} `, element("b", name), element("span.id", id));
}
