"""Input that is past a limit, or claims much in few bytes, read under a cap on memory and time."""
import json
import os
import re
import struct
from pathlib import Path

import pytest

from capture_file import END, EVENTS, FILE_HEADER, FIRST_SECOND, LINES, NAMES, SEGMENT
from capture_file import make_block, make_header, sized, varint
from harness import compile_workload, output_of

pytestmark = pytest.mark.host

CAPPED = ["prlimit", f"--data={512 << 20}", "--cpu=10"]
FORMATS = "folded svg html pprof perfetto firefox speedscope chrome".split()
COLUMNS = """first_numbers modules frame_modules frame_offsets chains chain_frames types times
    threads stacks details definitions""".split()
SAMPLE, BEGIN, NOTE, ZONE_BEGIN, THREAD = (bytes([n]) for n in (0, 4, 10, 11, 65))
MODULE_ID = sized(b"id")
NEXT_THREAD = bytes([2, 2, 0, 0, 0]) + sized(b"t")


def row(*values):
    return b"".join(map(sized, values))


def events(like=FIRST_SECOND, **given):
    """A block with a module and a thread; the columns that are not given have one sample of a new
    stack, of one new frame."""
    columns = dict(first_numbers=b"\1\1\x20", modules=b"\0\1" + MODULE_ID + sized(b"/bin/a"))
    columns |= dict(frame_modules=b"\1", frame_offsets=b"\0", chains=b"\0\1", chain_frames=b"\0")
    columns |= dict(types=THREAD + SAMPLE, times=b"\1", threads=b"\1", stacks=b"\0", details=b"\0")
    columns |= dict(definitions=NEXT_THREAD) | given
    return make_block(EVENTS, row(*(columns[name] for name in COLUMNS)), like)


def samples(count, **given):
    each = dict(times=b"\1", threads=b"\1", stacks=b"\0", details=b"\0")
    return events(
        **{name: one * count for name, one in each.items()}, types=THREAD + SAMPLE * count, **given
    )


def recursion(depth):
    return events(chains=b"\0" + varint(depth), chain_frames=b"\0" + b"\1" * (depth - 1))


def many_frames(count, first_offset=0):
    return samples(
        count,
        frame_modules=b"\1" * count,
        frame_offsets=b"".join(varint(first_offset + offset) for offset in range(count)),
        chains=b"\0\1" * count,
        chain_frames=b"\0" * count,
    )


def inlined_calls(offsets):
    """Each offset has 255."""
    places = MODULE_ID + varint(offsets) + b"\0" + b"\1" * (offsets - 1)
    depths = b"\0" + varint(256) + (varint(256) + b"\0") * (offsets - 1)
    return make_block(
        LINES, row(places, depths, b"\1" * 255, b"\0" + b"\1" * 255, b"\2" * 256, b"f\0")
    )


def nested_zones(depth):
    return events(
        types=THREAD + ZONE_BEGIN * depth,
        times=b"\1" * depth,
        threads=b"\1" * depth,
        details=b"\0\1" + b"\1\1" * (depth - 1),
        definitions=NEXT_THREAD + sized(b"zone"),
    )


def names(count, ranges, texts):
    return make_block(NAMES, row(MODULE_ID + varint(count) + ranges, texts))


@pytest.fixture
def read(bpfprof):
    """Reads a recording that has these blocks."""

    def run(blocks, *command, status=0):
        start = make_block(
            SEGMENT, row(b"period_ns", varint(10**6), b"has_scheduler_events", b"\1")
        )
        end = make_block(END, row(b"ending", b"\3"))
        (bpfprof.directory / "bpfprof.data").write_bytes(FILE_HEADER + start + blocks + end)
        assert len(blocks) < 4 << 20
        return bpfprof.run(*command, status=status, under=CAPPED)

    return run


@pytest.mark.unprivileged
@pytest.mark.parametrize(
    "block",
    [
        lambda: make_block(EVENTS, bytes(60 << 20), padded=False) * 100,
        lambda: make_header(EVENTS, 2 << 20, (64 << 20) + 1),
        lambda: make_header(NAMES, 2**32 - 1, 1),
    ],
    ids=["packed too well", "long payload", "long stored"],
)
def test_a_block_past_the_limits_is_refused(read, block):
    assert "past the limits" in read(block(), "report", status=1).stderr


