"""Runs bpfprof and the workloads, and reads captures back through bpfprof's own commands."""
import collections
import contextlib
import functools
import itertools
import json
import os
import platform
import shutil
import subprocess
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[3]
BUILD = ROOT / "build"
WORKLOADS = BUILD / "tests" / "workloads"
SOURCES = ROOT / "tests" / "workloads"
IN_GUEST = "BPFPROF_TEST_GUEST" in os.environ
IS_ARM = platform.machine() == "aarch64"
NOBODY = 65534
PATIENCE_S = 180

# Without these, the tests behave the same with and without sudo, and ask no server for debug files.
ENVIRONMENT = {
    name: value
    for name, value in os.environ.items()
    if not name.startswith(("SUDO_", "DEBUGINFOD_", "COLUMNS"))
}


def workload(name):
    return str(WORKLOADS / name)


def need(program):
    path = shutil.which(program, path=f"/usr/bin:/bin:{os.environ['PATH']}")
    if not path:
        pytest.skip(f"NOT TESTED: {program} is not installed; run scripts/deps test outside")
    return path


def output_of(*command, **options):
    return subprocess.run(
        [str(word) for word in command],
        check=True,
        text=True,
        stdout=subprocess.PIPE,
        timeout=PATIENCE_S,
        **options,
    ).stdout


def compile_workload(name, output, *flags):
    output_of(need("gcc"), "-O2", "-D_GNU_SOURCE", *flags, "-o", output, SOURCES / f"{name}.c")
    return str(output)


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)
    return result


def state_of(tid):
    """The task's state letter, or None if it is gone."""
    try:
        return Path(f"/proc/{tid}/stat").read_bytes().rpartition(b") ")[2][:1].decode()
    except OSError:
        return None


def is_alive(pid):
    return state_of(pid) not in (None, "Z", "X")


