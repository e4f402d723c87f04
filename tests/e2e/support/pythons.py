"""The interpreters under test, and their scenes."""
import os
from pathlib import Path

import pytest

from harness import BUILD, IN_GUEST, ROOT, output_of

SCENES = ROOT / "tests" / "e2e" / "runtimes" / "python_scenes.py"
DEBIAN = "/usr/bin/python3"
# Folders of build/tools; `make test-pythons` names them all.
OTHERS = [] if IN_GUEST else os.environ.get("BPFPROF_TEST_PYTHONS", "python3.15").split()


def find(name):
    path = Path(DEBIAN) if name == "debian" else BUILD / "tools" / name / "bin" / "python3"
    if not path.exists():
        pytest.skip(f"NOT TESTED: {name} is not installed; run make build/tools/{name}")
    return path


def ask(python, expression):
    return output_of(python, "-c", f"import sys, sysconfig; print({expression})").strip()


def line_of(text):
    """The number of the one line in the scenes that holds the text."""
    lines = SCENES.read_text(encoding="utf-8").split("\n")
    (number,) = [number for number, line in enumerate(lines, 1) if text in line]
    return number


def python_frames(event):
    """Leaf first."""
    return [frame for frame in event["stack"] if frame["language"] == "python"]


def names(event):
    """Root first, and unqualified, as they are before 3.11."""
    return [frame["function"].rpartition(".")[2] for frame in reversed(python_frames(event))]
