"""Tasks that preempt one another in the middle of a BPF program: every count stays exact.

These bite in the guests with Debian's newest kernel. The workload counts what it does."""
import re

import pytest

from harness import IS_ARM, workload

pytestmark = [
    pytest.mark.scripts,
    pytest.mark.any_kernel,
    pytest.mark.newest_kernel,
    pytest.mark.preemption,
]

MARK = 0x5CA1AB1E
ROUNDS = {"syscall": 300, "call": 300, "write": 300, "thread": 300, "process": 60}
# The threads that work beside the main one.
WORKERS = 12


def run(bpfprof, script, work, threads, program=workload("preempted")):
    """What the workload counted, the numbers that the script printed, and its warnings."""
    command = f"{program} {work} {threads} {ROUNDS[work]}"
    result = bpfprof.run("-e", script, "-c", command, status=0)
    done, *numbers = map(int, result.stdout.split())
    return done, numbers, result.stderr


def checking(point, tid, mark):
    """Counts the workload's events, and those in which it gets another thread's argument."""
    return f"""
        global seen, wrong
        probe {point} {{ if ({mark} == {MARK}) {{ seen++; wrong += {tid} != tid() }} }}
        probe end {{ printdln(" ", seen, wrong) }}"""


@pytest.mark.parametrize("end", ["", ".return"])
def test_system_calls_are_exact(bpfprof, end):
    script = checking(f'process.syscall("getppid"){end}', "$arg1", "$arg2")
    done, numbers, warnings = run(bpfprof, script, "syscall", WORKERS)
    assert (numbers, warnings) == ([done, 0], "")


def test_system_calls_are_exact_without_tracefs(nobody):
    nobody.become_nobody("bpf", "perfmon", "sys_ptrace")
    script = checking('process.syscall("getppid")', "$arg1", "$arg2")
    done, numbers, warnings = run(nobody, script, "syscall", 1, nobody.copy("preempted"))
    assert (numbers, warnings) == ([done, 0], "")


def test_system_calls_are_exact_while_a_timer_empties_an_array(bpfprof):
    script = f"""
        global calls[20000], total
        probe process.syscall("getppid") {{ if ($arg2 == {MARK}) calls[$arg1]++ }}
        probe timer.ms(1), end {{ foreach (count = tid in calls) total += count; delete calls }}
        probe end {{ println(total) }}"""
    done, numbers, warnings = run(bpfprof, script, "syscall", WORKERS)
    assert (numbers, warnings) == ([done], "")


def test_user_probes_get_their_own_threads_arguments(bpfprof):
    script = checking('process.function("probed")', "long_arg(1)", "long_arg(2)")
    done, numbers, warnings = run(bpfprof, script, "call", WORKERS, bpfprof.copy("preempted"))
    assert (numbers, warnings) == ([done, 0], "")


def test_handlers_are_not_preempted_with_the_lock(bpfprof):
    script = """global n
        probe process.function("probed") { old = n; for (i = 0; i < 50; i++) ; n = old + 1 }
        probe end { println(n) }"""
    done, numbers, warnings = run(bpfprof, script, "call", 24, bpfprof.copy("preempted"))
    assert (numbers, warnings) == ([done], "")


WHOLE_MACHINE = {
    "tracepoint": ('kernel.trace("sys_enter")', "$regs->regs[1]" if IS_ARM else "$regs->si"),
    "fentry": ('kernel.function("vfs_write")', "$buf"),
    "fexit": ('kernel.function("vfs_write").return', "$buf"),
}


def count_writes(bpfprof, kind, threads):
    point, address = WHOLE_MACHINE[kind]
    script = f"""global n
        probe {point} {{ if ({address} == {MARK}) n++ }}
        probe end {{ println(n) }}"""
    return run(bpfprof, script, "write", threads)


@pytest.mark.guest
@pytest.mark.parametrize("kind", WHOLE_MACHINE)
def test_kernel_probes_are_exact(bpfprof, kind):
    done, numbers, _ = count_writes(bpfprof, kind, 1)
    assert numbers == [done]


@pytest.mark.guest
def test_events_that_the_kernel_still_skips_are_counted(bpfprof):
    done, (seen,), warnings = count_writes(bpfprof, "fentry", 40)
    found = re.search(r"the kernel skipped ([\d,]+) event", warnings)
    skipped = int(found[1].replace(",", "")) if found else 0
    # The workload writes its count, too.
    assert done - seen in (skipped, skipped - 1)


@pytest.mark.parametrize("work, kind", [("thread", "process.thread"), ("process", "process")])
def test_every_task_begins_and_ends(bpfprof, work, kind):
    script = f"""global begun, ended
        probe {kind}.begin {{ begun++ }}
        probe {kind}.end {{ ended++ }}
        probe end {{ printdln(" ", begun, ended) }}"""
    done, numbers, warnings = run(bpfprof, script, work, WORKERS)
    # A process begins at its fork, and again at its exec.
    expected = done + WORKERS if work == "thread" else 2 * done + 1
    assert (numbers, warnings) == ([expected, expected], "")


@pytest.mark.parametrize("work, change", [("thread", "rename"), ("process", "exec")])
def test_the_recorder_follows_every_task(bpfprof, work, change):
    capture = bpfprof.record("-q", "--", workload("preempted"), work, WORKERS, ROUNDS[work])
    done = int(capture.recording.stdout)
    assert not any(capture.info["lost"].values())
    assert len(capture.events("begin")) == len(capture.events("end")) == 1 + WORKERS + done
    assert len(capture.events(change)) == done
