"""On a terminal: the status line, Ctrl-C and Ctrl-Z."""
import signal


import pytest

from harness import PATIENCE_S, children_of, state_of, wait_until, workload

pytestmark = pytest.mark.any_kernel


def test_the_status_line_counts_until_ctrl_c_and_gives_way_to_the_summary(bpfprof, terminal):
    target = bpfprof.spawn(workload("chain"), 600000)
    recorder = terminal.start("-p", target.pid)
    terminal.read_until("lost · ".encode())
    assert b"\rrecording " in terminal.screen
    terminal.type(b"\x03")
    terminal.read_until(b"next: bpfprof report")
    assert recorder.wait(timeout=PATIENCE_S) == 0 and target.poll() is None
    assert b"\r\x1b[K" in terminal.screen.rpartition(b"Ctrl-C stops")[2]
    assert bpfprof.capture().info["ending"] == "signal"


def test_ctrl_c_reaches_the_command_once_and_the_terminal_is_restored(terminal):
    recorder = terminal.start("--", workload("count_signal"), int(signal.SIGINT))
    terminal.read_until(b"ready")
    terminal.read_until(b"recording ")
    terminal.type(b"\x03")
    terminal.read_until(b"next: bpfprof report")
    assert b"got 1" in terminal.screen and recorder.wait(timeout=PATIENCE_S) == 7
    assert terminal.screen.rindex(b"\x1b[r") > terminal.screen.rindex(b"\x1b[1;23r")


def test_the_command_keeps_the_terminal(terminal):
    recorder = terminal.start(
        "-q", "--", "sh", "-c", 'read word </dev/tty; test -t 1 && echo "heard $word"'
    )
    terminal.type(b"hello\n")
    terminal.read_until(b"heard hello")
    assert recorder.wait(timeout=PATIENCE_S) == 0 and b"recording " not in terminal.screen


def test_ctrl_z_stops_both_and_fg_resumes_the_recording(bpfprof, terminal):
    job_control = ["sh", "-mc", '"$@"; echo suspended; read line; fg', "sh"]
    shell = terminal.start("--", workload("count_signal"), int(signal.SIGINT), under=job_control)
    terminal.read_until(b"ready")
    (recorder,) = children_of(shell.pid)
    command = children_of(recorder)[0]
    terminal.read_until(b"recording ")
    terminal.type(b"\x1a")
    terminal.read_until(b"suspended")
    assert b"\x1b[r" in terminal.screen
    wait_until(lambda: state_of(recorder) == state_of(command) == "T")
    terminal.type(b"\n")
    wait_until(lambda: state_of(command) != "T")
    terminal.type(b"\x03")
    terminal.read_until(b"next: bpfprof report")
    assert shell.wait(timeout=PATIENCE_S) == 7
    assert bpfprof.capture().events("switch_out", state="stopped")


def test_ctrl_s_does_not_hold_up_the_time_limit(bpfprof, terminal):
    terminal.type(b"\x13")
    recorder = terminal.start("-d", 1, "--", workload("chain"), 600000)
    wait_until(lambda: '"ending":"duration"' in bpfprof.run("info", "--json").stdout)
    terminal.type(b"\x11")
    assert recorder.wait(timeout=PATIENCE_S) == 0


def test_a_capture_is_not_written_to_a_terminal(terminal):
    recorder = terminal.start("-o", "-", "--", "true")
    terminal.read_until(b"will not write a capture to a terminal")
    assert recorder.wait(timeout=PATIENCE_S) == 125
