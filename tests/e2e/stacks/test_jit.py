"""Generated code is named from /tmp/perf-PID.map, whatever else is at that path."""
import os
from pathlib import Path

import pytest

from harness import NOBODY, SOURCES, children_of, need, output_of, wait_until, weight, workload

pytestmark = pytest.mark.host

PERF_MAP = workload("perf_map")


@pytest.fixture(autouse=True)
def remove_maps(bpfprof):
    yield
    for pid in {event["pid"] for event in bpfprof.capture().events("sample")}:
        Path(f"/tmp/perf-{pid}.map").unlink(missing_ok=True)


def generated_names(capture):
    """For each thread, what the frame between take_step and leaf was called."""
    names = {}
    for stack in capture.stacks_in("leaf"):
        at = stack.frames.index("leaf")
        assert not stack.cut and stack.frames[at - 3 : at - 1] == ["main", "take_step"], stack
        names.setdefault(stack.thread, set()).add(stack.frames[at - 1].partition("+0x")[0])
    return names


@pytest.mark.parametrize("env", [{}, {"IN_MEMFD": "1"}], ids=["anonymous", "memfd"])
def test_a_name_that_is_there_before_the_attach(bpfprof, env):
    steps = ["name=old", "name=LazyCompile:*f a.js:1", "hold", "run=one"]
    target = bpfprof.hold(PERF_MAP, *steps, env=env)
    capture = bpfprof.attach(target)
    assert generated_names(capture) == {"one": {"LazyCompile:*f a.js:1"}}
    assert "warning" not in capture.recording.stderr


def test_a_name_that_comes_after_its_samples(bpfprof):
    target = bpfprof.hold(PERF_MAP, "hold", "run=one", "hold", "name=late")
    recorder = bpfprof.start_recording("-p", target.pid)
    target.stdin.write("x")
    target.stdin.flush()
    wait_until(lambda: "[anon]+0x" in bpfprof.capture().read("export", "-f", "folded"))
    assert generated_names(bpfprof.release(target, recorder)) == {"one": {"late"}}


@pytest.mark.parametrize("how", ["name", "anew"])
def test_an_address_that_is_used_again(bpfprof, how):
    steps = ["name=first", "hold", "run=one", "hold", "run=two", f"{how}=other", "run=three"]
    target = bpfprof.hold(PERF_MAP, *steps)
    recorder = bpfprof.start_recording("-p", target.pid)
    target.stdin.write("x")
    target.stdin.flush()
    wait_until(lambda: "first" in bpfprof.capture().read("export", "-f", "folded"))
    capture = bpfprof.release(target, recorder)
    names = generated_names(capture)
    assert names["one"] == {"first"} and names["three"] == {"other"}
    # A file's time may be a tick early, which is a few of these 30 samples.
    before = [stack for stack in capture.stacks_in("leaf") if stack.thread == "two"]
    assert weight(stack for stack in before if "first" in stack.frames) > weight(before) / 2


def test_a_forked_child_has_its_parents_names_and_its_own(bpfprof):
    steps = ["name=parents", "run=one", "fork", "run=two", "fork", "name=own", "run=three"]
    capture = bpfprof.record("--", PERF_MAP, *steps)
    assert generated_names(capture) == {"one": {"parents"}, "two": {"parents"}, "three": {"own"}}


def test_garbled_lines_cost_only_themselves(bpfprof):
    garbage = b"text=junk\n12 zz f\n-1 5 f\n1 ffffffffffffffff f\n\xff\xfe\n\n10 10\n"
    capture = bpfprof.record("--", PERF_MAP, garbage, "name=\x1b[2Jgood\r", "run=one")
    assert generated_names(capture) == {"one": {"\\x1b[2Jgood"}}
    assert "has 6 garbled lines" in capture.recording.stderr


def test_a_long_map_is_read_to_its_end(bpfprof):
    target = bpfprof.hold(PERF_MAP, "name=replaced", "hold", "name=last", "run=one")
    with open(f"/tmp/perf-{target.pid}.map", "a") as file:
        file.writelines(f"{0x1000 + 64 * index:x} 40 f{index}\n" for index in range(100000))
    assert generated_names(bpfprof.attach(target)) == {"one": {"last"}}


def test_a_map_that_is_written_after_the_recording(bpfprof, directory):
    capture = bpfprof.record("--", PERF_MAP, "run=one")
    samples = capture.events("sample")
    frames = [frame for event in samples for frame in event["stack"]]
    addresses = [frame["offset"] for frame in frames if frame["module"] == "[anon]"]
    pid = samples[0]["pid"]
    for name in (f"perf-{pid}.map", f"perf-{pid + 1}.map"):
        (directory / name).write_text(f"junk\n{min(addresses):#x} 0x100 void A.b(int)")
    said = bpfprof.run("symbolize", capture.path, f"perf-{pid + 1}.map", status=1).stderr
    assert f"these did: {pid}" in said
    said = bpfprof.run("symbolize", capture.path, f"perf-{pid}.map", status=0).stderr
    assert "1 garbled line" in said
    assert generated_names(bpfprof.capture()) == {"one": {"void A.b(int)"}}


