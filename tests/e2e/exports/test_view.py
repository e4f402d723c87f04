"""bpfprof view: where the page goes, and who opens it."""
import pytest

from harness import NOBODY, wait_until

pytestmark = pytest.mark.host

NO_SCREEN = ["env", "-u", "DISPLAY", "-u", "WAYLAND_DISPLAY", "-u", "BROWSER"]


@pytest.fixture
def browser_log(bpfprof):
    """./browser stands in for one, and writes its user and arguments here."""
    program = bpfprof.directory / "browser"
    program.write_text('#!/bin/sh\necho "$(id -u) $*" > log.new && mv log.new log\n')
    program.chmod(0o755)
    bpfprof.synthesize()
    return bpfprof.directory / "log"


@pytest.mark.unprivileged
def test_without_a_screen_it_prints_the_path_of_a_private_page(bpfprof):
    capture = bpfprof.synthesize("my capture")
    result = bpfprof.run("view", "my capture", under=NO_SCREEN, status=0)
    page = bpfprof.directory / "my capture.html"
    assert (result.stdout, result.stderr) == (f"{page}\n", "")
    assert page.read_text() == capture.read("export", "-f", "html")
    assert page.stat().st_mode & 0o777 == 0o600


def test_under_sudo_the_page_and_the_browser_are_the_users(bpfprof, browser_log):
    (bpfprof.directory / "bpfprof.data").chmod(0o600)
    sudo = {"SUDO_UID": str(NOBODY), "SUDO_GID": str(NOBODY), "BROWSER": "./browser:other"}
    bpfprof.run("view", env=sudo, status=0)
    page = bpfprof.directory / "bpfprof.data.html"
    wait_until(browser_log.exists)
    assert browser_log.read_text() == f"{NOBODY} {page}\n"
    assert page.stat().st_uid == NOBODY


@pytest.mark.unprivileged
def test_a_missing_browser_costs_only_a_warning(bpfprof, browser_log):
    missing = {"BROWSER": "./missing"}
    result = bpfprof.run("view", "-o", "page.html", env=missing, status=0)
    assert result.stdout == f"{bpfprof.directory}/page.html\n"
    assert "cannot run ./missing" in result.stderr
    assert bpfprof.run("view", "--no-open", env=missing, status=0).stderr == ""


@pytest.mark.unprivileged
def test_it_refuses_to_write_over_the_capture_or_to_standard_output(bpfprof):
    before = bpfprof.synthesize().path.read_bytes()
    assert "will not write over" in bpfprof.run("view", "-o", "bpfprof.data", status=1).stderr
    assert "export -f html" in bpfprof.run("view", "-o", "-", status=2).stderr
    assert bpfprof.capture().path.read_bytes() == before
