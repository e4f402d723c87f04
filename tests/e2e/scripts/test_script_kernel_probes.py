"""Probes that see the whole machine."""
import collections
import os
import re
import subprocess

import pytest

from harness import workload
from scripting import run_script

pytestmark = [
    pytest.mark.guest,
    pytest.mark.scripts,
    pytest.mark.architecture,
    pytest.mark.newest_kernel,
]


def about_errands(bpfprof, script):
    """The workload's process id, and what the script printed."""
    lines = run_script(bpfprof, script, "-c", workload("errands"))
    (own,) = [line for line in lines if line.startswith("errands ")]
    return int(own.split()[1]), [line for line in lines if line != own]


def test_a_tracepoint_gives_its_arguments_and_their_members(bpfprof):
    script = """
        probe kernel.trace("signal:signal_generate") {
            if (pid() == target() && $sig == 10)
                printdln(" ", $$name, $task->tgid, kernel_string($task->comm), $sig,
                         $task == pid2task(pid()), @cast($task, "task_struct")->mm->owner->pid)
        }
    """
    pid, lines = about_errands(bpfprof, script)
    assert lines == 3 * [f"signal_generate {pid} errands 10 1 {pid}"]


# A script that asks for a register gets kprobes; any other gets fentry, where the kernel has it.
@pytest.mark.parametrize(
    "extra", ["", 'if (symname(addr()) != "vfs_write") error(symdata(addr()))']
)
def test_a_kernel_function_gives_its_parameters_at_both_ends(bpfprof, extra):
    script = f"""
        function mine(file) {{
            return d_name(@cast(file, "file")->f_path->dentry) == "errands.data"
        }}
        probe kernel.function("vfs_write") {{ if (mine($file)) println("first ", $count); {extra} }}
        probe kprobe.function("vfs_write") {{
            if (mine(pointer_arg(1))) println("second ", ulong_arg(3))
        }}
        probe kernel.function("vfs_read").return {{
            if (mine($file)) println(ppfunc(), " ", $count, " ", $return)
        }}
    """
    _, lines = about_errands(bpfprof, script)
    assert lines == 64 * ["first 4096", "second 4096"] + 32 * ["vfs_read 4096 4096"]


def test_kernel_stacks_are_keys_and_lead_to_the_system_call(bpfprof):
    script = """
        global stacks
        probe kernel.trace("signal_generate") {
            if (pid() == target() && $sig == 10) stacks[backtrace(), sprint_ubacktrace()]++
        }
        probe end {
            foreach ([kernel, user] in stacks) {
                print_stack(kernel); println(user, stacks[kernel, user])
            }
        }
    """
    _, lines = about_errands(bpfprof, script)
    names = re.findall(r"([\w.]+)\+0x", "\n".join(lines))
    assert re.fullmatch(r" 0xffff\w+ : \w*send_signal\w*\+0x\w+/0x\w+ \[kernel\]", lines[0])
    assert any(name.endswith("sys_kill") for name in names)
    assert "kill" in names and names[-1] == "_start" and lines[-1] == "3"


def test_a_modules_functions_can_be_probed(bpfprof):
    if not os.path.exists("/sys/module/loop"):
        subprocess.run(["insmod", "/modules/loop.ko"], check=True)
    script = """
        probe module("loop").function("lo_release") {
            println(pp(), " ", kernel_string($disk->disk_name), " ",
                    @cast($disk->private_data, "loop_device", "loop")->lo_number)
        }
    """
    lines = run_script(bpfprof, script, "-c", "cat /dev/loop3")
    assert lines == ['module("loop").function("lo_release") loop3 3']


def test_clocks_and_counters_fire_in_the_interrupted_task(bpfprof):
    script = """
        probe timer.profile {
            if (pid() == target() && user_mode()) println("user ", umodname(uaddr()))
        }
        probe perf.sw.context_switches.sample(1) {
            if (pid() == target()) println("switch ", user_mode())
        }
    """
    _, lines = about_errands(bpfprof, script)
    counts = collections.Counter(lines)
    assert counts[f"user {workload('errands')}"] and counts["switch 0"] >= 3
    assert not counts["switch 1"]


def test_returns_that_a_kprobe_misses_are_counted(bpfprof):
    """More calls are under way than a kretprobe follows. Older kernels do not tell."""
    script = """global n
        probe kernel.function("hrtimer_nanosleep").return { n += execname() == "sleep"; addr() }
        probe end { println(n) }"""
    result = bpfprof.run("-e", script, "-c", 30 * "sleep 3 & " + "wait", status=0)
    found = re.search(r"skipped (\d+) returns", result.stderr)
    assert int(result.stdout) < 30
    if tuple(map(int, re.findall(r"\d+", os.uname().release)[:2])) >= (6, 7):
        assert int(result.stdout) + int(found[1]) >= 30
