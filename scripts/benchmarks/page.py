"""The viewer's page for a large capture: its size, and how soon and how smoothly it answers."""
import os
import runpy
import statistics
from pathlib import Path
from typing import Any

from .common import BPFPROF, ROOT, print_table, synthesize
from .processes import elapsed_ms
from .table import Bench

RUNS = 3
EVENTS = 1_000_000

# Does something in each frame, and gives the milliseconds between frames.
ANIMATE = """(async () => {
  const press = (key) => dispatchEvent(new KeyboardEvent("keydown", { key }));
  const gaps = [];
  await new Promise(requestAnimationFrame);
  for (let frame = 0, last = performance.now(); frame < %d; frame++) {
    %s;
    await new Promise(requestAnimationFrame);
    gaps.push(-last + (last = performance.now()));
  }
  return gaps;
})()"""
DRAWN = "new Promise(requestAnimationFrame).then(() => new Promise(setTimeout))"
NOW_DRAWN = f"{DRAWN}.then(() => performance.now())"


def open_page(browser: Any) -> tuple[float, float]:
    """Seconds until it is drawn: by the clock, and of its main thread's CPU time."""

    def cpu_seconds() -> float:
        metrics = browser.call("Performance.getMetrics")["metrics"]
        return float(next(each["value"] for each in metrics if each["name"] == "TaskDuration"))

    browser.open("page.html")
    browser.wait_for("document.body.dataset.ready")
    return browser.evaluate(NOW_DRAWN) / 1000, cpu_seconds()


def frame_times(browser: Any, frames: int, action: str) -> str:
    gaps = sorted(browser.evaluate(ANIMATE % (frames, action)))
    return f"{statistics.median(gaps):.0f} ms; 95% within {gaps[frames * 95 // 100]:.0f} ms"


def drag_ms(browser: Any, run: int) -> float:
    box = browser.box("#lanes-canvas")
    browser.evaluate("addEventListener('pointerup', () => self.released = performance.now(), true)")
    # Clear of the last range's edge, which a drag would move.
    start = box["left"] + 50 + 10 * run
    browser.drag((start, box["top"] + 30), (box["right"] - 50, box["top"] + 30))
    return float(browser.evaluate(f"{NOW_DRAWN}.then((now) => now - released)"))


def refilter_time(browser: Any) -> str:
    return f"{statistics.median(drag_ms(browser, run) for run in range(RUNS)):.0f} ms"


def measure_threads(browser: Any, threads: int) -> dict[str, str]:
    synthesize("bpfprof.data", samples=EVENTS, switches=EVENTS, threads=threads)
    commands = [[BPFPROF, "export", "-o", "page.html"], [BPFPROF, "report"]]
    turns = [[elapsed_ms(command) / 1000 for command in commands] for _ in range(RUNS)]
    export, report = (statistics.median(column) for column in zip(*turns))
    openings = [open_page(browser) for _ in range(RUNS)]
    clock, cpu = (statistics.median(column) for column in zip(*openings))
    scroll = "document.getElementById('lanes').scrollTop += frame % 200 < 100 ? 110 : -110"
    return {
        "Size": f"{Path('page.html').stat().st_size / 1e6:.2f} MB",
        "Export": f"{export:.2f} s, {export / report:.1f} times `report`",
        "Opening, until all is drawn": f"{clock:.2f} s; {cpu:.2f} s of its thread's CPU time",
        "A frame, scrolling five rows": frame_times(browser, 200, scroll),
        "A frame, zooming": frame_times(browser, 40, "press(frame < 20 ? 'w' : 's')"),
        "Refiltering after a drag over most of it": refilter_time(browser),
    }


def page(_: Bench) -> None:
    driver = runpy.run_path(str(ROOT / "tests/e2e/support/browser.py"))
    with driver["Browser"]("chromium") as browser:
        browser.call("Performance.enable", timeDomain="threadTicks")
        few, many = (measure_threads(browser, threads) for threads in (16, 2000))
    print_table(["", "16 threads", "2,000 threads"], ([key, few[key], many[key]] for key in few))
    print(f"The load average was {os.getloadavg()[0]:.1f}.\n")


SECTIONS = {"page": page}
