"""No output costs a file that is already there, or shows more people what that file held."""
import os
import signal
import stat
import struct

import pytest

from harness import NOBODY, need, wait_until, workload

pytestmark = pytest.mark.host

MODES = {"plain": [], "flight": ["--flight", "10s"], "rotation": ["--rotate", "100ms"]}
SCRIPT = 'probe begin { println("hello") exit() }'
# Each takes the path to write as its next word.
WRITERS = {
    "export": ["export", "in.data", "-f", "folded", "-o"],
    "view": ["view", "in.data", "--no-open", "-o"],
    "diff": ["diff", "in.data", "in.data", "-o"],
    "script": ["-e", SCRIPT, "-o"],
}


def contents(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)


def start_cat(bpfprof, *options):
    """Returns once the command runs; it ends with its input."""
    recorder = bpfprof.start(*options, "-c", "sh -c 'echo ready; exec cat'")
    assert recorder.stdout.readline() == "ready\n"
    return recorder


@pytest.fixture
def source(bpfprof):
    return bpfprof.synthesize("in.data", samples=100, switches=100).path


@pytest.mark.parametrize("name", ["results.csv", "results.csv.old"])
@pytest.mark.parametrize(
    "writer, status",
    [("-- touch ran", 125), ("--flight 1s -- touch ran", 125), ("in.data", 1)],
    ids=["plain", "flight", "symbolize"],
)
def test_a_capture_never_costs_a_file_that_is_none(
    bpfprof, directory, source, name, writer, status
):
    (directory / "results.csv").write_bytes(source.read_bytes())
    (directory / name).write_text("a,b\n")
    before = contents(directory)
    command = "record" if status == 125 else "symbolize"
    said = bpfprof.run(command, "-o", "results.csv", *writer.split(), status=status).stderr
    assert name in said and "is not a capture" in said and contents(directory) == before


def test_an_empty_file_makes_way_unless_the_command_prints_to_it(bpfprof, directory):
    with open(directory / "out", "w") as out:
        result = bpfprof.run("-o", "out", "--", "echo", "result", stdout=out, status=125)
    assert "standard output or error goes there" in result.stderr
    bpfprof.run("-o", "out", "--", "true", status=0)
    assert os.listdir(directory) == ["out"] and bpfprof.capture("out").info["target"] == "true"


def test_a_file_that_cannot_be_read_is_left_alone(nobody, directory):
    (directory / "theirs").write_text("precious")
    (directory / "theirs").chmod(0o600)
    assert "cannot be read" in nobody.run("-o", "theirs", "--", "true", status=125).stderr
    assert "cannot be read" in nobody.run("-e", SCRIPT, "-o", "theirs", status=1).stderr
    assert (directory / "theirs").read_text() == "precious"


def test_a_file_that_appears_during_a_flight_is_kept_and_so_is_the_capture(bpfprof, directory):
    result = bpfprof.run("--flight", "1s", "-o", "out", "-c", "echo mine >out", status=125)
    assert (directory / "out").read_text() == "mine\n"
    (other,) = set(os.listdir(directory)) - {"out"}
    assert f"this one is {other} instead" in result.stderr
    assert bpfprof.capture(other).info["ending"] == "command_ended"


@pytest.mark.parametrize("writer", WRITERS)
def test_nothing_else_replaces_a_capture(bpfprof, directory, source, writer):
    (directory / "out.html").write_bytes(source.read_bytes())
    before = contents(directory)
    said = bpfprof.run(*WRITERS[writer], "out.html", status=1).stderr
    assert "out.html: it is a capture" in said and contents(directory) == before


@pytest.mark.parametrize("first", [*MODES, "script"])
def test_a_path_in_use_is_refused_until_its_recorder_is_gone(bpfprof, directory, first):
    modes = {**MODES, "script": ["-e", "probe begin {}"]}
    recorder = start_cat(bpfprof, *modes[first], "-o", "out")
    rivals = [
        bpfprof.start(*mode, "-o", directory / "out", "-c", "touch ran") for mode in modes.values()
    ]
    for rival in rivals:
        assert "out is in use by another bpfprof" in bpfprof.wait(rival).stderr and rival.returncode
    assert not (directory / "ran").exists()
    bpfprof.run("-o", "beside", "--", "true", status=0)
    recorder.kill()
    recorder.wait()
    bpfprof.run("-o", "out", "--", "true", status=0)


def test_of_recorders_that_start_together_exactly_one_runs(bpfprof):
    rivals = [bpfprof.start("-q", "--", "cat") for _ in range(4)]
    wait_until(lambda: [rival.poll() for rival in rivals].count(125) >= 3)
    assert sorted(bpfprof.wait(rival).returncode for rival in rivals) == [0, 125, 125, 125]
    assert os.listdir(bpfprof.directory) == ["bpfprof.data"]


def test_a_capture_being_written_is_not_pushed_out_of_file_old(bpfprof, directory):
    bpfprof.run("--", "true", status=0)
    recorder = start_cat(bpfprof, "-o", "bpfprof.data.old")
    wait_until((directory / "bpfprof.data.old").exists)
    assert "bpfprof.data.old is in use" in bpfprof.run("--", "true", status=125).stderr
    bpfprof.wait(recorder, status=0)


