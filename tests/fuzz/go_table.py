import tempfile
from pathlib import Path

from harness import ROOT, output_of

PARSERS = ["user/binary/go_table.c", "user/binary/go_layout.c", "user/unwind/go_rows.c"]
MAX_BYTES = 8192
QUICK_RUNS = 2000
DENSE = "-Wl,-z,noseparate-code,-z,norelro,-z,max-page-size=16,-z,common-page-size=16"


def seeds():
    """The smallest real Go program has a megabyte."""
    with tempfile.TemporaryDirectory() as name:
        out = Path(name) / "program"
        source = ROOT / "tests" / "fuzz" / "tiny_go.S"
        output_of("gcc", "-nostdlib", "-static", "-s", DENSE, "-o", out, source)
        yield out.read_bytes()
