"""CPython's own frames, against what the scenes are built to do and what Python itself says."""
import json
import re

import pytest

from harness import IN_GUEST, weight
from pythons import OTHERS, SCENES, ask, find, line_of, names, python_frames

ALSO_ARM = pytest.mark.architecture


@pytest.fixture(params=["debian", *OTHERS])
def python(request):
    return find(request.param)


def scene(python, *arguments):
    return [python, "-S", SCENES, *arguments]


def record(bpfprof, python, *arguments):
    return bpfprof.record("--no-lines", "--", *scene(python, *arguments))


def samples_in(capture, name):
    samples = [event for event in capture.events("sample") if name in names(event)]
    assert samples
    return samples


@ALSO_ARM
def test_samples_have_functions_files_and_lines(bpfprof, python):
    capture = record(bpfprof, python, "shop", 0.4)
    samples = samples_in(capture, "burn")
    expected = ["<module>", "shop", "__init__", "checkout", "<lambda>", "prix_à_payer", "burn"]
    calls = ["yield burn", "sorted([1]", "sorted([1]", "self.checkout", "Cart(seconds /", "globals"]
    for sample in samples:
        leaf, *callers = python_frames(sample)
        assert names(sample) == expected and not sample["cut"]
        assert [frame["line"] for frame in callers] == [line_of(text) for text in calls]
        assert leaf["file"] == str(SCENES) and line_of("def burn") <= leaf["line"]
        assert leaf["line"] <= line_of("# burns")
    assert IN_GUEST or len(samples) > 300
    assert line_of("# burns") in [python_frames(sample)[0]["line"] for sample in samples]
    assert "Python's own frames" not in capture.recording.stderr
    if ask(python, "sys.version_info >= (3, 11)") == "True":
        assert capture.stacks_in("Cart.checkout.<locals>.<lambda>")


@pytest.mark.host
def test_native_frames_lie_in_their_place_and_the_interpreters_are_folded(bpfprof, python):
    capture = record(bpfprof, python, "callback", 0.1)
    for view in ("cpu", "wait"):
        stacks = capture.stacks("--view", view)
        texts = [";".join(stack.user) for stack in stacks]
        inside = [text for text in texts if re.search(r"compare;(burn|.*sleep|.*select)", text)]
        assert inside
        for text in inside:
            assert re.search(r"<module>;callback;.*ffi_call;.*;qsort(_r)?;.*;[^;]*compare;", text)
            assert "PyEval" not in text and "Py_RunMain" not in text
    for stack in capture.stacks_in("burn", "--native"):
        text = ";".join(stack.user)
        assert re.search(r";Py_RunMain;.*;qsort(_r)?;.*;[^;]*compare;", text)
        # Stripped, the rare part of that function has no name.
        assert re.search(r"(_PyEval_EvalFrameDefault[^;]*|\+0x\w+);<module>;", text)
        assert re.search(r"(_PyEval_EvalFrameDefault[^;]*|\+0x\w+);[^;]*compare;", text)


@ALSO_ARM
@pytest.mark.parametrize(
    "is_asleep_at_attach", [pytest.param(False, marks=pytest.mark.host), True]
)
def test_blocked_threads_equal_pythons_own_frames(bpfprof, directory, python, is_asleep_at_attach):
    target = bpfprof.hold(*scene(python, "blocked", int(not is_asleep_at_attach)))
    if is_asleep_at_attach:
        capture = bpfprof.record("--no-lines", "-p", target.pid, "-d", "50ms")
        events = capture.events("asleep")
    else:
        events = bpfprof.attach(target, "--no-lines").events("switch_out", state="sleeping")
    last = {str(event["tid"]): event for event in events}
    expected = json.loads((directory / "stacks.json").read_text())
    assert len(expected) == 4
    for tid, stack in expected.items():
        frames = python_frames(last[tid])
        assert [[frame["function"], frame["file"], frame["line"]] for frame in frames] == stack
        assert not last[tid]["cut"]


def test_wakers_have_frames_in_a_forked_child_too(bpfprof, python):
    capture = record(bpfprof, python, "rally", 300)
    wakes = [names(event) for event in capture.events("wake")]
    sleeps = [names(event) for event in capture.events("switch_out")]
    for function in ("ask", "serve"):
        assert ["<module>", "rally", function] in sleeps
    # On one CPU either side may be preempted instead of sleeping, but not both.
    assert sum(stack[-1:] in (["ask"], ["serve"]) for stack in wakes) >= 100


