"""Counts agree with the kernel's own accounts, and with how the workloads are built."""
import re

import pytest

from harness import weight, workload


@pytest.mark.host
@pytest.mark.quiet
def test_samples_times_period_is_the_cpu_time(bpfprof):
    capture = bpfprof.record("--", workload("scenes"), "contend", 1, 1000, env={"TASK_CLOCK": "1"})
    info = capture.info
    rusage_ns = info["rusage_user_ns"] + info["rusage_system_ns"]
    assert info["cpu_ns"] == info["samples"] * info["period_ns"]
    assert rusage_ns == pytest.approx(1e9, rel=0.02)
    # The two differ by what a hypervisor steals, and the clock may or may not tick in that time.
    task_clock_ns = int(re.search(r"running=(\d+)", capture.recording.stdout)[1])
    assert 0.98 * rusage_ns <= info["cpu_ns"] <= 1.02 * task_clock_ns


@pytest.mark.host
@pytest.mark.quiet
def test_a_60_30_10_split(bpfprof):
    stacks = bpfprof.record("-F", 4999, "--", workload("split"), 1500).stacks_in("work")
    for function, share in [("sixty", 60), ("thirty", 30), ("ten", 10)]:
        measured = 100 * weight(s for s in stacks if s.has(function, "work")) / weight(stacks)
        assert measured == pytest.approx(share, abs=2)


@pytest.mark.host
@pytest.mark.quiet
def test_nothing_is_lost_at_10_khz(bpfprof):
    info = bpfprof.record("-F", 10000, "--", workload("threads"), "join", 500, "a", "b").info
    assert info["period_ns"] == 100_000 and info["samples"] > 5000
    assert not any(info["lost"].values())


def test_switch_counts_agree_with_rusage(bpfprof):
    info = bpfprof.record("--", workload("ping_pong"), 1000).info
    counted = info["rusage_voluntary_switches"] + info["rusage_involuntary_switches"]
    assert counted >= 2000
    # rusage also holds the few switches of the command before its exec.
    assert info["switches"] == pytest.approx(counted, rel=0.02)
    assert info["preemptions"] == pytest.approx(info["rusage_involuntary_switches"], abs=40)


def test_events_are_in_time_order_and_switches_alternate(bpfprof):
    capture = bpfprof.record("--", workload("handoff"), "pipe", 30)
    events = capture.all_events
    assert [event["time_ns"] for event in events] == sorted(event["time_ns"] for event in events)
    for tid in {event["tid"] for event in events if event["type"] == "begin"}:
        assert capture.count_alternating_switches(tid) >= 58
