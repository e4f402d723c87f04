"""A launched command runs as it would without bpfprof, and is never left behind."""
import os
import random
import re
import resource
import signal
import stat
import time
from pathlib import Path

import pytest

from harness import (
    IN_GUEST,
    NOBODY,
    children_of,
    is_alive,
    state_of,
    threads_of,
    wait_until,
    workload,
)

pytestmark = pytest.mark.any_kernel

FORWARDED = [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT]
UNDER_SUDO = {"SUDO_UID": str(NOBODY), "SUDO_GID": str(NOBODY)}


@pytest.mark.parametrize(
    "script, status", [("exit 0", 0), ("exit 42", 42), ("kill -SEGV $$", 128 + 11)]
)
def test_the_exit_status_is_the_commands(bpfprof, script, status):
    assert bpfprof.record("--", "sh", "-c", script, status=status).info["ending"] == "command_ended"


@pytest.mark.parametrize(
    "program, status, message",
    [
        ("no-such-command", 127, "command not found"),
        ("local-script", 127, "write ./local-script"),
        ("./local-script", 127, "interpreter was not found"),
        ("./data", 126, "chmod +x"),
    ],
)
def test_a_command_that_cannot_run(bpfprof, directory, program, status, message):
    (directory / "data").write_text("")
    (directory / "local-script").write_text("#!/no/such/interpreter\n")
    (directory / "local-script").chmod(0o755)
    result = bpfprof.run("--", program, status=status)
    assert message in result.stderr and result.stderr.count("bpfprof:") == 1
    assert not (directory / "bpfprof.data").exists()


@pytest.mark.parametrize(
    "command, output, first_program",
    [
        (
            """printf '[%s]' 'a  b' "c \\" d" e\\ f '' '$HOME|*'""",
            '[a  b][c " d][e f][][$HOME|*]',
            "printf",
        ),
        ("echo one | tr a-z A-Z", "ONE\n", "sh"),
        ('echo "$((1 + 2))"', "3\n", "sh"),
        ("WORD=set printenv WORD", "set\n", "sh"),
    ],
)
def test_a_shell_is_used_only_where_the_command_needs_one(bpfprof, command, output, first_program):
    capture = bpfprof.record("-c", command)
    assert capture.recording.stdout == output
    assert capture.events("begin")[0]["thread"] == first_program


def test_standard_input_belongs_to_the_command(bpfprof):
    assert bpfprof.run("--", "cat", input="through\n", status=0).stdout == "through\n"


def test_bpfprofs_own_image_is_never_recorded_as_the_commands(bpfprof):
    capture = bpfprof.record("-F", 9999, "--", workload("chain"), 20)
    assert capture.events("begin")[0]["reason"] == "launched"
    assert {event["thread"] for event in capture.all_events if "thread" in event} == {"chain"}
    assert bpfprof.program not in [module["path"] for module in capture.info["modules"]]


def test_the_command_inherits_exactly_what_bpfprof_did(bpfprof):
    def unusual_state():
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_NOFILE, (200, 1000))
        os.close(0)

    for command in [
        ["ls", "/proc/self/fd"],
        ["cat", "/proc/self/limits"],
        ["grep", "^Sig[BIC]", "/proc/self/status"],
    ]:
        alone = bpfprof.wait(bpfprof.spawn(*command, preexec_fn=unusual_state), status=0)
        assert (
            bpfprof.run("--", *command, preexec_fn=unusual_state, status=0).stdout == alone.stdout
        )


def test_under_sudo_the_command_and_the_capture_are_the_users(bpfprof):
    capture = bpfprof.record(
        "-c", f"id -u; id -G; echo $USER; {bpfprof.copy('chain')} 100", env=UNDER_SUDO
    )
    assert capture.recording.stdout.split() == [str(NOBODY), str(NOBODY), "nobody"]
    status = capture.path.stat()
    assert (status.st_uid, status.st_gid, stat.S_IMODE(status.st_mode)) == (NOBODY, NOBODY, 0o600)
    capture.assert_whole_through("main", "outer", "middle", "leaf")


def test_keep_root(bpfprof):
    assert bpfprof.run("--keep-root", "--", "id", "-u", env=UNDER_SUDO, status=0).stdout == "0\n"


