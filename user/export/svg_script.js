// The flame graph's zoom, search and status line. Frames come in order, each before its callees.
import { matcher } from "../viewer/pattern.js";

(() => {
  const SVG = "http://www.w3.org/2000/svg";
  const XHTML = "http://www.w3.org/1999/xhtml";
  const LABEL_MARGIN_PIXELS = 6;

  const root = document.documentElement;
  const details = /** @type {SVGTextElement} */ (document.querySelector("#details"));
  const frames = [...document.querySelectorAll("#frames > g")].map((group) => {
    const [depth, start, weight] = (group.getAttribute("data-span") ?? "").split(" ").map(Number);
    const [title, box, label] = group.children;
    const [name, facts] = (title.textContent ?? "").split("\n");
    return { group, box, label, name, facts, depth, start, end: start + weight };
  });
  if (!frames.length) return;

  /** @typedef {(typeof frames)[number]} Frame */
  const framesByGroup = new Map(frames.map((frame) => [frame.group, frame]));
  let zoomed = frames[0];

  /**
   * @param {Element} parent
   * @param {string} space
   * @param {string} tag
   * @param {Record<string, string>} attributes
   */
  function append(parent, space, tag, attributes) {
    const element = parent.appendChild(document.createElementNS(space, tag));
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
    return element;
  }

  const matches = append(root, SVG, "text", { id: "matches", x: "100%", y: "50" });
  const holder = append(root, SVG, "foreignObject", {
    x: "100%",
    y: "8",
    width: "240",
    height: "28",
  });
  const search = /** @type {HTMLInputElement} */ (
    append(holder, XHTML, "input", { placeholder: "Search (press /)", "aria-label": "Search" })
  );

  details.textContent = "0";
  const characterPixels = details.getComputedTextLength() || 7.3;
  details.textContent = "";

  /**
   * @param {string} name
   * @param {number} pixels
   */
  function fitted(name, pixels) {
    const columns = Math.floor((pixels - LABEL_MARGIN_PIXELS) / characterPixels);
    if (columns < 3) return "";
    const characters = [...name];
    return characters.length <= columns ? name : `${characters.slice(0, columns - 1).join("")}…`;
  }

  function layOut() {
    const pixels = root.getBoundingClientRect().width;
    const whole = zoomed.end - zoomed.start;
    for (const frame of frames) {
      const start = Math.max(frame.start, zoomed.start);
      const share = (Math.min(frame.end, zoomed.end) - start) / whole;
      frame.group.classList.toggle("hidden", share <= 0);
      if (share <= 0) continue;
      const left = `${(100 * (start - zoomed.start)) / whole}%`;
      frame.group.classList.toggle("caller", frame.depth < zoomed.depth);
      frame.box.setAttribute("x", left);
      frame.box.setAttribute("width", `${100 * share}%`);
      frame.label.setAttribute("x", left);
      frame.label.textContent = fitted(frame.name, share * pixels);
    }
  }

  function highlight() {
    const isWanted = matcher(
      search.value,
      frames.map(({ name }) => name),
    );
    let covered = 0;
    let coveredUpTo = 0;
    for (const frame of frames) {
      const isMatch = search.value !== "" && frame.depth > 1 && isWanted(frame.name);
      frame.group.classList.toggle("match", isMatch);
      if (!isMatch || frame.start < coveredUpTo) continue;
      covered += frame.end - frame.start;
      coveredUpTo = frame.end;
    }
    const percent = ((100 * covered) / frames[0].end).toFixed(1);
    const whole = frames.some(({ facts }) => facts.includes("gone · ")) ? " of the width" : "";
    matches.textContent = search.value ? `${percent}%${whole} matches` : "";
  }

  /** @param {Event} event */
  function frameOf(event) {
    const group = event.target instanceof Element ? event.target.closest("g") : null;
    return group ? framesByGroup.get(group) : undefined;
  }

  /** @param {Frame | undefined} frame */
  function describe(frame) {
    details.textContent = frame
      ? `${frame.name} · ${frame.facts}`
      : "Click a frame to zoom in; Esc zooms out and clears the search.";
  }

  root.addEventListener("click", (event) => {
    zoomed = frameOf(event) ?? zoomed;
    layOut();
  });
  root.addEventListener("mouseover", (event) => describe(frameOf(event)));
  search.addEventListener("input", highlight);
  window.addEventListener("resize", layOut);
  window.addEventListener("keydown", (event) => {
    if (event.key === "Escape") {
      search.value = "";
      search.blur();
      zoomed = frames[0];
      layOut();
      highlight();
    } else if (event.key === "/" && event.target !== search) {
      event.preventDefault();
      search.focus();
    }
  });
  describe(undefined);
  layOut();
  // The root is at the foot, which a deep graph puts out of sight.
  if (Number(root.getAttribute("height")) > 2 * window.innerHeight) details.scrollIntoView();
})();
