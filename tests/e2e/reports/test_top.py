"""bpfprof top, on a real terminal: tmux's."""
import os
import re
import shlex
import shutil
import signal
import time

import pytest

from harness import (
    ENVIRONMENT,
    PATIENCE_S,
    children_of,
    is_alive,
    need,
    output_of,
    state_of,
    wait_until,
    workload,
)

pytestmark = pytest.mark.host

KEYS_LINE = "q quit"


class Pane:
    """An interactive shell in a tmux server of its own."""

    def __init__(self, bpfprof):
        self.bpfprof = bpfprof
        self.prefix = [need("tmux"), "-u", "-f", "/dev/null", "-S", bpfprof.directory / "tmux"]
        shell = "env PS1=ready: TERM=screen sh -i"
        self.tmux("new-session", "-d", "-x", 100, "-y", 30, "-c", bpfprof.directory, shell)
        self.see("ready:")
        self.shell = int(self.ask("pane_pid"))
        self.modes = self.terminal_modes()

    def tmux(self, *arguments):
        return output_of(*self.prefix, *arguments, env=ENVIRONMENT, encoding="utf-8")

    def ask(self, variable):
        return self.tmux("display-message", "-p", f"#{{{variable}}}").strip()

    def terminal_modes(self):
        return output_of("stty", "-g", "-F", self.ask("pane_tty"))

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def see(self, pattern):
        deadline = time.monotonic() + PATIENCE_S
        while True:
            text = self.tmux("capture-pane", "-p", "-J")
            if match := re.search(pattern, text, re.M):
                return match
            assert time.monotonic() < deadline, f"no {pattern} in:\n{text}"
            time.sleep(0.02)

    def start_top(self, *arguments):
        """Returns its pid, once it has drawn."""
        words = [self.bpfprof.program, "top", *arguments]
        self.press(shlex.join(map(str, words)), "Enter")
        self.see(KEYS_LINE)
        assert self.ask("alternate_on") == "1" and self.terminal_modes() != self.modes
        return children_of(self.shell)[0]

    def assert_restored(self):
        self.see(r"ready:\s*\Z")
        flags = [self.ask(name) for name in ("alternate_on", "cursor_flag", "keypad_cursor_flag")]
        assert flags == ["0", "1", "0"] and self.terminal_modes() == self.modes

    def status(self):
        self.press("echo status $?", "Enter")
        return int(self.see(r"^status (\d+)")[1])


@pytest.fixture
def pane(bpfprof):
    pane = Pane(bpfprof)
    yield pane
    pane.tmux("kill-server")


@pytest.fixture
def target(bpfprof):
    """Its flusher keeps its worker waiting, again and again."""
    return bpfprof.spawn(workload("stall"), 0, 0, 10**6)


def test_functions_can_be_sorted_followed_to_their_callers_and_paused(bpfprof, pane):
    target = bpfprof.hold(workload("stall"), 0, 0, 0)
    pane.start_top("-p", target.pid)
    pane.see(r"SELF▼.*\n.*%  handle_request +stall")
    pane.press("p")
    title = pane.see("^PAUSED.*")[0]
    pane.press("Enter")
    pane.see(r"callers of handle_request\s*\n.*CALLER.*\n +100% .* worker")
    pane.press("Enter")
    pane.see(r"handle_request ← worker\s*\n.*\n +100% .* start_thread")
    pane.press("Left", "Left", ">")
    pane.see(r"TOTAL▼.*\n.* 100%  ")

    for keys, arrow, descending in ([">"], "▲", False), (["r"], "▼", True):
        pane.press(*keys)
        rows = pane.see(rf"FUNCTION{arrow}.*\n((.*%.*\n)+)")[1].splitlines()
        names = [row.split()[2] for row in rows]
        assert len(names) >= 3 and names == sorted(names, reverse=descending)

    pane.press("s")
    pane.see("wrote bpfprof.data.1")
    assert bpfprof.capture("bpfprof.data.1").stacks_in("handle_request")
    assert pane.see("^PAUSED.*")[0] == title
    pane.press("p", "q")
    pane.assert_restored()
    assert pane.status() == 0 and is_alive(target.pid)
    assert not (bpfprof.directory / "bpfprof.data").exists()


