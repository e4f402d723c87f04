"""Runs scripts. On a user's machine, only those whose probes stay inside a process of the test."""
import signal

import pytest

from harness import IN_GUEST, IS_ARM, workload

READY = 'probe begin { println("ready") } '
# One call of the hammer workload, whose index is $arg1 and whose thread's is $arg2.
CALL = "probe call = process.syscall { if ($arg3 != 0x5ca1ab1e) next }\n"
CALLS = 10_000 if IN_GUEST else 1_000_000

both_back_ends = pytest.mark.parametrize("point", ["begin", "call"])
not_in_the_arm64_guest = pytest.mark.host if IN_GUEST and IS_ARM else lambda test: test


def run_hammer(bpfprof, script, *options, threads=1, calls=1, status=0):
    (bpfprof.directory / "test.stp").write_text(CALL + script)
    command = f"{workload('hammer')} {threads} {calls}"
    return bpfprof.run("run", "test.stp", "-c", command, *options, status=status)


def numbers_in(text):
    return [[int(word) for word in line.split()] for line in text.splitlines()]


def run_script(bpfprof, script, *options, status=0, **settings):
    """The lines that it prints."""
    return bpfprof.run("-e", script, *options, status=status, **settings).stdout.splitlines()


def start_script(bpfprof, script, *options, **settings):
    """Returns once its probes are live. Nothing is read ahead, so that `stop` misses nothing."""
    process = bpfprof.start("-e", READY + script, *options, **settings)
    first = process.stdout.buffer.raw.readline()
    assert first == b"ready\n", process.stderr.read()
    return process


def stop(bpfprof, process):
    process.send_signal(signal.SIGINT)
    return bpfprof.wait(process, status=0).stdout.splitlines()


def watch_to_the_end(bpfprof, target, script, *options):
    """Starts the script, lets a held workload run to its end, and returns the lines printed."""
    process = start_script(bpfprof, script, *options)
    bpfprof.wait(target, status=0, input="x")
    return stop(bpfprof, process)


def refusal(bpfprof, script, *options):
    """The message for a script that must neither pass nor print."""
    result = bpfprof.run("-e", script, "--check", *options, status=1)
    assert result.stdout == ""
    return result.stderr
