"""The Tracy stream, as a strict viewer of our own sees it."""
import collections
import csv
import os
import re
import shutil
import signal
import socket
import struct
import sys
from pathlib import Path

import pytest

from harness import BUILD, NOBODY, SOURCES, compile_workload, need, output_of, wait_until, workload

pytestmark = pytest.mark.host

# The guests have no lz4 module, and import this file before they leave its tests out.
try:
    from tracy_viewer import ITEMS, QUERIES, QUERY, WELCOME, Viewer, greet
except ImportError:
    pytestmark = [pytestmark, pytest.mark.skip("NOT TESTED: python3-lz4 is not installed")]

PROTOCOLS = pytest.mark.parametrize("protocol", [76, 82])


def read_line_with(process, pattern):
    while not (match := re.search(pattern, line := process.stderr.readline())):
        assert line, f"it never said {pattern}"
    return match


def port_of(process):
    return int(read_line_with(process, r"listening for Tracy on 127\.0\.0\.1:(\d+)")[1])


def start(bpfprof, *arguments, **options):
    process = bpfprof.start(*arguments[:1], "--tracy", *arguments[1:], **options)
    return process, port_of(process)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def stacks_of(viewer, samples):
    return collections.Counter(
        (sample.tid, *(frame.function for frame in viewer.stack(sample))) for sample in samples
    )


def stacks_in_capture(events):
    return collections.Counter(
        (event["tid"], *(frame["function"] for frame in event["stack"]))
        + ("[cut]",) * bool(event["cut"])
        for event in events
        if event["stack"] or event["type"] == "sample"
    )


def assert_has_all_of(viewer, capture):
    assert stacks_of(viewer, viewer.samples) == stacks_in_capture(capture.events("sample"))
    waits = capture.events("switch_out") + capture.events("asleep")
    assert stacks_of(viewer, viewer.wait_stacks) == stacks_in_capture(waits)
    assert [wake[1:] for wake in viewer.wakes] == [
        (event["tid"], event["cpu"]) for event in capture.events("wake")
    ]
    switched_in = {(time, cpu, new) for time, cpu, _, new, _ in viewer.switches}
    for event in capture.events("switch_in"):
        assert (event["time_ns"], event["cpu"], event["tid"]) in switched_in


@PROTOCOLS
def test_a_viewer_gets_what_the_capture_has_live_and_in_a_replay(bpfprof, protocol):
    recorder, port = start(bpfprof, "-q", "--", workload("stall"), 100, 0, env={"HOLD": "1"})
    live = Viewer(port, protocol)
    live.read_until(lambda: any("handle_request" in str(f) for f in live.frames.values()))
    recorder.stdin.write("x")
    recorder.stdin.flush()
    live.read_all()
    capture = bpfprof.capture(recording=bpfprof.wait(recorder, status=0))
    assert f"sent {capture.info['samples']:,} sample" in capture.recording.stderr

    replayer, port = start(bpfprof, "replay")
    replayed = Viewer(port, protocol).read_all()
    bpfprof.wait(replayer, status=0)
    for viewer in live, replayed:
        assert_has_all_of(viewer, capture)
        assert (viewer.program, viewer.period) == ("stall", capture.info["period_ns"])
        assert set(viewer.pids.values()) == {viewer.pid}
        assert {viewer.thread_name(tid) for tid in viewer.pids} == {"flusher", "worker", "sleeper"}
        for address, frames in viewer.frames.items():
            assert address >> 63 or frames[0].image != "[kernel]"


def test_frames_have_lines_and_inlines_and_processes_share_addresses(bpfprof):
    program = compile_workload("stall", bpfprof.directory / "stall", "-g", "-pthread")
    command = f"{program} 100 0 0 & {program} 100 0 0; wait"
    recorder, port = start(bpfprof, "-q", "-F", 4999, "-c", command)
    read_line_with(recorder, "waiting up to .* for a Tracy viewer")
    viewer = Viewer(port, 82).read_all()
    bpfprof.wait(recorder, status=0)
    burning = [sample for sample in viewer.samples if viewer.stack(sample)[0].function == "burn"]
    assert len({viewer.pids[sample.tid] for sample in burning}) == 2
    lines = (SOURCES / "stall.c").read_text().split("\n")
    [(inner, outer)] = {tuple(f.symbol for f in viewer.frames[s.addresses[0]]) for s in burning}
    assert inner != outer
    for burn, caller in (viewer.frames[sample.addresses[0]] for sample in burning):
        assert (Path(burn.file).name, caller.function) == ("work.h", "handle_request")
        assert Path(caller.file).name == "stall.c" and "burn(" in lines[caller.line - 1]


