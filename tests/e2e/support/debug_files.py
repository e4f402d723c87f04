"""What the tests of source lines share: one workload, and what its stacks must hold."""
import re
import shutil

from harness import SOURCES, compile_workload, output_of

SOURCE = SOURCES / "inlines.c"
LINES = SOURCE.read_text().splitlines()


def line_of(text):
    (number,) = [number for number, line in enumerate(LINES, start=1) if text in line]
    return number


def build(path, *flags):
    return compile_workload("inlines", path, "-g", "-Wl,--build-id", *flags)


def build_id(path):
    return re.search(r"Build ID: (\w+)", output_of("readelf", "-n", path))[1]


def split(binary, directory):
    """Copies of the binary: a stripped one called `program`, and its debug file, out of the way."""
    (directory / "symbols").mkdir(exist_ok=True)
    debug = directory / "symbols" / "program.debug"
    output_of("objcopy", "--only-keep-debug", binary, debug)
    output_of("strip", shutil.copy(binary, directory / "program"))
    return directory / "program", debug


def assert_has_source(capture):
    """Most samples are in the hot call, and each frame on the way there has its line."""
    expected = [
        ("main", str(SOURCE), line_of("\tshuffle_and_sort();"), False),
        ("shuffle_and_sort", str(SOURCE), line_of("the sorting"), False),
        ("sort", str(SOURCE), line_of("the hot call"), True),
    ]
    samples = [event["stack"][::-1] for event in capture.events("sample")]
    hot = 0
    for stack in samples:
        frames = [(f["function"], f.get("file"), f.get("line"), "inlined" in f) for f in stack]
        if expected[-1] in frames:
            at = frames.index(expected[-1])
            assert frames[at - 2 : at + 1] == expected and frames[at + 1][0] == "sift"
            hot += 1
    assert hot > len(samples) / 2


def own_frames(capture, name="program"):
    frames = [frame for event in capture.events("sample") for frame in event["stack"]]
    own = [frame for frame in frames if frame["module"].endswith(f"/{name}")]
    assert own
    return own


def assert_has_no_source(capture):
    assert not any(frame.get("line") or frame.get("inlined") for frame in own_frames(capture))


def assert_has_no_names(capture):
    assert_has_no_source(capture)
    assert not any("sort" in frame["function"] for frame in own_frames(capture))
