"""Sleeps and wakers have stacks, and an interrupt is never blamed on a thread."""
import os
import re

import pytest

from harness import state_of, threads_of, wait_until, weight, workload

pytestmark = pytest.mark.architecture


def functions(event):
    return [frame["function"] for frame in event["stack"]]


def sleeps_and_their_wakes(capture, thread, function):
    """Each sleep of the thread below the function, with the wake-up that ended it."""
    (renamed,) = capture.events("rename", thread=thread)
    pairs, sleep, wake = [], None, None
    for event in capture.all_events:
        if event.get("tid") != renamed["tid"]:
            continue
        if event["type"] == "switch_out" and event["state"] == "sleeping":
            sleep = event
        elif event["type"] == "wake":
            wake = event
        elif event["type"] == "switch_in":
            if sleep and function in functions(sleep):
                pairs.append((sleep, wake))
            sleep = wake = None
    return pairs


@pytest.mark.parametrize("channel, source", [("pipe", "thread"), ("tcp", "thread_softirq")])
def test_each_wait_has_its_stack_and_its_wakers(bpfprof, channel, source):
    capture = bpfprof.record("--", workload("handoff"), channel, 25)
    pairs = sleeps_and_their_wakes(capture, "consumer", "receive")
    assert len(pairs) == 25
    for sleep, wake in pairs:
        assert not sleep["cut"] and sleep["syscall"] is not None
        # A busy kernel may leave a packet to its softirq thread, and then no sender is to blame.
        if channel == "tcp" and wake["source"] == "interrupt":
            continue
        assert wake["source"] == source and wake["waker"]["thread"] == "producer"
        assert not wake["cut"] and functions(wake)[functions(wake).index("deliver") + 1] == "main"
    assert any(wake["source"] == source for _, wake in pairs)


def test_a_timer_is_not_blamed_on_the_thread_that_it_interrupts(bpfprof):
    busy_and_napping = f"{workload('chain')} 60000 & {workload('handoff')} pipe 30; kill $!; wait"
    capture = bpfprof.record("--", "taskset", "-c", "0", "sh", "-c", busy_and_napping)
    pairs = sleeps_and_their_wakes(capture, "producer", "nap")
    assert len(pairs) >= 25
    for _, wake in pairs:
        assert wake["source"] == "timer" and wake["waker"] is None
        assert all(frame["kernel"] for frame in wake["stack"])


def test_a_waker_outside_the_target_is_named_but_its_stack_is_not_taken(bpfprof):
    target = bpfprof.hold(workload("chain"))
    wait_until(lambda: state_of(target.pid) == "S")
    wake = bpfprof.attach(target).events("wake")[0]
    assert wake["waker"]["outside"] and wake["waker"]["pid"] == os.getpid()
    assert wake["stack"] and all(frame["kernel"] for frame in wake["stack"])


def test_folded_waits_are_microseconds_with_the_waker_after_two_dashes(bpfprof):
    capture = bpfprof.record("--", workload("handoff"), "pipe", 25)
    woken = [
        s
        for s in capture.stacks_in("receive", "--view", "wait", "--wakers")
        if "deliver" in s.waker
    ]
    assert all(
        s.waker[s.waker.index("deliver") + 1] == "main" and s.waker[-1] == "producer" for s in woken
    )
    naps = capture.stacks_in("nap", "--view", "wait")
    assert woken and 25 * 2000 * 0.9 <= weight(naps) <= capture.info["wall_ns"] / 1000


def test_the_summary_names_the_kind_of_wait_and_the_waker(bpfprof):
    summary = bpfprof.record("--", workload("handoff"), "pipe", 100).recording.stderr
    assert re.search(
        r"pipe +read ← receive ← consumer\n"
        r" +woken by producer \(pid \d+\): write ← deliver ← main\n",
        summary,
    )
    assert re.search(r"sleep +usleep ← nap ← main\n", summary)


def test_a_child_that_ends_a_wait_is_shown_as_exiting(bpfprof):
    summary = bpfprof.record("--", "sh", "-c", "sleep 0.3; true").recording.stderr
    assert re.search(r"child +wait4 ← .*\n +woken by sleep \(pid \d+\): exit\n", summary)


def test_cpu_only_records_no_scheduler_events(bpfprof):
    capture = bpfprof.record("--cpu-only", "-c", f"{workload('chain')} 100; sleep 0.05")
    assert capture.info["samples"] and not capture.info["switches"] and not capture.info["wakes"]
    assert "--cpu-only" in bpfprof.run("export", "-f", "folded", "--view", "wait", status=0).stderr


def test_attaching_to_a_hung_process_shows_where_it_hangs(bpfprof):
    target = bpfprof.hold(workload("hung"), 1)
    wait_until(lambda: state_of(threads_of(target.pid).get("stuck")) == "S")
    capture = bpfprof.record("-p", target.pid, "-d", "300ms")
    (stuck,) = capture.stacks_in("take_lock", "--view", "wait")
    assert not stuck.cut and stuck.has("stuck", "take_lock") and stuck.weight >= 300_000
    assert re.search(r"lock +pthread_mutex_lock ← take_lock ← stuck", capture.recording.stderr)
    assert "warning" not in capture.recording.stderr
