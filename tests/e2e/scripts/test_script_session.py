"""The command line of scripts, and the order of a session."""
import os
import signal
import subprocess

import pytest

from harness import is_alive, wait_until, workload
from scripting import refusal, run_script, start_script

pytestmark = [pytest.mark.host, pytest.mark.unprivileged]

ECHO = 'probe begin { println(@1, $2 + 1, " ", argc); exit() }\n'


def test_a_script_comes_from_an_option_a_file_or_standard_input(bpfprof, directory):
    (directory / "echo.stp").write_text(ECHO)
    for words in (
        ["-e", ECHO],
        ["run", "echo.stp"],
        ["echo.stp"],
        ["-w", "echo.stp"],
        ["run", "-"],
    ):
        assert bpfprof.run(*words, "a", "4", input=ECHO, status=0).stdout == "a5 2\n"
    assert bpfprof.run("echo.stp", "--", "-a", "-4", status=0).stdout == "-a-3 2\n"


@pytest.mark.parametrize(
    "first_line",
    [
        "{}",
        "{} run",
        "{} -w",
        "{} -w -D MAXACTION=9",
        "{} run -w\t-c 'true | true' ",
        "/usr/bin/env bpfprof",
        "/usr/bin/env -S bpfprof -w -T 9",
    ],
)
def test_a_script_runs_by_its_first_line(bpfprof, directory, first_line):
    script = directory / "echo"
    script.write_text(f"#!{first_line.format(bpfprof.program)}\n{ECHO}")
    script.chmod(0o755)
    path = f"{os.path.dirname(bpfprof.program)}:{os.environ['PATH']}"
    process = bpfprof.spawn(script, "a", "4", env={"PATH": path})
    assert bpfprof.wait(process, status=0).stdout == "a5 2\n"


def test_an_options_value_is_not_taken_for_a_script(bpfprof):
    assert "nothing to record" in bpfprof.run("-o", "capture.stp", status=2).stderr


def test_globals_limits_and_the_output_file_come_from_options(bpfprof, directory):
    script = (
        'global n = 1, s = "old"; probe begin { println(n, s . "defghijklmnopqrstuvwxyz"); exit() }'
    )
    options = ["-G", "n=7", "-Gs=abc", "-DMAXSTRINGLEN=16", "-o", "out"]
    assert run_script(bpfprof, script, *options) == []
    assert (directory / "out").read_text() == "7abcdefghijklmno\n"


def test_phases_run_by_their_numbers_around_the_command(bpfprof):
    script = """
        probe end(1) { println("end 1") }    probe end(-1) { println("end -1") }
        probe begin(2) { println("begin 2") } probe begin { println("begin a") }
        probe begin { println("begin b") }    probe error, never { println("no") }
    """
    lines = run_script(bpfprof, script, "-c", "echo command")
    assert lines == ["begin a", "begin b", "begin 2", "command", "end -1", "end 1"]


def test_what_begin_prints_warns_and_starts_keeps_its_order(bpfprof):
    script = """probe begin { println("a"); warn("b"); println("c"); system("echo d") }
                probe begin { println("e"); error("f") }"""
    lines = run_script(bpfprof, script, status=1, stderr=subprocess.STDOUT)
    # Nothing waits for the command.
    assert lines.index("d") > lines.index("c")
    lines.remove("d")
    assert lines[:4] == ["a", "WARNING: b", "c", "e"] and lines[4].startswith("ERROR: ")


def test_after_an_error_only_error_handlers_run_and_no_command(bpfprof):
    script = """
        probe begin { println("first"); error("broken") } probe begin { println("second") }
        probe end { println("end") } probe error { println("error") }
    """
    result = bpfprof.run("-e", script, "-c", "echo command", status=1)
    assert result.stdout == "first\nerror\n"
    assert result.stderr.startswith("ERROR: ") and "broken" in result.stderr


@pytest.mark.parametrize("mistake", ["probe begin { 1 +", "probe begun { exit() }"])
def test_a_mistake_costs_neither_a_run_of_the_command_nor_the_old_output(
    bpfprof, directory, mistake
):
    (directory / "out").write_text("old")
    result = bpfprof.run("-e", mistake, "-c", "touch ran", "-o", "out", status=1)
    assert "<input>:1:" in result.stderr
    assert [(path.name, path.read_text()) for path in directory.iterdir()] == [("out", "old")]


def test_checking_runs_nothing(bpfprof, directory):
    assert run_script(bpfprof, 'probe begin { println("x") }', "--check", "-c", "touch ran") == []
    assert not list(directory.iterdir())


