PARSERS = ["user/target/proc_text.c", "user/binary/kallsyms.c", "user/base/text.c"]
MAX_BYTES = 2048
QUICK_RUNS = 3000
WORDS = [b"\nNSpid:", b"\nTgid:", b" r-xp ", b" T ", b"\t[ext4]\n", b"__pfx_", b"_text_end"]


def seeds():
    yield b"Name:\tsh\\nTgid:\nState:\tR (running)\nTgid:\t812\nNSpid:\t812\t7\t1\nUid:\t0\t0\n"
    yield b"812 (a) b (c) S 1 812 812 0 -1 4194560 99 0 0 0 0 0 0 0 20 0 1 0 271828 2654208 231\n"
    yield (
        b"00400000-00401000 r--p 00000000 fe:01 1234    /usr/bin/a b\n"
        b"00401000-00402000 r-xp 00001000 fe:01 1234    /usr/bin/a b (deleted)\n"
        b"7f0000000000-7f0000001000 rwxp 00000000 00:00 0 \n"
        b"ffffffffff600000-ffffffffff601000 --xp 00000000 00:00 0    [vsyscall]\n"
    )
    yield (
        b"ffffffff81000000 T _stext\nffffffff81000000 T startup_64\n"
        b"ffffffff81000100 t __pfx_run\nffffffff81000110 W run\nffffffff82000000 D jiffies\n"
        b"ffffffffc0001000 t fill\t[ext4]\nffffffffc0000000 t probe\t[bpf]\n"
    )
    yield b"0000000000000000 T hidden\n"
    yield "sh\0-c\0echo 'é' \"€\" 😀\0\0\x1b[31m\n\u2028".encode() + b"\xe2\x82"
