"""CPUs are spread over rings, and the rings merge into one stream that keeps cause before effect.

On up to eight CPUs there is one ring, so scripts/test also runs this in a guest with more."""
import contextlib
import itertools
import math
import os
from pathlib import Path

from harness import workload

LAPS = 40
CPUS = os.sched_getaffinity(0)
BPF_MAP_TYPE_RINGBUF = 27


def rings_of(pid):
    count = 0
    for path in Path(f"/proc/{pid}/fdinfo").iterdir():
        with contextlib.suppress(FileNotFoundError):
            count += f"map_type:\t{BPF_MAP_TYPE_RINGBUF}\n" in path.read_text()
    return count


def has_frame(event, function):
    return not event["cut"] and any(frame["function"] == function for frame in event["stack"])


def rank_of(task):
    return int(task["thread"].removeprefix("runner "))


def test_a_baton_passed_round_all_cpus_is_seen_in_order(bpfprof):
    target = bpfprof.hold(workload("relay"), LAPS)
    recorder = bpfprof.start_recording("-p", target.pid, "-F", 99)
    assert rings_of(recorder.pid) == math.ceil(os.sysconf("SC_NPROCESSORS_ONLN") / 8)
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
        switches = [kind for kind in kinds if kind.startswith("switch_")]
        assert kinds[0] == "begin"
        assert all(earlier != later for earlier, later in itertools.pairwise(switches))


def test_a_script_gets_user_stacks_from_every_cpu(bpfprof):
    script = """global seen
        probe syscall.write { if (execname() =~ "runner") seen[cpu(), ubacktrace()]++ }
        probe end {
            foreach ([on, stack] in seen)
                printf("%d %d\\n", on, isinstr(sprint_ustack(stack), "pass_baton"))
        }"""
    output = bpfprof.run("-e", script, "-c", f"{workload('relay')} 3", status=0).stdout
    assert set(output.splitlines()) == {f"{cpu} 1" for cpu in CPUS}
