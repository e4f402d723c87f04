"""Drives headless Chromium over its DevTools pipe, so it needs no driver and opens no port."""
import base64
import json
import os
import select
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

PATIENCE_S = 180

FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-extensions",
    "--disable-dev-shm-usage",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--allow-file-access-from-files",
    "--remote-debugging-pipe",
]
MODIFIERS = {"alt": 1, "ctrl": 2, "meta": 4, "shift": 8}
KEY_CODES = {"Backspace": 8, "Tab": 9, "Enter": 13, "Escape": 27}

Point = tuple[float, float]


class Browser:
    """One tab. Use it in a `with`. Positions are CSS pixels from the window's top left corner."""

    def __init__(self, program: str, width: int = 1400, height: int = 900) -> None:
        # Since the last open(): uncaught exceptions and console errors, and the URLs asked for.
        self.errors: list[str] = []
        self.requests: list[str] = []
        self._profile = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        self._unread = b""
        self._last_id = 0
        self._session: dict[str, str] = {}
        self._loaded = False
        # Chromium refuses to start its sandbox as root.
        flags = FLAGS + (["--no-sandbox"] if os.geteuid() == 0 else [])
        self._process = subprocess.Popen(
            ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", program, *flags]
            + [f"--user-data-dir={self._profile.name}", "about:blank"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Runtime", "Network", "Log"):
            self.call(f"{domain}.enable")
        self.call("Emulation.setFocusEmulationEnabled", enabled=True)
        self.resize(width, height)

    def __enter__(self) -> "Browser":
        return self

    def __exit__(self, *_: object) -> None:
        # Closing the pipe asks it to leave.
        try:
            self._process.communicate(timeout=PATIENCE_S)
        finally:
            self._process.kill()
            self._profile.cleanup()

    def _receive(self) -> Any:
        assert self._process.stdout
        pipe = self._process.stdout.fileno()
        while b"\0" not in self._unread:
            assert select.select([pipe], [], [], PATIENCE_S)[0], "Chromium does not answer"
            chunk = os.read(pipe, 1 << 20)
            assert chunk, "Chromium has exited"
            self._unread += chunk
        text, _, self._unread = self._unread.partition(b"\0")
        message = json.loads(text)
        self._note(message.get("method"), message.get("params"))
        return message

    def _note(self, event: str | None, details: Any) -> None:
        if event == "Page.loadEventFired":
            self._loaded = True
        elif event == "Network.requestWillBeSent":
            self.requests.append(details["request"]["url"])
        elif event == "Runtime.exceptionThrown":
            self.errors.append(json.dumps(details["exceptionDetails"]))
        elif event == "Runtime.consoleAPICalled" and details["type"] == "error":
            self.errors.append(json.dumps(details["args"]))
        elif event == "Log.entryAdded" and details["entry"]["level"] == "error":
            self.errors.append(details["entry"]["text"])

    def call(self, method: str, **parameters: Any) -> Any:
        """Any method of the DevTools protocol."""
        assert self._process.stdin
        self._last_id += 1
        request = {"id": self._last_id, "method": method, "params": parameters, **self._session}
        self._process.stdin.write(json.dumps(request).encode() + b"\0")
        self._process.stdin.flush()
        while (reply := self._receive()).get("id") != self._last_id:
            pass
        assert "result" in reply, reply
        return reply["result"]

    def _navigate(self, url: str) -> None:
        self._loaded = False
        reply = self.call("Page.navigate", url=url)
        assert "errorText" not in reply, reply
        while not self._loaded:
            self._receive()

    def open(self, path: str | Path, fragment: str = "") -> None:
        """Loads a file afresh, and returns after its load event."""
        self._navigate("about:blank")
        self.errors.clear()
        self.requests.clear()
        self._navigate(Path(path).resolve().as_uri() + fragment)

    def evaluate(self, expression: str) -> Any:
        """The value of some JavaScript, as JSON would carry it. A promise is awaited."""
        reply = self.call(
            "Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True
        )
        assert "exceptionDetails" not in reply, reply["exceptionDetails"]
        return reply["result"].get("value")

    def wait_for(self, expression: str) -> Any:
        """The expression's first true value."""
        deadline = time.monotonic() + PATIENCE_S
        while not (value := self.evaluate(expression)):
            assert time.monotonic() < deadline, f"waited in vain for {expression}; {self.errors}"
            time.sleep(0.02)
        return value

    def text(self, selector: str = "body") -> str:
        return str(self.evaluate(f"document.querySelector({json.dumps(selector)}).innerText"))

    def box(self, selector: str) -> dict[str, float]:
        """The element's left, top, right, bottom, width and height."""
        element = f"document.querySelector({json.dumps(selector)})"
        return dict(self.evaluate(f"{element}.getBoundingClientRect().toJSON()"))

    def centre(self, selector: str) -> Point:
        box = self.box(selector)
        return box["left"] + box["width"] / 2, box["top"] + box["height"] / 2

    def _mouse(self, action: str, at: Point, held: str = "", **details: Any) -> None:
        bits = MODIFIERS[held] if held else 0
        self.call(
            "Input.dispatchMouseEvent", type=action, x=at[0], y=at[1], modifiers=bits, **details
        )

    def hover(self, at: Point) -> None:
        self._mouse("mouseMoved", at)

    def click(self, at: Point | str, held: str = "", times: int = 1) -> None:
        """At a point or a selector. `held` is a key of MODIFIERS."""
        point = self.centre(at) if isinstance(at, str) else at
        self.hover(point)
        for count in range(1, times + 1):
            self._mouse("mousePressed", point, held, button="left", buttons=1, clickCount=count)
            self._mouse("mouseReleased", point, held, button="left", clickCount=count)

    def drag(self, start: Point, end: Point, held: str = "") -> None:
        self.hover(start)
        self._mouse("mousePressed", start, held, button="left", buttons=1, clickCount=1)
        for point in (((start[0] + end[0]) / 2, (start[1] + end[1]) / 2), end):
            self._mouse("mouseMoved", point, held, button="left", buttons=1)
        self._mouse("mouseReleased", end, held, button="left", clickCount=1)

    def wheel(self, at: Point, down: float, held: str = "") -> None:
        self._mouse("mouseWheel", at, held, deltaX=0, deltaY=down)

    def press(self, *keys: str) -> None:
        """Characters, or names such as Enter and ArrowDown."""
        for key in keys:
            text = key if len(key) == 1 else "\r" if key == "Enter" else ""
            details = {"key": key, "windowsVirtualKeyCode": KEY_CODES.get(key, 0)}
            self.call("Input.dispatchKeyEvent", type="keyDown", text=text, **details)
            self.call("Input.dispatchKeyEvent", type="keyUp", **details)

    def resize(self, width: int, height: int, scale: float = 1) -> None:
        self.call(
            "Emulation.setDeviceMetricsOverride",
            width=width,
            height=height,
            deviceScaleFactor=scale,
            mobile=False,
        )

    def prefer(self, colour_scheme: str) -> None:
        """Makes the system's setting light or dark."""
        feature = {"name": "prefers-color-scheme", "value": colour_scheme}
        self.call("Emulation.setEmulatedMedia", features=[feature])

    def screenshot(self, path: str | Path) -> None:
        Path(path).write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))