def children_of(pid):
    return [int(word) for word in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def threads_of(pid):
    """Thread ids by name."""
    threads = {}
    for task in Path(f"/proc/{pid}/task").iterdir():
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            threads[(task / "comm").read_text()[:-1]] = int(task.name)
    return threads


class Stack(collections.namedtuple("Stack", "thread cut frames waker weight")):
    """One line of a folded export."""

    @classmethod
    def parse(cls, line):
        text, weight = line.rsplit(" ", 1)
        own, _, waker = text.partition(";--;")
        thread, *frames = own.split(";")
        cut = frames[:1] == ["[cut]"]
        return cls(thread, cut, frames[cut:], waker.split(";") if waker else [], int(weight))

    @property
    def user(self):
        return [frame for frame in self.frames if not frame.endswith("_[k]")]

    def has(self, *names):
        """Whether these frames follow one another directly."""
        return any(
            self.frames[at : at + len(names)] == list(names) for at in range(len(self.frames))
        )


def weight(stacks):
    return sum(stack.weight for stack in stacks)


class Capture:
    def __init__(self, bpfprof, path, recording=None):
        self.bpfprof = bpfprof
        self.path = bpfprof.directory / path
        self.recording = recording

    def read(self, *arguments):
        return self.bpfprof.run(*arguments, self.path, status=0).stdout

    @functools.cached_property
    def info(self):
        return json.loads(self.read("info", "--json"))

    @functools.cached_property
    def all_events(self):
        return [json.loads(line) for line in self.read("dump").split("\n")[:-1]]

    def events(self, kind, **fields):
        return [
            event
            for event in self.all_events
            if event["type"] == kind and fields.items() <= event.items()
        ]

    def report(self, *options):
        return json.loads(self.read("report", "--json", *options))

    def stacks(self, *options):
        lines = self.read("export", "-f", "folded", *options).split("\n")[:-1]
        return [Stack.parse(line) for line in lines]

    def stacks_in(self, function, *options):
        """The stacks that hold the function; there must be some."""
        stacks = [stack for stack in self.stacks(*options) if function in stack.frames]
        assert stacks, f"no stack holds {function}"
        return stacks

    def assert_whole_through(self, *names):
        """Every sample in the last of these functions is whole, and has them all in a row.

        One may be cut if its page could not be read, as happens while the kernel migrates it."""
        stacks = self.stacks_in(names[-1])
        if cut := weight(stack for stack in stacks if stack.cut):
            causes = self.info["stacks"]["samples"]
            assert cut == 1 == causes["unreadable_stack"] < weight(stacks), (causes, stacks)
        for stack in stacks:
            assert stack.cut or stack.has(*names), stack

    def count_alternating_switches(self, tid):
        """Asserts that they alternate, and returns how many there are.

        Some hosts' kernels give no tracer the switch from one of their own tasks, so a few ins may
        be missing. A switch out of order would also put two ins in a row."""
        kinds = [e["type"] for e in self.all_events if e.get("tid") == tid]
        switches = [kind for kind in kinds if kind.startswith("switch_")]
        repeated = [later for earlier, later in itertools.pairwise(switches) if earlier == later]
        assert "switch_in" not in repeated and len(repeated) <= self.info["missing_switches"]
        assert len(repeated) <= (0 if IN_GUEST else 2 + len(switches) // 500)
        return len(switches)

    @property
    def whole_share(self):
        return self.info["stacks"]["samples"]["whole"] / self.info["samples"]


class Bpfprof:
    """Runs the program in a scratch directory, and ends whatever a test has left running."""

    def __init__(self, program, directory):
        self.program = str(program)
        self.directory = directory
        self.prefix = []
        self.started = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.started:
            with process:
                process.kill()

    def become_nobody(self, *capabilities):
        granted = ",".join(["-all"] + [f"+{name}" for name in capabilities])
        self.prefix = [
            "setpriv",
            f"--reuid={NOBODY}",
            f"--regid={NOBODY}",
            "--clear-groups",
            f"--inh-caps={granted}",
            f"--ambient-caps={granted}",
        ]

    def copy(self, name):
        """A workload where any user can run it."""
        return shutil.copy(workload(name), self.directory)

    def spawn(self, *command, env=None, **options):
        options = {
            "stdin": subprocess.PIPE,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
            "text": True,
            "errors": "surrogateescape",
            "cwd": self.directory,
            **options,
        }
        words = [word if isinstance(word, bytes) else str(word) for word in command]
        process = subprocess.Popen(words, env={**ENVIRONMENT, **(env or {})}, **options)
        self.started.append(process)
        return process

    def start(self, *arguments, under=(), **options):
        return self.spawn(*self.prefix, *under, self.program, *arguments, **options)

    def wait(self, process, status=None, input=None):
        stdout, stderr = process.communicate(input, timeout=PATIENCE_S)
        assert status is None or process.returncode == status, stderr
        return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)

    def run(self, *arguments, status=None, input=None, **options):
        return self.wait(self.start(*arguments, **options), status, input)

    def synthesize(self, path="bpfprof.data", **settings):
        """A made-up capture; tests/tools/synthesize.c lists the settings."""
        words = [f"{name}={int(value)}" for name, value in settings.items()]
        with open(self.directory / path, "wb") as file:
            subprocess.run([BUILD / "tests" / "synthesize", *words], stdout=file, check=True)
        return self.capture(path)

    def capture(self, path="bpfprof.data", recording=None):
        return Capture(self, path, recording)

    def record(self, *arguments, status=0, **options):
        return self.capture(recording=self.run(*arguments, status=status, **options))

    def start_recording(self, *arguments, **options):
        """Returns once the recording is live, which is when the capture gets its name."""
        path = self.directory / "bpfprof.data"
        path.unlink(missing_ok=True)
        process = self.start(*arguments, **options)
        wait_until(lambda: path.exists() or process.poll() is not None)
        assert path.exists(), process.stderr.read()
        return process

    def hold(self, *command, **options):
        """Starts a workload, and returns once it waits to be released."""
        process = self.spawn(*command, env={"HOLD": "1", **options.pop("env", {})}, **options)
        assert process.stdout.readline() == "ready\n", process.stderr.read()
        return process

    def release(self, target, recorder):
        """Lets a held workload run to its end, which must also end the recording."""
        self.wait(target, status=0, input="x")
        return self.capture(recording=self.wait(recorder, status=0))

    def attach(self, target, *arguments, **options):
        return self.release(target, self.start_recording("-p", target.pid, *arguments, **options))
