"""A capture of each released format reads as it did. Output may gain keys, and nothing else."""
import json
import lzma

import pytest

from capture_file import END, EVENTS, LINES, NAMES, SEGMENT, read_blocks
from harness import ROOT

pytestmark = [pytest.mark.host, pytest.mark.unprivileged]

FORMAT_1 = ROOT / "tests" / "released" / "format-1.data"
EXPECTED = json.loads(lzma.decompress(FORMAT_1.with_suffix(".expected.json.xz").read_bytes()))
EVENT_TYPES = """start stop sample switch_in switch_out wake begin end rename exec asleep loss note
    zone_begin zone_end instant counter flow_begin flow_end frame_mark""".split()


def assert_extends(actual, expected, place):
    if isinstance(expected, dict):
        for key in expected:
            assert key in actual, f"{place}.{key} is gone"
            assert_extends(actual[key], expected[key], f"{place}.{key}")
    elif isinstance(expected, list):
        assert len(actual) == len(expected), place
        for index, item in enumerate(expected):
            assert_extends(actual[index], item, f"{place}[{index}]")
    else:
        assert (type(actual), actual) == (type(expected), expected), place


@pytest.mark.parametrize("command", EXPECTED)
def test_format_1_reads_as_it_did(bpfprof, command):
    result = bpfprof.run(*command.split(), FORMAT_1, status=0)
    assert "damaged" not in result.stderr and "skipped" not in result.stderr
    lines = result.stdout.splitlines()
    assert_extends(
        lines if "folded" in command else list(map(json.loads, lines)), EXPECTED[command], ""
    )


def test_format_1_has_every_type_of_block_and_event():
    assert {block.type for block in read_blocks(FORMAT_1)} == {SEGMENT, NAMES, EVENTS, END, LINES}
    assert {event["type"] for event in EXPECTED["dump"]} == set(EVENT_TYPES)


def test_what_is_expected_of_format_1_is_what_its_program_did():
    def values(kind, key):
        return [event[key] for event in EXPECTED["dump"] if event["type"] == kind]

    assert values("zone_begin", "name") == ["draw"] * 3
    assert values("counter", "value") == [1.5, 2.5, 3.5]
    assert values("flow_begin", "flow_id") == values("flow_end", "flow_id") == [1, 2, 3]
    assert len(values("instant", "name")) + sum(values("loss", "count")) == 17
    assert values("exec", "command") == ["/opt/scene again"]
    assert values("stop", "wait_status") == [7 << 8, None]
    assert any(";main;draw;spin_ms;burn " in line for line in EXPECTED["export -f folded"])
