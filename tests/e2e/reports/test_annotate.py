"""bpfprof annotate, held to the workload's construction, to the dump and to objdump."""
import contextlib
import os
import re
import shutil
import time

import pytest

from harness import IS_ARM, NOBODY, need, output_of, workload
from hot_lines import TEXT, line_of, record_hot_lines, samples_by_line

pytestmark = pytest.mark.host
with_capstone = pytest.mark.skipif(IS_ARM, reason="--asm works only on x86-64")


@pytest.fixture(scope="module")
def capture(shared):
    return record_hot_lines(shared)


def annotate(capture, *words, **options):
    options = {"status": 0, **options}
    return capture.bpfprof.run("annotate", words[0], capture.path, *words[1:], **options)


def lines_in(text):
    """By number: the total's percentage, and the text."""
    rows = re.findall(r"(?m)^(.{7}) .{7}  ([ \d]{5}\d)(?:  (.*))?$", text)
    return {int(line): (float(share.strip(" %<") or 0), code) for share, line, code in rows}


@contextlib.contextmanager
def moved(path, to):
    path.rename(to)
    try:
        yield to
    finally:
        to.rename(path)


def test_each_line_has_its_share_and_its_text(capture):
    lines = lines_in(annotate(capture, "uneven").stdout)
    counts = samples_by_line(capture, "uneven")
    for number, (share, text) in lines.items():
        assert text == TEXT[number - 1].expandtabs()
        assert share == pytest.approx(100 * counts[number] / counts.total(), abs=0.11)
    heavy, light = lines[line_of("three quarters")][0], lines[line_of("one quarter")][0]
    assert heavy / (heavy + light) == pytest.approx(0.75, abs=0.08)
    assert line_of("void uneven") in lines and line_of("int main") not in lines


def test_it_takes_views_and_patterns(capture):
    assert lines_in(annotate(capture, "^unev", "--view", "wait").stdout)[line_of("the wait")][0] > 0
    assert "\n    burn\n" in annotate(capture, "absent", status=1).stderr
    assert "needs a function" in capture.bpfprof.run("annotate", status=2).stderr
    assert "not a directory" in annotate(capture, "uneven", "--source", "no", status=2).stderr


def test_missing_source_still_gives_the_numbers_and_a_moved_tree_is_found(capture):
    before = lines_in(annotate(capture, "uneven").stdout)
    directory = capture.path.parent
    with moved(directory / "tree", directory / "elsewhere") as tree:
        text = annotate(capture, "uneven").stdout
        assert "not found" in text
        assert lines_in(text) == {line: (share, "") for line, (share, _) in before.items() if share}
        assert lines_in(annotate(capture, "uneven", "--source", tree).stdout) == before


def test_a_file_saved_later_on_windows_reads_the_same_but_is_flagged(capture, tmp_path):
    before = annotate(capture, "uneven").stdout
    copy = tmp_path / "hot_lines.c"
    copy.write_bytes("\r\n".join(TEXT).encode("utf-8-sig"))
    os.utime(copy, (time.time() + 5,) * 2)
    after = annotate(capture, "uneven", "--source", tmp_path).stdout
    assert "newer than the build" in after and "newer" not in before
    assert lines_in(after) == lines_in(before)

    copy.write_bytes(b"\033[31m\xff\n" * len(TEXT))
    after = annotate(capture, "uneven", "--source", tmp_path).stdout
    assert {text for _, text in lines_in(after).values()} == {r"\x1b[31m\xff"}


def test_under_sudo_source_is_read_with_the_users_rights(capture):
    sudo = {"SUDO_UID": str(NOBODY), "SUDO_GID": str(NOBODY)}
    source = capture.path.parent / "tree" / "hot_lines.c"
    capture.path.parent.chmod(0o755)
    assert "three quarters" in annotate(capture, "uneven", "--source=tree", env=sudo).stdout
    source.chmod(0o600)
    try:
        assert "three quarters" not in annotate(capture, "uneven", "--source=tree", env=sudo).stdout
    finally:
        source.chmod(0o644)


@pytest.mark.parametrize(
    "name, mode, is_shown",
    [("key", 0o600, False), (".env", 0o644, False), ("tool", 0o644, True), ("a.c", 0o600, True)],
)
def test_a_capture_cannot_have_a_private_file_shown(bpfprof, name, mode, is_shown):
    named, source = bpfprof.directory / name, bpfprof.directory / "spin.c"
    named.write_text("the secret\n")
    named.chmod(mode)
    loop = "int main(void) { for (volatile int i = 0; i < 50000000; i++); }"
    source.write_text(f'#line 1 "{named}"\n{loop}\n')
    output_of(need("gcc"), "-g", "-o", source.with_suffix(""), source)
    capture = bpfprof.record("--", source.with_suffix(""))
    assert ("the secret" in annotate(capture, "main").stdout) == is_shown


@with_capstone
def test_instructions_are_objdumps_between_their_lines(capture):
    text = annotate(capture, "uneven", "--asm").stdout
    program = capture.path.parent / "hot_lines"
    dump = output_of(need("objdump"), "--disassemble=uneven", "--no-show-raw-insn", program)
    rows = re.findall(r"(?m)^(.{7}) .{7} +([0-9a-f]+):  (.*)$", text)
    assert [address for _, address, _ in rows] == re.findall(r"(?m)^ +([0-9a-f]+):\t", dump)
    assert any(re.fullmatch("call .* <nap>", code) for _, _, code in rows)

    by_line, line = dict.fromkeys(lines_in(text), 0), None
    for row in text.split("\n"):
        line = next(iter(lines_in(row)), line)
        if re.match(r" *[\d.]+%.*:  ", row):
            by_line[line] += float(row.partition("%")[0])
    for number, (share, _) in lines_in(annotate(capture, "uneven").stdout).items():
        assert by_line.get(number, 0) == pytest.approx(share, abs=1)
    assert "call" not in annotate(capture, "burn", "--asm").stdout.partition("uneven")[0]


@with_capstone
def test_instructions_come_only_from_the_recorded_build(capture):
    before = annotate(capture, "uneven", "--asm").stdout
    program = capture.path.parent / "hot_lines"
    with moved(program, program.with_name("kept")) as kept:
        shutil.copy(workload("split"), program)
        refusal = annotate(capture, "uneven", "--asm", status=1)
        assert "not the build that was recorded" in refusal.stderr and not refusal.stdout
        assert annotate(capture, "uneven", "--asm", "--binary", kept).stdout == before
