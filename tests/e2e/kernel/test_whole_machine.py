"""What needs a machine of its own: -a, cgroups, CPU hotplug, PID reuse and sysctls."""
import os
import signal
from pathlib import Path

import pytest

from harness import is_alive, wait_until, workload

pytestmark = pytest.mark.guest
CHAIN = ("main", "outer", "middle", "leaf")


def stop(bpfprof, recorder):
    recorder.send_signal(signal.SIGINT)
    return bpfprof.capture(recording=bpfprof.wait(recorder, status=0))


def test_the_whole_machine_has_old_new_and_kernel_tasks(bpfprof):
    old = bpfprof.hold(workload("chain"), 200)
    recorder = bpfprof.start_recording("-a")
    # The start waits only so long for the recorder to read every process's mappings.
    wait_until(
        lambda: "chain;_start" in bpfprof.run("export", "-f", "folded", "--view", "wait").stdout
    )
    bpfprof.wait(old, status=0, input="x")
    bpfprof.wait(bpfprof.spawn(workload("split"), 200), status=0)
    capture = stop(bpfprof, recorder)
    capture.assert_whole_through(*CHAIN)
    capture.assert_whole_through("main", "sixty")
    assert any(
        s.thread == "kthreadd" and not s.cut and not s.user
        for s in capture.stacks("--view", "wait")
    )
    assert not any(stack.thread.startswith("swapper") for stack in capture.stacks())
    assert " ksoftirqd/0\n" in capture.read("report", "--show", "processes", "--top", 1000)


def test_the_whole_machine_is_refused_without_privilege(nobody):
    assert "BPF needs CAP_BPF and CAP_PERFMON" in nobody.run("-a", status=1).stderr


@pytest.fixture
def cgroup(directory):
    path = Path("/sys/fs/cgroup") / directory.name
    (path / "below").mkdir(parents=True)
    return path


def move(process, cgroup):
    (cgroup / "cgroup.procs").write_text(str(process.pid))


def test_a_cgroup_covers_those_below_it_and_follows_moves(bpfprof, cgroup):
    inside, entering, leaving, outside = (bpfprof.hold(workload("chain"), 100) for _ in range(4))
    move(inside, cgroup / "below")
    move(leaving, cgroup)
    recorder = bpfprof.start_recording("--cgroup", cgroup.name)
    move(entering, cgroup)
    move(leaving, cgroup.parent)
    for process in (inside, entering, leaving, outside):
        bpfprof.wait(process, status=0, input="x")
    born = bpfprof.spawn(
        "sh", "-c", f"echo $$ >{cgroup}/cgroup.procs; {workload('split')} 100; true"
    )
    bpfprof.wait(born, status=0)
    capture = stop(bpfprof, recorder)
    assert {event["pid"] for event in capture.events("sample", thread="chain")} == {
        inside.pid,
        entering.pid,
    }
    capture.assert_whole_through(*CHAIN)
    capture.assert_whole_through("main", "sixty")


def test_an_empty_cgroup_is_explained(bpfprof, cgroup):
    assert (
        "no process was in cgroup" in bpfprof.run("--cgroup", cgroup, "-d", "50ms", status=0).stderr
    )


def test_an_unrelated_process_with_a_reused_pid_is_never_followed(bpfprof):
    keeper, first = bpfprof.hold(workload("chain")), bpfprof.hold(workload("chain"), 50)
    recorder = bpfprof.start_recording("-p", f"{keeper.pid},{first.pid}")
    bpfprof.wait(first, status=0, input="x")
    unrelated = None
    while not unrelated or unrelated.pid != first.pid:
        Path("/proc/sys/kernel/ns_last_pid").write_text(str(first.pid - 1))
        unrelated = bpfprof.spawn(workload("split"), 200)
        bpfprof.wait(unrelated, status=0)
    capture = bpfprof.release(keeper, recorder)
    assert {event["thread"] for event in capture.all_events if "thread" in event} == {"chain"}
    assert capture.events("sample", pid=first.pid)


def hot_pluggable_cpus():
    """CPU 0 too, where the kernel lets it go."""
    return sorted(
        int(path.parent.name[3:]) for path in Path("/sys/devices/system/cpu").glob("cpu*/online")
    )[:2]