@pytest.mark.parametrize(
    "arguments, call, left",
    [
        (["--", "true"], "socketpair", []),
        (["--rotate", "100ms", "--", "sleep", 1], "linkat:when=2", ["bpfprof.data.1"]),
        (["--flight", "1s", "--", "true"], "linkat", []),
        (["symbolize", "in.data", "-o", "out"], "fsync", []),
        *[([*words, "out.html"], "linkat", []) for words in WRITERS.values()],
    ],
    ids=["plain", "rotation", "flight", "symbolize", *WRITERS],
)
def test_sigkill_leaves_no_unfinished_file(bpfprof, directory, source, arguments, call, left):
    killer = [need("strace"), "-fo", "/dev/null", "-e", f"inject={call}:signal=KILL"]
    bpfprof.run(*arguments, under=killer, status=-signal.SIGKILL)
    assert sorted(os.listdir(directory)) == [*left, "in.data"]


def test_without_unnamed_files_an_output_is_still_whole_or_absent(bpfprof, directory, source):
    """As on NFS."""
    refuse = [need("strace"), "-o", "log", "-P", ".", "-e", "inject=openat:error=EOPNOTSUPP:when=1"]
    bpfprof.run("--", "no-such-command", under=refuse, status=127)
    bpfprof.run("--", workload("chain"), 1, under=refuse, status=0)
    assert "O_TMPFILE, 0600) = -1 EOPNOTSUPP" in (directory / "log").read_text()
    assert sorted(os.listdir(directory)) == ["bpfprof.data", "in.data", "log"]
    assert bpfprof.capture().info["ending"] == "command_ended"


@pytest.mark.parametrize(
    "capture_mode, capture_group, replaced_mode, umask, expected",
    [
        (0o600, 0, None, 0o022, 0o600),
        (0o644, 0, None, 0o022, 0o644),
        (0o644, 0, None, 0o077, 0o600),
        (0o640, 0, None, 0o002, 0o640),
        (0o640, NOBODY, None, 0o022, 0o600),
        (0o604, NOBODY, None, 0o022, 0o600),
        (0o644, 0, 0o600, 0o022, 0o600),
        (0o600, 0, 0o644, 0o022, 0o600),
    ],
)
def test_an_export_is_as_private_as_its_capture_and_the_file_it_replaces(
    bpfprof, directory, source, capture_mode, capture_group, replaced_mode, umask, expected
):
    source.chmod(capture_mode)
    os.chown(source, 0, capture_group)
    for writer in ("export", "diff", "view"):
        out = directory / f"{writer}.html"
        if replaced_mode:
            out.write_text("earlier")
            out.chmod(replaced_mode)
        bpfprof.run(*WRITERS[writer], out, umask=umask, status=0)
        assert mode_of(out) == (0o600 if writer == "view" else expected)


def test_the_most_private_of_several_captures_decides(bpfprof, directory, source):
    source.chmod(0o644)
    bpfprof.synthesize("private.data", samples=100, switches=100).path.chmod(0o600)
    bpfprof.run("diff", source, "private.data", "-o", "diff.svg", umask=0, status=0)
    cat = bpfprof.spawn("cat", source)
    bpfprof.run("export", source, "-", "-o", "piped.svg", stdin=cat.stdout, umask=0, status=0)
    assert mode_of(directory / "diff.svg") == mode_of(directory / "piped.svg") == 0o600


def test_an_acl_is_not_taken_for_the_groups_right_to_read(bpfprof, directory, source):
    """What `setfacl -m u:nobody:r` leaves on a file of mode 0600."""
    entries = [(1, 6, -1), (2, 4, NOBODY), (4, 0, -1), (16, 4, -1), (32, 0, -1)]
    acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
    os.setxattr(source, "system.posix_acl_access", acl)
    bpfprof.run(*WRITERS["export"], "out", umask=0o022, status=0)
    assert (mode_of(source), mode_of(directory / "out")) == (0o640, 0o600)


@pytest.mark.parametrize("earlier, expected", [("", 0o600), ("a log\n", 0o644)])
def test_a_file_that_a_shell_made_for_an_export_is_private_too(
    bpfprof, directory, source, earlier, expected
):
    source.chmod(0o600)
    (directory / "out").write_text(earlier)
    (directory / "out").chmod(0o644)
    with open(directory / "out", "a") as out:
        bpfprof.run(*WRITERS["export"], "-", stdout=out, status=0)
    assert mode_of(directory / "out") == expected


def test_under_sudo_a_private_export_is_the_users(bpfprof, directory, source):
    source.chmod(0o600)
    sudo = {"SUDO_UID": str(NOBODY), "SUDO_GID": str(NOBODY)}
    bpfprof.run(*WRITERS["export"], "out", env=sudo, status=0)
    assert ((directory / "out").stat().st_uid, mode_of(directory / "out")) == (NOBODY, 0o600)


def test_a_scripts_output_is_as_private_as_the_file_it_replaces(bpfprof, directory):
    bpfprof.run(*WRITERS["script"], "out", umask=0o022, status=0)
    assert mode_of(directory / "out") == 0o644
    (directory / "out").chmod(0o600)
    bpfprof.run(*WRITERS["script"], "out", umask=0o022, status=0)
    assert mode_of(directory / "out") == 0o600 and (directory / "out").read_text() == "hello\n"
