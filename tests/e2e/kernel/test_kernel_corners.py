"""Where kernels and machines differ: 32-bit calls, losses, freezers, clocks and hybrid CPUs."""
import os
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest

from harness import IS_ARM, children_of, is_alive, state_of, threads_of, wait_until, workload
from scripting import run_script, start_script, stop

pytestmark = [pytest.mark.scripts, pytest.mark.newest_kernel]

HOUR_NS = 3600 * 10**9
MS = 10**6

if not IS_ARM:

    def test_script_a_32_bit_call_does_not_fire_the_probe_with_its_number(bpfprof):
        script = """probe process.syscall("writev") { println("writev") }
                    probe process.syscall("writev").return { println($return) }
                    probe process.syscall { if ($syscall == 168) println("swapoff") }"""
        result = bpfprof.run("-e", script, "-c", workload("old_syscall"), status=0)
        assert result.stdout == "writev\n0\n" and "32-bit system calls were made" in result.stderr

    def test_a_wait_in_a_32_bit_call_has_no_64_bit_number(bpfprof):
        capture = bpfprof.record("--", workload("old_syscall"))
        (wait,) = [
            event
            for event in capture.events("switch_out", state="sleeping")
            if "call_32_bit" in [frame["function"] for frame in event["stack"]]
        ]
        assert wait.get("syscall") is None

    @pytest.mark.parametrize("name, expected", [("spin_i386", "1"), ("hammer", "0")])
    def test_script_probing_32bit_app(bpfprof, name, expected):
        script = "probe process.begin, process.end { println(probing_32bit_app()) }"
        assert run_script(bpfprof, script, "-c", f"{workload(name)} 1 1") == [expected] * 2

    def test_script_probing_32bit_app_is_about_the_task_that_begins(bpfprof):
        target = bpfprof.spawn(workload("spin_i386"))
        target.send_signal(signal.SIGSTOP)
        script = "probe process.begin { println(probing_32bit_app()); exit() }"
        assert run_script(bpfprof, script, "-x", target.pid) == ["1"]


@pytest.mark.host
def test_a_lost_switch_counts_once(bpfprof):
    """Each switch of the ping-pong is from one of its threads to the other."""
    held = bpfprof.start_recording("--", workload("ping_pong"), 100_000, env={"HOLD": "1"})
    assert held.stdout.readline() == "ready\n"
    (command,) = [pid for pid in children_of(held.pid) if "ping_pong" in threads_of(pid)]
    held.send_signal(signal.SIGSTOP)
    held.stdin.write("x")
    held.stdin.flush()
    wait_until(lambda: not is_alive(command))
    held.send_signal(signal.SIGCONT)
    info = bpfprof.capture(recording=bpfprof.wait(held, status=0)).info
    made = info["rusage_voluntary_switches"] + info["rusage_involuntary_switches"]
    assert info["lost"]["switches"] > made / 2
    assert info["switches"] + info["lost"]["switches"] == pytest.approx(made, abs=50)


@pytest.fixture(params=["v1", "v2"])
def freezer(request, directory):
    """Takes a process id, and whether to freeze it."""
    if request.param == "v1":
        subprocess.run(["mount", "-t", "cgroup", "-o", "freezer", "none", directory], check=True)
        root, switch, words = directory, "freezer.state", ("THAWED", "FROZEN")
    else:
        root, switch, words = Path("/sys/fs/cgroup"), "cgroup.freeze", "01"
    group = root / directory.name
    group.mkdir()

    def change(pid, frozen):
        (group / "cgroup.procs").write_text(str(pid))
        (group / switch).write_text(words[frozen])

    yield change
    (group / switch).write_text(words[False])
    if request.param == "v1":
        subprocess.run(["umount", "-l", directory], check=True)


@pytest.mark.guest
@pytest.mark.parametrize("before_attaching", [False, True])
def test_a_frozen_thread_is_stopped_and_not_asleep(shared, freezer, before_attaching):
    target = shared.spawn("sh", "-c", "echo ready; while :; do :; done")
    target.stdout.readline()

    def freeze():
        freezer(target.pid, True)
        wait_until(lambda: state_of(target.pid) != "R")

    if before_attaching:
        freeze()
    recorder = shared.start_recording("-p", target.pid)
    freeze()
    time.sleep(0.3)
    freezer(target.pid, False)
    target.kill()
    capture = shared.capture(recording=shared.wait(recorder, status=0))
    assert capture.events("begin" if before_attaching else "switch_out", state="stopped")
    long_kinds = {wait["kind"] for wait in capture.report()["waits"] if wait["max_ns"] >= 300 * MS}
    assert long_kinds - {"queued", "preempted"} == {"stopped"}


