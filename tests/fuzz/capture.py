import itertools
import tempfile
from pathlib import Path

from capture_file import read_blocks, take_sized_values, varint
from harness import BUILD, ROOT, output_of

PARSERS = [f"user/{folder}/*.c" for folder in ("capture", "analysis", "format", "report", "export")]
PARSERS += ["user/tracy/feed.c", "user/tracy/stream.c"]
MAX_BYTES = 32768
QUICK_RUNS = 1200

BLOCK_MARK, COLUMN_MARK = b"\xfe\xfd\x42", b"\xfe\xfd\x43"
USES, VIEWS = 13, 6
UNFRAMED = 1
WORDS = [BLOCK_MARK, COLUMN_MARK, varint(2**32 - 1), varint(2**62), varint(2**64 - 1)]


def unframed(path):
    """In the form that capture.c describes."""
    plain, time = b"", 0
    for block in read_blocks(path):
        plain += BLOCK_MARK + bytes([block.type, block.segment])
        plain += varint((block.first_time - time) % 2**64, width=10)
        plain += varint(block.last_time - block.first_time)
        plain += COLUMN_MARK.join(take_sized_values(block.payload))
        time = block.last_time
    return plain


def made_up(*settings):
    with tempfile.NamedTemporaryFile() as file:
        command = '"$@" >"$0"'
        output_of("sh", "-c", command, file.name, BUILD / "tests" / "synthesize", *settings)
        return Path(file.name).read_bytes(), unframed(Path(file.name))


def seeds():
    file, small = made_up(
        *"samples=12 switches=24 threads=4 stacks=8 zones=1 losses=1 odd_names=1 ended=1".split()
    )
    yield bytes([0, 0, UNFRAMED]) + file
    yield bytes([3, 0, UNFRAMED]) + file[:-9] + file
    yield bytes([3, 0, UNFRAMED]) + b"PERFILE2"
    _, valued = made_up(*"samples=12 switches=12 threads=4 stacks=8 values=1".split())
    captures = [small, small * 2, valued]
    captures += [unframed(path) for path in sorted(ROOT.glob("tests/released/*.data"))]
    for number, (use, view) in enumerate(itertools.product(range(USES), range(VIEWS))):
        for index, capture in enumerate(captures):
            yield bytes([use, view, [0, 2, 16, 18, 4, 10, 0][(number + index) % 7]]) + capture
