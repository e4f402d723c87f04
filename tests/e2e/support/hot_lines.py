"""A capture of hot_lines.c, built from a copy that a test may move or change."""
import collections
import shutil

from harness import SOURCES, need, output_of

TEXT = (SOURCES / "hot_lines.c").read_text().split("\n")


def line_of(words):
    [number] = [at + 1 for at, text in enumerate(TEXT) if words in text]
    return number


def record_hot_lines(bpfprof):
    tree = bpfprof.directory / "tree"
    tree.mkdir()
    for name in ("hot_lines.c", "work.h"):
        shutil.copy(SOURCES / name, tree)
    program = bpfprof.directory / "hot_lines"
    flags = ["-O2", "-g", "-falign-loops=32", "-Wl,--build-id"]
    output_of(need("gcc"), *flags, "-o", program, tree / "hot_lines.c")
    return bpfprof.record("-F", 4999, "--", program, 300)


def samples_by_line(capture, function):
    """Counted from the dump's stacks."""
    return collections.Counter(
        frame["line"]
        for event in capture.events("sample")
        for frame in event["stack"]
        if frame["function"] == function
    )
