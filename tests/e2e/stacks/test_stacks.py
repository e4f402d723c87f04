"""Stacks are whole without frame pointers, or else kept, marked and counted."""
import os
import re
import signal

import pytest

from harness import IS_ARM, children_of, is_alive, threads_of, wait_until, weight, workload

pytestmark = pytest.mark.architecture

CHAIN = ("main", "outer", "middle", "leaf")


def record_warmed_up(bpfprof, options, *shape):
    """Once the capture has a stack, the kernel has its tables."""
    recorder = bpfprof.start_recording(
        *options, "--", workload("recursion"), *shape, env={"WARM_UP": "1"}
    )
    wait_until(lambda: ";main" in bpfprof.run("export", "-f", "folded").stdout)
    return bpfprof.capture(recording=bpfprof.wait(recorder, status=0, input="x"))


def test_a_stack_runs_from_the_entry_point_to_the_leaf(bpfprof):
    capture = bpfprof.record("--", workload("chain"), 300)
    capture.assert_whole_through(*CHAIN)
    assert {stack.frames[0] for stack in capture.stacks_in("leaf")} == {"_start"}
    assert capture.whole_share >= 0.97


def test_the_kernel_walks_once_it_has_the_tables(bpfprof):
    capture = record_warmed_up(bpfprof, ["--cpu-only"], 3, 16, 300)
    assert capture.info["stacks_finished_in_user_space"] >= 1
    assert capture.info["stacks_walked_in_kernel"] > 0.9 * weight(capture.stacks_in("bottom"))


def start_forks(bpfprof, *libraries):
    """Returns once the kernel has the parent's view."""
    command = [workload("forks"), 300, *map(workload, libraries)]
    recorder = bpfprof.start("--no-lines", "--", *command, env={"HOLD": "1"})
    assert recorder.stdout.readline() == "ready\n"
    wait_until(lambda: "run;alpha_work" in bpfprof.run("export", "-f", "folded").stdout)
    return recorder


def test_a_forked_child_is_walked_with_its_parents_view(bpfprof):
    """The recorder is stopped, so it cannot give the child one."""
    recorder = start_forks(bpfprof, "alpha.so")
    parent = children_of(recorder.pid)[0]
    recorder.send_signal(signal.SIGSTOP)
    recorder.stdin.write("x")
    recorder.stdin.flush()
    wait_until(lambda: not is_alive(parent))
    recorder.send_signal(signal.SIGCONT)
    capture = bpfprof.capture(recording=bpfprof.wait(recorder, status=0))
    capture.assert_whole_through("main", "run_library", "run", "alpha_work")
    childs_samples = len(capture.events("sample", thread="keeps"))
    assert capture.info["stacks_walked_in_kernel"] > 0.9 * childs_samples > 0


def test_forked_processes_keep_their_own_code_at_one_address(bpfprof):
    recorder = start_forks(bpfprof, "alpha.so", "beta.so")
    capture = bpfprof.capture(recording=bpfprof.wait(recorder, status=0, input="x"))
    for name, function in {
        "keeps": "alpha_work",
        "swaps": "beta_work",
        "parent": "beta_work",
    }.items():
        stacks = [
            s for s in capture.stacks() if s.thread == name and any("_work" in f for f in s.user)
        ]
        assert all(function in stack.frames for stack in stacks)
        whole = [stack for stack in stacks if not stack.cut]
        assert whole and all(stack.has("main", "run_library", "run", function) for stack in whole)
    assert {event["cut"] for event in capture.events("sample", thread="keeps")} <= {
        None,
        "unreadable_stack",
    }


@pytest.mark.host
def test_a_child_whose_creation_is_lost_is_not_walked_with_its_parents_view(bpfprof):
    """The recorder is stopped, and a flood of switches fills the ring before the fork."""
    forks = f"{workload('forks')} 20000 {workload('alpha.so')} {workload('beta.so')}"
    parent = bpfprof.hold("sh", "-c", f"echo ready; read go; exec {forks}")
    flood = bpfprof.hold(workload("ping_pong"), 40_000)
    recorder = bpfprof.start_recording("--no-lines", "-p", f"{parent.pid},{flood.pid}")
    print(file=parent.stdin, flush=True)
    wait_until(lambda: "run;alpha_work" in bpfprof.run("export", "-f", "folded").stdout)
    recorder.send_signal(signal.SIGSTOP)
    bpfprof.wait(flood, status=0, input="x")
    print(file=parent.stdin, flush=True)
    wait_until(lambda: any("swaps" in threads_of(child) for child in children_of(parent.pid)))
    recorder.send_signal(signal.SIGCONT)
    try:
        for seen in "keeps;.*;run;alpha_work", "swaps;.*;run;beta_work":
            wait_until(lambda: re.search(seen, bpfprof.run("export", "-f", "folded").stdout))
    finally:
        for pid in [parent.pid, *children_of(parent.pid)]:
            os.kill(pid, signal.SIGKILL)
    capture = bpfprof.capture(recording=bpfprof.wait(recorder, status=0))
    assert capture.info["lost"]["tasks"]
    for name in "keeps", "swaps":
        assert "code_replaced" not in {e["cut"] for e in capture.events("sample", thread=name)}


def test_a_static_binary_has_whole_stacks(bpfprof):
    bpfprof.record("--", workload("chain_static"), 200).assert_whole_through(*CHAIN)


def test_code_with_neither_cfi_nor_frame_pointers_has_whole_stacks(bpfprof):
    bpfprof.record("--", workload("chain_without_cfi"), 200).assert_whole_through(*CHAIN)


