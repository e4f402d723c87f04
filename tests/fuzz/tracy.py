import struct

PARSERS = [f"user/tracy/{name}.c" for name in "listener viewer queries wire addresses".split()]
MAX_BYTES = 1024
QUICK_RUNS = 2000

FIRST_ADDRESS, TID = 0x10000, 100


def query(kind, argument):
    return struct.pack("<BQI", kind, argument, 0)


def seeds():
    """The first byte says in what pieces the rest arrives."""
    queries = [query(kind, TID) for kind in (1, 2, 8)]
    queries += [query(kind, key) for kind in (4, 5) for key in (1, 2)]
    queries += [query(kind, FIRST_ADDRESS + at) for kind in (10, 11) for at in (0, 4, 16)]
    queries += [query(kind, 0) for kind in (12, 13, 14, 15, 0)]
    for piece, protocol in ((12, 76), (40, 82), (5, 1)):
        yield bytes([piece]) + b"TracyPrf" + struct.pack("<I", protocol) + b"".join(queries)
