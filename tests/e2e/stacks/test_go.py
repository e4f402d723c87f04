"""Go's stacks are whole across its runtime's switches, and named without symbols or DWARF."""
import functools
import re
import shutil

import pytest

from harness import BUILD, SOURCES, need, output_of, weight

pytestmark = pytest.mark.host

SOURCE = SOURCES / "gostacks"
TOOLS = sorted({"/usr/bin/go", shutil.which("go") or "/usr/bin/go"})
ENVIRONMENT = {"GOCACHE": str(BUILD / "go-cache"), "PATH": "/usr/bin:/bin"}
MAIN = ["runtime.goexit", "runtime.main", "main.main", "main.outer", "main.middle"]
INTO_C = ["main._Cfunc_c_outer", "runtime.cgocall", "runtime.asmcgocall"]


@functools.cache
def build(tool, with_cgo=True):
    """With cgo it is stripped; without, it keeps its symbols and DWARF."""
    program = BUILD / "go-cache" / f"gostacks-{TOOLS.index(tool)}-{with_cgo}"
    flags = ["-buildvcs=false", *["-ldflags=-s -w"] * with_cgo, "-o", program]
    environment = {**ENVIRONMENT, "CGO_ENABLED": str(int(with_cgo))}
    output_of(need(tool), "build", *flags, cwd=SOURCE, env=environment)
    return program


@pytest.fixture(params=TOOLS)
def tool(request):
    return request.param


def record(bpfprof, program, *arguments):
    return bpfprof.record("--cpu-only", "--", program, *arguments)


def assert_nearly_all_start_with(stacks, frames):
    """A sample may be cut, but none may have other callers."""
    whole = [stack for stack in stacks if not stack.cut]
    assert weight(whole) >= 0.95 * weight(stacks) > 20
    for stack in whole:
        assert stack.frames[: len(frames)] == frames, stack


@pytest.mark.parametrize("with_cgo", [False, True], ids=["plain", "stripped with cgo"])
def test_the_system_stack_and_the_vdso_lead_back_to_the_goroutine(bpfprof, tool, with_cgo):
    capture = record(bpfprof, build(tool, with_cgo), "mixed", 500)
    stacks = capture.stacks()
    assert capture.whole_share >= 0.97
    for mark, caller in ("runtime.callers.func1", "main.callers"), ("time.now", "main.clock"):
        marked = [s for s in stacks if mark in s.frames and "main.init" not in s.frames]
        under = [s for s in marked if s.frames[:5] == MAIN and caller in s.frames]
        assert weight(under) >= 0.9 * weight(marked) > 10


def test_a_growing_stack(bpfprof, tool):
    stacks = record(bpfprof, build(tool), "grow", 200).stacks_in("runtime.copystack")
    grown = [s for s in stacks if "main.deep" in s.frames and not s.cut]
    assert weight(grown) >= 0.8 * weight(stacks) > 20
    for stack in grown:
        assert stack.frames[0] == "runtime.goexit" and stack.frames[2] == "main.grower", stack
        between = stack.frames[3 : stack.frames.index("runtime.morestack")]
        assert set(between) == {"main.deep"} and len(between) <= 301, stack


def test_nested_callbacks_keep_their_c_frames(bpfprof, tool):
    stacks = record(bpfprof, build(tool), "callback", 200).stacks_in("main.leaf")
    assert_nearly_all_start_with(stacks, MAIN)
    round_trip = [*INTO_C, "crosscall2", "runtime.cgocallback", "main.backInGo"]
    for stack in stacks:
        assert stack.cut or [f for f in stack.frames if f in round_trip] == round_trip * 2, stack


def test_a_signal_handler_lies_on_the_code_that_it_interrupted(bpfprof, tool):
    stacks = record(bpfprof, build(tool, False), "signalled", 400).stacks_in("runtime.sigtramp")
    under = [s for s in stacks if s.frames[:6] == [*MAIN, "main.signalled"]]
    assert weight(under) >= 0.8 * weight(stacks) > 0


def test_a_wait_in_a_system_call(bpfprof, tool):
    capture = bpfprof.record("--", build(tool), "nap", 30)
    stacks = capture.stacks_in("main.nap", "--view", "wait")
    assert_nearly_all_start_with(stacks, [*MAIN, "main.nap"])
    assert "goroutine" in capture.read("report")


def test_lines_inlined_calls_and_labels_of_a_stripped_program(bpfprof, tool):
    capture = record(bpfprof, build(tool), "labelled", 500)
    lines = (SOURCE / "main.go").read_text().split("\n")
    inlined = [e for e in capture.events("sample") if e["stack"][0]["function"] == "main.mix"]
    assert inlined
    for event in inlined:
        mix, leaf = event["stack"][:2]
        assert mix["inlined"] and mix["language"] == "go" and mix["file"] == str(SOURCE / "main.go")
        assert "the inlined line" in lines[mix["line"] - 1] and "mix(x)" in lines[leaf["line"] - 1]
    labels = {tuple(sorted(map(tuple, event["labels"]))) for event in inlined if "labels" in event}
    assert labels == {(("goroutine", "1"), ("job", "leaf"), ("tenant", "a b"))}
    assert not any("main.clock" in s.frames for s in capture.stacks("--where", "tenant=a b"))
    assert any("main.clock" in s.frames for s in capture.stacks("--where", "goroutine=1"))


def test_a_script_finds_a_stripped_function(bpfprof, tool):
    script = """probe process.function("main.nap") { print_ubacktrace(); exit() }"""
    result = bpfprof.run("-e", script, "-c", f"{build(tool)} nap 10", status=0)
    assert re.findall(r"(?:main|runtime)\.\w+", result.stdout) == ["main.nap", *MAIN[::-1]]