@pytest.mark.parametrize("number", FORWARDED, ids=lambda number: number.name)
def test_a_signal_is_forwarded_once_and_the_capture_is_complete(bpfprof, number):
    recorder = bpfprof.start("--", workload("count_signal"), int(number))
    assert recorder.stdout.readline() == "ready\n"
    recorder.send_signal(number)
    assert bpfprof.wait(recorder, status=7).stdout == "got 1\n"
    assert bpfprof.capture().info["ending"] == "command_ended"


def test_a_signal_reaches_every_part_of_a_pipeline(bpfprof):
    recorder = bpfprof.start(
        "-c", f"{workload('count_signal')} {int(signal.SIGUSR1)} | {{ head -1; sleep 600; }}"
    )
    assert recorder.stdout.readline() == "ready\n"
    wait_until(lambda: "sleep" in bpfprof.run("dump").stdout.partition('"command":"sleep 600"')[1])
    recorder.terminate()
    # Any part that survived would hold the pipes open, and this would time out.
    bpfprof.wait(recorder, status=128 + signal.SIGTERM)


def test_the_time_limit_ends_the_command_with_sigterm_and_status_0(bpfprof):
    capture = bpfprof.record("-d", "1500ms", "--", workload("count_signal"), int(signal.SIGTERM))
    assert capture.recording.stdout == "ready\ngot 1\n"
    assert capture.info["wait_status"] is None
    assert capture.info["ending"] == "duration" and capture.info["wall_ns"] >= 1.5e9


def ignore_sigterm():
    signal.signal(signal.SIGTERM, signal.SIG_IGN)


@pytest.mark.host
def test_after_sigterm_the_command_gets_all_the_time_it_needs(bpfprof):
    """The shell that bpfprof supplies ends at once; the one inside saves when it is told to."""
    slow = "trap 'read line; echo saved; exit' TERM; while :; do sleep 0.05; done"
    recorder = bpfprof.start("-q", "--flight", "10s", "-d", "1500ms", "-c", f'sh -c "{slow}"; true')
    assert any("waiting for the command" in line for line in recorder.stderr)
    wait_until((bpfprof.directory / "bpfprof.data").exists)
    assert bpfprof.capture().info["ending"] == "duration"
    time.sleep(1.5)
    assert recorder.poll() is None
    assert bpfprof.wait(recorder, status=0, input="\n").stdout == "saved\n"


def test_a_signal_still_reaches_a_command_that_is_waited_for(bpfprof):
    command = [workload("count_signal"), int(signal.SIGINT)]
    recorder = bpfprof.start("-q", "-d", "100ms", "--", *command, preexec_fn=ignore_sigterm)
    assert recorder.stdout.readline() == "ready\n"
    assert any("--kill-after" in line for line in recorder.stderr)
    recorder.send_signal(signal.SIGINT)
    assert bpfprof.wait(recorder, status=0).stdout == "got 1\n"


@pytest.mark.parametrize(
    "command",
    ["sleep 600", "while sleep 0.01; do sleep 600 & done", "true & exec sleep 600"],
    ids=["alone", "forking", "with a zombie"],
)
def test_kill_after_kills_and_says_so(bpfprof, command):
    # Any part that survived would hold the pipes open, and this would time out.
    started = time.monotonic()
    options = ["-d", "100ms", "--kill-after", "300ms"]
    capture = bpfprof.record(*options, "-c", command, preexec_fn=ignore_sigterm)
    assert time.monotonic() - started >= 0.4 and "killed the command" in capture.recording.stderr


@pytest.mark.parametrize("options", ["-- true", "-d 1 -n no-such-process"])
def test_kill_after_is_refused_where_it_would_do_nothing(bpfprof, options):
    assert "--kill-after needs" in bpfprof.run("--kill-after", 1, *options.split(), status=2).stderr


def start_counting(bpfprof, number, *arguments, **options):
    command = f"{workload('count_signal')} {int(number)}"
    recorder = bpfprof.start(*arguments, "-c", command, start_new_session=True, **options)
    assert recorder.stdout.readline() == "ready\n"
    return recorder