def test_waits_and_threads_survive_resizing_and_suspension(pane, target):
    top = pane.start_top("-p", target.pid)
    pane.press("2")
    pane.see(r"lock +pthread_mutex_lock ← handle_request ← worker +flusher")
    for width, height in (1, 1), (20, 5), (70, 12):
        pane.tmux("resize-window", "-x", width, "-y", height)
    pane.see(rf"\A(.*\n){{11}}.*{KEYS_LINE}")
    pane.press("C-z")
    wait_until(lambda: state_of(top) == "T")
    pane.assert_restored()
    pane.press("fg", "Enter")
    pane.see(KEYS_LINE)

    pane.press("3", "<")
    pane.see(rf"0.0% +100% +0 +{target.pid} +\d+  sleeper")
    pane.press("End", "Up", "Enter", "2")
    pane.see(r"thread sleeper\s*\n.*\n.*signal +pause ← sleeper\s*\n\s*\n")
    target.kill()
    pane.assert_restored()
    pane.see("WAITS|THREAD|sleep")


@pytest.mark.parametrize("name, status", [("INT", 0), ("TERM", 0), ("ABRT", 134), ("ALRM", 142)])
def test_a_signal_leaves_the_terminal_as_it_was(pane, target, name, status):
    pane.press("ulimit -c 0", "Enter")
    top = pane.start_top("-p", target.pid)
    os.kill(top, getattr(signal, f"SIG{name}"))
    wait_until(lambda: not is_alive(top))
    pane.assert_restored()
    assert pane.status() == status and is_alive(target.pid)


def test_top_ends_with_its_terminal(pane, target):
    pane.press("trap '' HUP", "Enter")
    top = pane.start_top("-p", target.pid)
    pane.tmux("new-window", "cat", ";", "kill-window", "-t", ":0")
    wait_until(lambda: not is_alive(top))
    assert is_alive(target.pid)


def test_a_launched_command_neither_draws_nor_reads_keys(pane):
    top = pane.start_top("-c", "cat; printf 'its %s\\n' words; exec sleep 1000")
    command = children_of(top)[0]
    pane.press("2")
    pane.see("nanosleep")
    assert "its words" not in pane.tmux("capture-pane", "-p")
    pane.press("q")
    pane.assert_restored()
    pane.see("^its words")
    assert not is_alive(command)


def test_top_outlives_sigusr1_and_waits_off_the_screen_for_its_command(pane, bpfprof):
    save = "until test -e go; do sleep 0.05; done; echo work saved; exit"
    top = pane.start_top("--", "sh", "-c", f"trap '{save}' TERM; while :; do sleep 0.05; done")
    os.kill(top, signal.SIGUSR1)
    pane.press("q")
    pane.see("waiting for the command")
    assert pane.ask("alternate_on") == "0"
    (bpfprof.directory / "go").touch()
    pane.see("^work saved")
    pane.assert_restored()


def test_top_needs_a_terminal_that_it_knows(bpfprof, pane):
    assert "needs a terminal" in bpfprof.run("top", "--", "touch", "ran", status=125).stderr
    pane.press(f"TERM=dumb {bpfprof.program} top -- touch ran", "Enter")
    pane.see('cannot draw on a terminal of the type "dumb"')
    pane.press(f"{bpfprof.program} top -- ./missing", "Enter")
    pane.see("No such file|not found")
    pane.assert_restored()
    assert pane.status() == 127 and not (bpfprof.directory / "ran").exists()


def test_text_is_utf_8_in_any_locale_and_cut_by_its_width(bpfprof, pane):
    program = shutil.move(bpfprof.copy("chain"), bpfprof.directory / ("日本語" * 20))
    pane.press("export LC_ALL=C", "Enter")
    pane.start_top("-p", bpfprof.spawn(program, 10**6).pid)
    pane.see(r"SELF▼.*\n.*%  leaf +日本語[日本語]*…\s*\n")
