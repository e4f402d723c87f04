"""Names and lines that are added to a capture later, and those that come from debuginfod."""
import os
import resource
import shutil
import stat
import sys
from pathlib import Path

import pytest

from debug_files import assert_has_no_names, assert_has_source, build, build_id, split
from harness import BUILD, NOBODY, ROOT, Bpfprof, need, output_of, wait_until

pytestmark = pytest.mark.host


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """A capture of a stripped program that has since been deleted, and another build of it."""
    directory = tmp_path_factory.mktemp("symbolize")
    program, _ = split(build(directory / "unstripped"), directory)
    (directory / "other").mkdir()
    build(directory / "other" / "program", "-O1")
    with Bpfprof(BUILD / "bpfprof", directory) as recorder:
        assert_has_no_names(recorder.record("--", program, 60))
    program.rename(directory / "stripped")
    return directory


@pytest.fixture
def bare(bpfprof, files):
    return Path(shutil.copy(files / "bpfprof.data", bpfprof.directory))


@pytest.mark.parametrize("path", ["unstripped", "symbols/program.debug", "symbols", "."])
def test_from_a_file_or_a_directory(bpfprof, files, bare, path):
    before = bare.read_bytes()
    os.chown(bare, NOBODY, NOBODY)
    bare.chmod(0o640)
    assert "got a name" in bpfprof.run("symbolize", bare, files / path, status=0).stderr
    assert_has_source(bpfprof.capture())
    after = bare.read_bytes()
    assert after.startswith(before)
    assert (bare.stat().st_uid, stat.S_IMODE(bare.stat().st_mode)) == (NOBODY, 0o640)
    assert "nothing to add" in bpfprof.run("symbolize", bare, files / path, status=0).stderr
    assert bare.read_bytes() == after and os.listdir(bpfprof.directory) == [bare.name]


def test_from_the_recorded_path(bpfprof, directory, files):
    program = shutil.copy(files / "stripped", directory / "program")
    bpfprof.record("--", program, 60)
    before = bpfprof.capture().path.read_bytes()
    shutil.copy(files / "other" / "program", program)
    assert f"refused {program}: its build id" in bpfprof.run("symbolize", status=1).stderr
    assert bpfprof.capture().path.read_bytes() == before
    shutil.copy(files / "unstripped", program)
    bpfprof.run("symbolize", status=0)
    assert_has_source(bpfprof.capture())


def test_another_build_is_refused(bpfprof, files, bare):
    other = files / "other" / "program"
    said = bpfprof.run("symbolize", bare, files / "unstripped", other, status=1).stderr
    assert build_id(other) in said and build_id(files / "unstripped") in said
    assert f"refused {other}" in bpfprof.run("symbolize", bare, other.parent, status=1).stderr
    assert bare.read_bytes() == (files / "bpfprof.data").read_bytes()


def test_bad_arguments(bpfprof, directory, files, bare):
    output_of("objcopy", "-R", ".note.gnu.build-id", files / "unstripped", directory / "no-id")
    os.mkfifo(directory / "fifo")
    for arguments, complaint in [
        (["missing.data"], "No such file"),
        ([files / "unstripped"], "not a bpfprof capture"),
        (["fifo"], "not a regular file"),
        ([bare, "missing"], "No such file"),
        ([bare, "fifo"], "not an ELF file"),
        ([bare, bare], "not an ELF file"),
        ([bare, "no-id"], "has no build id"),
    ]:
        assert complaint in bpfprof.run("symbolize", *arguments, status=1).stderr


def test_the_capture_is_never_damaged(bpfprof, directory, files, bare):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (len(before) + 10,) * 2)

    before = bare.read_bytes()
    command = ["symbolize", bare, files / "unstripped"]
    assert "ulimit -f" in bpfprof.run(*command, status=1, preexec_fn=limit_files).stderr
    with open(bare, "ab"):
        assert "still being written" in bpfprof.run(*command, status=1).stderr
    assert os.listdir(directory) == [bare.name]
    bpfprof.run(*command, "-o", "copy.data", status=0)
    assert_has_source(bpfprof.capture("copy.data"))
    assert bare.read_bytes() == before


class Network:
    """A network namespace with only loopback, and tests/e2e/support/debug_server.py in it."""

    def __init__(self, bpfprof, *arguments):
        script = ROOT / "tests/e2e/support/debug_server.py"
        self.server = bpfprof.spawn("unshare", "-n", sys.executable, script, *arguments)
        self.port = int(self.server.stdout.readline())
        self.enter = ["nsenter", "-n", "-t", self.server.pid]
        self.cache = bpfprof.directory / "cache"

    def options(self, port=None):
        variables = {
            "DEBUGINFOD_URLS": f"http://127.0.0.1:{port or self.port}",
            "DEBUGINFOD_CACHE_PATH": str(self.cache),
            "no_proxy": "*",
        }
        return {"under": self.enter, "env": variables}


def test_a_real_debuginfod_while_recording_and_afterwards(bpfprof, directory, files, bare):
    network = Network(bpfprof)
    port = network.port ^ 1
    arguments = ["-p", port, "-d", ":memory:", "-F", files / "symbols"]
    bpfprof.spawn(*network.enter, need("debuginfod"), *arguments)

    def is_served():
        shutil.rmtree(network.cache, ignore_errors=True)
        return "wrote" in bpfprof.run("symbolize", status=0, **network.options(port)).stderr

    wait_until(is_served)
    assert_has_source(bpfprof.capture())
    shutil.rmtree(network.cache)
    under_sudo = network.options(port)
    under_sudo["env"].update(SUDO_UID=str(NOBODY), SUDO_GID=str(NOBODY))
    program = shutil.copy(files / "stripped", directory)
    capture = bpfprof.record("-q", "--", program, 60, **under_sudo)
    assert network.cache.stat().st_uid == NOBODY
    assert_has_source(capture)
    assert not capture.recording.stderr


@pytest.mark.parametrize("fault", ["another build", "no server", "no answer"])
def test_a_faulty_debuginfod_costs_only_names(bpfprof, directory, files, fault):
    network = Network(bpfprof, *[files / "other" / "program"][: fault == "another build"])
    port = network.port ^ (fault == "no server")
    program = shutil.copy(files / "stripped", directory / "program")
    capture = bpfprof.record("-q", "--", program, 60, **network.options(port))
    complaint = {
        "another build": "not of this build",
        "no server": "check DEBUGINFOD_URLS",
        "no answer": "stopped waiting for the debug information of",
    }[fault]
    (warning,) = capture.recording.stderr.splitlines()
    assert complaint in warning
    assert_has_no_names(capture)
    frames = [frame for event in capture.events("sample") for frame in event["stack"]]
    assert any(frame.get("line") for frame in frames if "libc.so" in frame["module"])
