import tempfile
from pathlib import Path

from harness import compile_workload

PARSERS = ["user/script/points/marks.c"]
MAX_BYTES = 16384
QUICK_RUNS = 400
WORDS = [b"-8@", b"4@$", b"%rax", b"(%rip)", b"(,%rdi,8)", b"8+setting", b"[sp, 16]", b"9" * 20]


def seeds():
    with tempfile.TemporaryDirectory() as name:
        out = Path(name) / "program"
        for level in ("-O0", "-O2"):
            compile_workload("calls", out, level, "-Wl,-z,noseparate-code,-z,norelro")
            yield out.read_bytes()
