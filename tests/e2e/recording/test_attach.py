"""Finding a running target, and leaving it unharmed."""
import os
import re
import resource
import shutil
import signal
from pathlib import Path

import pytest

from bpf_objects import bpf_object_exists, bpf_objects_of
from harness import is_alive, state_of, threads_of, wait_until, workload

pytestmark = pytest.mark.any_kernel


def unique_copy(directory, name="chain"):
    """A copy whose name no other process has, and which is longer than the kernel keeps."""
    return Path(
        shutil.copy(workload(name), directory / f"{directory.name[-8:]}-a-long-program-name")
    )


def test_several_processes_are_recorded_until_the_last_has_ended(bpfprof):
    first, second = bpfprof.hold(workload("chain"), 50), bpfprof.hold(workload("chain"), 50)
    recorder = bpfprof.start_recording("-p", f"{first.pid},{second.pid}", "-x", first.pid)
    bpfprof.wait(first, status=0, input="x")
    capture = bpfprof.release(second, recorder)
    assert {event["pid"] for event in capture.events("sample")} == {first.pid, second.pid}
    assert capture.info["ending"] == "target_ended" and capture.info["processes"] == 2


def test_a_threads_id_means_its_process_with_a_note(bpfprof):
    target = bpfprof.hold(workload("threads"), "join", 20, "a", "b")
    tid = threads_of(target.pid)["a"]
    capture = bpfprof.release(target, bpfprof.start_recording("-p", tid))
    assert (
        capture.info["threads"] == 3
        and f"{tid} is a thread of process {target.pid}" in capture.recording.stderr
    )


def test_a_thread_of_another_process_is_refused(bpfprof):
    target, other = bpfprof.hold(workload("chain")), bpfprof.hold(workload("chain"))
    assert "is not a thread of" in bpfprof.run("-p", target.pid, "-t", other.pid, status=1).stderr


def test_by_name_even_past_15_characters_and_ignoring_zombies(bpfprof, directory):
    program = unique_copy(directory)
    zombie = bpfprof.spawn(program)
    wait_until(lambda: state_of(zombie.pid) == "Z")
    target = bpfprof.hold(program, 50)
    capture = bpfprof.release(target, bpfprof.start_recording("-n", program.name))
    assert {event["pid"] for event in capture.events("sample")} == {target.pid}


def test_a_name_with_several_matches_lists_them(bpfprof, directory):
    program = unique_copy(directory)
    targets = [bpfprof.hold(program, number) for number in (1, 2)]
    message = bpfprof.run("-n", program.name, status=1).stderr
    assert "2 processes match" in message and "choose with -p PID" in message
    assert all(re.search(rf"^ +{target.pid}  {directory}/", message, re.M) for target in targets)


def test_a_zombie_is_refused(bpfprof):
    zombie = bpfprof.spawn("true")
    wait_until(lambda: state_of(zombie.pid) == "Z")
    assert "it has exited" in bpfprof.run("-p", zombie.pid, status=1).stderr


def test_a_target_that_turns_zombie_ends_the_recording(bpfprof):
    target = bpfprof.hold(workload("chain"), 20)
    recorder = bpfprof.start_recording("-p", target.pid)
    target.stdin.close()
    bpfprof.wait(recorder, status=0)
    assert state_of(target.pid) == "Z" and bpfprof.capture().info["ending"] == "target_ended"


def has_pidfd(pid):
    try:
        return any("pidfd" in os.readlink(link) for link in Path(f"/proc/{pid}/fd").iterdir())
    except FileNotFoundError:
        return False


def test_a_target_that_exits_during_set_up_is_reported_as_that(bpfprof, directory):
    for _ in range(50):
        target = bpfprof.hold(workload("chain"))
        recorder = bpfprof.start("-p", target.pid)
        wait_until(
            lambda: len(os.listdir(f"/proc/{recorder.pid}/task")) > 1 and has_pidfd(recorder.pid)
        )
        recorder.send_signal(signal.SIGSTOP)
        wait_until(lambda: state_of(recorder.pid) == "T")
        in_time = "bpfprof-record" not in threads_of(recorder.pid)
        bpfprof.wait(target, input="x")
        recorder.send_signal(signal.SIGCONT)
        result = bpfprof.wait(recorder)
        if in_time:
            break
        (directory / "bpfprof.data").unlink(missing_ok=True)
    assert result.returncode == 1 and "exited while bpfprof was starting" in result.stderr
    assert not os.listdir(directory)


