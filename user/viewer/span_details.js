// The chosen span in full: a wait's stack beside its waker's.
import { button, byId, element, keyed, refill, titled } from "./dom.js";
import { formatCounted, formatMoment } from "./format.js";
import { spanHeadline, stackList, wakerName } from "./span_text.js";
import { RUNNING, WAITING } from "./thread.js";

/**
 * @typedef {import("./capture.js").Capture} Capture
 * @typedef {import("./thread.js").Thread} Thread
 */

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
    titled(
      button(".close", () => store.set({ interval: [] }), "×"),
      "Close",
    ),
  );
  const columns = running
    ? [runningColumn(capture, thread, from, to)]
    : waitColumns(capture, thread, span);
  refill(panel, title, element("div.stacks", ...columns));
}

/**
 * @param {Capture} capture
 * @param {Thread} thread
 * @param {number} from
 * @param {number} to
 */
function runningColumn(capture, thread, from, to) {
  const samples = thread.sampleFrom(to) - thread.sampleFrom(from);
  const heading = stackHeading(
    `Shared by most of ${formatCounted(samples, "sample")} of`,
    thread.name,
    thread,
  );
  return element(
    "div.own",
    heading,
    stackList(capture.stacks, capture.usualStack(thread, from, to)),
  );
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
