"""A user probe is in the target alone, follows its children, and comes out when the script ends."""
import fcntl
import os
import signal
import termios
import time

import pytest

from harness import IN_GUEST, NOBODY, children_of, compile_workload, need, output_of
from harness import state_of, wait_until
from scripting import refusal, run_script, start_script, stop, watch_to_the_end

pytestmark = [pytest.mark.scripts, pytest.mark.architecture, pytest.mark.newest_kernel]

COUNT = 'global n; probe process.function("marked") { n++ } probe end { println(n) }'
KERNEL = tuple(map(int, os.uname().release.split(".")[:2]))
HAS_LINKS = KERNEL >= (6, 10)


@pytest.fixture
def family(bpfprof):
    return bpfprof.copy("family")


def look_at(watcher):
    watcher.stdin.write("x")
    watcher.stdin.flush()
    return watcher.stdout.readline().strip()


def definitions():
    script = "mount -t tracefs none /sys/kernel/tracing && cat /sys/kernel/tracing/uprobe_events"
    return output_of("unshare", "-m", "sh", "-c", script)


def pending_bytes(pipe):
    return int.from_bytes(fcntl.ioctl(pipe, termios.FIONREAD, bytes(4)), "little")


@pytest.mark.parametrize("way", ["-c", "-x", "--no-children", "pid"])
def test_no_other_process_gets_a_breakpoint(bpfprof, family, way):
    earlier = bpfprof.spawn(family, "watch")
    assert look_at(earlier) == "clean clean"
    script = COUNT
    if way == "-c":
        recorder = target = start_script(bpfprof, script, "-c", f"{family} watch")
    else:
        target = bpfprof.spawn(family, "watch")
        assert look_at(target) == "clean clean"
        options = {"-x": ["-x", target.pid], "pid": []}.get(way, ["-x", target.pid, way])
        script = script if options else script.replace("process.", f"process({target.pid}).")
        recorder = start_script(bpfprof, script, *options)
    assert look_at(target) == "probed probed"
    assert look_at(earlier) == "clean clean"
    assert output_of(family, "look") == "clean clean\n"
    assert stop(bpfprof, recorder) == ["1"]


def test_a_child_that_is_left_out_loses_its_copy_of_a_breakpoint(bpfprof, family):
    lines = run_script(bpfprof, COUNT, "-c", f"{family} fork", "--no-children")
    assert lines == ["probed clean", "0"]


@pytest.mark.parametrize("attached", [False, True])
def test_every_call_of_every_descendant_is_seen(bpfprof, family, attached):
    generations = 3 if IN_GUEST else 6
    if attached:
        target = bpfprof.hold(family, "tree", generations)
        recorder = start_script(bpfprof, COUNT, "-x", target.pid)
        bpfprof.wait(target, status=0, input="x")
        recorder.send_signal(signal.SIGINT)
    else:
        recorder = bpfprof.start("-e", COUNT, "-c", f"{family} tree {generations}")
    result = bpfprof.wait(recorder, status=0)
    assert int(result.stdout) == 2 ** (generations + 3) - 5
    # Before Linux 6.12, a child on another CPU may outrun the thread that secures its probes.
    assert result.stderr == "" or (KERNEL < (6, 12) and len(os.sched_getaffinity(0)) > 1)


@pytest.mark.host
def test_a_script_too_large_to_inherit_still_follows_children(bpfprof, directory):
    function = ".type f{0}, %function\nf{0}: ret\n.size f{0}, . - f{0}\n"
    functions = "".join(map(function.format, range(16385)))
    (directory / "many.s").write_text(functions + '.section .note.GNU-stack, "", %progbits\n')
    family = directory / "family"
    compile_workload("family", family, directory / "many.s")
    script = f'global n; probe process("{family}").function("*") {{ n += ppfunc() == "marked" }}'
    if not HAS_LINKS:
        assert "the limit is 16,384" in refusal(bpfprof, script, "-c", family)
        return
    recorder = start_script(bpfprof, script, "-c", f"sh -c '{family} watch; true'")
    wait_until(lambda: look_at(recorder) == "probed probed")
    assert output_of(family, "look") == "clean clean\n"
    result = bpfprof.wait(recorder, status=0)
    assert result.stdout.startswith("n=") and result.stdout != "n=0\n"
    assert "only once running" in result.stderr and "match fewer functions" in result.stderr


def test_descendants_need_no_help_from_bpfprof_or_else_that_is_said(bpfprof, family):
    target = bpfprof.hold(family, "tree", 3)
    recorder = start_script(bpfprof, COUNT, "-x", target.pid)
    recorder.send_signal(signal.SIGSTOP)
    tasks = f"/proc/{recorder.pid}/task"
    wait_until(lambda: all(state_of(tid) == "T" for tid in os.listdir(tasks)))
    bpfprof.wait(target, status=0, input="x")
    recorder.send_signal(signal.SIGCONT)
    recorder.send_signal(signal.SIGINT)
    result = bpfprof.wait(recorder, status=0)
    if KERNEL >= (6, 12):
        assert (result.stdout, result.stderr) == ("59\n", "")
    else:
        assert "before the user probes of a new relative were secured" in result.stderr


def test_an_orphan_is_followed(bpfprof, family):
    assert run_script(bpfprof, COUNT, "-c", f"{family} orphan") == ["1"]


@pytest.mark.parametrize("attached", [False, True])
def test_a_process_is_probed_after_its_main_thread_has_exited(bpfprof, family, attached):
    if attached:
        target = bpfprof.hold(family, "headless")
        assert watch_to_the_end(bpfprof, target, COUNT, "-x", target.pid) == ["1"]
    else:
        assert run_script(bpfprof, COUNT, "-c", f"{family} headless") == ["probed probed", "1"]


