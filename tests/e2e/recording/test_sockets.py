"""What listens where, as docs/security.md tells it."""
import os
import re
from pathlib import Path

import pytest

from harness import workload
from library import program

pytestmark = pytest.mark.host


def addresses_of(pid):
    """Of the process's sockets that have one: TCP and UDP in /proc's hexadecimal, Unix by name."""
    links = " ".join(os.path.realpath(link) for link in Path(f"/proc/{pid}/fd").iterdir())
    inodes = re.findall(r"socket:\[(\d+)\]", links)
    found = []
    for table in Path("/proc/net").glob("[tu][cdn][pi]*"):
        inode, address = (6, 7) if table.name == "unix" else (9, 1)
        for fields in map(str.split, table.read_text().splitlines()[1:]):
            if len(fields) > max(inode, address) and fields[inode] in inodes:
                found.append(f"{table.name} {fields[address]}")
    return found


def test_an_attach_listens_nowhere(bpfprof):
    target = bpfprof.hold(workload("chain"), 1)
    assert addresses_of(bpfprof.start_recording("-p", target.pid).pid) == []


def test_tracy_listens_on_loopback_alone(bpfprof):
    target = bpfprof.hold(workload("chain"), 1)
    (address,) = addresses_of(bpfprof.start_recording("-p", target.pid, "--tracy").pid)
    assert address.startswith("tcp 0100007F:")


def test_a_launch_listens_for_the_library_and_takes_no_strangers_events(bpfprof):
    recorder = bpfprof.start_recording("-c", "echo $BPFPROF_RECORDER; cat")
    name = recorder.stdout.readline().strip()
    assert addresses_of(recorder.pid) == [f"unix @{name}"]
    stranger = bpfprof.spawn(program("fib"), env={"BPFPROF_RECORDER": name})
    assert "cannot send" not in bpfprof.wait(stranger, status=0).stderr
    capture = bpfprof.capture(recording=bpfprof.wait(recorder, status=0))
    assert not capture.events("zone_begin") and not capture.info["lost"]["zones"]
