"""Files, lines and inlined calls, from each place that debug information is kept."""
import json
import os
import random
import re
import shutil
import signal
from pathlib import Path

import pytest

from debug_files import assert_has_no_source, assert_has_source, build, build_id, own_frames, split
from harness import NOBODY, ROOT, SOURCES, is_alive, need, output_of, wait_until

pytestmark = pytest.mark.host

SPIN_MS = 60


@pytest.fixture(scope="module")
def binary(tmp_path_factory):
    return build(tmp_path_factory.mktemp("source") / "program")


def record_quietly(bpfprof, *command):
    capture = bpfprof.record("-q", "--", *command, SPIN_MS)
    assert not capture.recording.stderr
    return capture


@pytest.mark.parametrize("version", [4, 5])
@pytest.mark.parametrize(
    "compiler, source",
    [
        ("gcc", "inlines.c"),
        ("clang", "inlines.c"),
        ("g++", "templates.cc"),
        ("clang++", "templates.cc"),
    ],
)
def test_llvm_symbolizer_agrees(bpfprof, directory, compiler, source, version):
    need("llvm-symbolizer")
    program = directory / "program"
    output_of(need(compiler), "-O2", f"-gdwarf-{version}", "-o", program, SOURCES / source)
    capture = bpfprof.record("-F", 5000, "--", program, SPIN_MS)
    modules = json.loads(output_of(ROOT / "scripts" / "compare-lines", capture.path))
    assert modules[str(program)]["inlined"] >= 20
    for result in modules.values():
        assert result["agreeing"] >= 0.99 * result["addresses"], result["differences"]
    if source == "templates.cc":
        assert capture.stacks_in("(anonymous namespace)::ByRemainder::operator()")


def test_inlined_calls_are_frames_unless_asked_not_to_be(bpfprof, directory, binary):
    capture = record_quietly(bpfprof, shutil.copy(binary, directory))
    os.unlink(directory / "program")
    assert_has_source(capture)
    assert any(stack.has("shuffle_and_sort", "sort", "sift", "mix") for stack in capture.stacks())
    folded = capture.stacks_in("shuffle_and_sort", "--no-inlines")
    assert all(stack.user[-2:] == ["main", "shuffle_and_sort"] for stack in folded)


def test_lines_can_be_left_for_later(bpfprof, binary):
    assert_has_no_source(bpfprof.record("--no-lines", "--", binary, SPIN_MS))
    bpfprof.run("symbolize", status=0)
    assert_has_source(bpfprof.capture())


def test_lines_without_privilege(nobody, binary):
    assert_has_source(nobody.record("--", shutil.copy(binary, nobody.directory), SPIN_MS))


