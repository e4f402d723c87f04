import lzma
import tempfile
from pathlib import Path

from harness import ROOT, compile_workload, output_of

PARSERS = [
    f"user/binary/{name}.c"
    for name in "build_id elf_file symbols plt mini_debug debug_file".split()
]
PARSERS += ["user/unwind/*.c", "bpf/unwind/step.h"]
MAX_BYTES = 16384
QUICK_RUNS = 3000

# Padding would take most of the fuzzer's changes.
DENSE = "-Wl,-z,noseparate-code,-z,norelro,-z,max-page-size=16,-z,common-page-size=16"


def without_sections(contents):
    return contents[:0x28] + bytes(8) + contents[0x30:0x3C] + bytes(4) + contents[0x40:]


def stripped_forms(binary, directory):
    debug, packed, out = (directory / name for name in ("debug", "packed", "out"))
    output_of("objcopy", "--only-keep-debug", binary, debug)
    packed.write_bytes(lzma.compress(debug.read_bytes(), preset=0))
    (directory / "link").write_bytes(b"shared\0" + bytes(range(20)))
    (directory / "sup").write_bytes(b"\5\0\0shared\0\4abcd")
    for options in (
        [f"--add-section=.gnu_debugdata={packed}"],
        [f"--add-gnu-debuglink={debug}", f"--add-section=.gnu_debugaltlink={directory}/link"],
        [f"--add-section=.debug_sup={directory}/sup"],
    ):
        output_of("objcopy", "--strip-all", *options, binary, out)
        yield out.read_bytes()


def seeds():
    with tempfile.TemporaryDirectory() as name:
        out = Path(name) / "program"
        source = ROOT / "tests" / "fuzz" / "odd_frames.S"
        for options in (
            ["-shared", "-Wl,--hash-style=sysv"],
            ["-static", "-DDEBUG_FRAME", "-Wl,--compress-debug-sections=zlib"],
            ["-shared", "-Wl,--hash-style=gnu,--build-id"],
        ):
            output_of("gcc", "-nostdlib", DENSE, *options, "-o", out, source)
            yield out.read_bytes()
            yield without_sections(out.read_bytes())
        yield from stripped_forms(out, Path(name))
        for options in (["-Wl,-z,lazy"], ["-Wl,--no-ld-generated-unwind-info", "-no-pie"]):
            compile_workload("chain", out, DENSE, *options)
            yield out.read_bytes()
            yield without_sections(out.read_bytes())
