"""A reader's shell, and the files and processes that the manual's commands take for granted."""
import contextlib
import fcntl
import os
import pty
import re
import select
import shutil
import subprocess
import termios

import pytest

from harness import BUILD, PATIENCE_S, ROOT, compile_workload, need

SHELL = r"""
trap : INT
set -o pipefail
while IFS= read -r -d '' command <&"$1"; do eval "$command"; echo "[status $?]"; done
"""
# A page that installs or reconfigures something must not do so to the machine under test.
SUDO = """#!/bin/sh
case $1 in *bpfprof | *=*) exec env "$@" ;; esac
echo "not run as root: list it in manual_not_run.py"; exit 1
"""
# bpfprof says one of these once it runs, in the cases that go on until the reader interrupts.
IS_LIVE = re.compile(r"Ctrl-C stops|listening for Tracy|Functions")
EXAMPLE_PID = 1234

ZONES_SOURCE = """#include <bpfprof.h>
int main(void) { BPFPROF_ZONE("server", "request"); return 0; }
"""


class Shell:
    """Runs commands on a terminal. In its namespaces, a name, an id or a port that a page gives
    can only mean something of the test's, and all of that ends with it."""

    def __init__(self, bpfprof):
        self.bpfprof = bpfprof
        self.directory = bpfprof.directory
        self.terminal, theirs = pty.openpty()
        termios.tcsetwinsize(self.terminal, (50, 100))
        commands, self.commands = os.pipe()
        (self.directory / "bin").mkdir()
        self.add_program("bpfprof", BUILD / "bpfprof")
        self.write("bin/sudo", SUDO).chmod(0o755)
        bpfprof.spawn(
            *[need("unshare"), "--pid", "--kill-child", "--mount-proc", "--net"],
            *["bash", "-c", SHELL, "bash", commands],
            env={
                "PATH": f"{self.directory}/bin:/usr/bin:/bin:{os.environ['PATH']}",
                **{"TERM": "xterm", "NO_COLOR": "1", "LC_ALL": "C.UTF-8", "MAKEFLAGS": ""},
                **dict.fromkeys(["DISPLAY", "WAYLAND_DISPLAY", "BROWSER"], ""),
            },
            **dict.fromkeys(["stdin", "stdout", "stderr"], theirs),
            pass_fds=[commands],
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )
        os.close(theirs)
        os.close(commands)
        self.prepare(f"{need('ip')} link set lo up")

    def close(self):
        os.close(self.commands)
        os.close(self.terminal)

    def write(self, name, text):
        (self.directory / name).write_text(text)
        return self.directory / name

    def add_program(self, name, path):
        (self.directory / "bin" / name).symlink_to(path)

    def run(self, command, interrupt=False):
        """Returns the status and what the terminal got."""
        os.write(self.commands, command.encode() + b"\0")
        received, text = b"", ""
        while not (end := re.search(r"\[status (\d+)\]\n$", text)):
            assert select.select([self.terminal], [], [], PATIENCE_S)[0], f"{command}\n{text}"
            received += os.read(self.terminal, 1 << 16)
            text = received.decode(errors="replace").replace("\r\n", "\n")
            if interrupt and IS_LIVE.search(text):
                os.write(self.terminal, b"\x03")
                interrupt = False
        return int(end[1]), text[: end.start()]

    def prepare(self, command):
        status, text = self.run(command)
        assert status == 0, f"{command}\n{text}"

    def start_as_example_pid(self, command):
        """A new namespace gives out its ids in order."""
        self.prepare(f": & while (($! < {EXAMPLE_PID - 1})); do : & done; wait $!")
        self.prepare(f"{command} & (($! == {EXAMPLE_PID}))")


@contextlib.contextmanager
def reader_shell(bpfprof):
    with contextlib.closing(Shell(bpfprof)) as shell:
        yield shell


def link_build(shell, _):
    (shell.directory / "build").mkdir()
    for path in [*BUILD.glob("libbpfprof.*"), *map(BUILD.joinpath, ["bpfprof", "include"])]:
        (shell.directory / "build" / path.name).symlink_to(path)
    shutil.copy(BUILD / "bpfprof.pc", shell.directory / "build")


def start_named(shell, name):
    shell.add_program(name, need("sleep"))
    shell.prepare(f"{name} 1h & until [ $(</proc/$!/comm) = {name} ]; do sleep 0.01; done")


def record_before_stripping(shell, name):
    built = compile_workload("recursion", shell.directory / "build" / "server", "-g")
    subprocess.run([need("strip"), "-o", shell.directory / "stripped", built], check=True)
    shell.prepare(f"bpfprof -q -o {name} -- ./stripped 3 16 50 && rm stripped")


def add_flamegraph(shell, name):
    script = f"/usr/share/perl5/Devel/NYTProf/{name}"
    if not os.path.exists(script):
        pytest.skip(f"NOT TESTED: {name} is not installed; run scripts/deps outside")
    shell.write(f"bin/{name}", f'#!/bin/sh\nexec perl {script} "$@"\n')
    (shell.directory / "bin" / name).chmod(0o755)


def made_up_capture(shell, name):
    """One of a flight recorder lasts over half a minute."""
    samples = 31_000 if name[-1].isdigit() else 2000
    shell.bpfprof.synthesize(name, samples=samples, threads=2, stacks=300, ended=1)


def record_allocations(shell, _):
    shell.prepare("""bpfprof -q -F 4999 -- perl -e 'push @all, "x" x 99 for 1 .. 200000'""")


# What a page's commands mention, and how it comes to be there. Each is made once for a page.
STAND_INS = [
    (rf"\b{EXAMPLE_PID}\b", lambda shell, _: shell.start_as_example_pid("sleep 1h")),
    (r"(?<=-n )[a-z][\w-]+", start_named),
    (r"\bbuild(?=/| |$)", link_build),
    (r"\bdocs(?=/)", lambda shell, name: (shell.directory / name).symlink_to(ROOT / name)),
    (r"\b(?:old|new)\.data|bpfprof\.data\.(?:old|\d)", made_up_capture),
    (r"--focus malloc", record_allocations),
    (r"prod\.data", record_before_stripping),
    (r"flamegraph\.pl", add_flamegraph),
    (r"\bgo(?= tool)", lambda _, name: need(name)),
    (r"server\.c", lambda shell, name: shell.write(name, ZONES_SOURCE)),
    (r"program\.c", lambda shell, name: shell.write(name, "int main(void) { return 0; }\n")),
    (r"-c 'make", lambda shell, _: shell.write("Makefile", "all:\n\tsleep 0.05\n")),
]


def set_scene(shell, commands):
    text = "\n".join(command.text for command in commands)
    made_up_capture(shell, "bpfprof.data")
    for pattern, make in STAND_INS:
        for found in sorted(set(re.findall(pattern, text, re.MULTILINE))):
            make(shell, found)
    for command in commands:
        for name in re.findall(r"(?<= )[\w-]+\.stp", command.text):
            shell.write(name, command.script)