@pytest.mark.parametrize(
    "number, mode",
    [(number, []) for number in FORWARDED] + [(signal.SIGTERM, ["-e", "probe begin {}"])],
    ids=[number.name for number in FORWARDED] + ["script"],
)
def test_a_signal_to_the_whole_group_reaches_the_command_once(bpfprof, number, mode):
    """The recorder is stopped meanwhile, so that a second signal could not merge with the first."""
    recorder = start_counting(bpfprof, number, *mode)
    status = Path(f"/proc/{children_of(recorder.pid)[0]}/status")
    recorder.send_signal(signal.SIGSTOP)
    wait_until(lambda: state_of(recorder.pid) == "T")
    os.killpg(recorder.pid, number)
    wait_until(lambda: re.search(r"ShdPnd:\s0+$", status.read_text(), re.M))
    recorder.send_signal(signal.SIGCONT)
    assert bpfprof.wait(recorder).stdout == "got 1\n"


def test_a_signal_to_the_group_reaches_a_command_that_has_left_it(bpfprof):
    command = ["setsid", workload("count_signal"), int(signal.SIGTERM)]
    recorder = bpfprof.start("--", *command, start_new_session=True)
    assert recorder.stdout.readline() == "ready\n"
    os.killpg(recorder.pid, signal.SIGTERM)
    assert bpfprof.wait(recorder, status=7).stdout == "got 1\n"


def test_a_signal_to_the_group_reaches_a_shells_child_that_has_left_it(bpfprof):
    """As timeout(1) does. The shell outlives the signal, as it does Ctrl-C."""
    command = f"trap : TERM; setsid {workload('count_signal')} {int(signal.SIGTERM)}; exit"
    recorder = bpfprof.start("-c", command, start_new_session=True)
    assert recorder.stdout.readline() == "ready\n"
    os.killpg(recorder.pid, signal.SIGTERM)
    assert bpfprof.wait(recorder, status=7).stdout == "got 1\n"


@pytest.mark.host
def test_a_search_for_bpfprof_finds_only_the_process_that_forwards(bpfprof):
    """These are what pkill, killall and pidof look at."""
    recorder = start_counting(bpfprof, signal.SIGTERM)
    witness = Path(f"/proc/{children_of(recorder.pid)[1]}")
    wait_until(lambda: not (witness / "exe").exists())
    assert "bpfprof" not in (witness / "comm").read_text() + (witness / "cmdline").read_text()
    recorder.kill()
    wait_until(lambda: not witness.exists() or len(os.listdir(witness / "task")) == 1)
    os.killpg(recorder.pid, signal.SIGTERM)
    assert bpfprof.wait(recorder).stdout == "got 1\n"


@pytest.mark.host
@pytest.mark.parametrize(
    "mode",
    [
        [],
        ["--flight", "1s"],
        ["--rotate", "1s"],
        ["--tracy", "--tracy-wait", "100ms"],
        ["-e", "probe timer.profile {}"],
    ],
    ids=["plain", "flight", "rotation", "tracy", "script"],
)
def test_sigusr1_and_sigusr2_never_kill_a_recorder(bpfprof, mode):
    """From the first line of main() to the exit."""
    recorder = bpfprof.start(*mode, "-c", "sleep 0.2")
    status = Path(f"/proc/{recorder.pid}/status")
    caught = 1 << signal.SIGUSR2 - 1
    while not int(re.search(r"SigCgt:\s(\w+)", status.read_text())[1], 16) & caught:
        assert recorder.poll() is None
    while recorder.poll() is None:
        recorder.send_signal(signal.SIGUSR1)
        recorder.send_signal(signal.SIGUSR2)
        time.sleep(0.001)
    bpfprof.wait(recorder, status=0)


def start_and_freeze_before_the_release(bpfprof, *command):
    """Returns the stopped recorder and its child, which has not called exec yet."""
    while True:
        recorder = bpfprof.start("--", *command)
        while not (children := children_of(recorder.pid)) and is_alive(recorder.pid):
            continue
        os.kill(recorder.pid, signal.SIGSTOP)
        wait_until(lambda: state_of(recorder.pid) in "TZ")
        # The recorder's thread starts before the last look at pending signals.
        alone = len(os.listdir(f"/proc/{recorder.pid}/task")) == 1
        if alone and children and state_of(children[0]) == "S":
            if os.path.samefile(f"/proc/{children[0]}/exe", bpfprof.program):
                return recorder, children[0]
        recorder.send_signal(signal.SIGCONT)
        bpfprof.wait(recorder)
        for path in bpfprof.directory.iterdir():
            path.unlink()


