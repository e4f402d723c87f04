// The cards on top: where the time of the chosen range and threads went. Each line leads to more.
import { NO_SPAN } from "./costs.js";
import { button, byId, element, keyed, refill, swatch, titled } from "./dom.js";
import { cpuFindings, pathFindings, threadGroups, waitFindings } from "./findings.js";
import { formatCount, formatDuration, formatPercent, shortName } from "./format.js";
import { spanColour, wakerName } from "./span_text.js";
import { waitColour } from "./strip.js";
import { RUNNABLE, RUNNING, STATE_NAMES, UNKNOWN } from "./thread.js";

/** @typedef {import("./session.js").Session} Session */

const CARD_LINES = 3;
const SITE_FRAMES = 3;
// A wait is shown with this many times its length on either side.
const WAIT_MARGIN = 4;

/** @param {Session} session */
export function drawSummary(session) {
  const cards = [threadsCard(session), cpuCard(session)];
  if (session.capture.hasSpans) cards.push(waitsCard(session), pathCard(session));
  refill(byId("summary"), ...cards);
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

/**
 * @param {Session} session
 * @param {number} stack
 */
function siteElement({ capture }, stack) {
  const [top = "no stack", ...callers] = capture.stacks.site(stack, SITE_FRAMES).map(shortName);
  const rest = element("span.muted", callers.map((name) => ` ← ${name}`).join(""));
  return titled(element("span.site.mono", top, rest), [top, ...callers].join(" ← "));
}

/** @param {Session} session */
function threadsCard(session) {
  const groups = threadGroups(session);
  const lines = groups.slice(0, CARD_LINES).map(({ threads, states, waits }) => {
    const names = session.capture.facts.wait_names;
    /** @type {[string, string, number][]} */
    const parts = [RUNNING, RUNNABLE, UNKNOWN].map((at) => [
      STATE_NAMES[at],
      STATE_NAMES[at],
      states[at],
    ]);
    waits.forEach((ns, wait) => parts.push([names[wait], waitColour(names[wait]), ns]));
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
  const { findings, weight } = cpuFindings(session);
  const lines = findings.slice(0, CARD_LINES).map((found) => {
    const choose = () => {
      session.showView("cpu");
      session.store.set({ function: [session.capture.stacks.leaves[found.stack]], interval: [] });
    };
    const share = element("b", formatPercent(found.weight, weight));
    return button(".line", choose, share, siteElement(session, found.stack));
  });
  return card("cpu", "CPU", `${formatCount(weight)} samples`, lines);
}

/** @param {Session} session */
function waitsCard(session) {
  const { capture } = session;
  const { findings, weight } = waitFindings(session);
  const lines = findings.slice(0, CARD_LINES).map(({ thread, span, stack, weight: ns }) => {
    const choose = () => {
      session.chooseSpan(thread, span, true);
      session.zoomToChoice(WAIT_MARGIN);
    };
    const waker = wakerName(capture, thread, span);
    const line = button(
      ".line",
      choose,
      element("b", formatDuration(ns)),
      kindElement(spanColour(capture, thread, span), capture.waitName(thread, span)),
      siteElement(session, stack),
    );
    return titled(line, `Show the longest${waker && `, woken by ${waker}`}`);
  });
  return card("waits", "Waits", formatDuration(weight), lines);
}

/** @param {Session} session */
function pathCard(session) {
  const { capture } = session;
  const { findings, weight } = pathFindings(session);
  const lines = findings.slice(0, CARD_LINES).map(({ thread, span, weight: ns }) => {
    const colour = span === NO_SPAN ? "running" : spanColour(capture, thread, span);
    const isWait = colour !== "running" && colour !== "unknown";
    return button(
      ".line",
      () => session.showView("critical"),
      element("b", formatPercent(ns, weight)),
      kindElement(colour, isWait ? capture.waitName(thread, span) : colour),
      element("span.site", thread.name),
    );
  });
  return card("path", "Critical path", formatDuration(weight), lines);
}

/**
 * @param {string} colour
 * @param {string} name
 */
function kindElement(colour, name) {
  return element("span.kind", swatch(`var(--${colour})`), name);
}
