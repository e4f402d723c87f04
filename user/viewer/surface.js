// A canvas that is drawn in CSS pixels and stays sharp on any screen.

const FONT_FAMILY = 'Inter, system-ui, -apple-system, "Segoe UI", sans-serif';
const LEAST_TEXT_PX = 22;

export class Surface {
  /**
   * @param {HTMLElement} canvas
   * @param {() => void} redraw Called when its size has changed.
   */
  constructor(canvas, redraw) {
    const context = canvas instanceof HTMLCanvasElement && canvas.getContext("2d");
    if (!context) throw new Error("this browser cannot draw on a canvas");
    this.canvas = context.canvas;
    this.context = context;
    this.width = 0;
    this.height = 0;
    this.scale = 1;
    /** Changes whenever the canvas must be drawn anew. */
    this.size = "";
    /** @type {Map<string, number>} */
    this.textWidths = new Map();
    this.measure();
    new ResizeObserver(() => {
      this.measure();
      redraw();
    }).observe(canvas);
  }

  measure() {
    this.width = this.canvas.clientWidth;
    this.height = this.canvas.clientHeight;
    this.scale = devicePixelRatio;
    this.size = `${this.width} ${this.height} ${this.scale}`;
  }

  clear() {
    const { canvas, context } = this;
    const width = Math.round(this.width * this.scale);
    const height = Math.round(this.height * this.scale);
    if (canvas.width !== width || canvas.height !== height) {
      Object.assign(canvas, { width, height });
      context.font = `11px ${FONT_FAMILY}`;
      // Without ligatures, which would turn "0x1" into a multiplication.
      context.textRendering = "optimizeSpeed";
      context.textBaseline = "middle";
    }
    context.setTransform(this.scale, 0, 0, this.scale, 0, 0);
    context.clearRect(0, 0, this.width, this.height);
    return context;
  }

  /** @param {string} text */
  textWidth(text) {
    const width = this.textWidths.get(text) ?? this.context.measureText(text).width;
    this.textWidths.set(text, width);
    return width;
  }

  /**
   * Writes as much of the text as fits.
   * @param {string} text
   * @param {number} left
   * @param {number} middle
   * @param {number} maxWidth
   */
  write(text, left, middle, maxWidth) {
    if (maxWidth < LEAST_TEXT_PX) return;
    const width = this.textWidth(text);
    if (width > maxWidth)
      text = `${text.slice(0, Math.floor(((maxWidth - 11) / width) * text.length))}…`;
    this.context.fillText(text, left, middle, maxWidth);
  }

  /**
   * @param {string} colour
   * @param {[number, number, number, number]} box
   * @param {number | number[]} radii
   */
  box(colour, box, radii) {
    this.context.fillStyle = colour;
    this.context.beginPath();
    this.context.roundRect(...box, radii);
    this.context.fill();
  }

  /**
   * Where a pointer is, from the canvas's corner.
   * @param {MouseEvent} event
   */
  pointOf(event) {
    const { left, top } = this.canvas.getBoundingClientRect();
    return { x: event.clientX - left, y: event.clientY - top };
  }
}