@PROTOCOLS
def test_the_librarys_events_arrive(bpfprof, protocol):
    recorder, port = start(bpfprof, "-q", "--", workload("slow_frame"))
    viewer = Viewer(port, protocol).read_all()
    capture = bpfprof.capture(recording=bpfprof.wait(recorder, status=0))
    assert [(zone.name, zone.depth) for zone in viewer.zones] == [("render", 1)] * 10 + [
        ("game", 0)
    ]
    assert viewer.zones[4].end - viewer.zones[4].start >= 250e6
    assert [zone.end for zone in viewer.zones] == [e["time_ns"] for e in capture.events("zone_end")]
    plotted = [(viewer.answers["PlotName", key], value) for key, _, value in viewer.plots]
    assert plotted == [("sprites", frame + 0.5) for frame in range(10)]
    assert viewer.messages.count("presented") == 10
    marks = [key and viewer.answers["FrameName", key] for key, _ in viewer.frame_marks]
    assert marks == [0, "audio"] * 10


@PROTOCOLS
def test_captures_with_losses_and_odd_names_replay_in_a_row(bpfprof, protocol):
    settings = {"samples": 300, "switches": 600, "threads": 20, "zones": 1, "odd_names": 1}
    captures = [bpfprof.synthesize(f"{seed}", seed=seed, losses=9, **settings) for seed in (1, 2)]
    replayer, port = start(bpfprof, "replay", "1", "2")
    viewer = Viewer(port, protocol).read_all()
    bpfprof.wait(replayer, status=0)
    assert len(viewer.samples) == 600 and viewer.messages.count("bpfprof lost 7 switches") == 18
    assert len(viewer.zones) == sum(len(capture.events("zone_begin")) for capture in captures)


def test_a_viewer_that_falls_behind_costs_only_counted_drops(bpfprof):
    target = bpfprof.hold(workload("ping_pong"), 10**9, start_new_session=True)
    options = ["--tracy-memory", 1, "--tracy-wait", "3m", "-p", target.pid]
    recorder, port = start(bpfprof, "record", *options)
    viewer = Viewer(port, 82)
    target.stdin.write("x")
    target.stdin.flush()
    # The backlog and the sockets are full at about 230 KB of capture.
    try:
        path = bpfprof.directory / "bpfprof.data"
        wait_until(lambda: path.exists() and path.stat().st_size > 400e3)
    finally:
        os.killpg(target.pid, signal.SIGKILL)
    read_line_with(recorder, "^wrote bpfprof.data")
    viewer.read_all()
    capture = bpfprof.capture(recording=bpfprof.wait(recorder, status=0))
    events, samples = re.search(
        r"missed (.*) events \((.*) samples", capture.recording.stderr
    ).groups()
    assert len(viewer.samples) + int(samples.replace(",", "")) == capture.info["samples"]
    assert any(message.startswith("bpfprof dropped") for message in viewer.messages)
    assert (
        0
        < len(viewer.wait_stacks)
        < capture.info["switches"]
        < len(viewer.wait_stacks) + int(events.replace(",", ""))
    )


def test_a_viewer_that_stalls_for_good_is_cut_off(bpfprof):
    target = bpfprof.hold(workload("stall"), 0, 0, 0)
    recorder, port = start(bpfprof, "-q", "--tracy-wait", "100ms", "-p", target.pid)
    viewer = Viewer(port, 76)
    capture = bpfprof.release(target, recorder)
    viewer.close()
    assert "the Tracy viewer stalled" in capture.recording.stderr
    assert capture.info["ending"] == "target_ended"


def test_eight_instances_get_eight_ports(bpfprof):
    bpfprof.record("--", "true")
    instances = [bpfprof.start("replay", "--tracy") for _ in range(8)]
    ports = [port_of(instance) for instance in instances]
    assert len(set(ports)) == 8 and set(ports) <= set(range(8086, 8106))
    for instance, port in zip(instances, ports):
        assert Viewer(port, 76).read_all().program == "true"
        bpfprof.wait(instance, status=0)


