"""Runs the programs that test libbpfprof, and reads their zones and calls back."""
import collections
import json
import os

import pytest

from harness import BUILD

VARIANTS = [
    f"{compiler}-{mode}" for compiler in ("gcc", "clang") for mode in ("O2", "O0", "asan", "tsan")
]
UNSANITIZED = [variant for variant in VARIANTS if not variant.endswith("san")]
TRACING = {"BPFPROF_TRACE": "1", "BPFPROF_TRACE_PATH": "trace.json"}
# Of scenarios in calls.c that depend on how frames lie on the stack.
OUTLINES = {
    "longjmps": "longjmps(small_frame(jump) small_frame(jump) large_frame(leaf jump)"
    " small_frame(jump) leaf descend(descend(descend(descend(jump)))) leaf)",
    "growing_frame": "growing_frame(inlined(leaf) inlined(leaf) inlined(leaf))",
    "alternate_stack": "alternate_stack(handle interrupted(handler(leaf) leaf))",
}


def program(name, variant="gcc-O2"):
    build = BUILD if variant == "gcc-O2" else BUILD / "variants" / variant
    path = build / "tests" / "workloads" / "library" / name
    if not path.exists():
        pytest.skip(f"NOT TESTED: {path} is not built; run make library-variants")
    return path


class Span(collections.namedtuple("Span", "name category tid start end children")):
    """A zone or a call; an instant has no end."""


def nest(events):
    """The outermost spans of (phase, tid, time, name, category). All must nest and end."""
    roots, stacks, times = [], collections.defaultdict(list), collections.defaultdict(int)
    for phase, tid, time, name, category in events:
        assert time >= times[tid]
        times[tid], stack = time, stacks[tid]
        if phase == "B":
            stack.append(Span(name, category, tid, time, None, []))
            continue
        if phase == "E":
            span = stack.pop()._replace(end=time)
        else:
            span = Span(name, category, tid, time, None, [])
        (stack[-1].children if stack else roots).append(span)
    assert not any(stacks.values())
    return roots


def spans_of_trace(events):
    return nest(
        (event["ph"], event["tid"], round(event["ts"] * 1000), event["name"], event["cat"])
        for event in events
        if event["ph"] in "BEi"
    )


def spans_of_capture(capture):
    phases = {"zone_begin": "B", "zone_end": "E", "instant": "i"}
    return nest(
        (phases[e["type"]], e["tid"], e["time_ns"], e.get("name"), e.get("category"))
        for e in capture.all_events
        if e["type"] in phases
    )


def outline(spans):
    """As in `main(parse run(step step))`."""
    return " ".join(
        span.name + (f"({outline(span.children)})" if span.children else "") for span in spans
    )


def flatten(spans):
    for span in spans:
        yield span
        yield from flatten(span.children)


def tally(spans):
    return collections.Counter(span.name for span in flatten(spans))


def calls_of_fib(n):
    return 1 if n < 2 else 1 + calls_of_fib(n - 1) + calls_of_fib(n - 2)


class Runner:
    """Runs one variant's programs in a scratch directory."""

    def __init__(self, bpfprof, variant):
        self.bpfprof = bpfprof
        self.variant = variant
        self.directory = bpfprof.directory

    def path(self, name):
        return program(name, self.variant)

    def run(self, name, *arguments, env=None, says=0, status=0):
        """`says` is how many lines the library may print."""
        env = {
            "TMPDIR": str(self.directory),
            "TSAN_OPTIONS": "atexit_sleep_ms=0 report_signal_unsafe=0",
            **(env or {}),
        }
        path = name if os.path.isabs(name) else self.path(name)
        result = self.bpfprof.wait(self.bpfprof.spawn(path, *arguments, env=env), status)
        lines = result.stderr.splitlines()
        assert all(line.startswith("bpfprof: ") for line in lines), result.stderr
        assert says is None or len(lines) == says, result.stderr
        return result

    def trace(self, name, *arguments, env=None, **options):
        """The spans of a run with BPFPROF_TRACE=1, which is then in `last`."""
        self.last = self.run(name, *arguments, env={**TRACING, **(env or {})}, **options)
        return self.spans()

    def events(self, path="trace.json"):
        return json.loads((self.directory / path).read_text())["traceEvents"]

    def spans(self, path="trace.json"):
        return spans_of_trace(self.events(path))

    @property
    def result(self):
        """What the last run's bpfprof_stop() gave."""
        return json.loads(self.last.stdout.splitlines()[0])


@pytest.fixture(params=VARIANTS)
def each_build(request, bpfprof):
    return Runner(bpfprof, request.param)


@pytest.fixture(params=UNSANITIZED)
def each_plain_build(request, bpfprof):
    """For what the sanitizers' own allocators, system calls and stacks would spoil."""
    return Runner(bpfprof, request.param)


@pytest.fixture
def one_build(bpfprof):
    return Runner(bpfprof, "gcc-O2")
