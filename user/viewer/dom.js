// Builds the page's elements. Text only ever enters as text nodes, so no name can become markup.

/** @typedef {Node | string | false} Child */

/**
 * @param {string} tag A tag name, then any classes, as in "span.muted.mono".
 * @param {Child[]} children
 */
export function element(tag, ...children) {
  const [name, ...classes] = tag.split(".");
  const made = document.createElement(name);
  made.classList.add(...classes);
  fill(made, ...children);
  return made;
}

/**
 * @param {HTMLElement} parent
 * @param {Child[]} children
 */
export function fill(parent, ...children) {
  parent.replaceChildren(...children.filter((child) => child !== false));
}

/**
 * @param {string} classes As in ".chip".
 * @param {() => void} act
 * @param {Child[]} children
 */
export function button(classes, act, ...children) {
  const made = element(`button${classes}`, ...children);
  made.addEventListener("click", act);
  return made;
}

/**
 * @param {HTMLElement} target
 * @param {string} title
 */
export function titled(target, title) {
  target.title = title;
  return target;
}

/** @param {string} id */
export function byId(id) {
  const found = document.getElementById(id);
  if (!found) throw new Error(`the page has no #${id}`);
  return found;
}

/** @param {string} colour */
export function swatch(colour) {
  const made = element("i.swatch");
  made.style.background = colour;
  return made;
}

/**
 * Fills `parent` anew, and keeps the keyboard's focus on the control with the same `data-key`.
 * @param {HTMLElement} parent
 * @param {Child[]} children
 */
export function refill(parent, ...children) {
  const active = document.activeElement;
  const key = active instanceof HTMLElement && parent.contains(active) && active.dataset.key;
  fill(parent, ...children);
  if (!key) return;
  const successor = parent.querySelector(`[data-key="${key}"]`);
  if (successor instanceof HTMLElement) successor.focus({ preventScroll: true });
}

/**
 * As refill(), for a panel whose last part scrolls. That stays where it is while the subject does.
 * @param {HTMLElement} panel
 * @param {number} subject
 * @param {Child[]} children
 */
export function refillPanel(panel, subject, ...children) {
  const scrolled = panel.dataset.subject === String(subject) && panel.lastElementChild?.scrollTop;
  panel.dataset.subject = String(subject);
  refill(panel, ...children);
  if (scrolled && panel.lastElementChild) panel.lastElementChild.scrollTop = scrolled;
}

/**
 * @param {HTMLElement} target
 * @param {string} key
 */
export function keyed(target, key) {
  target.dataset.key = key;
  return target;
}

/**
 * If drawing takes away what had the keyboard's focus, gives that to what the control was about.
 * @param {() => void} draw
 */
export function keepingFocus(draw) {
  const active = document.activeElement;
  const inTimeline = active?.closest("#timeline, #details, #zone");
  const row = document.querySelector("#functions .chosen");
  const key = active?.closest("#neighbours") && row instanceof HTMLElement && row.dataset.key;
  draw();
  const now = document.activeElement;
  if (active === document.body || (now !== document.body && now?.getClientRects().length)) return;
  const pane = "#profile > [tabindex]:not([hidden])";
  const wanted = inTimeline ? "#lanes" : key ? `#functions [data-key="${key}"]` : pane;
  for (const selector of [pane, wanted]) {
    const successor = document.querySelector(selector);
    if (successor instanceof HTMLElement) successor.focus({ preventScroll: true });
  }
}
