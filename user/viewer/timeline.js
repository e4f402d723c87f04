// The timeline: lays its parts out, and keeps them in step with the state.
import { byId } from "./dom.js";
import { clamp } from "./format.js";
import { Scene } from "./scene.js";
import { derived } from "./store.js";
import { Surface } from "./surface.js";
import { TimeScale } from "./time_scale.js";
import { ArrowLayer } from "./timeline_arrows.js";
import { TimelineHead } from "./timeline_head.js";
import { drawGrid, drawRange, drawRow, drawVeil } from "./timeline_lanes.js";
import { drawFlows } from "./timeline_marks.js";
import { TimelineNames } from "./timeline_names.js";
import { ROW_PX, TimelineRows, markLaneMiddle } from "./timeline_rows.js";
import { viewNamed } from "./views.js";

export class Timeline {
  /** @param {import("./session.js").Session} session */
  constructor(session) {
    const { store, capture, palette } = session;
    const redraw = () => store.redraw();
    this.session = session;
    this.scroller = byId("lanes");
    this.surface = new Surface(byId("lanes-canvas"), redraw);
    /** @type {number[] | null} The range that is being dragged out. */
    this.dragged = null;
    /** @type {number[]} The thread and span under the pointer, or empty. */
    this.hovered = [];
    this.rows = derived(
      () => {
        const { collapsed, cpus, rows, pinned, hidden } = store.state;
        return [collapsed, cpus, rows, pinned, hidden];
      },
      () => new TimelineRows(capture, store.state),
    );
    this.scale = derived(
      () => [session.window(), this.surface.width, this.surface.scale],
      () => new TimeScale(session.window(), this.surface.width),
    );
    const critical = () => !!viewNamed(session.capture, store.state.view).followsPath;
    const path = () =>
      capture.hasSpans && (critical() || store.state.path) ? session.path() : null;
    this.scene = derived(
      () => [this.scale(), path(), critical(), session.markedStacks(), palette.theme],
      () => new Scene(capture, palette, this.scale(), path(), critical(), session.markedStacks()),
    );
    this.head = new TimelineHead(session, this.scene);
    /** A copy, since asking the scroller makes the browser lay the page out. */
    this.scrollTop = 0;
    this.scroller.addEventListener("scroll", () => {
      this.scrollTop = this.scroller.scrollTop;
      redraw();
    });
    this.watch();
  }

  watch() {
    const { session } = this;
    const names = new TimelineNames(session);
    const layout = () => [this.rows(), this.scrollTop, this.surface.size];
    session.store.watch(
      () => [this.rows()],
      () => this.fitRows(),
    );
    session.store.watch(
      (state) => [state.threads],
      (state) => this.revealAny(state.threads),
    );
    session.store.watch(
      () => [session.explorer.found()],
      () => {
        const found = session.explorer.found();
        const named = session.capture.shownThreads.filter(({ facts }) => found?.[facts.label]);
        this.revealAny(named.map(({ id }) => id));
      },
    );
    session.store.watch(
      (state) => [state.interval],
      (state) => this.revealInterval(state.interval),
    );
    session.store.watch(
      (state) => [...layout(), state.threads, state.search, state.interval],
      () => names.draw(this.visibleRows(), this.scrollTop),
    );
    session.store.watch(
      (state) => [this.scene(), state.threads, this.range(), this.head.surface.size],
      () => this.head.draw(this.range()),
    );
    session.store.watch(
      (state) => [...layout(), this.scene(), state, this.dragged, String(this.hovered)],
      () => this.drawLanes(),
    );
  }

  visibleRows() {
    return this.rows().between(this.scrollTop, this.scrollTop + this.surface.height);
  }

  range() {
    return this.dragged ?? this.session.store.state.range;
  }

  fitRows() {
    byId("timeline").style.setProperty("--rows-height", `${this.rows().height}px`);
    this.surface.measure();
    this.scrollTop = this.scroller.scrollTop;
  }

  /**
   * Scrolls to the span's waker, and keeps the span visible too if both fit.
   * @param {number[]} interval
   */
  revealInterval([thread, span]) {
    const waker = this.session.capture.threads[thread]?.spans.wakers[span];
    for (const id of this.session.followsWaker ? [thread, waker] : [thread]) this.reveal(id);
  }

  /**
   * Scrolls to the first of them, unless one is in view.
   * @param {number[]} threads
   */
  revealAny(threads) {
    const rows = threads.flatMap((id) => this.rows().byThread.get(id) ?? []);
    const [top, bottom] = [this.scrollTop, this.scrollTop + this.surface.height];
    if (!rows.length || rows.some((row) => top < row.top + ROW_PX && row.top < bottom)) return;
    const first = rows.reduce((least, row) => Math.min(least, row.top), Infinity);
    this.scroller.scrollTop = first - ROW_PX;
    this.scrollTop = this.scroller.scrollTop;
  }

  /** @param {number} thread */
  reveal(thread) {
    const { scroller } = this;
    const row = this.rows().byThread.get(thread);
    if (!row) return;
    const least = row.top + ROW_PX - scroller.clientHeight;
    scroller.scrollTop = clamp(scroller.scrollTop, least, row.top);
    this.scrollTop = scroller.scrollTop;
  }

  drawLanes() {
    const { surface, session, scrollTop } = this;
    const scene = this.scene();
    const rows = this.visibleRows();
    const picked = session.pickedIds();
    surface.clear();
    for (const row of rows) {
      drawRow(surface, scene, row, row.top - scrollTop);
      const owners = row.counter ? row.process.threads : row.drawn;
      if (
        picked.size &&
        !row.cpu &&
        !scene.fadeOffPath &&
        !owners.some(({ id }) => picked.has(id))
      ) {
        drawVeil(surface, scene, [0, row.top - scrollTop, surface.width, row.height]);
      }
    }
    drawGrid(surface, scene);
    const arrows = new ArrowLayer(surface, scene, this.rows(), scrollTop);
    arrows.drawWakes(rows.flatMap((row) => row.thread ?? []));
    arrows.drawHops();
    drawFlows(surface, scene, rows, ({ id }) => {
      const row = this.rows().byThread.get(id);
      return row?.marks ? row.top - scrollTop + markLaneMiddle(row) : NaN;
    });
    drawRange(surface, scene, this.range());
    arrows.drawZone(session.zone());
    arrows.drawInterval(this.hovered, 1);
    arrows.drawInterval(session.store.state.interval, 2);
  }
}
