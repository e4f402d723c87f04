// The flame graph: root on top, the heaviest on the left.
import { byId, element } from "./dom.js";
import { clamp } from "./format.js";
import { NO_LABEL } from "./profile.js";
import { derived } from "./store.js";
import { Surface } from "./surface.js";
import { hideTooltip, showTooltip } from "./tooltip.js";

/** @typedef {import("./flame_tree.js").FlameNode} FlameNode */

export const LEVEL_PX = 18;
const THINNEST_BOX_PX = 0.5;

export class FlameGraph {
  /** @param {import("./explorer.js").Explorer} explorer */
  constructor(explorer) {
    const { store, palette } = explorer;
    this.explorer = explorer;
    this.scroller = byId("flame");
    this.surface = new Surface(byId("flame-canvas"), () => store.redraw());
    this.layout = derived(
      () => [explorer.top(), this.surface.width],
      () => layOutFlame(explorer.tree(), explorer.top(), this.surface.width),
    );
    /** @type {FlameNode | undefined} Under the pointer, or reached by the arrow keys. */
    this.pointed = undefined;
    this.scrollTop = 0;
    this.listen();
    store.watch(
      () => [
        this.layout(),
        explorer.marked(),
        palette.theme,
        this.surface.size,
        this.scrollTop,
        this.pointed,
      ],
      () => this.draw(),
    );
  }

  listen() {
    const { canvas } = this.surface;
    this.scroller.addEventListener("scroll", () => {
      this.scrollTop = this.scroller.scrollTop;
      this.explorer.store.redraw();
    });
    this.scroller.addEventListener("keydown", (event) => this.pressKey(event));
    this.scroller.addEventListener("blur", () => this.pointAt(undefined));
    canvas.addEventListener("pointermove", (event) => this.pointAt(this.nodeAt(event), event));
    canvas.addEventListener("pointerleave", () => this.pointAt(undefined));
    canvas.addEventListener("click", (event) => {
      this.activate(this.nodeAt(event), event.shiftKey);
      this.pointAt(undefined);
    });
  }

  /** @param {FlameNode} node */
  boxOf(node, top = this.layout().top) {
    const y = node.depth * LEVEL_PX - this.scrollTop;
    if (node.depth <= top.depth) return { x: 0, y, width: this.surface.width };
    const scale = this.surface.width / top.weight;
    return { x: (node.offset - top.offset) * scale, y, width: node.weight * scale };
  }

  /** @param {MouseEvent} event */
  nodeAt(event) {
    const { x, y } = this.surface.pointOf(event);
    const level = this.layout().levels[Math.floor((y + this.scrollTop) / LEVEL_PX)];
    return level?.find((node) => {
      const box = this.boxOf(node);
      return box.x <= x && x < box.x + box.width;
    });
  }

  /**
   * @param {FlameNode | undefined} node
   * @param {boolean} forNeighbours Otherwise it zooms.
   */
  activate(node, forNeighbours) {
    if (!node) return;
    if (forNeighbours) this.explorer.toggleFunction(node.label);
    else this.explorer.zoomTo(node);
  }

  /**
   * @param {FlameNode | undefined} node
   * @param {{clientX: number, clientY: number}} [pointer]
   */
  pointAt(node, pointer) {
    this.pointed = node;
    this.surface.canvas.style.cursor = node ? "pointer" : "";
    this.explorer.store.redraw();
    if (!node || !pointer) return hideTooltip();
    const label = this.explorer.labels[node.label];
    showTooltip(
      pointer,
      element("div.name.mono", label?.name ?? "all"),
      Boolean(label?.origin) && element("div.muted", label.origin),
      ...this.explorer.reading().describe(node.label, node),
    );
  }