@pytest.mark.parametrize("cpu", hot_pluggable_cpus())
def test_an_offline_cpu(bpfprof, nobody, set_online, cpu):
    set_online(cpu, False)
    for user in (bpfprof, nobody):
        capture = user.record("--", user.copy("chain"), 100)
        capture.assert_whole_through(*CHAIN)
        assert cpu not in {event["cpu"] for event in capture.events("sample")}
        capture.path.unlink()


@pytest.mark.parametrize("online_at_first", [False, True])
def test_a_cpu_that_comes_online_is_sampled_and_mentioned(bpfprof, set_online, online_at_first):
    set_online(1, online_at_first)
    target = bpfprof.hold(workload("chain"), 200)
    recorder = bpfprof.start_recording("-p", target.pid)
    set_online(1, False)
    set_online(1, True)
    assert "CPU 1 came online" in recorder.stderr.readline()
    os.sched_setaffinity(target.pid, {1})
    capture = bpfprof.release(target, recorder)
    capture.assert_whole_through(*CHAIN)
    assert {event["cpu"] for event in capture.events("sample")} == {1}


@pytest.mark.parametrize(
    "capabilities", [(), ("bpf", "perfmon", "sys_ptrace")], ids=["no privilege", "capabilities"]
)
@pytest.mark.parametrize("level", [3, 4])
def test_a_paranoid_kernel_gets_the_exact_fix(nobody, sysctl, directory, level, capabilities):
    sysctl("kernel.perf_event_paranoid", level)
    nobody.become_nobody(*capabilities)
    result = nobody.run("--", "touch", "ran")
    # Debian's patch lets CAP_PERFMON through on some kernels, and not on others.
    if capabilities and result.returncode == 0:
        assert nobody.capture().info["stacks_finished_in_user_space"]
        return
    assert result.returncode == 125 and not (directory / "ran").exists()
    assert f"perf_event_paranoid is {level}" in result.stderr
    assert "sudo sysctl kernel.perf_event_paranoid=2" in result.stderr


def test_root_records_on_a_paranoid_kernel(bpfprof, sysctl):
    sysctl("kernel.perf_event_paranoid", 4)
    bpfprof.record("--", workload("chain"), 100).assert_whole_through(*CHAIN)


def test_a_rate_above_the_kernels_limit_is_refused_with_the_fix(bpfprof, sysctl):
    sysctl("kernel.perf_cpu_time_max_percent", 25)
    sysctl("kernel.perf_event_max_sample_rate", 500)
    target = bpfprof.hold(workload("chain"))
    assert (
        "sudo sysctl kernel.perf_event_max_sample_rate=999"
        in bpfprof.run("-p", target.pid, status=1).stderr
    )
    assert is_alive(target.pid)


@pytest.mark.parametrize(
    "name, value", [("kernel.kptr_restrict", 2), ("kernel.perf_event_max_stack", 0)]
)
def test_refused_kernel_frames_leave_user_space_and_a_warning(bpfprof, sysctl, name, value):
    sysctl(name, value)
    capture = bpfprof.record("--", workload("chain"), 100)
    capture.assert_whole_through(*CHAIN)
    assert (
        "recording user space only" in capture.recording.stderr and name in capture.recording.stderr
    )
    assert not capture.info["has_kernel_stacks"]


def test_a_kernel_stack_past_the_kernels_limit_is_marked(bpfprof, sysctl):
    sysctl("kernel.perf_event_max_stack", 6)
    capture = bpfprof.record("--", "sleep", "0.05")
    assert all(
        event["cut"] == "too_deep" for event in capture.events("switch_out", state="sleeping")
    )
    assert capture.info["stacks"]["sleeps"]["too_deep"]


@pytest.mark.last
def test_lockdown_is_named(bpfprof):
    Path("/sys/kernel/security/lockdown").write_text("confidentiality")
    assert "lockdown=integrity" in bpfprof.run("-a", status=1).stderr
    capture = bpfprof.record("--", workload("chain"), 100)
    capture.assert_whole_through(*CHAIN)
    assert "lockdown" in capture.recording.stderr
