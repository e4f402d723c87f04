"""A recording of any size, stored in any way, ends with what `report` says of its capture."""
import re

import pytest

from harness import compile_workload, output_of, workload

pytestmark = pytest.mark.host


def assert_closing_agrees(capture):
    """Returns the closing summary, without the table and the hints after it."""
    report = capture.read("report", "--view", "wall", "--show", "summary")
    assert report in capture.recording.stderr
    return report


def test_a_short_recording_has_lines_and_inlined_calls(bpfprof):
    program = bpfprof.directory / "inlines"
    compile_workload("inlines", program, "-g")
    capture = bpfprof.record("--", program, 60)
    text = assert_closing_agrees(capture)
    inlined = {
        frame["function"]
        for event in capture.events("sample")
        for frame in event["stack"]
        if frame.get("inlined")
    }
    assert set(re.findall(r"\d%  (\w+) .* inlines\.c:\d+", text)) & inlined


def test_a_large_recording_has_lines_too(bpfprof):
    program = bpfprof.directory / "ping_pong"
    compile_workload("ping_pong", program, "-g")
    capture = bpfprof.record("--", program, 60_000)
    assert capture.info["switches"] + capture.info["wakes"] > 150_000
    assert re.search(r"pipe +read ← play ← main +ping_pong\.c:\d+", assert_closing_agrees(capture))


def test_a_build_ends_with_its_heaviest_processes(bpfprof):
    command = "; ".join(f"{workload('chain')} {10 * step}" for step in range(1, 6)) + "; exit 3"
    capture = bpfprof.record("-c", command, status=3)
    assert_closing_agrees(capture)
    table = capture.read("report", "--show", "processes", "--top", 4)
    assert table.count("chain") == 4 and table in capture.recording.stderr


@pytest.mark.parametrize("store", [[], ["--rotate", "1s"], ["--flight", "10s"]])
def test_stalls_are_shown_however_the_recording_is_stored(bpfprof, store):
    closing = bpfprof.run(*store, "--", workload("stall"), 300, 50, 2, status=0).stderr
    files = sorted(bpfprof.directory.glob("bpfprof.data*"))
    stalls = bpfprof.run("report", *files, "--show", "stalls", "--top", 2, status=0).stdout
    stalls = stalls.partition("longest:")[0]
    assert "pthread_mutex_lock ← handle_request" in stalls and stalls in closing
    hint = re.search("longest: bpfprof (.*)", closing)[1]
    pasted = output_of("sh", "-c", f"{bpfprof.program} {hint}", cwd=bpfprof.directory)
    assert "CRITICAL PATH" in pasted
