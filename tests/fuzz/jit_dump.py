import struct

PARSERS = ["user/binary/jit_dump.c"]
MAX_BYTES = 8192
QUICK_RUNS = 2000


def record(kind, time, body):
    return struct.pack("<IIQIIQ", kind, 32 + len(body), time, 1, 1, 0) + body


def seeds():
    yield (
        struct.pack("<III28x", 0x4A695444, 1, 40)
        + record(0, 10, struct.pack("<QQQ", 0x2000, 4, 1) + b"hot\0code")
        + record(1, 20, struct.pack("<QQQQ", 0x2000, 0x1000, 4, 1))
        + record(3, 30, b"")
    )