def untouched_facts(pid):
    status = Path(f"/proc/{pid}/status").read_text()
    return re.findall(
        r"^(?:State|TracerPid|SigPnd|ShdPnd|\w*voluntary_ctxt_switches):.*", status, re.M
    )


@pytest.mark.parametrize(
    "number",
    [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT],
    ids=lambda number: number.name,
)
def test_a_signal_ends_the_recording_and_the_target_is_never_even_woken(bpfprof, number):
    target = bpfprof.hold(workload("chain"))
    wait_until(
        lambda: state_of(target.pid) == "S"
        and "pipe" in Path(f"/proc/{target.pid}/wchan").read_text()
    )
    before = untouched_facts(target.pid)
    recorder = bpfprof.start_recording("-p", target.pid)
    recorder.send_signal(number)
    bpfprof.wait(recorder, status=0)
    assert bpfprof.capture().info["ending"] == "signal" and untouched_facts(target.pid) == before


def test_under_nohup_a_hang_up_ends_nothing(bpfprof):
    target = bpfprof.hold(workload("chain"), 50)
    recorder = bpfprof.start_recording(
        "-p", target.pid, preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN)
    )
    recorder.send_signal(signal.SIGHUP)
    assert bpfprof.release(target, recorder).info["ending"] == "target_ended"


def test_after_sigkill_nothing_stays_loaded_and_the_capture_opens(bpfprof):
    target = bpfprof.spawn(workload("chain"), 600000)
    recorder = bpfprof.start_recording("-p", target.pid)
    loaded = bpf_objects_of(recorder.pid)
    assert len(loaded) > 10 and all(bpf_object_exists(*found) for found in loaded)
    wait_until(lambda: "leaf" in bpfprof.run("report", status=0).stdout)
    recorder.kill()
    wait_until(lambda: not any(bpf_object_exists(*found) for found in loaded))
    assert is_alive(target.pid) and "no end block" in bpfprof.run("report", status=0).stderr
    assert any(stack.has("main", "outer", "middle", "leaf") for stack in bpfprof.capture().stacks())


def test_2000_threads_with_256_descriptors_and_64_kib_of_locked_memory(bpfprof):
    def low_limits():
        resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))
        resource.setrlimit(resource.RLIMIT_MEMLOCK, (65536, 65536))

    target = bpfprof.hold(workload("hung"), 2000)
    tasks = os.listdir(f"/proc/{target.pid}/task")
    wait_until(lambda: all(state_of(tid) == "S" for tid in tasks))
    capture = bpfprof.record("-p", target.pid, "-d", "100ms", preexec_fn=low_limits)
    assert capture.info["threads"] == 2001 and not any(capture.info["lost"].values())
    assert capture.info["stacks"]["sleeps"]["whole"] == 2001
    assert len(capture.stacks_in("take_lock", "--view", "wait")) == 1


def test_sleeping_stacks_that_together_exceed_the_ring_are_all_whole(bpfprof):
    target = bpfprof.hold(workload("hung"), 150, 100_000)
    tasks = os.listdir(f"/proc/{target.pid}/task")
    wait_until(lambda: all(state_of(tid) == "S" for tid in tasks))
    assert bpfprof.record("-p", target.pid, "-d", "10ms").info["stacks"]["sleeps"]["whole"] == 151


def shared_memory_in_use(pid):
    return re.search(r"^RssShmem:.*", Path(f"/proc/{pid}/status").read_text(), re.M)[0]


def test_attach_touches_no_memory_beyond_a_sleeping_stack(bpfprof):
    target = bpfprof.hold(workload("coroutine"))
    wait_until(lambda: state_of(target.pid) == "S")
    before = shared_memory_in_use(target.pid)
    capture = bpfprof.record("-p", target.pid, "-d", "10ms")
    (parked,) = capture.stacks_in("parked", "--view", "wait")
    assert not parked.cut and shared_memory_in_use(target.pid) == before


def test_more_libraries_than_descriptors(bpfprof, directory):
    for number in range(300):
        shutil.copy(workload("alpha.so"), directory / f"{number}.so")
    preloaded = " ".join(f"./{number}.so" for number in range(300))
    capture = bpfprof.record(
        "--",
        "env",
        f"LD_PRELOAD={preloaded}",
        workload("plugin_host"),
        300,
        "./299.so",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (128, 128)),
    )
    assert any(
        not stack.cut and stack.has("take_turn", "run", "alpha_work") for stack in capture.stacks()
    )
    assert "warning" not in capture.recording.stderr
