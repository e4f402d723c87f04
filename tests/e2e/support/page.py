"""Uses the viewer's page as a person would: by the mouse and keys, and by what it displays."""
import json
import re
from urllib.parse import parse_qsl

import pytest

UNIT_NS = {"ns": 1, "µs": 1e3, "ms": 1e6, "s": 1e9}
FLAME_LEVEL_PX = 18
ROW_PX = 22


def amount(text):
    """The first count or duration in the text, as closely as its digits tell."""
    digits, unit = re.search(r"([\d,.]+)(?: (ns|µs|ms|s)\b)?", text).groups()
    scale = UNIT_NS.get(unit, 1)
    slack = 0.51 * scale / 10 ** len(digits.partition(".")[2]) if unit else 0
    return pytest.approx(float(digits.replace(",", "")) * scale, abs=slack, rel=1e-4 * bool(unit))


class Page:
    def __init__(self, browser, path, fragment=""):
        self.browser = browser
        self.path = path
        browser.open(path, fragment)
        assert browser.errors == []
        browser.wait_for("document.body.dataset.ready")
        assert self.text("#status") == ""

    @classmethod
    def of(cls, browser, capture, *options, fragment="#window="):
        path = capture.path.with_suffix(".html")
        capture.read("export", "-o", path, *options)
        return cls(browser, path, fragment)

    def evaluate(self, expression):
        """Once the page has drawn the effects of all input so far."""
        frame = "new Promise(requestAnimationFrame)"
        value = self.browser.evaluate(f"{frame}.then(() => {frame}).then(() => {expression})")
        assert self.browser.errors == []
        return value

    def _each(self, selector, expression):
        shown = f"[...document.querySelectorAll({json.dumps(selector)})]"
        return self.evaluate(f"{shown}.filter(e => e.checkVisibility()).map(e => {expression})")

    def texts(self, selector):
        return self._each(selector, "e.innerText")

    def text(self, selector):
        return "\n".join(self.texts(selector))

    def box(self, selector):
        [box] = self._each(selector, "e.getBoundingClientRect().toJSON()")
        return box

    def click(self, selector, held=""):
        box = self.box(selector)
        self.browser.click((box["left"] + box["width"] / 2, box["top"] + box["height"] / 2), held)

    def press_button(self, key, held=""):
        self.click(f'[data-key="{key}"]', held)

    def fragment(self):
        """The page's own timer was set earlier and is shorter, so it has run by then."""
        return self.evaluate("new Promise(r => setTimeout(r, 160)).then(() => location.hash)")

    def state(self):
        return dict(parse_qsl(self.fragment()[1:]))

    def travel(self, steps):
        """Back, or forward, as the browser's buttons go."""
        arrived = "new Promise(r => addEventListener('hashchange', () => r(), { once: true }))"
        self.evaluate(f"[{arrived}, history.go({steps})][0]")

    def times(self, key):
        return [int(word) for word in self.state()[key].split(",")]

    def rows(self, selector="#functions"):
        """Each row's name, and its amounts."""
        cells = self._each(
            f"{selector} .row", "[e.title, ...[...e.querySelectorAll('b')].map(b => b.innerText)]"
        )
        return [(name, *map(amount, amounts)) for name, *amounts in cells]

    def thread_name(self, tid):
        """A selector for the name beside the thread's row, which must be in view."""
        keys = self._each(".pick", "[e.dataset.key, e.querySelector('.id').innerText]")
        [key] = [key for key, shown in keys if shown == str(tid) and key.startswith("thread")]
        return f'[data-key="{key}"]'

    def in_lanes(self, share, tid=None, below=0):
        """A point at that share of the timeline's width, on the thread's row or the first."""
        canvas = self.box("#lanes-canvas")
        top = self.box(self.thread_name(tid))["top"] if tid else canvas["top"]
        return canvas["left"] + share * canvas["width"], top + 10 + below

    def in_flame(self, share, depth):
        canvas = self.box("#flame-canvas")
        return (
            canvas["left"] + share * canvas["width"],
            canvas["top"] + (depth + 0.5) * FLAME_LEVEL_PX,
        )

    def tooltip_at(self, point):
        self.browser.hover(point)
        return [line for line in self.text("#tooltip").split("\n") if line]

    def colour_at(self, point):
        """As #rrggbb, from the canvas there."""
        return self.evaluate(
            """((x, y) => {
              const canvas = document.elementFromPoint(x, y);
              const { left, top } = canvas.getBoundingClientRect();
              const { data } = canvas.getContext("2d").getImageData(x - left, y - top, 1, 1);
              return "#" + [...data.slice(0, 3)].map(v => v.toString(16).padStart(2, 0)).join("");
            })(%f, %f)"""
            % point
        )

    def colour(self, name):
        return self.evaluate(f"getComputedStyle(document.body).getPropertyValue('--{name}')")
