"""Runs bpfprof on a terminal of its own, and keeps all that it writes there."""
import fcntl
import os
import pty
import select
import termios

from harness import PATIENCE_S


class Terminal:
    def __init__(self, bpfprof):
        self.bpfprof = bpfprof
        self.keyboard, self.device = pty.openpty()
        self.screen = b""

    def start(self, *arguments, under=()):
        return self.bpfprof.start(
            *arguments,
            under=under,
            stdin=self.device,
            stdout=self.device,
            stderr=self.device,
            env={"TERM": "xterm"},
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )

    def read_until(self, text):
        while text not in self.screen:
            assert select.select([self.keyboard], [], [], PATIENCE_S)[0], self.screen
            self.screen += os.read(self.keyboard, 65536)

    def type(self, keys):
        os.write(self.keyboard, keys)

    def close(self):
        os.close(self.keyboard)
        os.close(self.device)