@pytest.mark.host
def test_a_thousand_frames(bpfprof, python):
    samples = samples_in(record(bpfprof, python, "deep", 999, 0.05), "burn")
    for sample in samples:
        assert names(sample) == ["<module>", "deep", *["descend"] * 1000, "burn"]
    # Before 3.11 each frame has several native ones, which run out first.
    if ask(python, "sys.version_info >= (3, 11)") == "True":
        assert not any(sample["cut"] for sample in samples)


@pytest.mark.host
def test_past_the_limit_the_innermost_frames_are_kept(bpfprof, python):
    for sample in samples_in(record(bpfprof, python, "deep", 2500, 0.02), "burn"):
        # Before 3.11 the native frames are as many, and both together can fill a capture's stack.
        stored = [frame for frame in sample["stack"] if not frame.get("inlined")]
        count = len(names(sample)) if len(stored) == 4096 else 2048
        assert names(sample) == ["descend"] * (count - 1) + ["burn"]
        assert count > 1900 and sample["cut"] == "too_deep"


@pytest.mark.host
def test_freed_code_never_lends_its_name(bpfprof, python):
    capture = record(bpfprof, python, "generated", 400)
    seen = []
    for event in capture.events("switch_out", state="sleeping"):
        if names(event)[-1:] and (made := re.fullmatch(r"made_(\d+)", names(event)[-1])):
            polls = any("poll" in frame["function"] for frame in event["stack"])
            assert polls == int(made[1]) % 2
            assert python_frames(event)[0]["file"] == f"{made[0]}.py"
            seen.append(int(made[1]))
    # A sleep whose time has passed before the thread leaves the CPU has no event.
    assert seen == sorted(set(seen)) and len(seen) > 300


@pytest.mark.host
def test_events_carry_their_task_and_a_blocking_coroutine_is_a_stall(bpfprof, python):
    capture = record(bpfprof, python, "loop", 0.4)
    prefix = "loop.<locals>." if ask(python, "sys.version_info >= (3, 11)") == "True" else ""
    burning = capture.stacks("--where", f"task={prefix}cruncher")
    assert weight(s for s in burning if "burn" in s.frames) == weight(capture.stacks_in("burn"))
    waits = capture.stacks("--view", "wait", "--where", f"task={prefix}handler")
    assert weight(stack for stack in waits if f"{prefix}lookup" in stack.frames) >= 390_000
    stall, *_ = capture.report("--show", "stalls")["stalls"]
    assert stall["max_ns"] >= 400_000_000 and f"{prefix}lookup" in json.dumps(stall)
    assert re.search(rf'"line": {line_of("# blocks")}\b', json.dumps(stall)), stall


@pytest.mark.host
def test_a_wait_for_the_gil_names_its_holder(bpfprof, python):
    if ask(python, "sysconfig.get_config_var('Py_GIL_DISABLED')") == "1":
        assert "GIL" not in record(bpfprof, python, "contend", 0.1).read("dump")
        return
    capture = record(bpfprof, python, "contend", 0.4)
    holding = capture.stacks("--where", "holds=GIL")
    burning = weight(capture.stacks_in("burn"))
    assert weight(stack for stack in holding if "burn" in stack.frames) >= 0.95 * burning
    waits = [e for e in capture.events("switch_out") if "GIL" in json.dumps(e.get("resource"))]
    assert sum(names(event)[-1:] == ["victim"] for event in waits) >= 10
    rows = {row["tid"]: row for row in capture.report("--show", "gil")["gil"]}
    hog = samples_in(capture, "burn")[0]["tid"]
    victim = next(event["tid"] for event in waits if names(event)[-1:] == ["victim"])
    assert rows[hog]["holding_ns"] > 5 * rows[victim]["holding_ns"]
    # Python asks the holder to let go after 5 ms.
    assert rows[victim]["waiting_ns"] > 50_000_000
    resources = capture.report("--tid", victim, "--show", "resources")["resources"]
    (gil,) = [row for row in resources if row["name"] == "GIL"]
    assert gil["holder"]["tid"] == hog and "burn" in json.dumps(gil["holder"])
    # A reader numbers the threads of a second file differently.
    other = bpfprof.synthesize("other", samples=10, switches=10, stacks=5).path
    both = bpfprof.run("report", "--json", "--tid", victim, other, capture.path, status=0).stdout
    (gil,) = [row for row in json.loads(both)["resources"] if row["name"] == "GIL"]
    assert gil["holder"]["tid"] == hog