@pytest.fixture
def step_clock():
    """To programs, the end of a suspend is such a step too."""
    steps = []

    def step(ns):
        time.clock_settime_ns(time.CLOCK_REALTIME, time.time_ns() + ns)
        steps.append(ns)

    yield step
    step(-sum(steps))


@pytest.mark.guest
def test_script_time_of_day_follows_a_step(bpfprof, step_clock):
    script = """probe process.syscall("getppid"), end { println(gettimeofday_ns()) }"""
    target = bpfprof.hold(workload("hammer"), 1, 1)
    tracer = start_script(bpfprof, script, "-x", target.pid)
    step_clock(HOUR_NS)
    before = time.time_ns()
    bpfprof.wait(target, status=0, input="x")
    in_event, at_end = map(int, stop(bpfprof, tracer))
    assert before <= in_event <= at_end <= time.time_ns()


def unix_offset(capture):
    return capture.info["start_unix_ns"] - capture.info["start_ns"]


@pytest.mark.guest
@pytest.mark.parametrize("mode", ["--rotate", "--flight"])
def test_later_captures_are_dated_by_the_stepped_clock(bpfprof, directory, step_clock, mode):
    target = bpfprof.hold(workload("chain"))
    recorder = bpfprof.start(mode, "500ms", "-p", target.pid)
    if mode == "--flight":
        recorder.stderr.readline()
    else:
        wait_until((directory / "bpfprof.data.1").exists)
    step_clock(-HOUR_NS)
    while "the wall clock jumped" not in (line := recorder.stderr.readline()):
        assert line
    assert float(re.search(r"by (\S+) s", line)[1]) == pytest.approx(-3600, abs=0.1)
    number = len(list(directory.glob("bpfprof.data.[0-9]*"))) + (2 if mode == "--rotate" else 1)
    if mode == "--flight":
        recorder.send_signal(signal.SIGUSR2)
    wait_until((directory / f"bpfprof.data.{number}").exists)
    recorder.terminate()
    bpfprof.wait(recorder, status=0)
    assert unix_offset(bpfprof.capture(f"bpfprof.data.{number}")) == pytest.approx(
        time.time_ns() - time.monotonic_ns(), abs=100 * MS
    )


@pytest.mark.host
@pytest.mark.parametrize("other_type, status", [(1, 0), (2**20, 1)])
def test_script_raw_events_use_each_cpus_own_pmu(bpfprof, directory, other_type, status):
    """The software PMU stands in for a kind of core, and its event 2 is a page fault."""
    last = os.cpu_count() - 1
    for name, cpus, number in [("cpu_core", "0", 1), ("cpu_atom", f"4096,1-{last}", other_type)]:
        (directory / "pmus" / name).mkdir(parents=True)
        (directory / "pmus" / name / "cpus").write_text(f"{cpus}\n")
        (directory / "pmus" / name / "type").write_text(f"{number}\n")
    hybrid = 'mount --bind pmus /sys/bus/event_source/devices && exec "$@"'
    script = "probe perf.type(4).config(2).sample(1).process { println(cpu()) }"
    command = f"{workload('hammer')} {last + 1} 1"
    under = ["unshare", "-m", "sh", "-c", hybrid, "sh"]
    result = bpfprof.run("-e", script, "-c", command, under=under, status=status if last else 0)
    assert result.stdout or "cannot sample that event" in result.stderr


def test_the_programs_load_without_cap_sys_admin(nobody):
    """libbpf 1.1 needs it to search the modules' BTF for a type or a kfunc that vmlinux lacks."""
    nobody.become_nobody("bpf", "perfmon", "sys_ptrace")
    assert nobody.record("--", "sleep", "0.05").events("wake")
    script = 'probe process.end { println("ended") }'
    assert nobody.run("-e", script, "-c", "true", status=0).stdout == "ended\n"
