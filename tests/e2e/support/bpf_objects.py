"""Asks the kernel whether the BPF objects that a process held still exist."""
import ctypes
import os
import re
import struct
from pathlib import Path

from harness import IS_ARM

SYS_BPF = 280 if IS_ARM else 321
GET_FD_BY_ID = {"prog": 13, "map": 14, "link": 30}


def bpf_objects_of(pid):
    """A set of (kind, id)."""
    found = set()
    for path in Path(f"/proc/{pid}/fdinfo").iterdir():
        try:
            found |= {
                (kind, int(number))
                for kind, number in re.findall(
                    r"^(prog|map|link)_id:\s*(\d+)", path.read_text(), re.M
                )
            }
        except FileNotFoundError:
            continue
    return found


def bpf_object_exists(kind, number):
    fd = ctypes.CDLL(None).syscall(
        SYS_BPF, GET_FD_BY_ID[kind], struct.pack("<III", number, 0, 0), 12
    )
    if fd >= 0:
        os.close(fd)
    return fd >= 0
