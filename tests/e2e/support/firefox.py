"""Drives headless Firefox over Marionette, on loopback, with as much of Browser as Page needs."""
import json
import os
import socket
import subprocess
import tempfile
from pathlib import Path

from harness import PATIENCE_S, wait_until

# Without name resolution, it cannot call home.
PREFERENCES = {"marionette.port": 0, "network.dns.disabled": True, "network.trr.mode": 5}
KEYS = {"Enter": "\ue007", "Escape": "\ue00c", "ArrowRight": "\ue014"}
WATCH_ERRORS = "window.errors = []; addEventListener('error', (e) => errors.push(e.message))"


class Firefox:
    def __init__(self, program):
        self.profile = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        lines = [f'user_pref("{name}", {json.dumps(to)});\n' for name, to in PREFERENCES.items()]
        Path(self.profile.name, "user.js").write_text("".join(lines))
        self.process = subprocess.Popen(
            [program, "--headless", "--marionette", "--profile", self.profile.name],
            env={**os.environ, "HOME": self.profile.name},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )

    def __enter__(self):
        port = Path(self.profile.name, "MarionetteActivePort")
        try:
            address = "127.0.0.1", int(wait_until(lambda: port.exists() and port.read_text()))
            with socket.create_connection(address, PATIENCE_S) as connection:
                self.stream = connection.makefile("rwb")
            self.receive()
            self.call("NewSession")
            self.call("SetWindowRect", width=1200, height=900)
        except BaseException:
            self.process.kill()
            raise
        return self

    def __exit__(self, *_):
        self.stream.close()
        self.process.kill()
        self.process.wait()
        self.profile.cleanup()

    def receive(self):
        length = b""
        while (byte := self.stream.read(1)) != b":":
            assert byte, "Firefox has exited"
            length += byte
        return json.loads(self.stream.read(int(length)))

    def call(self, command, **parameters):
        request = json.dumps([0, 1, f"WebDriver:{command}", parameters]).encode()
        self.stream.write(b"%d:%s" % (len(request), request))
        self.stream.flush()
        _, _, error, result = self.receive()
        assert not error, error
        return result

    @property
    def errors(self):
        return self.evaluate("window.errors")

    def open(self, path, fragment=""):
        for url in ("about:blank", Path(path).resolve().as_uri() + fragment):
            self.call("Navigate", url=url)
        self.evaluate(f"(() => {{ {WATCH_ERRORS} }})()")

    def evaluate(self, expression):
        return self.call("ExecuteScript", script=f"return {expression}", args=[])["value"]

    def wait_for(self, expression):
        return wait_until(lambda: self.evaluate(expression))

    def act(self, kind, *actions):
        self.call("PerformActions", actions=[{"type": kind, "id": kind, "actions": actions}])

    def hover(self, at):
        self.act("pointer", {"type": "pointerMove", "x": round(at[0]), "y": round(at[1])})

    def drag(self, start, end):
        for point, action in (start, "pointerDown"), (end, "pointerUp"):
            self.hover(point)
            self.act("pointer", {"type": action, "button": 0})

    def click(self, at, held=""):
        assert not held
        self.drag(at, at)

    def press(self, *keys):
        for key in keys:
            value = KEYS.get(key, key)
            self.act("key", {"type": "keyDown", "value": value}, {"type": "keyUp", "value": value})