def plant_symlink(path):
    real = path.with_suffix(".real")
    path.rename(real)
    path.symlink_to(real)


def plant_fifo(path):
    path.unlink()
    os.mkfifo(path)


@pytest.mark.parametrize(
    "meddle, reason",
    [
        (plant_symlink, "not a regular file"),
        (plant_fifo, "not a regular file"),
        (lambda path: os.chown(path, NOBODY, NOBODY), "belongs to neither"),
        (lambda path: os.utime(path, (0, 0)), "older than the process"),
    ],
    ids=["symlink", "fifo", "another user's", "an earlier process's"],
)
def test_a_map_that_is_not_the_processs_own(bpfprof, meddle, reason):
    target = bpfprof.hold(PERF_MAP, "name=planted", "hold", "run=one")
    path = Path(f"/tmp/perf-{target.pid}.map")
    meddle(path)
    capture = bpfprof.attach(target)
    path.with_suffix(".real").unlink(missing_ok=True)
    assert generated_names(capture) == {"one": {"[anon]"}}
    assert f"{path} of process {target.pid} was not read" in capture.recording.stderr
    assert reason in capture.recording.stderr


def test_a_container_with_its_own_pids_and_tmp(bpfprof):
    script = f'exec 3<{PERF_MAP}; mount -t tmpfs none /tmp; exec /proc/self/fd/3 "$@"'
    namespaces = ["unshare", "--mount", "--pid", "--fork", "--kill-child"]
    steps = ["hold", "run=one", "hold", "name=contained"]
    container = bpfprof.hold(*namespaces, "sh", "-ec", script, "sh", *steps)
    (pid,) = children_of(container.pid)
    recorder = bpfprof.start_recording("-p", pid)
    container.stdin.write("x")
    container.stdin.flush()
    wait_until(lambda: "[anon]+0x" in bpfprof.capture().read("export", "-f", "folded"))
    assert generated_names(bpfprof.release(container, recorder)) == {"one": {"contained"}}


def has_in_order(stack, *parts):
    frames = iter(stack.frames)
    return not stack.cut and all(any(part in frame for frame in frames) for part in parts)


def types_of(capture, name):
    frames = (frame for sample in capture.events("sample") for frame in sample["stack"])
    return {(frame["kind"], frame["language"]) for frame in frames if name in frame["function"]}


def test_node(bpfprof):
    capture = bpfprof.record("--", need("node"), "--perf-basic-prof", SOURCES / "mixed.js", 250)
    compiled = [stack for stack in capture.stacks() if has_in_order(stack, "mixed.js")]
    assert capture.whole_share >= 0.97 and weight(compiled) > 100
    called_back = [
        stack for stack in compiled if has_in_order(stack, "node::Start", "JsonParse", "mixed.js")
    ]
    assert weight(called_back) > 0.9 * weight(compiled)
    assert types_of(capture, "mixed.js") == {("jit", "javascript")}
    assert types_of(capture, "node::Start") == {("compiled", "native")}


def test_node_without_a_map_gets_a_hint(bpfprof):
    capture = bpfprof.record("--", need("node"), SOURCES / "mixed.js", 60)
    assert "run it with --perf-basic-prof" in capture.recording.stderr


def test_java_without_frame_pointers_is_cut_where_callers_would_be_skipped(bpfprof, directory):
    output_of(need("javac"), "-J-XX:TieredStopAtLevel=1", "-d", directory, SOURCES / "Mixed.java")
    capture = bpfprof.record("--cpu-only", "--", need("java"), "Mixed", 100)
    stacks = [s for s in capture.stacks() if any(f.startswith("[anon]") for f in s.frames)]
    assert weight(stacks) > 20
    for stack in stacks:
        assert stack.cut and not any(frame.startswith("[anon]") for frame in stack.frames[1:])


def test_a_jitdump_names_a_reused_address_by_the_time_of_each_sample(bpfprof):
    capture = bpfprof.record("--cpu-only", "--", workload("jit_dump"), 40)
    pairs = {(s.frames[s.frames.index("main") + 1], s.user[-1]) for s in capture.stacks_in("main")}
    assert {(name, leaf) for name, leaf in pairs if leaf.endswith("_work")} == {
        ("first", "first_work"),
        ("second", "second_work"),
    }
    assert "warning" not in capture.recording.stderr


def test_java(bpfprof, directory):
    output_of(need("javac"), "-J-XX:TieredStopAtLevel=1", "-d", directory, SOURCES / "Mixed.java")
    flags = ["+PreserveFramePointer", "+UnlockDiagnosticVMOptions", "+DumpPerfMapAtExit"]
    capture = bpfprof.record("--", need("java"), *[f"-XX:{flag}" for flag in flags], "Mixed", 400)
    stacks = capture.stacks()
    assert capture.whole_share >= 0.97
    assert weight(s for s in stacks if has_in_order(s, "JavaMain", "Mixed.compute(")) > 50
    assert any(has_in_order(s, "JavaMain", "Mixed.compress(", "Java_java_util_zip") for s in stacks)
    assert types_of(capture, "Mixed.compute(") == {("jit", "java")}
