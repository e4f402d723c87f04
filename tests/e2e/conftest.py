import contextlib
import os
import re
import shutil
import signal
import tempfile
from pathlib import Path

import pytest

from browser import Browser
from harness import BUILD, IN_GUEST, IS_ARM, Bpfprof, need
from pseudo_terminal import Terminal

PARANOID = Path("/proc/sys/kernel/perf_event_paranoid")


def pytest_configure():
    # A background job starts with some of these ignored, which every program here would inherit.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for number in (signal.SIGHUP, signal.SIGQUIT, signal.SIGTERM, signal.SIGTSTP):
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, [])


def pytest_ignore_collect(collection_path, config):
    """Importing is slow under emulation, and a guest lacks the files that some modules read."""
    if IN_GUEST and collection_path.name.startswith("test_") and collection_path.is_file():
        source, wanted = collection_path.read_text(), config.option.markexpr
        is_for_host = re.search(r"^pytestmark = .*mark\.host", source, re.M)
        if is_for_host or (wanted.isidentifier() and f"mark.{wanted}" not in source):
            return True
    return None


def pytest_collection_modifyitems(config, items):
    elsewhere = "host" if IN_GUEST else "guest"
    config.hook.pytest_deselected(items=[i for i in items if i.get_closest_marker(elsewhere)])
    items[:] = [item for item in items if not item.get_closest_marker(elsewhere)]
    items.sort(key=lambda item: bool(item.get_closest_marker("last")))


def pytest_runtest_setup(item):
    if os.geteuid() and not item.get_closest_marker("unprivileged"):
        pytest.skip("NOT TESTED: loading BPF programs needs root; run scripts/test")


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    report = (yield).get_result()
    must_run = (os.environ.get("CI") or IN_GUEST) and not item.get_closest_marker("optional")
    if report.skipped and must_run:
        report.outcome = "failed"
        report.longrepr = f"a skip is a failure here: {report.longrepr}"


@pytest.fixture(scope="module", autouse=True)
def one_cpu_for_scripts(request):
    """Scripts make the kernel patch code all over, and with a second CPU online that can hang an
    emulated x86 guest; see tests/guest/init."""
    second_cpu = Path("/sys/devices/system/cpu/cpu1/online")
    runs_scripts = request.node.get_closest_marker("scripts")
    is_at_risk = IN_GUEST and not IS_ARM and runs_scripts and second_cpu.exists()
    if is_at_risk:
        second_cpu.write_text("0")
    yield
    if is_at_risk:
        second_cpu.write_text("1")


@pytest.fixture
def set_online():
    def change(cpu, online):
        Path(f"/sys/devices/system/cpu/cpu{cpu}/online").write_text(str(int(online)))

    yield change
    for switch in Path("/sys/devices/system/cpu").glob("cpu*/online"):
        switch.write_text("1")


@pytest.fixture
def directory():
    """A scratch directory that any user can reach, unlike pytest's own."""
    path = Path(tempfile.mkdtemp(prefix="bpfprof-test-"))
    path.chmod(0o777)
    yield path
    shutil.rmtree(path)


@pytest.fixture
def bpfprof(directory):
    with Bpfprof(BUILD / "bpfprof", directory) as program:
        yield program


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    """bpfprof for the captures that a module's tests share."""
    with Bpfprof(BUILD / "bpfprof", tmp_path_factory.mktemp("shared")) as program:
        yield program


@pytest.fixture
def sanitized(directory):
    """bpfprof under AddressSanitizer and UBSan, which abort on a finding."""
    if not (BUILD / "sanitized" / "bpfprof").exists():
        pytest.skip("NOT TESTED: there is no sanitized build; run make sanitized")
    with Bpfprof(BUILD / "sanitized" / "bpfprof", directory) as program:
        yield program


@pytest.fixture
def terminal(bpfprof):
    with contextlib.closing(Terminal(bpfprof)) as opened:
        yield opened


@pytest.fixture(scope="module")
def browser():
    with Browser(need("chromium"), 1200, 900) as started:
        started.prefer("light")
        yield started


@pytest.fixture
def sysctl():
    """Sets a sysctl until the test ends. For guests only."""
    assert IN_GUEST
    originals = {}

    def change(name, value):
        path = Path("/proc/sys") / name.replace(".", "/")
        originals.setdefault(path, path.read_text())
        path.write_text(str(value))

    yield change
    for path, value in reversed(originals.items()):
        path.write_text(value)


@pytest.fixture
def nobody(request, directory):
    """bpfprof as an ordinary user, on a kernel that lets such users open perf events."""
    if IN_GUEST:
        request.getfixturevalue("sysctl")("kernel.perf_event_paranoid", 2)
    elif int(PARANOID.read_text()) > 2:
        pytest.skip("NOT TESTED: perf_event_paranoid is above 2 here; the guests cover this")
    with Bpfprof(shutil.copy(BUILD / "bpfprof", directory), directory) as program:
        program.become_nobody()
        yield program
