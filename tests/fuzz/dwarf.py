import struct
import tempfile
from pathlib import Path

from harness import output_of

PARSERS = ["user/binary/dwarf_*.c", "user/debuginfo/debug_reader.c"]
MAX_BYTES = 16384
QUICK_RUNS = 2000

SOURCE = """
extern volatile int sink;
namespace {
struct box {
    __attribute__((always_inline)) void put(int value) { sink = value * 3; }
};
}
template <int depth> __attribute__((always_inline)) inline void nest(int count) {
    for (int index = 0; index < count; index++)
        [=]() __attribute__((always_inline)) { box().put(index + depth); }();
}
__attribute__((visibility("hidden"))) void discarded(int count) { nest<2>(count); }
void run(int count) { nest<1>(count); if (__builtin_expect(sink, 0)) __builtin_trap(); }
"""
SMALL = """-O2 -shared -fPIC -nostdlib -ffunction-sections -fno-asynchronous-unwind-tables
    -fno-exceptions -Wl,--gc-sections,-z,noseparate-code,-z,norelro,-z,max-page-size=16
    -Wl,-z,common-page-size=16""".split()


def reply(contents):
    return struct.pack("<I", len(contents)) + contents


def seeds():
    yield reply(b"\0\x10\x20name\0\0a.c\0\7inlined\0b.h\0\x09") + reply(b"\1broken\0") + reply(
        b"\3"
    )
    with tempfile.TemporaryDirectory() as directory:
        (Path(directory) / "seed.cc").write_text(SOURCE)
        for build in (
            "g++ -gdwarf-5",
            "g++ -gdwarf-3",
            "clang++ -gdwarf-5",
            "g++ -g -gsplit-dwarf",
            "g++ -g -Wl,--compress-debug-sections=zlib",
            "g++ -g -Wl,--compress-debug-sections=zstd",
        ):
            command = [*build.split(), *SMALL, f"-fdebug-prefix-map={directory}=/src/./a"]
            output_of(*command, "-o", "seed", "seed.cc", cwd=directory)
            yield (Path(directory) / "seed").read_bytes()
