"""Starting, asking and ending the programs of a benchmark."""
import contextlib
import ctypes
import os
import resource
import shlex
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

Command = Sequence[str | Path]
PATIENCE_S = 300
PR_SET_PDEATHSIG = 1


def fail(command: Command, errors: str) -> NoReturn:
    sys.exit(f"scripts/bench: {shlex.join(map(str, command))} failed:\n{errors}")


def end_with_parent() -> None:
    """Even if that is killed, no server or busy workload stays behind."""
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)


class Running:
    """A program with a pipe each way."""

    def __init__(self, command: Command, variables: dict[str, str]) -> None:
        self.command = command
        self.errors = tempfile.TemporaryFile("w+")
        self.process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.errors,
            text=True,
            preexec_fn=end_with_parent,
            env={**os.environ, **variables},
        )
        self.pid = self.process.pid

    def error_text(self) -> str:
        self.errors.seek(0)
        return self.errors.read()

    def fail(self) -> NoReturn:
        fail(self.command, self.error_text())

    def read_line(self) -> str:
        assert self.process.stdout
        line: str = self.process.stdout.readline()
        if not line:
            self.fail()
        return line

    def ask(self, request: int) -> list[int]:
        print(request, file=self.process.stdin, flush=True)
        return [int(word) for word in self.read_line().split()]

    def wait_until(self, condition: Callable[[], bool]) -> None:
        deadline = time.monotonic() + PATIENCE_S
        while not condition():
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.fail()
            time.sleep(0.005)

    def finish(self) -> str:
        """Ends its input, and returns the rest of its output."""
        output: str = self.process.communicate(timeout=PATIENCE_S)[0]
        if self.process.returncode not in (0, -signal.SIGINT):
            self.fail()
        return output

    def interrupt(self) -> str:
        self.process.send_signal(signal.SIGINT)
        return self.finish()


@contextlib.contextmanager
def running(command: Command, **variables: str) -> Iterator[Running]:
    program = Running(command, variables)
    with program.errors, program.process:
        try:
            yield program
        finally:
            program.process.kill()


@contextlib.contextmanager
def held(command: Command) -> Iterator[Running]:
    """A workload that has reached its hold(); see tests/workloads/work.h."""
    with running(command, HOLD="1") as program:
        program.read_line()
        yield program


@contextlib.contextmanager
def recording(bpfprof: str, pids: list[int], *options: str) -> Iterator[Running]:
    """Records into bpfprof.data for as long as the block runs."""
    capture = Path("bpfprof.data")
    capture.unlink(missing_ok=True)
    with running([bpfprof, "-q", "-p", ",".join(map(str, pids)), *options]) as recorder:
        recorder.wait_until(capture.exists)
        yield recorder
        recorder.interrupt()


def run(command: Command, **variables: str) -> str:
    with running(command, **variables) as program:
        return program.finish()


def children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def elapsed_ms(command: Command, output: str = os.devnull) -> float:
    with open(output, "wb") as stdout, tempfile.TemporaryFile("w+") as errors:
        started = time.monotonic()
        status = subprocess.call(command, stdin=subprocess.DEVNULL, stdout=stdout, stderr=errors)
        elapsed = time.monotonic() - started
        if status:
            errors.seek(0)
            fail(command, errors.read())
    return 1000 * elapsed


@dataclass
class Cost:
    elapsed_ms: float
    cpu_seconds: float
    resident_mib: float


def cost_of(command: Command, output: str = os.devnull) -> Cost:
    """GNU time stands between, since a child of Python would inherit its peak of memory."""
    before = children_cpu_seconds()
    elapsed = elapsed_ms(["/usr/bin/time", "-f", "%M", "-o", "peak", *command], output)
    return Cost(elapsed, children_cpu_seconds() - before, int(Path("peak").read_text()) / 1024)