def listening_sockets(pid):
    inodes = {path.readlink().name for path in Path(f"/proc/{pid}/fd").iterdir()}
    return [
        (table, row.split()[1])
        for table in ("tcp", "tcp6", "udp", "udp6")
        if Path(f"/proc/net/{table}").exists()
        for row in Path(f"/proc/net/{table}").read_text().splitlines()[1:]
        if f"socket:[{row.split()[9]}]" in inodes
    ]


def test_a_pinned_port_is_used_on_loopback_alone_or_fails(bpfprof):
    port = free_port()
    recorder, chosen = start(bpfprof, "-q", "--", "true", env={"TRACY_PORT": str(port)})
    read_line_with(recorder, "waiting up to")
    assert chosen == port and listening_sockets(recorder.pid) == [("tcp", f"0100007F:{port:04X}")]
    for options, variable in (["--port", port], "1"), ([], str(port)):
        taken = bpfprof.run("--tracy", *options, "--", "touch", "ran", env={"TRACY_PORT": variable})
        assert taken.returncode == 125 and f"127.0.0.1:{port}: the port is taken" in taken.stderr
    assert not (bpfprof.directory / "ran").exists()

    elsewhere = bpfprof.start("replay", "--tracy", "--port", port, "--listen", "127.0.0.2")
    read_line_with(elsewhere, f"on 127.0.0.2:{port}")
    recorder.send_signal(signal.SIGINT)
    assert "no Tracy viewer came" in bpfprof.wait(recorder, status=0).stderr


@pytest.mark.parametrize("value", ["0", "65536", "-1", "80a", ""])
def test_both_ways_to_give_a_port_are_checked_alike(bpfprof, value):
    option = bpfprof.run("--tracy", f"--port={value}", "--", "true", status=2)
    variable = bpfprof.run("--tracy", "--", "true", env={"TRACY_PORT": value}, status=2)
    assert option.stderr.replace("--port", "TRACY_PORT") == variable.stderr


def test_the_wait_for_a_viewer_has_an_end(bpfprof):
    said = bpfprof.run("--tracy", "--tracy-wait", "10ms", "-c", "exit 3", status=3).stderr
    assert "waiting up to" in said and "no Tracy viewer came" in said


def test_peers_that_misbehave_harm_nothing(bpfprof):
    target = bpfprof.hold(workload("stall"), 0, 0, 0)
    recorder, port = start(bpfprof, "-q", "-p", target.pid)
    silent = [socket.create_connection(("127.0.0.1", port)) for _ in range(9)]
    with greet(port, 74) as old:
        assert old.recv(2) == b"\2"
    read_line_with(recorder, r"protocol 74.*0\.13.*0\.14")
    with socket.create_connection(("127.0.0.1", port)) as browser:
        browser.sendall(b"GET / HTTP/1")
        assert browser.recv(1) == b""

    nosy = Viewer(port, 76)
    with greet(port, 76) as second:
        assert second.recv(2) == b"\3"
    path = bytes(SOURCES / "stall.c") + b"\0"
    nosy.send("DataTransfer", len(path))
    parts = list(struct.iter_unpack("<QI", path + bytes(-len(path) % 12)))
    for part in parts:
        nosy.send("DataTransferPart", *part)
    nosy.send("SourceCode", 7)
    nosy.send("SymbolCode", 0x10000, 4096)
    nosy.ask("String", 0x400000)
    nosy.read_until(lambda: ("String", 0x400000) in nosy.answers)
    assert nosy.refusals == ["noted"] * (1 + len(parts)) + ["no source 7", "no code"]
    assert nosy.answers["String", 0x400000] == b"?"
    nosy.connection.sendall(b"\xff" * QUERY.size)
    read_line_with(recorder, "broke the protocol")
    nosy.close()
    Viewer(port, 82).close()
    read_line_with(recorder, "viewer left")

    last = Viewer(port, 82)
    last.read_until(lambda: last.samples)
    bpfprof.wait(target, status=0, input="x")
    assert "worker" in map(last.read_all().thread_name, {sample.tid for sample in last.samples})
    capture = bpfprof.capture(recording=bpfprof.wait(recorder, status=0))
    assert capture.info["ending"] == "target_ended" and not any(capture.info["lost"].values())
    for connection in silent:
        connection.close()


