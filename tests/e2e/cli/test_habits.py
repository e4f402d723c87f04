"""A slip, or a habit from perf, is answered with what to write instead."""
import re

import pytest

from harness import ROOT

pytestmark = [pytest.mark.host, pytest.mark.unprivileged]


@pytest.mark.parametrize(
    "arguments, advice",
    [
        ("record -g -- true", "whole stacks are always recorded"),
        ("--call-graph=dwarf -- true", "whole stacks are always recorded"),
        ("record -e cycles -- true", "samples the CPU clock"),
        ("report -i bpfprof.data", "the capture's name stands by itself"),
        ("report --stdio", "a report is text"),
        ("report -g", "--show callers"),
        ("diff -p 1", "--pid PID"),
        ("report --veiw wait", "did you mean --view?"),
        ("report --view threads", "--show threads"),
        ("info -g", "see: bpfprof info --help"),
        ("reprot", "did you mean report?"),
        ("grep -r a*b", "bpfprof -- grep -r 'a*b'\n"),
        ("bpfprof.data --view wait", "bpfprof report bpfprof.data --view wait\n"),
        ("-c sleep 1", "whole in quotes after -c"),
        ("top", "-n NAME"),
    ],
)
def test_the_error_says_what_to_write(bpfprof, directory, arguments, advice):
    (directory / "bpfprof.data").touch()
    assert advice in bpfprof.run(*arguments.split(), status=2).stderr


def test_no_advice_is_for_an_option_that_exists_and_all_of_it_is_reached(bpfprof):
    table = (ROOT / "user" / "cli" / "habits.c").read_text()
    rows = re.findall(r'\{ (?:NULL|"([a-z ]+)"),\s+"([\w -]+)",\s+"([^"]+)"', table)
    assert len(rows) > 20
    for commands, words, advice in rows:
        for before in [[command] for command in commands.split()] or [[]]:
            for word in words.split():
                assert advice in bpfprof.run(*before, word, status=2).stderr
