"""Names are those of the code that was mapped at the time, and they live in the capture."""
import json
import os
import shutil

import pytest

from capture_file import read_blocks
from harness import wait_until, weight, workload

pytestmark = pytest.mark.any_kernel

CHAIN = ("main", "outer", "middle", "leaf")


def test_cplusplus_and_rust_are_demangled(bpfprof):
    capture = bpfprof.record("--", workload("names"), 50)
    for name in ["engine::Queue<int>::push", "crate::parser::parse", "crate::lexer::next"]:
        capture.assert_whole_through("main", name)


def test_a_hostile_symbol_stays_one_frame(bpfprof):
    capture = bpfprof.record("--", workload("names"), 50)
    capture.assert_whole_through("main", "</script>:x y")
    assert any(
        f["function"] == "</script>;x y"
        for event in capture.events("sample")
        for f in event["stack"]
    )


def test_hostile_thread_names_stay_text_in_every_output(bpfprof):
    shown_as = {
        b'a;b "c" [d]': ('a:b "c" [d]', 'a;b "c" [d]'),
        b"two\nlines": ("two\\x0alines", "two\nlines"),
        b"\x1b[2Jclear": ("\\x1b[2Jclear", "\x1b[2Jclear"),
        "fourteen-bytesé".encode(): ("fourteen-bytes\\xc3", "fourteen-bytes\\xc3"),
        b"": ("[unnamed]", ""),
    }
    capture = bpfprof.record("--", workload("threads"), "join", 50, *shown_as)
    assert {s.thread for s in capture.stacks_in("worker")} - {"threads"} == {
        f for f, _ in shown_as.values()
    }
    assert {event["thread"] for event in capture.events("rename")} == {
        j for _, j in shown_as.values()
    }
    for text in [
        capture.recording.stderr,
        capture.read("report"),
        capture.read("info"),
        capture.read("dump"),
    ]:
        assert b"\x1b" not in text.encode("utf-8", errors="strict")


def test_a_path_with_spaces(bpfprof, directory):
    binary = shutil.copy(workload("chain"), directory / "my  chain")
    capture = bpfprof.attach(bpfprof.hold(binary, 100))
    capture.assert_whole_through(*CHAIN)
    assert str(binary) in [module["path"] for module in capture.info["modules"]]


def test_the_capture_reads_the_same_without_its_binaries_and_without_root(bpfprof, directory):
    binary = bpfprof.copy("chain")
    capture = bpfprof.record("--", binary, 100)
    commands = [["report"], ["info", "--json"], ["dump"], ["export", "-f", "folded"]]
    before = [capture.read(*command) for command in commands]
    os.unlink(binary)
    capture.path.chmod(0o644)
    bpfprof.program = shutil.copy(bpfprof.program, directory)
    bpfprof.become_nobody()
    assert [capture.read(*command) for command in commands] == before
    assert "leaf" in before[0] and json.loads(before[1])["samples"]


@pytest.mark.parametrize("replacement", [None, "split"])
def test_a_binary_deleted_or_replaced_before_the_attach(bpfprof, replacement):
    binary = bpfprof.copy("chain")
    target = bpfprof.hold(binary, 100)
    os.unlink(binary)
    if replacement:
        shutil.copy(workload(replacement), binary)
    bpfprof.attach(target).assert_whole_through(*CHAIN)


def test_one_path_that_holds_two_programs_in_turn(bpfprof):
    capture = bpfprof.record(
        "-c", f"cp {workload('chain')} p; ./p 700; cp {workload('split')} p; ./p 200"
    )
    capture.assert_whole_through(*CHAIN)
    capture.assert_whole_through("main", "sixty")


def test_another_library_at_the_same_address(bpfprof):
    libraries = [workload("alpha.so"), workload("beta.so")] * 2
    capture = bpfprof.record("--", workload("plugin_host"), 200, *libraries)
    assert len(set(capture.recording.stdout.split())) == 1
    for turn, function in enumerate(["alpha_work", "beta_work"] * 2, start=1):
        stacks = [
            s
            for s in capture.stacks()
            if s.thread == f"turn-{turn}" and any("_work" in f for f in s.user)
        ]
        assert all(
            function in s.frames and (s.cut or s.has("main", "take_turn", "run", function))
            for s in stacks
        )
        assert weight(s for s in stacks if not s.cut) > weight(stacks) / 2
    for event in capture.events("sample"):
        if event["stack"][0]["function"] in ("alpha_work", "beta_work"):
            assert event["cut"] in (None, "code_replaced")


def test_a_library_overwritten_in_place_does_not_lend_its_new_names(bpfprof):
    library = bpfprof.copy("alpha.so")
    target = bpfprof.hold(workload("plugin_host"), 100, library)
    recorder = bpfprof.start_recording("-p", target.pid)
    # Other bytes would crash the target; to bpfprof, another time of writing means the same.
    os.utime(library, ns=(0, 0))
    capture = bpfprof.release(target, recorder)
    assert "alpha.so was deleted or replaced" in capture.recording.stderr
    assert not any("alpha_work" in stack.frames for stack in capture.stacks())


def test_code_in_a_memfd(bpfprof):
    recorder = bpfprof.start_recording(
        "--", workload("plugin_host"), 600000, f"memfd:{workload('alpha.so')}"
    )
    wait_until(lambda: "alpha_work" in bpfprof.run("report", status=0).stdout)
    recorder.terminate()
    bpfprof.wait(recorder, status=143)
    bpfprof.capture().assert_whole_through("main", "take_turn", "run", "alpha_work")


def test_no_stack_bytes_reach_the_capture(bpfprof):
    """Each frame is filled with its depth. A column of events may well hold a run of small ones."""
    capture = bpfprof.record(
        "--", workload("recursion"), ord("Z"), 1024, 100, env={"SECRET": "swordfish" * 50}
    )
    assert capture.info["stacks_finished_in_user_space"]
    payloads = b"".join(block.payload for block in read_blocks(capture.path))
    assert (
        b"descend_1k" in payloads and b"swordfish" not in payloads and b"Z" * 1024 not in payloads
    )
