"""CPUs are spread over rings, and the rings merge into one stream that keeps cause before effect.

On up to eight CPUs there is one ring, so scripts/test also runs this in a guest with more: once
with the CPUs' own queues, and once with a coarse clock, which leaves every record to the rings."""
import contextlib
import itertools
import math
import os
import re
import time
from pathlib import Path

import pytest

from harness import workload

pytestmark = [pytest.mark.any_kernel, pytest.mark.many_cpus]

LAPS = 40
CPUS = os.sched_getaffinity(0)
RING = r"map_type:\t27\n"
# No other map has values of a little over 256 KiB.
QUEUES = r"value_size:\t26\d{4}"


def count_maps(pid, pattern):
    count = 0
    for path in Path(f"/proc/{pid}/fdinfo").iterdir():
        with contextlib.suppress(FileNotFoundError):
            count += bool(re.search(pattern, path.read_text()))
    return count


def assert_has_queues(pid):
    """One for each number up to the last online CPU's."""
    last = re.findall(r"\d+", Path("/sys/devices/system/cpu/online").read_text())[-1]
    has_fine_clock = time.clock_getres(time.CLOCK_MONOTONIC) < 1e-6
    assert count_maps(pid, rf"{QUEUES}\nmax_entries:\t{int(last) + 1}\n") == has_fine_clock


def has_frame(event, function):
    return not event["cut"] and any(frame["function"] == function for frame in event["stack"])


def rank_of(task):
    return int(task["thread"].removeprefix("runner "))


def test_a_baton_passed_round_all_cpus_is_seen_in_order(bpfprof):
    target = bpfprof.hold(workload("relay"), LAPS)
    recorder = bpfprof.start_recording("-p", target.pid, "-F", 99)
    online = os.sysconf("SC_NPROCESSORS_ONLN")
    assert count_maps(recorder.pid, RING) == math.ceil(online / 8)
    assert_has_queues(recorder.pid)
    capture = bpfprof.release(target, recorder)
    assert not any(capture.info["lost"].values())

    runners = max(len(CPUS), 3)
    passes = [wake for wake in capture.events("wake") if has_frame(wake, "pass_baton")]
    assert {wake["cpu"] for wake in passes} == CPUS
    assert all(rank_of(wake) == (rank_of(wake["waker"]) + 1) % runners for wake in passes)
    # A runner that has not fallen asleep yet needs no wake-up; one out of order would add a lap.
    ranks = [rank_of(wake["waker"]) for wake in passes]
    assert sum(later <= earlier for earlier, later in itertools.pairwise(ranks)) < LAPS
    sleeps = [
        e for e in capture.events("switch_out", state="sleeping") if has_frame(e, "take_baton")
    ]
    assert len(passes) >= len(sleeps) > LAPS * runners / 4

    for tid in {wake["tid"] for wake in passes}:
        kinds = [e["type"] for e in capture.all_events if e.get("tid") == tid]
        assert kinds[0] == "begin"
        assert capture.count_alternating_switches(tid)


def test_a_script_gets_user_stacks_from_every_cpu(bpfprof):
    script = """global seen
        probe syscall.write { if (execname() =~ "runner") seen[cpu(), ubacktrace()]++ }
        probe end {
            foreach ([on, stack] in seen)
                printf("%d %d\\n", on, isinstr(sprint_ustack(stack), "pass_baton"))
        }"""
    output = bpfprof.run("-e", script, "-c", f"{workload('relay')} 3", status=0).stdout
    assert set(output.splitlines()) == {f"{cpu} 1" for cpu in CPUS}


@pytest.mark.guest
def test_the_cpus_after_an_offline_one_have_queues(bpfprof, set_online):
    set_online(1, False)
    target = bpfprof.hold(workload("chain"), 1)
    recorder = bpfprof.start_recording("-p", target.pid, "-F", 99)
    assert_has_queues(recorder.pid)
    bpfprof.release(target, recorder)