def test_kernel_frames_lie_on_top_of_user_frames(bpfprof):
    capture = bpfprof.record("--", workload("handoff"), "pipe", 5)
    asleep = [
        s for s in capture.stacks_in("nap", "--view", "wait") if "do_nanosleep_[k]" in s.frames
    ]
    assert asleep
    for stack in asleep:
        assert stack.frames[: len(stack.user)] == stack.user and stack.has("main", "nap")
        assert not any("bpf_" in frame for frame in stack.frames)


def test_every_frame_of_a_400_deep_recursion_with_1_kib_frames(bpfprof):
    capture = record_warmed_up(bpfprof, [], 400, 1024, 300)
    capture.assert_whole_through("main", *["descend_1k"] * 400, "bottom")


def test_a_deep_stack_is_finished_in_user_space_on_a_cold_start(bpfprof):
    capture = bpfprof.record("--cpu-only", "-F", 20, "--", workload("recursion"), 400, 1024, 600)
    capture.assert_whole_through("main", *["descend_1k"] * 400, "bottom")
    assert capture.info["stacks_finished_in_user_space"] >= 1


def test_2000_frames_in_a_megabyte_of_stack(bpfprof):
    capture = record_warmed_up(bpfprof, ["-F", 99], 2000, 512, 300)
    capture.assert_whole_through("main", *["descend"] * 2000, "bottom")


def test_a_stack_past_the_limit_keeps_its_top_and_is_marked(bpfprof):
    capture = record_warmed_up(bpfprof, ["-F", 99], 3000, 16, 300)
    stacks = capture.stacks_in("bottom")
    assert all(stack.cut and len(stack.user) == 2048 for stack in stacks)
    assert capture.info["stacks"]["samples"]["too_deep"] >= weight(stacks)
    assert "more than 2,048 user frames" in capture.recording.stderr


@pytest.mark.parametrize("rate", [999, 20], ids=["in the kernel", "first in user space"])
@pytest.mark.parametrize(
    "case, caller", [("signal", "in_signal"), ("altstack", "on_alternate_stack")]
)
def test_through_a_signal_handler(bpfprof, case, caller, rate):
    capture = bpfprof.record("--cpu-only", "-F", rate, "--", workload("edges"), case, 300)
    for stack in capture.stacks_in("leaf"):
        assert not stack.cut and stack.has("main", caller, "raise_signal", "kill"), stack
        assert stack.user.index("handler") == stack.user.index("kill") + 2


@pytest.mark.parametrize(
    "case, frames",
    [
        ("noreturn", ("main", "ends_in_call", "never_returns", "leaf")),
        ("realigned", ("main", "with_realigned_stack", "realigned", "leaf")),
        ("vfork", ("main", "after_vfork", "never_returns", "leaf")),
    ],
)
def test_unusual_frames(bpfprof, case, frames):
    bpfprof.record("--", workload("edges"), case, 200).assert_whole_through(*frames)


def test_a_parent_suspended_in_vfork(bpfprof):
    capture = bpfprof.record("--", workload("edges"), "vfork", 100)
    for stack in capture.stacks_in("vfork", "--view", "wait"):
        assert not stack.cut and stack.has("main", "after_vfork", "vfork"), stack
    assert not capture.events("switch_out", state="stopped")
    assert "child" in {wait["kind"] for wait in capture.report()["waits"]}


@pytest.mark.parametrize(
    "case, function, depth",
    [
        ("clone", "cloned", 1),
        ("context", "coroutine", 1),
        ("zero", "never_returns", 0),
    ],
)
def test_a_new_stack_ends_at_its_own_root(bpfprof, case, function, depth):
    for stack in bpfprof.record("--", workload("edges"), case, 200).stacks_in("leaf"):
        assert not stack.cut and stack.frames[depth : depth + 2] == [function, "leaf"], stack


def test_inside_the_vdso(bpfprof):
    capture = bpfprof.record("--", workload("edges"), "vdso", 400)
    in_vdso = [
        event for event in capture.events("sample") if event["stack"][0]["module"] == "[vdso]"
    ]
    assert in_vdso
    for event in in_vdso:
        callers = [frame["function"] for frame in event["stack"] if frame["module"] != "[vdso]"]
        assert not event["cut"] and callers[:3] == ["clock_gettime", "in_vdso", "main"], event


def test_inside_the_plt(bpfprof):
    capture = bpfprof.record("--", workload("plt"), 200)
    capture.assert_whole_through("main", "through_plt", "getppid@plt")


def test_generated_code_is_crossed_by_its_frame_pointer(bpfprof):
    for stack in bpfprof.record("--", workload("jit"), "framed", 300).stacks_in("leaf"):
        assert not stack.cut and stack.has("main", "interpreter"), stack
        assert stack.frames[stack.frames.index("interpreter") + 1].startswith("[anon]+0x")


def test_generated_code_without_a_frame_pointer_cuts_the_stack_and_invents_nothing(bpfprof):
    capture = bpfprof.record("--", workload("jit"), "frameless", 300)
    stacks = capture.stacks_in("leaf")
    for stack in stacks:
        assert stack.cut and stack.frames[0].startswith("[anon]+0x") and stack.frames[1] == "leaf"
    assert capture.info["stacks"]["samples"]["no_unwind_data"] >= weight(stacks)


if not IS_ARM:

    def test_a_32_bit_program_has_named_leaves_and_no_invented_frames(bpfprof):
        capture = bpfprof.record("--", workload("spin_i386"))
        stacks = capture.stacks_in("spin32")
        assert all(stack.cut and stack.user == ["spin32"] for stack in stacks)
        assert capture.info["stacks"]["samples"]["32_bit"] >= weight(stacks)
