"""Captures that are too long or too deep to hold: capped memory, ranges, and rotations."""
import json
import os
import re
import shutil
import tempfile

import pytest

from capture_file import EVENTS, read_blocks
from harness import BUILD, Stack, output_of, weight

pytestmark = [pytest.mark.host, pytest.mark.unprivileged]

FILES, SAMPLES, SWITCHES, THREADS, CPUS = 50, 500_000, 1_200_000, 16, 8
PERIOD_US = 16_000
SECONDS = SAMPLES * PERIOD_US // CPUS // 10**6
RANGE = ["--from", "499.5s", "--to", "520.5s"]
NO_SCRATCH = {"TMPDIR": "/dev/null"}


def capped(mib):
    return ["prlimit", f"--data={mib << 20}"]


def rotation(directory, **settings):
    words = [f"{name}={value}" for name, value in settings.items()]
    output_of(BUILD / "tests" / "synthesize", *words, cwd=directory)
    return [directory / f"made-up.{number + 1}" for number in range(settings["files"])]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """Their spans and samples take 120 MB unpacked."""
    directory = tmp_path_factory.mktemp("rotation")
    yield rotation(
        directory, files=FILES, samples=SAMPLES, switches=SWITCHES, period_us=PERIOD_US, stacks=500
    )
    shutil.rmtree(directory)


def report(bpfprof, *arguments, **options):
    result = bpfprof.run("report", "--json", *arguments, status=0, **options)
    assert not result.stderr
    return json.loads(result.stdout)


def folded(bpfprof, *arguments, **options):
    lines = bpfprof.run("export", "-f", "folded", *arguments, status=0, **options).stdout
    return [Stack.parse(line) for line in lines.splitlines()]


def advice(errors):
    return re.search(r"--from \S+ --to \S+", errors)[0].split()


@pytest.mark.parametrize("view", ["wall", "critical"])
def test_a_report_counts_everything_through_a_scratch_file(bpfprof, files, view):
    with tempfile.TemporaryDirectory(dir="/var/tmp") as scratch:
        facts = report(bpfprof, *files, "--view", view, under=capped(80), env={"TMPDIR": scratch})
        assert not os.listdir(scratch)
    assert facts["total"] == facts["to_ns"] * (THREADS if view == "wall" else 1)
    if view == "wall":
        assert sum(thread["samples"] for thread in facts["threads"]) == SAMPLES
        assert facts["latency"][0]["count"] == SWITCHES
    assert report(bpfprof, *files, "--view", view, env=NO_SCRATCH) == facts


def test_a_limit_on_file_sizes_only_keeps_the_scratch_file_small(bpfprof, files):
    assert weight(folded(bpfprof, *files, under=["prlimit", "--fsize=1000000"])) == SAMPLES


@pytest.mark.parametrize("scratch", ["/dev/null", "/dev/shm"], ids=["unusable", "tmpfs"])
def test_without_space_anywhere_it_names_a_range_that_fits(bpfprof, scratch):
    bpfprof.synthesize(samples=1000, switches=2_500_000, stacks=50)
    limits = dict(under=capped(64), env={"TMPDIR": scratch})
    errors = bpfprof.run("report", status=1, **limits).stderr
    assert f"fit neither in memory nor in a scratch file in {scratch}" in errors
    assert report(bpfprof, *advice(errors), **limits)["total"] > 0


@pytest.mark.parametrize("mib", [56, 80])
def test_an_export_that_will_not_fit_says_so_first_and_names_a_range(bpfprof, files, mib):
    command = ["export", *files, "-o", "out.pftrace"]
    errors = bpfprof.run(*command, status=1, under=capped(mib)).stderr
    assert "-f perfetto would need about" in errors and not list(bpfprof.directory.glob("*out*"))
    bpfprof.run(*command, *advice(errors), status=0, under=capped(mib))


