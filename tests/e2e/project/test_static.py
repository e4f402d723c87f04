"""The file that `make static` gives, alone in a chroot."""
import os
import pty
import re
import select
import shutil
from pathlib import Path

import pytest

from harness import BUILD, PATIENCE_S, children_of, compile_workload, need, output_of, threads_of

pytestmark = pytest.mark.host

ENTER = """
    mount -t proc none proc
    mount --rbind /sys sys
    mount --bind /dev/null dev/null
    exec chroot . "$@"
"""


@pytest.fixture
def alone(bpfprof, directory):
    """Its root holds the file, /proc, /sys, /dev/null and a program to record."""
    shutil.copy(BUILD / "static" / "bpfprof", directory)
    compile_workload("recursion", directory / "recursion", "-g", "-static")
    for name in ("proc", "sys", "dev"):
        (directory / name).mkdir()
    (directory / "dev" / "null").touch()
    bpfprof.program = "/bpfprof"
    bpfprof.prefix = ["unshare", "--mount", "sh", "-ec", ENTER, "sh"]
    return bpfprof


def test_it_records_and_reports_with_lines(alone):
    alone.run("--", "/recursion", 50, 1024, 300, status=0)
    assert re.search(
        r";main;descend_1k;.*;bottom\b", alone.run("export", "-f", "folded", status=0).stdout
    )
    assert "/work.h:" in alone.run("report", "--show", "lines", status=0).stdout


def test_it_runs_a_script(alone):
    script = 'probe process.function("main") { println(execname()) }'
    assert alone.run("-e", script, "-c", "/recursion 1 1024 1", status=0).stdout == "recursion\n"


def test_it_finds_the_sudo_users_groups_without_nss(alone, directory):
    (directory / "etc").mkdir()
    (directory / "etc" / "nsswitch.conf").write_text("passwd: absent\ngroup: absent\n")
    (directory / "etc" / "passwd").write_text("root:x:0:0::/:\nuser:x:71:72::/home/user:\n")
    (directory / "etc" / "group").write_text("a:x:73:other,user\nb:x:74:other\nc:x:75:user\n")
    sudo = {"SUDO_UID": "71", "SUDO_GID": "72", "HOLD": "1"}
    alone.copy("chain_static")
    recorder = alone.start("--", "/chain_static", 1, env=sudo)
    assert recorder.stdout.readline() == "ready\n"
    (command,) = [pid for pid in children_of(recorder.pid) if "chain_static" in threads_of(pid)]
    assert "Groups:\t72 73 75 \n" in Path(f"/proc/{command}/status").read_text()
    assert b"\0HOME=/home/user\0" in b"\0" + Path(f"/proc/{command}/environ").read_bytes()
    alone.wait(recorder, status=0, input="x")


def test_it_says_that_it_cannot_download(alone, directory):
    output_of(need("strip"), directory / "recursion")
    servers = {"DEBUGINFOD_URLS": "file:///absent"}
    said = alone.run("--", "/recursion", 50, 1024, 300, env=servers, status=0).stderr
    assert "the static bpfprof cannot download" in said


def test_top_draws_once_it_is_given_the_terminals_description(alone, directory):
    (directory / "tmp").mkdir()
    terminal, inside = pty.openpty()
    top = ["top", "--", "/recursion", 50, 1024, 100000]
    streams = {"stdin": inside, "stdout": inside}
    refused = alone.run(*top, env={"TERM": "xterm"}, status=125, **streams)
    assert 'type "xterm"' in refused.stderr

    description = output_of(need("infocmp"), "-0", "-q", "-Q2", "xterm").strip()
    process = alone.start(*top, env={"TERM": "xterm", "TERMINFO": description}, **streams)
    os.close(inside)
    shown = b""
    while b"quit" not in shown:
        assert select.select([terminal], [], [], PATIENCE_S)[0], shown
        shown += os.read(terminal, 65536)
    os.write(terminal, b"q")
    alone.wait(process, status=0)
    os.close(terminal)
    assert b"M-" not in shown