@pytest.mark.unprivileged
@pytest.mark.parametrize(
    "make, limit",
    [
        (recursion, 4096),
        (nested_zones, 4096),
        (lambda size: events(types=NOTE, details=sized(b"n" * size)), 32768),
        (lambda size: names(1, b"\0\1", b"n" * size + b"\0"), 32768),
        (lambda cpus: events(details=varint(cpus - 1)), 65536),
    ],
    ids=["frames", "zones", "note", "name", "cpus"],
)
def test_a_limit_inside_a_block_is_met_exactly(read, make, limit):
    assert "past the limits" not in read(make(limit), "report").stderr
    assert "past the limits" in read(make(limit + 1), "report").stderr
    assert "past the limits" in read(make(limit * 250), "report").stderr


@pytest.mark.unprivileged
@pytest.mark.parametrize(
    "block",
    [
        lambda: events(chains=b"\0" + varint(2**62)),
        lambda: names(2**62, b"\0\1", b"f\0"),
        lambda: make_block(LINES, row(MODULE_ID + varint(2**62), *[b""] * 5)),
    ],
    ids=["chain", "names", "lines"],
)
def test_a_count_is_not_believed(read, block):
    assert "malformed" in read(block(), "report").stderr


@pytest.mark.unprivileged
def test_recordings_in_a_row_do_not_run_past_the_end_of_time(read):
    centuries = events() + make_block(END, row(b"ending", b"\3", b"end_ns", varint(3 << 61)))
    result = read(centuries * 3, "report", "--json")
    assert json.loads(result.stdout)["to_ns"] == 2**63 - 1 and "past the limits" in result.stderr


def count_samples(read, blocks):
    result = read(blocks, "info", "--json")
    return json.loads(result.stdout)["samples"], result.stderr


@pytest.mark.unprivileged
def test_inlined_calls_are_expanded_only_so_far_and_no_sample_is_lost(read):
    count, warnings = count_samples(read, inlined_calls(30000) + many_frames(30000))
    assert count == 30000 and "count as their callers" in warnings
    dump = read(inlined_calls(1) + recursion(4096), "dump")
    assert len(json.loads(dump.stdout.split("\n")[1])["stack"]) == 4096 + 16384
    assert "count as their callers" in dump.stderr


@pytest.mark.unprivileged
def test_the_search_among_overlapping_headers_takes_linear_time(read):
    count, warnings = count_samples(read, events() + make_header(EVENTS, 1 << 20, 0) * 80000)
    assert count == 1 and "damaged" in warnings


@pytest.mark.unprivileged
def test_a_name_is_found_at_once_around_many_others(read):
    count = 150000
    wide = names(1, b"\0" + varint(2**40), b"wide\0")
    narrow = names(count, b"\0\1" * count, b"narrow\0" * count)
    blocks = wide + narrow + many_frames(count, first_offset=count)
    assert read(blocks, "export", "-f", "folded").stdout == f"t;wide {count}\n"


def many_threads(count):
    return events(
        types=(THREAD + BEGIN) * count,
        times=b"\1" * count,
        threads=b"\1\0" * count,
        details=b"\2\0" * count,
        definitions=NEXT_THREAD * count,
    )


@pytest.mark.unprivileged
@pytest.mark.parametrize(
    "blocks, view",
    [
        (lambda: inlined_calls(1) + recursion(4096), "cpu"),
        (lambda: nested_zones(4096), "zones"),
        (lambda: many_threads(10000), "wall"),
        (
            lambda: events(FIRST_SECOND._replace(last_time=2**63 - 2), times=varint(2**62)),
            "wall",
        ),
    ],
    ids=["deepest stack", "deepest zones", "threads", "centuries"],
)
def test_every_output_copes_with_what_the_limits_allow(read, blocks, view):
    contents = blocks()
    read(contents, "report", "--view", view, "--show", "all")
    read(contents, "diff", "--view", view, "bpfprof.data", "bpfprof.data", "-o", "diff.svg")
    for name in FORMATS:
        read(contents, "export", "--view", view, "-f", name, "-o", "/dev/stdout")