def test_items_and_queries_are_those_of_tracys_headers(bpfprof):
    headers = list(BUILD.glob("tools/*/include/**/TracyQueue.hpp"))
    if not headers:
        pytest.skip("NOT TESTED: Tracy's headers are not installed; run scripts/deps test")
    facts = {"ProtocolVersion": 76, "sizeof(WelcomeMessage)": WELCOME.size}
    facts.update({"sizeof(ServerQueryPacket)": QUERY.size, "TargetFrameSize": 256 << 10})
    facts.update({f"ServerQuery{name}": number for name, number in QUERIES.items()})
    for name, (number, _, fields) in ITEMS.items():
        facts[f"int(QueueType::{name})"] = number
        facts[f"QueueDataSize[{number}]"] = 1 + struct.calcsize(f"<{fields}")
    source = '#include "TracyQueue.hpp"\n#include "TracyProtocol.hpp"\nusing namespace tracy;\n'
    source += "".join(f"static_assert({fact} == {value});\n" for fact, value in facts.items())
    output_of(need("g++"), "-fsyntax-only", "-I", headers[0].parent, "-xc++", "-", input=source)


@pytest.mark.optional
def test_tracys_own_tools_take_the_stream(bpfprof):
    if not (shutil.which("tracy-capture") and shutil.which("tracy-csvexport")):
        pytest.skip("NOT TESTED: tracy-capture and tracy-csvexport are not on PATH")
    recorder, port = start(bpfprof, "-q", "--", workload("slow_frame"))
    tool = bpfprof.spawn("tracy-capture", "-a", "127.0.0.1", "-p", port, "-o", "trace")
    said = bpfprof.wait(tool, status=0).stdout
    assert "Zones: 11" in said and "failure" not in said
    assert "sent" in bpfprof.wait(recorder, status=0).stderr
    trace = bpfprof.directory / "trace"
    zones = csv.DictReader(output_of("tracy-csvexport", trace).splitlines())
    assert {row["name"]: row["counts"] for row in zones} == {"game": "1", "render": "10"}
    assert output_of("tracy-csvexport", "-m", trace).count("presented") == 10
    assert output_of("tracy-csvexport", "-u", "-p", trace).count("sprites") == 10


@pytest.mark.parametrize(
    "options, told", [([], "true --token=… --to=…"), (["--full-commands"], "true --token=a --to=b")]
)
def test_a_viewer_is_told_an_outline_of_the_command(bpfprof, options, told):
    for arguments in ([*options, "--", "true", "--token=a", "--to=b"], ["replay", *options]):
        replays = arguments[0] == "replay"
        process = bpfprof.start(*arguments[:replays], "--tracy", *arguments[replays:])
        viewer = Viewer(port_of(process), 76)
        assert f"Target: {told}\n" in viewer.host
        viewer.input.close()
        viewer.connection.close()
        bpfprof.wait(process)


GREET_AS_NOBODY = f"""
import os, socket, sys
import encodings.idna
os.setuid({NOBODY})
connection = socket.create_connection((sys.argv[1], int(sys.argv[2])))
connection.sendall(b"TracyPrf" + (76).to_bytes(4, "little"))
print(connection.recv(1) == bytes([1]))
"""
SUDO = {"SUDO_UID": str(NOBODY), "SUDO_GID": str(NOBODY)}


@pytest.mark.parametrize(
    "options, env, host, admitted",
    [
        ([], {}, "127.0.0.1", False),
        ([], SUDO, "127.0.0.1", True),
        ([], SUDO, "::ffff:127.0.0.1", True),
        (["--listen", "127.0.0.1"], {}, "127.0.0.1", True),
    ],
)
def test_another_user_may_view_only_if_invited(bpfprof, options, env, host, admitted):
    if ":" in host and not os.path.exists("/proc/net/tcp6"):
        host = "127.0.0.1"
    bpfprof.record("--", "true")
    process, port = start(bpfprof, "replay", *options, env=env)
    assert output_of(sys.executable, "-c", GREET_AS_NOBODY, host, port) == f"{admitted}\n"
    if not admitted:
        read_line_with(process, "refused a viewer that is not known to be yours")
        assert "Target: true" in Viewer(port, 76).host
