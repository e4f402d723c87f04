import struct

PARSERS = [
    "bpf/runtimes/python_walk.h",
    "user/runtime/python_layout.c",
    "user/runtime/python_names.c",
    "user/runtime/python_walk.c",
]
MAX_BYTES = 4096
QUICK_RUNS = 500

BASE = 0x10000
INTERPRETER, STATE, CFRAME, FRAME, CALLER, CODE, NAME, FILE, TABLE = range(800, 3104, 256)


def process(minor, pointers, numbers):
    """One thread in two frames of one function. Both tables are by offset."""
    memory = bytearray(TABLE + 64)
    memory[:16] = b"xdebugpy" + struct.pack("<Q", 0x030000F0 | minor << 16)
    for offset, target in pointers.items():
        struct.pack_into("<Q", memory, offset, BASE + target)
    for offset, number in numbers.items():
        struct.pack_into("<Q", memory, offset, number)
    for string, state in ((NAME, 0x64), (FILE, 0x30)):
        struct.pack_into("<QQqI", memory, string + 8, 1, 5, -1, state)
        memory[string + 40 : string + 104] = b"name" * 16
    struct.pack_into("<Qq8s", memory, TABLE + 16, 8, -1, b"\x80\x01\xf1\x43\x01\xd9\x02\xe8")
    return bytes(memory)


def seeds():
    for minor, instruction in ((9, 104), (10, 96)):
        links = {32: INTERPRETER, INTERPRETER + 8: STATE, STATE + 24: FRAME, FRAME + 24: CALLER}
        links |= {FRAME + 32: CODE, CALLER + 32: CODE}
        links |= {CODE + 104: FILE, CODE + 112: NAME, CODE + 120: TABLE}
        yield process(minor, links, {STATE + 176: 0x7000, FRAME + instruction: 2})

    texts = {CODE + 112: FILE, CODE + 128: NAME, CODE + 136: TABLE}
    links = {40: INTERPRETER, INTERPRETER + 16: STATE, STATE + 56: CFRAME, CFRAME + 8: FRAME}
    links |= {FRAME + 48: CALLER, FRAME + 32: CODE, CALLER + 32: CODE, FRAME + 56: CODE + 188}
    yield process(11, links | texts, {STATE + 152: 0x7000, CALLER + 68: 1})

    frames = {FRAME: CODE, FRAME + 8: CALLER, FRAME + 56: CODE + 196} | texts
    links = {40: INTERPRETER, INTERPRETER + 72: STATE, STATE + 56: CFRAME, CFRAME: FRAME}
    yield process(12, links | frames, {STATE + 136: 0x7000, CALLER + 70: 3})

    words = {5: 760, 9: 72, 24: 8, 25: 16, 26: 56, 27: 136, 32: 8, 34: 56, 36: 70, 38: 64, 40: 112}
    words |= {42: 128, 43: 136, 44: 68, 45: 52, 48: 192, 49: 184, 50: 16, 80: 40}
    offsets = {8 * word: offset for word, offset in words.items()}
    links = {760: INTERPRETER, INTERPRETER + 72: STATE, STATE + 56: FRAME}
    yield process(14, links | frames, offsets | {STATE + 136: 0x7000, CALLER + 70: 3})
