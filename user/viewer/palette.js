// The colours of theme.css, for canvases.

const PREFERS_DARK = matchMedia("(prefers-color-scheme: dark)");

export class Palette {
  /** @param {import("./store.js").Store} store Make the palette first: others draw with it. */
  constructor(store) {
    this.theme = "";
    /** @type {Map<string, string>} */
    this.colours = new Map();
    PREFERS_DARK.addEventListener("change", () => store.redraw());
    store.watch(
      (state) => [state.theme, PREFERS_DARK.matches],
      (state) => this.choose(state.theme),
    );
  }

  /** @param {string} theme */
  choose(theme) {
    const dark = theme === "dark" || (theme !== "light" && PREFERS_DARK.matches);
    this.theme = dark ? "dark" : "light";
    document.documentElement.dataset.theme = this.theme;
    this.colours.clear();
  }

  /**
   * As #rrggbb.
   * @param {string} name
   */
  colour(name) {
    const colour =
      this.colours.get(name) ??
      getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
    this.colours.set(name, colour);
    return colour;
  }

  /**
   * Red, green and blue.
   * @param {string} name
   */
  channels(name) {
    const colour = this.colour(name);
    return [1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16));
  }

  /**
   * @param {string} from
   * @param {string} to
   * @param {number} share Of the second.
   */
  mix(from, to, share) {
    const ends = this.channels(to);
    const mixed = this.channels(from).map((start, at) => start + (ends[at] - start) * share);
    return `rgb(${mixed.map(Math.round).join(" ")})`;
  }

  /**
   * Far from that of the numbers beside it.
   * @param {number} number
   */
  hue(number) {
    return `hsl(${(number * 137.5) % 360} ${this.theme === "dark" ? "45% 64%" : "62% 76%"})`;
  }

  /**
   * A colour of a family, always the same for a name, so that neighbours differ a little.
   * @param {string} family
   * @param {string} name
   */
  shade(family, name) {
    let hash = 0;
    for (let at = 0; at < name.length; at++) hash = Math.imul(hash ^ name.charCodeAt(at), 16777619);
    return this.mix(`${family}-a`, `${family}-b`, ((hash >>> 8) % 101) / 100);
  }
}
