"""The capture's framing, written from docs/capture-format.md alone."""
import collections
import ctypes
import struct
import zlib

ZSTD = ctypes.CDLL("libzstd.so.1")
FILE_HEADER = b"BPFPROF\0" + struct.pack("<I", 2)
MAX_EXPANSION = 64
HEADER = struct.Struct("<4sIIIIQQII")
MAGIC = b"\xb9BLK"
SEGMENT, NAMES, EVENTS, END, LINES = 1, 2, 3, 4, 5

Block = collections.namedtuple("Block", "start end type segment first_time last_time payload")
FIRST_SECOND = Block(0, 0, 0, 1, 0, 10**9, b"")


def decompress(stored, size):
    payload = ctypes.create_string_buffer(size)
    assert (
        ZSTD.ZSTD_decompress(payload, ctypes.c_size_t(size), stored, ctypes.c_size_t(len(stored)))
        == size
    )
    return payload.raw


def read_blocks(path):
    contents = path.read_bytes()
    header = contents[:12]
    assert header in (FILE_HEADER, b"BPFPROF\0\1\0\0\0")
    blocks, start = [], 0
    while start < len(contents):
        if contents.startswith(header, start):
            start += len(FILE_HEADER)
        magic, kind, segment, stored_size, size, first, last, stored_crc, crc = HEADER.unpack_from(
            contents, start
        )
        end = start + HEADER.size + stored_size
        stored = contents[start + HEADER.size : end]
        assert magic == MAGIC and crc == zlib.crc32(contents[start : start + HEADER.size - 4])
        assert stored_crc == zlib.crc32(stored)
        blocks.append(Block(start, end, kind, segment, first, last, decompress(stored, size)))
        start = end
    return blocks


def compress(payload, padded=True):
    """Padded as a writer must, with a skippable frame."""
    capacity = ctypes.c_size_t(len(payload) + len(payload) // 100 + 100)
    stored = ctypes.create_string_buffer(capacity.value)
    size = ZSTD.ZSTD_compress(stored, capacity, payload, ctypes.c_size_t(len(payload)), 1)
    missing = -(-len(payload) // MAX_EXPANSION) - size
    if not padded or missing <= 0:
        return stored.raw[:size]
    return stored.raw[:size] + struct.pack("<II", 0x184D2A50, missing) + bytes(missing)


def make_header(kind, stored_size, size, like=FIRST_SECOND, checksum=0):
    times = like.first_time, like.last_time
    header = HEADER.pack(MAGIC, kind, like.segment, stored_size, size, *times, checksum, 0)[:-4]
    return header + struct.pack("<I", zlib.crc32(header))


def make_block(kind, payload, like=FIRST_SECOND, padded=True):
    """A block in the segment and time range of another."""
    stored = compress(payload, padded)
    return make_header(kind, len(stored), len(payload), like, zlib.crc32(stored)) + stored


def varint(number, width=1):
    """With a width, it is padded to that many bytes."""
    if number < 0x80 and width <= 1:
        return bytes([number])
    return bytes([number & 0x7F | 0x80]) + varint(number >> 7, width - 1)


def sized(contents):
    return varint(len(contents)) + contents


def take_sized_values(payload):
    """Every payload is a row of these: a block's columns, or the names and values of fields."""
    while payload:
        width = next(at for at, byte in enumerate(payload) if byte < 0x80) + 1
        length = sum((byte & 0x7F) << 7 * at for at, byte in enumerate(payload[:width]))
        yield payload[width : width + length]
        payload = payload[width + length :]


def capture_of_samples(thread, functions, stacks):
    """One thread's samples. Each function is a path and a name; a stack lists them, root first."""

    def row(*values):
        return b"".join(map(sized, values))

    ids = [sized(b"id%d" % number) for number in range(len(functions))]
    used = [number for stack in stacks for number in stack]
    names = row(
        b"".join(module + b"\1\0\1" for module in ids),
        b"".join(name.encode() + b"\0" for _, name in functions),
    )
    events = row(
        b"\1\1\x20",
        b"".join(b"\0\1" + id + sized(path.encode()) for id, (path, _) in zip(ids, functions)),
        b"".join(varint(number + 1) for number in used),
        bytes(len(used)),
        b"".join(b"\0" + varint(len(stack)) for stack in stacks),
        bytes(len(used)),
        b"\x41" + bytes(len(stacks)),
        b"\1" * len(stacks),
        b"\1" * len(stacks),
        bytes(len(stacks)),
        bytes(len(stacks)),
        bytes([2, 2, 0, 0, 0]) + sized(thread.encode()),
    )
    blocks = [(SEGMENT, row(b"period_ns", varint(10**6))), (NAMES, names), (EVENTS, events)]
    blocks.append((END, row(b"ending", b"\3")))
    return FILE_HEADER + b"".join(make_block(*block) for block in blocks)