  /** @param {KeyboardEvent} event */
  pressKey(event) {
    const { levels, top } = this.layout();
    const shown = this.pointed && levels[this.pointed.depth]?.includes(this.pointed);
    const from = shown && this.pointed ? this.pointed : top;
    const level = levels[from.depth] ?? [];
    /** @type {Record<string, FlameNode | null | undefined>} */
    const moves = {
      ArrowUp: from.parent,
      ArrowDown: levels[from.depth + 1]?.find((node) => node.parent === from),
      ArrowLeft: level[level.indexOf(from) - 1],
      ArrowRight: level[level.indexOf(from) + 1],
    };
    if (event.altKey) return;
    if (event.key === "Enter" || event.key === " ") this.activate(from, event.key === " ");
    else if (event.key in moves) this.reveal(moves[event.key] ?? from);
    else return;
    event.preventDefault();
  }

  /** @param {FlameNode} node */
  reveal(node) {
    const { scroller, surface } = this;
    const y = node.depth * LEVEL_PX;
    scroller.scrollTop = clamp(scroller.scrollTop, y + LEVEL_PX - surface.height, y);
    this.scrollTop = scroller.scrollTop;
    const { left, top } = surface.canvas.getBoundingClientRect();
    const box = this.boxOf(node);
    this.pointAt(node, { clientX: left + box.x, clientY: top + box.y + LEVEL_PX / 2 });
  }

  draw() {
    const { levels, top } = this.layout();
    const reading = this.explorer.reading();
    byId("flame-extent").style.height = `${levels.length * LEVEL_PX}px`;
    byId("flame-empty").textContent = levels.length ? "" : reading.whyEmpty;
    this.surface.clear();
    const first = Math.floor(this.scrollTop / LEVEL_PX);
    const visible = levels.slice(first, first + Math.ceil(this.surface.height / LEVEL_PX) + 1);
    for (const node of visible.flat()) {
      this.drawNode(node, this.boxOf(node, top), node.depth < top.depth, reading);
    }
  }

  /**
   * @param {FlameNode} node
   * @param {{x: number, y: number, width: number}} box
   * @param {boolean} aboveZoom
   * @param {import("./explorer.js").Reading} reading
   */
  drawNode(node, { x, y, width }, aboveZoom, reading) {
    const { context } = this.surface;
    const { palette, stacks } = this.explorer;
    const marked = this.explorer.marked();
    const isRoot = node.label === NO_LABEL;
    const isMarked = Boolean(marked?.[node.label]);
    const faded = aboveZoom || (marked && !isMarked);
    const shown = width > 2 ? width - 1 : width;
    const radius = width > 6 ? 2.5 : 0;
    const plain = isMarked ? "match" : isRoot ? "thread-a" : "";
    const colours = plain ? [palette.colour(plain)] : reading.colours(node.label, node);
    const split = colours.length > 1 ? shown * (1 - node.aside / node.weight) : shown;

    context.globalAlpha = faded ? 0.3 : 1;
    this.surface.box(
      colours[0],
      [x, y, split, LEVEL_PX - 1],
      split < shown ? [radius, 0, 0, radius] : radius,
    );
    if (split < shown)
      this.surface.box(
        colours[1],
        [x + split, y, shown - split, LEVEL_PX - 1],
        [0, radius, radius, 0],
      );
    context.globalAlpha = 1;
    if (node === this.pointed) {
      context.strokeStyle = palette.colour("text");
      context.strokeRect(x + 0.5, y + 0.5, Math.max(shown - 1, 0), LEVEL_PX - 2);
    }
    context.fillStyle = palette.colour(isMarked ? "on-match" : faded ? "on-wait" : "on-box");
    const name = isRoot ? `all · ${reading.format(node.weight)}` : stacks.shownNames()[node.label];
    this.surface.write(name, x + 5, y + LEVEL_PX / 2, width - 9);
  }
}

/**
 * @param {import("./flame_tree.js").FlameTree} tree
 * @param {FlameNode} top
 * @param {number} width
 */
function layOutFlame(tree, top, width) {
  const least = (top.weight * THINNEST_BOX_PX) / width;
  return { top, levels: top.weight ? tree.levels(top, least) : [] };
}
