PARSERS = ["user/binary/jit_map.c"]
MAX_BYTES = 8192
QUICK_RUNS = 2000


def seeds():
    yield b"7f0000001000 40 JS:*hot /app/index.js:1:9\n7f0000001040 2000 Builtin:Call\n"
    yield b"0x00007f1c5000a0c0 0x0000000000000158 void Main.run(int)\r\n\n"
    yield b"1000 100 first\n1000 100 first\n1080 100 second\n1000 0 empty\nrubbish\n1000 10 cut"
    yield b"ffffffffffffff00 ff last\n2000 1000001 huge\n3000 10 " + b"long" * 1100 + b"\n"
