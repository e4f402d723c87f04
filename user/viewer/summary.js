// The cards on top: where the time of the chosen range and threads went. Each line leads to more.
import { button, byId, element, fill, keyed, refill, swatch, titled } from "./dom.js";
import { formatCount, formatCounted, formatDuration, formatPercent, shortName } from "./format.js";
import { spanColour, wakerName } from "./span_text.js";
import { waitColour } from "./strip.js";
import { hotFunctions, pathRows, threadGroups, waitRows } from "./summary_sums.js";
import { RUNNABLE, RUNNING, STATE_NAMES, UNKNOWN, WAITING } from "./thread.js";

/**
 * @typedef {import("./session.js").Session} Session
 * @typedef {ReturnType<typeof threadGroups>} ThreadGroups
 */

const CARD_LINES = 3;
// A wait is shown with this many times its length on either side.
const WAIT_MARGIN = 4;

/** @param {Session} session */
export function drawSummary(session) {
  const groups = threadGroups(session);
  const cards = [threadsCard(session, groups), cpuCard(session)];
  if (session.capture.hasSpans) cards.push(waitsCard(session), pathCard(session));
  refill(byId("summary"), ...cards);
  drawLegend(session.capture, groups);
}

/**
 * @param {string} key
 * @param {string} title
 * @param {string} figure
 * @param {HTMLElement[]} lines
 */
function card(key, title, figure, lines) {
  return element(
    `div.card.${key}`,
    element("h2", title, element("span", figure)),
    ...lines.map((line, at) => keyed(line, `${key}-${at}`)),
    !lines.length && element("p.empty", "None."),
  );
}

/** @param {string[]} names */
function siteElement(names) {
  const [top = "no stack", ...callers] = names.map(shortName);
  const rest = element("span.muted", callers.map((name) => ` ← ${name}`).join(""));
  return titled(element("span.site.mono", top, rest), [top, ...callers].join(" ← "));
}

/**
 * @param {Session} session
 * @param {ThreadGroups} groups
 */
function threadsCard(session, groups) {
  const lines = groups.slice(0, CARD_LINES).map(({ threads, states, waits }) => {
    const names = session.capture.facts.wait_names;
    /** @type {[string, string, number][]} */
    const parts = [RUNNING, RUNNABLE, UNKNOWN].map((at) => [
      STATE_NAMES[at],
      STATE_NAMES[at],
      states[at],
    ]);
    waits.forEach((ns, wait) => parts.push([names[wait], waitColour(names[wait]), ns]));
    // Without scheduler events, nothing tells what a thread did between its samples.
    const [from, to] = session.range();
    const unseen = threads
      .filter(({ spans }) => !spans.count)
      .reduce((sum, { start, end }) => sum + Math.min(end, to) - Math.max(start, from), 0);
    if (unseen) parts.push(["not sampled", "grid", Math.max(unseen - states[RUNNING], 0)]);
    const life = parts.reduce((sum, part) => sum + part[2], 0);
    const pieces = parts.map(([name, colour, ns]) => {
      const piece = swatch(`var(--${colour})`);
      piece.style.flexGrow = String(life && ns / life);
      return titled(piece, `${name}: ${formatDuration(ns)} · ${formatPercent(ns, life)}`);
    });
    const many = threads.length > 1 && element("span.muted", ` ×${formatCount(threads.length)}`);
    return button(
      ".line",
      () => session.pick(threads, false),
      element("span.group", threads[0].name, many),
      element("span.bar", ...pieces),
      titled(element("b", formatDuration(states[RUNNING])), "running"),
    );
  });
  const count = groups.reduce((sum, group) => sum + group.threads.length, 0);
  return card("threads", "Threads", formatCount(count), lines);
}

/** @param {Session} session */
function cpuCard(session) {
  const { leaves, siteTops } = session.capture.stacks;
  const rows = hotFunctions(session);
  const weight = weightOf(rows);
  const lines = rows.slice(0, CARD_LINES).map(({ stack, inKernel, names, weight: samples }) => {
    const choose = () => {
      session.showView("cpu");
      session.store.set({
        function: stack ? [leaves[siteTops[stack]]] : [],
        interval: [],
        zone: [],
      });
    };
    return button(
      ".line",
      choose,
      element("b", formatPercent(samples, weight)),
      siteElement(inKernel ? ["[kernel]", ...names] : names),
    );
  });
  return card("cpu", "CPU", formatCounted(weight, "sample"), lines);
}

/** @param {Session} session */
function waitsCard(session) {
  const { capture } = session;
  const rows = waitRows(session);
  const lines = rows.slice(0, CARD_LINES).map(({ thread, span, weight, mattering }) => {
    const choose = () => {
      session.chooseSpan(thread, span, true);
      session.zoomToChoice(WAIT_MARGIN);
      byId("lanes").focus({ preventScroll: true });
    };
    const waker = wakerName(capture, thread, span);
    const line = button(
      mattering ? ".line" : ".line.muted",
      choose,
      element("b", formatDuration(weight)),
      kindElement(
        spanColour(capture, thread, span),
        mattering ? capture.waitName(thread, span) : "parked",
      ),
      thread.spans.states[span] === WAITING
        ? siteElement(capture.waitSite(thread, span).names)
        : element("span.site.muted", "waiting for a CPU"),
    );
    const facts = [capture.waitedOn(thread, span), waker && `woken by ${waker}`].filter(Boolean);
    return titled(line, ["Show the longest", ...facts].join(", "));
  });
  // Parked waits rank last, so they may be most of the time and still have no line.
  const parked = weightOf(rows.filter(({ mattering }) => !mattering));
  const remark = parked ? ` · ${formatPercent(parked, weightOf(rows))} parked` : "";
  return card("waits", "Waits", formatDuration(weightOf(rows)) + remark, lines);
}

/** @param {Session} session */
function pathCard(session) {
  const { capture } = session;
  const rows = pathRows(session);
  const lines = rows.slice(0, CARD_LINES).map(({ thread, span, weight }) => {
    const state = thread.spans.states[span];
    const isWait = state === WAITING || state === RUNNABLE;
    return button(
      ".line",
      () => session.showView("critical"),
      element("b", formatPercent(weight, weightOf(rows))),
      kindElement(
        spanColour(capture, thread, span),
        isWait ? capture.waitName(thread, span) : STATE_NAMES[state],
      ),
      element("span.site", capture.title(thread)),
    );
  });
  return card("path", "Critical path", formatDuration(weightOf(rows)), lines);
}

/** @param {{weight: number}[]} rows */
function weightOf(rows) {
  return rows.reduce((sum, { weight }) => sum + weight, 0);
}

/**
 * Only the colours that these threads use.
 * @param {import("./capture.js").Capture} capture
 * @param {ThreadGroups} groups
 */
function drawLegend({ facts }, groups) {
  const used = [RUNNING, RUNNABLE, UNKNOWN].filter((at) => groups.some(({ states }) => states[at]));
  const names = new Map(used.map((state) => [STATE_NAMES[state], [STATE_NAMES[state]]]));
  facts.wait_names.forEach((wait, at) => {
    if (!groups.some(({ waits }) => waits[at])) return;
    names.set(waitColour(wait), [...(names.get(waitColour(wait)) ?? []), wait]);
  });
  fill(
    byId("legend"),
    ...[...names].map(([colour, words]) => kindElement(colour, words.join(", "))),
  );
}

/**
 * @param {string} colour
 * @param {string} name
 */
function kindElement(colour, name) {
  return element("span.kind", swatch(`var(--${colour})`), name);
}