def test_libc_has_lines_from_its_debug_package(bpfprof, binary):
    frames = record_quietly(bpfprof, binary).events("sample")[SPIN_MS // 2]["stack"]
    (start,) = [frame for frame in frames if frame["function"] == "__libc_start_main"]
    assert start["file"].endswith("libc-start.c") and start["line"]


@pytest.mark.parametrize("method", ["zlib", "zlib-gnu", "zstd"])
def test_compressed_sections(bpfprof, directory, binary, method):
    output_of("objcopy", f"--compress-debug-sections={method}", binary, directory / "program")
    assert os.path.getsize(directory / "program") < os.path.getsize(binary)
    assert_has_source(record_quietly(bpfprof, "./program"))


@pytest.mark.parametrize("flag", ["-flto", "-no-pie", "-Wl,--build-id=none"])
def test_other_ways_to_build(bpfprof, directory, flag):
    assert_has_source(record_quietly(bpfprof, build(directory / "program", flag)))


def test_code_that_the_linker_discarded_lends_no_lines(bpfprof, directory):
    statements = "".join(f"*p = {number};\n" for number in range(2000))
    (directory / "unused.h").write_text(f"void unused(volatile int *p) {{\n{statements}}}\n")
    flags = ["-include", directory / "unused.h", "-ffunction-sections", "-Wl,--gc-sections"]
    capture = record_quietly(bpfprof, build(directory / "program", *flags))
    assert_has_source(capture)
    assert not any("unused.h" in frame.get("file", "") for frame in own_frames(capture))


def test_a_debuglink(bpfprof, directory, binary):
    program, debug = split(binary, directory)
    output_of("objcopy", f"--add-gnu-debuglink={debug}", program)
    debug.parent.rename(directory / ".debug")
    assert_has_source(record_quietly(bpfprof, program))


def test_a_build_id_file_in_the_targets_own_root(bpfprof, directory, binary):
    program, debug = split(binary, directory)
    place = f"/usr/lib/debug/.build-id/{build_id(binary)[:2]}"
    script = f"mount -t tmpfs none /usr/lib/debug; mkdir -p {place}; "
    script += f"cp {debug} {place}/{build_id(binary)[2:]}.debug; exec {program} 500"
    assert_has_source(bpfprof.attach(bpfprof.hold("unshare", "-m", "sh", "-ec", script)))


@pytest.mark.parametrize("form", [[], ["--dwarf-5"]], ids=["GNU", "DWARF 5"])
def test_dwarf_that_dwz_has_shared(bpfprof, directory, binary, form):
    copies = [shutil.copy(binary, directory / name) for name in ("program", "twin")]
    output_of(need("dwz"), *form, "--relative", "-m", directory / "shared", *copies)
    assert_has_source(record_quietly(bpfprof, "./program"))
    (directory / "shared").unlink()
    capture = bpfprof.record("--", "./program", SPIN_MS)
    assert "(dwz) is missing" in capture.recording.stderr
    capture.assert_whole_through("main", "shuffle_and_sort")


def test_mini_debug_info(bpfprof, directory, binary):
    program, debug = split(binary, directory)
    output_of("strip", "--strip-debug", debug)
    output_of(need("xz"), debug)
    output_of("objcopy", f"--add-section=.gnu_debugdata={debug}.xz", program)
    record_quietly(bpfprof, program).assert_whole_through("main", "shuffle_and_sort")

    os.truncate(f"{debug}.xz", 100)
    output_of("objcopy", f"--update-section=.gnu_debugdata={debug}.xz", program)
    assert "broken MiniDebugInfo" in bpfprof.record("--", program, SPIN_MS).recording.stderr


def test_split_dwarf_is_not_passed_over_in_silence(bpfprof, directory):
    capture = bpfprof.record("--", build(directory / "program", "-gsplit-dwarf"), SPIN_MS)
    assert "without -gsplit-dwarf" in capture.recording.stderr


def section_range(path, name):
    sections = output_of("readelf", "-SW", path)
    offset, size = re.search(rf"{name} +\w+ +\w+ (\w+) (\w+)", sections).groups()
    return range(int(offset, 16), int(offset, 16) + int(size, 16))


def garble(binary, path, section, share, seed):
    contents = bytearray(Path(binary).read_bytes())
    chance = random.Random(seed)
    for offset in section_range(binary, section):
        if chance.random() < share:
            contents[offset] = chance.randrange(256)
    shutil.copy(binary, path).write_bytes(contents)


@pytest.mark.parametrize("section", [".debug_info", ".debug_abbrev", ".debug_line"])
def test_broken_dwarf_costs_only_its_own_lines(bpfprof, directory, binary, section):
    garble(binary, directory / "program", section, share=1, seed=1)
    capture = bpfprof.record("--", "./program", SPIN_MS)
    assert f"{directory}/program: its DWARF is broken" in capture.recording.stderr
    capture.assert_whole_through("main", "shuffle_and_sort")
    frames = [frame for event in capture.events("sample") for frame in event["stack"]]
    assert any(frame.get("line") for frame in frames if "libc.so" in frame["module"])


def test_randomly_damaged_dwarf(bpfprof, directory, binary):
    program, debug = split(binary, directory)
    original = record_quietly(bpfprof, program)
    sections = [".debug_info", ".debug_abbrev", ".debug_line", ".debug_rnglists", ".debug_str"]
    for seed in range(int(os.environ.get("BPFPROF_TEST_DWARF_ROUNDS", 10))):
        garble(debug, directory / "damaged", sections[seed % len(sections)], 0.01, seed)
        bpfprof.run("symbolize", original.path, "damaged", "-o", "out.data", status=0)
        capture = bpfprof.capture("out.data")
        assert capture.info["samples"] == original.info["samples"]
        capture.assert_whole_through("main", "shuffle_and_sort")


def reader_of(recorder, program):
    """The process that has the program's file open to read its DWARF."""
    for task in Path(f"/proc/{recorder.pid}/task").iterdir():
        try:
            for pid in (task / "children").read_text().split():
                if program in [link.resolve() for link in Path(f"/proc/{pid}/fd").iterdir()]:
                    return int(pid)
        except OSError:
            pass
    return None


def start_with_reader(bpfprof, binary):
    program = Path(shutil.copy(binary, bpfprof.directory))
    target = bpfprof.hold(program, 600000)
    target.stdin.write("x")
    target.stdin.flush()
    recorder = bpfprof.start_recording("-p", target.pid)
    reader = wait_until(lambda: reader_of(recorder, program))
    wait_until(lambda: is_nobody(reader))
    return recorder, reader


def is_nobody(pid):
    status = Path(f"/proc/{pid}/status").read_text()
    return f"Uid:\t{NOBODY}\t" in status and re.search(r"CapPrm:\t0+\n", status)


def test_dwarf_is_read_without_privilege_and_a_crash_there_is_survived(bpfprof, binary):
    recorder, reader = start_with_reader(bpfprof, binary)
    os.kill(reader, signal.SIGSEGV)
    assert "(SIGSEGV), so lines" in recorder.stderr.readline()
    recorder.terminate()
    bpfprof.wait(recorder, status=0)
    bpfprof.capture().assert_whole_through("main", "shuffle_and_sort")


def test_a_reader_that_keeps_up_takes_only_spare_time(bpfprof, binary):
    _, reader = start_with_reader(bpfprof, binary)
    wait_until(lambda: os.sched_getscheduler(reader) == os.SCHED_IDLE)


def test_no_reader_outlives_a_killed_recorder(bpfprof, binary):
    recorder, reader = start_with_reader(bpfprof, binary)
    os.kill(reader, signal.SIGSTOP)
    recorder.kill()
    wait_until(lambda: not is_alive(reader))


def test_a_stripped_program_has_no_lines_and_no_warning(bpfprof, directory, binary):
    assert_has_no_source(record_quietly(bpfprof, split(binary, directory)[0]))
