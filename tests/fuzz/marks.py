import tempfile
from pathlib import Path

from harness import compile_workload

PARSERS = ["user/script/points/marks.c"] + [
    f"user/script/uprobes/{name}.c" for name in ("body", "file_code", "returns")
]
MAX_BYTES = 16384
QUICK_RUNS = 400
WORDS = [b"-8@", b"4@$", b"%rax", b"(%rip)", b"(,%rdi,8)", b"8+setting", b"[sp, 16]", b"9" * 20]


def seeds():
    with tempfile.TemporaryDirectory() as name:
        out = Path(name) / "program"
        for source, level in (("calls", "-O0"), ("calls", "-O2"), ("shapes", "-O2")):
            compile_workload(source, out, level, "-Wl,-z,noseparate-code,-z,norelro")
            yield out.read_bytes()