@pytest.mark.parametrize("mode, user", [(0o4755, 0), (0o711, NOBODY - 1)])
def test_a_child_whose_exec_ends_its_events_is_probed_late_and_that_is_said(
    bpfprof, family, mode, user
):
    os.chown(family, NOBODY, -1)
    os.chmod(family, mode)
    script = COUNT.replace("process.", f'process("{family}").')
    command = f"setpriv --reuid={user} env {family} watch"
    recorder = start_script(bpfprof, script, "-c", f"sh -c '{command}; true'")
    wait_until(lambda: look_at(recorder) == "probed probed")
    result = bpfprof.wait(recorder, status=0)
    assert int(result.stdout) >= 1 and "1 process got the user probes only once" in result.stderr


@pytest.mark.host
def test_what_is_held_for_such_a_child_ends_with_it(bpfprof, family):
    os.chown(family, NOBODY, -1)
    os.chmod(family, 0o4755)
    script = COUNT.replace("process.", f'process("{family}").')
    command = f"sh -c 'read go; for i in 1 2 3 4 5 6 7 8 9; do {family} watch <&-; done; echo; cat'"
    recorder = start_script(bpfprof, script, "-c", command)
    before = len(os.listdir(f"/proc/{recorder.pid}/fd"))
    print(file=recorder.stdin, flush=True)
    assert recorder.stdout.readline() == "\n"
    wait_until(lambda: len(os.listdir(f"/proc/{recorder.pid}/fd")) <= before)
    assert "9 processes got the user probes" in bpfprof.wait(recorder, status=0).stderr


def test_without_tracefs_children_are_probed_late_and_that_is_said(nobody):
    family = nobody.copy("family")
    nobody.become_nobody("bpf", "perfmon", "sys_ptrace")
    script = COUNT.replace("process.", f'process("{family}").')
    command = ["-c", f"sh -c '{family} watch; true'"]
    if not HAS_LINKS:
        assert "run bpfprof with sudo" in nobody.run("-e", script, *command, status=1).stderr
        return
    recorder = start_script(nobody, script, *command)
    wait_until(lambda: look_at(recorder) == "probed probed")
    assert output_of(family, "look") == "clean clean\n"
    result = nobody.wait(recorder, status=0)
    assert int(result.stdout) >= 1 and "1 process got the user probes only once" in result.stderr


FLOOD = 'probe timer.ms(1) { for (i = 0; i < 500; i++) printf("%400d\\n", i) }'


@pytest.mark.parametrize("ending", ["-T", "exit"])
def test_probes_come_out_while_nobody_reads_the_output(bpfprof, family, ending):
    target = bpfprof.spawn(family, "watch")
    assert look_at(target) == "clean clean"
    started = time.monotonic()
    body, options = ("next", ["-T", 2]) if ending == "-T" else ("exit()", [])
    script = f'probe process.function("marked") {{ {body} }} {FLOOD}'
    recorder = start_script(bpfprof, script, "-x", target.pid, *options)
    wait_until(lambda: pending_bytes(recorder.stdout) > 40000)
    assert look_at(target).startswith("probed") or (options and time.monotonic() > started + 2)
    wait_until(lambda: look_at(target) == "clean clean")
    assert recorder.poll() is None
    bpfprof.wait(recorder, status=0)


@pytest.mark.parametrize("killed", ["nothing", "bpfprof", "its janitor too"])
def test_nothing_stays_behind(bpfprof, family, killed):
    def groups():
        return {line.split("/")[0] for line in definitions().splitlines()}

    target = bpfprof.spawn(family, "watch")
    assert look_at(target) == "clean clean"
    before = groups()
    recorder = start_script(bpfprof, COUNT, "-x", target.pid)
    ours = groups() - before
    assert ours
    if killed == "its janitor too":
        (janitor,) = children_of(recorder.pid)
        os.kill(janitor, signal.SIGKILL)
    recorder.send_signal(signal.SIGINT if killed == "nothing" else signal.SIGKILL)
    bpfprof.wait(recorder)
    wait_until(lambda: look_at(target) == "clean clean")
    if killed == "its janitor too":
        assert ours & groups()
        wait_until(lambda: run_script(bpfprof, COUNT, "-c", family) and not ours & groups())
    wait_until(lambda: not ours & groups())


@pytest.mark.parametrize("attached", [False, True])
def test_a_death_on_a_copied_breakpoint_is_explained(bpfprof, family, attached):
    assert bpfprof.wait(bpfprof.spawn(family, "copy")).returncode == 0
    if attached:
        target = bpfprof.hold(family, "copy")
        recorder = start_script(bpfprof, COUNT, "-x", target.pid)
        bpfprof.wait(target, status=-signal.SIGTRAP, input="x")
        recorder.send_signal(signal.SIGINT)
    else:
        recorder = bpfprof.start("-e", COUNT, "-c", f"{family} copy")
    assert "had copied that code, breakpoint and all" in bpfprof.wait(recorder).stderr


@pytest.mark.host
def test_a_programs_own_trap_is_not_blamed_on_a_probe(bpfprof, directory):
    source = """void marked(void) {}
                int main(void) { marked(); __builtin_debugtrap(); return 0; }"""
    output_of(need("clang"), "-xc", "-o", directory / "trap", "-", input=source)
    result = bpfprof.run("-e", COUNT, "-c", "./trap", status=1)
    assert "SIGTRAP" in result.stderr and "copied" not in result.stderr