@pytest.mark.parametrize(
    "command, words",
    [("sh -c 'exit 7'", "status 7"), ("sh -c 'kill $$'", "SIGTERM"), ("nowhere", "not found")],
)
def test_a_failed_command_makes_the_status_1(bpfprof, command, words):
    result = bpfprof.run("-e", 'probe end { println("end") }', "-c", command, status=1)
    assert result.stdout == "end\n" and words in result.stderr


def test_a_script_that_exits_first_leaves_its_command_running(bpfprof):
    script = "probe timer.ms(1) { exit() }"
    process = bpfprof.start("-e", script, "-c", "sh -c 'read word; echo $word'")
    assert process.wait() == 0
    assert bpfprof.wait(process, input="alive\n").stdout == "alive\n"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_ends_the_script_in_order_and_reaches_the_command(bpfprof, number):
    script = "probe end { println(target()) }"
    process = start_script(bpfprof, script, "-c", f"{workload('chain')} 100000")
    process.send_signal(number)
    command = int(bpfprof.wait(process, status=0).stdout)
    wait_until(lambda: not is_alive(command))


def test_timers_fire_in_the_order_of_their_times_until_the_duration(bpfprof):
    script = """
        global start
        probe begin { start = gettimeofday_ms() }
        probe timer.ms(150) { println("slow ", gettimeofday_ms() - start >= 149) }
        probe timer.hz(8) { println("fast") }
        probe timer.s(1) { println("late") }
        probe end { println(gettimeofday_ms() - start >= 199) }
    """
    assert run_script(bpfprof, script, "-T", "0.2") == ["fast", "slow 1", "1"]


def test_a_closed_pipe_ends_the_script_and_a_full_disk_is_an_error(bpfprof):
    script = 'probe timer.ms(1) { println("tick") }'
    process = start_script(bpfprof, script)
    process.stdout.close()
    assert process.wait() == 0
    assert "No space left" in bpfprof.run("-e", script, "-o", "/dev/full", status=1).stderr


def test_a_signal_gets_past_a_reader_that_has_stalled(bpfprof):
    process = start_script(bpfprof, 'probe end { for (i = 0; i < 999; i++) printf("%500d", i) }')
    process.terminate()
    assert process.wait() == 1
    assert "stalled" in process.stderr.read()


def test_points_are_listed_with_their_variables(bpfprof):
    def listed(*words):
        return bpfprof.run(*words, status=0).stdout.splitlines()

    process = f'process("{workload("calls")}")'
    marks = listed("-l", f'process("{workload("cal?s")}").mark("*")')
    assert marks == [f'{process}.mark("{name}")' for name in ("guarded", "round", "shapes")]
    (switch,) = listed("-L", 'kernel.trace("sched_switch")')
    assert "$prev:struct task_struct*" in switch and "$preempt:bool" in switch
    can_probe = bpfprof.run("--check", "-e", 'probe kernel.function("vfs_read") { exit() }')
    functions = bpfprof.run("-l", 'kernel.function("vfs_rea*")', status=can_probe.returncode)
    assert ('kernel.function("vfs_read")' in functions.stdout) == (can_probe.returncode == 0)
    assert "no tracepoint" in bpfprof.run("-l", 'kernel.trace("nothing*")', status=1).stderr


@pytest.mark.parametrize(
    "point, words",
    [
        ('kernel.trace("sched_swicth")', "sched_switch"),
        ("timer.ms(0)", "interval"),
        ("timer.ns(5)", "at least"),
        ("timer.ms(5).randomize(6)", "randomize"),
        ("proces.begin", "process.begin"),
        ('kernel.statement("*@fs/open.c:10")', "DWARF"),
        ('procfs("x").read', "kernel module"),
    ],
)
def test_a_wrong_point_is_explained(bpfprof, point, words):
    assert words in refusal(bpfprof, f"probe {point} {{ exit() }}")


@pytest.mark.parametrize(
    "words, status, message",
    [
        (["run"], 2, "no script"),
        (["missing.stp"], 1, "No such file"),
        (["run", "/dev/zero"], 1, "bytes"),
        (["-e", "cycles", "--", "ls"], 2, "not the name of an event"),
        (["-e", "kprobe:vfs_read { @[comm] = count(); }"], 1, "looks like bpftrace"),
        (["-g", "-e", "probe begin {}"], 2, "guru mode"),
        (["-e", "probe begin {}", "--", "ls"], 2, "-c 'CMD'"),
        (["-e", "probe begin {}", "-D", "MAXNOTHING=1"], 2, "MAXNOTHING"),
    ],
)
def test_a_wrong_command_line_is_explained(bpfprof, words, status, message):
    assert message in bpfprof.run(*words, status=status).stderr
