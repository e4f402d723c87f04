"""The layouts are those of user/base/library_protocol.h."""
import struct

PARSERS = ["user/ingest/shared_ring.c", "user/ingest/marks.c", "user/base/library_protocol.h"]
MAX_BYTES = 2048
QUICK_RUNS = 3000

HEADER, TEXTS, LAST_TEXTS, STATES, CHUNKS, POLL, TAKE = range(7)
OWNED, SEALED, NO_GAP = 2, 3, 514


def write(area, offset, contents):
    return struct.pack("<BHB", area, offset, len(contents)) + contents


def header(taken):
    return write(HEADER, 0, struct.pack("<IIq9Q", 1, 16, 0, 0, 0, 0, 0, 0, 0, taken, 0, taken))


def record(kind, level, time, *words):
    return struct.pack(f"<{1 + len(words)}Q", kind | level << 4 | time << 14, *words)


def chunk(index, thread, gap_level, status, records):
    head = struct.pack("<IIIIQQI", len(records), thread, 100 + thread, 0, index, 0, gap_level)
    return (
        write(CHUNKS, 4096 * index, head)
        + write(CHUNKS, 4096 * index + 64, records)
        + write(STATES, 8 * index, bytes([status]))
    )


def seeds():
    texts = write(TEXTS, 0, b"app\0zone\0") + write(LAST_TEXTS, 250, b"unend")
    zones = record(2, 1, 1, 0) + record(1, 2, 2, 0x401000) + record(0, 2, 3)
    marks = record(3, 2, 4, 2**22 - 5) + record(4, 2, 5, 0) + record(5, 2, 6, 0)
    marks += b"".join(record(kind, 2, 20 + kind, 0, 7) for kind in (6, 7, 8))
    first = header(2) + texts + chunk(0, 1, NO_GAP, SEALED, zones) + chunk(1, 2, 0, OWNED, marks)
    later = header(3) + chunk(2, 1, 1, SEALED, zones)
    yield first + bytes([POLL, 10, TAKE, 3]) + later + bytes([TAKE, 99, POLL, 30])
