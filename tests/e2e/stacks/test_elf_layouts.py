"""However a binary was linked or stripped, it gives the same stacks."""
import os
import re
import struct
from pathlib import Path

import pytest

from harness import compile_workload, need, output_of, weight

pytestmark = pytest.mark.host
CHAIN = ("main", "outer", "middle", "leaf")


def address_of(binary, symbol):
    return int(re.search(rf"^(\w+) . {symbol}$", output_of(need("nm"), binary), re.M)[1], 16)


@pytest.mark.parametrize(
    "flags",
    [
        "-fuse-ld=lld",
        "-fuse-ld=mold",
        "-fuse-ld=gold",
        "-no-pie",
        "-static-pie",
        "-Wl,-z,noseparate-code",
        "-fuse-ld=lld -no-pie",
        "-fno-omit-frame-pointer",
        "-fno-asynchronous-unwind-tables -fno-unwind-tables -g",
        "-fno-asynchronous-unwind-tables -fno-unwind-tables -g -gz",
        "-Wl,--section-start=.far=0x900000 -DFAR",
    ],
)
def test_linkers_and_their_options(bpfprof, directory, flags):
    binary = compile_workload("chain", directory / "chain", *flags.split())
    if "FAR" in flags:
        assert len(re.findall(r"LOAD.*R E", output_of(need("readelf"), "-lW", binary))) == 2
    capture = bpfprof.record("--", binary, 150)
    capture.assert_whole_through(*CHAIN)
    leaf = address_of(binary, "leaf")
    for event in capture.events("sample"):
        assert all(
            0 <= frame["offset"] - leaf < 256
            for frame in event["stack"]
            if frame["function"] == "leaf"
        )


@pytest.mark.parametrize("flags", ["-fuse-ld=lld", "-fuse-ld=mold", "-Wl,-z,now", "-Wl,-z,ibtplt"])
def test_each_kind_of_plt(bpfprof, directory, flags):
    capture = bpfprof.record("--", compile_workload("plt", directory / "plt", flags), 150)
    capture.assert_whole_through("main", "through_plt", "getppid@plt")


@pytest.mark.parametrize("hash_style", ["gnu", "sysv"])
def test_no_section_headers(bpfprof, directory, hash_style):
    binary = Path(
        compile_workload(
            "chain", directory / "chain", "-rdynamic", f"-Wl,--hash-style={hash_style}"
        )
    )
    contents = bytearray(binary.read_bytes())
    struct.pack_into("<Q", contents, 0x28, 0)
    struct.pack_into("<HH", contents, 0x3C, 0, 0)
    binary.write_bytes(contents)
    bpfprof.record("--", binary, 150).assert_whole_through(*CHAIN)


def test_three_million_unwind_rows(bpfprof, directory):
    filler = directory / "filler.s"
    step = "nop\n.cfi_adjust_cfa_offset 8\nnop\n.cfi_adjust_cfa_offset -8\n"
    filler.write_text(
        f".section .text.unlikely\n.rept 3000\n.cfi_startproc\n.rept 500\n{step}.endr\nret\n"
        '.cfi_endproc\n.endr\n.section .note.GNU-stack,"",@progbits\n'
    )
    capture = bpfprof.record("--", compile_workload("chain", directory / "chain", filler), 2500)
    capture.assert_whole_through(*CHAIN)
    assert capture.info["stacks_walked_in_kernel"] > 100


def test_a_stripped_function_is_one_row_and_never_its_neighbour(bpfprof, directory):
    binary = compile_workload(
        "stripped", directory / "stripped", "-rdynamic", "-fno-toplevel-reorder"
    )
    start = address_of(binary, "hidden")
    assert 0 < start - address_of(binary, "exported_neighbour") <= 16
    output_of(need("strip"), binary)
    stacks = bpfprof.record("--", binary, 300).stacks()
    assert not any("exported_neighbour" in stack.frames for stack in stacks)
    assert weight(s for s in stacks if s.has("main", f"stripped+{start:#x}")) > 0.9 * weight(stacks)


def split_debug_file(directory, *flags):
    binary = compile_workload("chain", directory / "chain", "-g", *flags)
    output_of(need("objcopy"), "--only-keep-debug", binary, directory / "chain.debug")
    output_of(
        need("objcopy"), "--strip-all", f"--add-gnu-debuglink={directory}/chain.debug", binary
    )
    return binary


@pytest.mark.parametrize(
    "flags", ["-Wl,--build-id", "-Wl,--build-id=none", "-fno-asynchronous-unwind-tables"]
)
def test_names_and_cfi_from_a_debuglink_file(bpfprof, directory, flags):
    bpfprof.record("--", split_debug_file(directory, flags), 150).assert_whole_through(*CHAIN)


def test_names_from_the_build_id_directory(bpfprof, directory):
    binary = split_debug_file(directory, "-Wl,--build-id=0x0123456789abcdef")
    store = directory / "store" / ".build-id" / "01"
    store.mkdir(parents=True)
    (directory / "chain.debug").rename(store / "23456789abcdef.debug")
    mounted = ["unshare", "-m", "sh", "-c", 'mount --bind store /usr/lib/debug && exec "$@"', "sh"]
    capture = bpfprof.record("--", binary, 150, under=mounted)
    capture.assert_whole_through(*CHAIN)
    assert {"path": binary, "kind": "elf", "build_id": "0123456789abcdef"} in capture.info[
        "modules"
    ]


@pytest.mark.parametrize("flags", ["-Wl,--build-id", "-Wl,--build-id=none"])
def test_a_debug_file_of_another_build_is_not_believed(bpfprof, directory, flags):
    binary = split_debug_file(directory, flags)
    compile_workload("chain", directory / "chain.debug", "-Dleaf=impostor", flags)
    stacks = bpfprof.record("--", binary, 150).stacks()
    assert stacks and not any({"impostor", "middle"} & set(stack.frames) for stack in stacks)


def test_a_fifo_in_place_of_the_debug_file_blocks_nothing(bpfprof, directory):
    binary = split_debug_file(directory)
    (directory / "chain.debug").unlink()
    os.mkfifo(directory / "chain.debug")
    assert bpfprof.record("--", binary, 150).whole_share > 0.97


def test_broken_unwind_data_costs_only_those_stacks_and_is_told(bpfprof, directory):
    binary = Path(compile_workload("chain", directory / "chain"))
    sections = output_of(need("readelf"), "-SW", binary)
    offset, size = (
        int(n, 16) for n in re.search(r"\.eh_frame +\w+ +\w+ (\w+) (\w+)", sections).groups()
    )
    contents = bytearray(binary.read_bytes())
    contents[offset : offset + size] = b"\x7f" * size
    binary.write_bytes(contents)
    capture = bpfprof.record("--", binary, 150)
    assert "malformed unwind data" in capture.recording.stderr
    assert all(s.cut or s.has("main", "outer", "middle") for s in capture.stacks_in("leaf"))