@pytest.mark.unprivileged
def test_the_critical_path_ends_where_a_dying_thread_wakes_the_one_that_killed_it(read):
    main, other, running, sleeping = 2, 1, 0, 2
    steps = [  # type, threads, stack, details
        (4, [main, 0], [], [running, 0]),
        (4, [other, 0], [], [running, 0]),
        (5, [other], [], [0, 0]),
        (5, [main], [], [0, 0]),
        (2, [main], [1], [0, sleeping, 0, 0]),
        (3, [main, other], [1], [0, 0]),
        (1, [main], [], [0, 0]),
        (1, [other], [], [0, 0]),
    ]
    types, threads, stacks, details = zip(*steps)
    block = events(
        types=THREAD * 2 + bytes(types),
        times=b"\1" * len(steps),
        threads=bytes(sum(threads, [])),
        stacks=bytes(sum(stacks, [])),
        details=bytes(sum(details, [])),
        definitions=NEXT_THREAD + bytes([2, 2, 1, 1, 0]) + sized(b"other"),
    )
    assert json.loads(read(block, "report", "--view", "critical", "--json").stdout)["total"] == 7


@pytest.mark.unprivileged
def test_a_capture_of_which_only_names_are_left(bpfprof):
    (bpfprof.directory / "bpfprof.data").write_bytes(FILE_HEADER + names(1, b"\0\1", b"f\0"))
    for command in (["report"], ["info"], ["dump"], ["export", "-f", "html"]):
        assert "holds no recording" in bpfprof.run(*command, status=0).stderr


# ELF files. The kernel reads no section header, so these programs run.

SECTION_SIZE, SECTIONS_OFFSET, SECTION_COUNT = 32, 0x28, 0x3C


def section_header(binary, name):
    number = re.search(rf"\[ *(\d+)\] {re.escape(name)} ", output_of("readelf", "-SW", binary))[1]
    return struct.unpack_from("<Q", binary.read_bytes(), SECTIONS_OFFSET)[0] + 64 * int(number)


def poke(binary, offset, layout, value):
    with open(binary, "r+b") as file:
        file.seek(offset)
        file.write(struct.pack(layout, value))


@pytest.fixture
def program(directory):
    return Path(compile_workload("chain", directory / "chain"))


def record_hollow(bpfprof, binary):
    """A hole at its end makes room for any claim."""
    os.truncate(binary, 64 << 30)
    capture = bpfprof.record("--", binary, 100, under=CAPPED)
    assert capture.info["samples"]
    return capture


@pytest.mark.parametrize("name", [".symtab", ".strtab", ".shstrtab", ".dynstr", ".eh_frame"])
def test_a_section_past_the_limits_is_left_out_with_a_warning(bpfprof, program, name):
    poke(program, section_header(program, name) + SECTION_SIZE, "<Q", 24 << 26)
    assert "past the limits on ELF files" in record_hollow(bpfprof, program).recording.stderr


@pytest.mark.parametrize("name", [".rela.plt", ".plt"])
def test_a_huge_plt_costs_only_its_own_names(bpfprof, program, name):
    poke(program, section_header(program, name) + SECTION_SIZE, "<Q", 24 << 25)
    record_hollow(bpfprof, program).assert_whole_through("main", "outer", "middle", "leaf")


def test_millions_of_sections_are_refused(bpfprof, program):
    first = struct.unpack_from("<Q", program.read_bytes(), SECTIONS_OFFSET)[0]
    poke(program, first + SECTION_SIZE, "<Q", 1 << 29)
    poke(program, SECTION_COUNT, "<H", 0)
    assert "past the limits on ELF files" in record_hollow(bpfprof, program).recording.stderr


def test_unwind_rules_past_the_limit_are_left_out_with_a_warning(bpfprof, directory):
    (directory / "rules.s").write_text(
        ".text\n"
        + "".join(
            f".cfi_startproc\nnop\n.cfi_def_cfa_offset {n}\nnop\n.cfi_endproc\n"
            for n in range(66000)
        )
        + '.section .note.GNU-stack,"",@progbits\n'
    )
    binary = compile_workload("chain", directory / "chain", directory / "rules.s")
    assert "past the limits" in bpfprof.record("--", binary, 100, under=CAPPED).recording.stderr


def test_a_name_that_would_hang_the_demangler_is_kept_as_it_is(bpfprof, directory):
    name = "_RC1aIC1aFGzzzzzzzzzz_EuE"
    binary = compile_workload("chain", directory / "chain", f"-Dmiddle={name}")
    bpfprof.record("--", binary, 100, under=CAPPED).assert_whole_through("outer", name, "leaf")