def test_a_signal_to_the_held_child_reaches_it(bpfprof, directory):
    recorder, child = start_and_freeze_before_the_release(bpfprof, "touch", "ran")
    os.kill(child, signal.SIGTERM)
    wait_until(lambda: not is_alive(child))
    recorder.send_signal(signal.SIGCONT)
    assert (
        "SIGTERM before it could start"
        in bpfprof.wait(recorder, status=128 + signal.SIGTERM).stderr
    )
    assert state_of(child) is None and not os.listdir(directory)


@pytest.mark.parametrize(
    "receiver, number, status", [("child", signal.SIGCONT, 0), ("recorder", signal.SIGTERM, 143)]
)
def test_a_stop_of_the_held_child_hangs_nothing(bpfprof, directory, receiver, number, status):
    recorder, child = start_and_freeze_before_the_release(bpfprof, "touch", "ran")
    os.kill(child, signal.SIGSTOP)
    wait_until(lambda: state_of(child) == "T")
    recorder.send_signal(signal.SIGCONT)
    wait_until(lambda: "bpfprof-drain" in threads_of(recorder.pid))
    os.kill(child if receiver == "child" else recorder.pid, number)
    bpfprof.wait(recorder, status=status)
    assert state_of(child) is None and (directory / "ran").exists() == (status == 0)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL], ids=lambda number: number.name)
def test_a_signal_during_set_up_leaves_no_child_and_runs_none(bpfprof, directory, number):
    recorder, child = start_and_freeze_before_the_release(bpfprof, "touch", "ran")
    recorder.send_signal(number)
    recorder.send_signal(signal.SIGCONT)
    bpfprof.wait(recorder, status=130 if number == signal.SIGINT else -signal.SIGKILL)
    wait_until(lambda: not is_alive(child))
    assert not (directory / "ran").exists() and not (directory / "bpfprof.data").exists()


def test_a_set_up_failure_after_the_fork_leaves_no_child_and_runs_none(bpfprof, directory):
    # The child would hold the output pipes open if it lived on.
    result = bpfprof.run(
        "--", "touch", "ran", under=[workload("deny"), "bpf,perf_event_open"], status=125
    )
    assert "seccomp" in result.stderr and not os.listdir(directory)


def test_signals_at_random_moments_leave_no_child_and_no_unreadable_capture(bpfprof, directory):
    chance = random.Random(3)
    started = time.monotonic()
    bpfprof.run("-q", "--", "true", status=0)
    window = 1.5 * (time.monotonic() - started)
    for _ in range(int(os.environ.get("BPFPROF_TEST_LAUNCHES", 8 if IN_GUEST else 60))):
        number = chance.choice(FORWARDED)
        recorder = bpfprof.start("-q", "--", "sleep", 600, start_new_session=True)
        time.sleep(chance.uniform(0, window))
        recorder.send_signal(number)
        assert bpfprof.wait(recorder).returncode in (128 + number, -number)
        with pytest.raises(ProcessLookupError):
            os.killpg(recorder.pid, 0)
        assert bpfprof.run("info", status=0).stderr == ""
        assert set(os.listdir(directory)) <= {"bpfprof.data", "bpfprof.data.old"}


def test_the_hooks_are_detached_while_bpfprof_waits_for_a_command_that_lingers(bpfprof):
    def has_links(recorder):
        listing = bpfprof.wait(bpfprof.spawn("ls", "-l", f"/proc/{recorder.pid}/fd")).stdout
        return re.search("bpf[_-]link", listing)

    recorder = bpfprof.start_recording("--", "cat")
    assert has_links(recorder)
    bpfprof.wait(recorder, status=0, input="")

    def ignore_sigterm():
        signal.signal(signal.SIGTERM, signal.SIG_IGN)

    recorder = bpfprof.start("-d", "10ms", "--", "cat", preexec_fn=ignore_sigterm)
    assert any("waiting for the command" in line for line in recorder.stderr)
    assert not has_links(recorder) and recorder.poll() is None
    bpfprof.wait(recorder, input="")
