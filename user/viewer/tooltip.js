import { byId, fill } from "./dom.js";

const POINTER_GAP_PX = 14;

/**
 * @param {{clientX: number, clientY: number}} pointer
 * @param {import("./dom.js").Child[]} children
 */
export function showTooltip({ clientX, clientY }, ...children) {
  const tooltip = byId("tooltip");
  fill(tooltip, ...children);
  tooltip.hidden = false;
  const { offsetWidth, offsetHeight } = tooltip;
  const left = Math.min(clientX + POINTER_GAP_PX, innerWidth - offsetWidth - 4);
  const fitsBelow = clientY + POINTER_GAP_PX + offsetHeight < innerHeight;
  const top = fitsBelow ? clientY + POINTER_GAP_PX : clientY - POINTER_GAP_PX - offsetHeight;
  tooltip.style.translate = `${Math.max(left, 0)}px ${Math.max(top, 0)}px`;
}

export function hideTooltip() {
  byId("tooltip").hidden = true;
}