def test_deep_stacks_take_a_few_bytes_a_frame(bpfprof):
    bpfprof.synthesize(samples=3000, switches=0, depth=1000, stacks=1)
    facts = report(bpfprof, under=capped(64))
    totals = {row["function"]: row["total"] for row in facts["functions"]}
    assert totals == {"main": 3000, "left": 3000, "right": 2999}
    stacks = folded(bpfprof, under=capped(64))
    assert len({tuple(stack.frames) for stack in stacks}) == weight(stacks) == 3000
    assert {len(stack.frames) for stack in stacks} == {1000}


def test_the_names_and_threads_that_each_piece_repeats_do_not_pile_up(bpfprof):
    piece = bpfprof.synthesize(samples=3000, switches=0, stacks=3000, threads=1000).path
    facts = bpfprof.run("info", "--json", *[piece] * 600, status=0, under=capped(24)).stdout
    assert json.loads(facts)["samples"] == 600 * 3000


def test_running_out_of_memory_is_a_message_and_leaves_no_file(bpfprof):
    bpfprof.synthesize(samples=3000, switches=0, depth=1000, stacks=1)
    for mib in (8, 64):
        result = bpfprof.run("export", "-o", "out.html", status=1, under=capped(mib))
        assert result.stderr.startswith("bpfprof: out of memory\n")
        assert os.listdir(bpfprof.directory) == ["bpfprof.data"]


@pytest.mark.parametrize("view", ["cpu", "wall", "critical"])
def test_a_range_has_what_reading_everything_finds_there(bpfprof, files, view):
    options = ["--view", view, *RANGE]
    part = report(bpfprof, *files, *options, "--show", "latency,stalls,path,modules")
    whole = report(bpfprof, *files, *options, "--show", "all")
    assert part["total"] and part.items() <= whole.items()
    assert whole["summary"]["samples"] == SAMPLES
    joined = bpfprof.spawn("cat", *files, text=False, errors=None)
    assert folded(bpfprof, *files, *options) == folded(bpfprof, "-", *options, stdin=joined.stdout)


def damaged_copy(path, directory):
    contents = bytearray(path.read_bytes())
    contents[next(block.end for block in read_blocks(path) if block.type == EVENTS) - 1] ^= 1
    (directory / path.name).write_bytes(contents)
    return directory / path.name


@pytest.mark.parametrize("second, is_read", [(470, False), (510, True), (550, False)])
def test_blocks_outside_the_range_are_not_read(bpfprof, files, second, is_read):
    chosen = files[second * FILES // SECONDS]
    paths = [damaged_copy(path, bpfprof.directory) if path == chosen else path for path in files]
    result = bpfprof.run("report", *paths, *RANGE, status=0)
    assert ("is damaged" in result.stderr) == is_read
    assert ("read: only from 480.0 s to 531.0 s" in result.stdout) != is_read


def test_a_filter_is_an_error_only_if_no_part_of_the_capture_matches(bpfprof, files):
    other = bpfprof.synthesize(threads=20).path
    assert not folded(bpfprof, *files, other, *RANGE, "--tid", "1019")
    assert "no thread 1020" in bpfprof.run("report", *files, *RANGE, "--tid", "1020").stderr


@pytest.mark.parametrize("descriptors, kept", [(1024, 4), (8, 2)])
@pytest.mark.parametrize("is_replaced", [False, True])
def test_files_that_are_rotated_away_meanwhile(bpfprof, descriptors, kept, is_replaced):
    *paths, last = rotation(bpfprof.directory, files=5, samples=500, switches=0, stacks=9)
    contents = last.read_bytes()
    last.unlink()
    os.mkfifo(last)
    under = ["prlimit", f"--nofile={descriptors}"]
    reader = bpfprof.start("info", "--json", *paths, last, under=under)
    # It opens the others first.
    with open(last, "wb") as pipe:
        for path in paths:
            path.unlink()
            if is_replaced:
                path.write_bytes(contents)
        pipe.write(contents)
    result = bpfprof.wait(reader, status=0)
    assert json.loads(result.stdout)["samples"] == 100 * (kept + 1)
    assert result.stderr.count("was removed or replaced") == len(paths) - kept
    assert "damaged" not in result.stderr
