"""Secrets in command lines stay out of captures, and all values out of what is passed on."""
import base64
import gzip
import re
import shlex
import zlib

import pytest

from capture_file import read_blocks
from harness import ROOT, need

pytestmark = pytest.mark.host

FORMATS = "folded svg html pprof perfetto firefox speedscope chrome".split()
# Those that tell the target's command, or a process's.
WITH_COMMANDS = "svg html pprof perfetto firefox speedscope".split()
BUSY = "i=0; while [ $i -lt 20000 ]; do i=$((i+1)); done"
ARGUMENTS = [
    "--password=hunter2",
    "--api-key",
    "hunter2",
    "postgres://me:hunter2@db/shop",
    "Authorization: Bearer hunter2",
    "--customer=confidential",
    "/confidential/input.csv",
]
MASKED = (
    "--password=*** --api-key *** postgres://***@db/shop 'Authorization: ***'"
    " --customer=confidential /confidential/input.csv"
)
OUTLINE = "--password=… --api-key … --customer=… input.csv"


def contents_of(path):
    """With whatever is compressed in it unpacked."""
    contents = path.read_bytes()
    if contents.startswith(b"BPFPROF"):
        return b"".join(block.payload for block in read_blocks(path))
    if contents.startswith(b"\x1f\x8b"):
        return gzip.decompress(contents)
    for packed in re.findall(rb">([A-Za-z0-9+/=]{200,})<", contents):
        contents += zlib.decompress(base64.b64decode(packed), wbits=15 + 32)
    return contents


def exported(capture, form, *options):
    path = capture.path.with_name(f"export-{form}")
    capture.read("export", "-f", form, "-o", path, *options)
    return contents_of(path)


@pytest.fixture
def app(bpfprof):
    path = bpfprof.directory / "app"
    path.write_text(f"#!/bin/sh\n{BUSY}\n")
    path.chmod(0o755)


def commands_in(capture):
    return {event["command"] for event in capture.all_events if "command" in event}


@pytest.mark.parametrize(
    "launch, target",
    [
        (["--", "./app", *ARGUMENTS], f"./app {MASKED}"),
        (
            ["-c", f"TOKEN=hunter2 ./app {shlex.join(ARGUMENTS)} | cat"],
            f"TOKEN=*** ./app {MASKED} | cat",
        ),
        (
            ["--", "sh", "-c", f"./app {shlex.join(ARGUMENTS)}; true"],
            f"sh -c {shlex.quote(f'./app {MASKED}; true')}".replace("'\"'\"'", "'\\''"),
        ),
    ],
)
def test_a_capture_masks_secrets_and_keeps_the_rest(bpfprof, app, launch, target):
    capture = bpfprof.record(*launch)
    assert capture.info["target"] == target
    assert f"/bin/sh ./app {MASKED}" in commands_in(capture)
    assert b"hunter2" not in contents_of(capture.path)
    assert "hunter2" not in capture.recording.stdout + capture.recording.stderr


def test_the_closing_summary_masks_them(bpfprof):
    said = bpfprof.record("--", "true", "--token=hunter2").recording.stderr
    assert "true --token=*** exited 0" in said


def test_exports_carry_an_outline_even_if_the_capture_has_everything(bpfprof, app):
    capture = bpfprof.record("--full-commands", "--", "./app", *ARGUMENTS)
    whole = shlex.join(["./app", *ARGUMENTS])
    assert capture.info["target"] == whole and f"/bin/sh {whole}" in commands_in(capture)
    for form in FORMATS:
        contents = exported(capture, form)
        assert not re.search(b"hunter2|confidential", contents), form
        if form in WITH_COMMANDS:
            assert OUTLINE.encode() in contents, form
            assert b"--password=hunter2" in exported(capture, form, "--full-commands"), form

    capture.read("view", "--no-open", "-o", "page.html")
    capture.read("view", "--no-open", "-o", "full.html", "--full-commands")
    for name in ("diff.html", "diff.svg"):
        capture.read("diff", "-o", name, capture.path)
    assert b"hunter2" in contents_of(bpfprof.directory / "full.html")
    for name in ("page.html", "diff.html", "diff.svg"):
        assert not re.search(b"hunter2|confidential", contents_of(bpfprof.directory / name)), name


def test_a_capture_of_the_first_release_is_outlined_too(bpfprof):
    path = bpfprof.directory / "old.data"
    path.write_bytes((ROOT / "tests" / "released" / "format-1.data").read_bytes())
    capture = bpfprof.capture(path)
    assert b"/opt/scene again" in exported(capture, "html", "--full-commands")
    page = exported(capture, "html")
    assert "/opt/scene …".encode() in page and b"scene again" not in page


@pytest.mark.parametrize("options", [[], ["--full-commands"]])
def test_a_title_is_masked_and_so_is_the_name_that_it_gives(bpfprof, options):
    script = '$0 = "mysql -phunter2 --key hunter2"; $| = 1; print "ready\\n"; <>; 1 for 1..2e6'
    target = bpfprof.hold(need("perl"), "-e", script)
    capture = bpfprof.attach(target, *options)
    if options:
        assert commands_in(capture) == {"mysql -phunter2 --key hunter2"}
        assert capture.info["target"] == f"mysql -phunter2 (pid {target.pid})"
    else:
        assert commands_in(capture) == {"mysql -p*** --key ***"}
        assert capture.info["target"] == f"mysql *** (pid {target.pid})"
        assert {event["thread"] for event in capture.events("sample")} == {"mysql ***"}
    for form in FORMATS:
        assert b"hunter2" not in exported(capture, form), form


def test_the_list_of_processes_to_choose_from_masks_them(bpfprof):
    name = "twin-of-secrets"
    (bpfprof.directory / name).symlink_to(need("sh"))
    for _ in range(2):
        bpfprof.hold(f"./{name}", "-c", "PW=hunter2; echo ready; read x")
    said = bpfprof.run("-n", name, status=1).stderr
    assert said.count("PW=***") == 2
