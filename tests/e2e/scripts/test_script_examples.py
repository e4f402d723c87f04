"""Each script in docs/examples, on a workload whose doings are known, and SystemTap's examples."""
import re
import sys

import pytest

from harness import IN_GUEST, IS_ARM, ROOT, need, output_of, workload

pytestmark = [pytest.mark.scripts, pytest.mark.architecture]

EXAMPLES = ROOT / "docs" / "examples"
# They do not depend on the architecture, and the arm64 guest is short of time.
in_one_guest = pytest.mark.host if IN_GUEST and IS_ARM else pytest.mark.guest


def run_example(bpfprof, name, *arguments, command):
    result = bpfprof.run(EXAMPLES / f"{name}.stp", *arguments, "-c", command, status=0)
    assert result.stderr == ""
    return result.stdout


def rows(text):
    return [line.split() for line in text.splitlines()]


def histogram_total(text):
    return sum(int(count) for count in re.findall(r"^ *\d+ \|[@ ]+(\d+)$", text, re.MULTILINE))


@pytest.mark.host
def test_every_example_has_a_test():
    tested = set(re.findall(r'bpfprof,\s*"([a-z-]+)"', open(__file__).read()))
    assert tested == {path.stem for path in EXAMPLES.glob("*.stp")}


@pytest.mark.host
def test_thread_lifetimes(bpfprof):
    text = run_example(bpfprof, "thread-lifetimes", command=f"{workload('threads')} join 30 a b c")
    lives = re.findall(r"^(\w) \d+/\d+ lived (\d+) ms$", text, re.MULTILINE)
    assert sorted(name for name, _ in lives) == ["a", "b", "c"]
    assert all(int(ms) >= 30 for _, ms in lives)
    assert "3 threads ended" in text and histogram_total(text) == 3


@pytest.mark.host
def test_syscall_latency(bpfprof):
    text = run_example(bpfprof, "syscall-latency", command="sh -c 'sleep 0.05; sleep 0.05'")
    count, total_us = next(row[1:3] for row in rows(text) if row[0] == "clock_nanosleep")
    assert count == "2" and int(total_us) >= 100_000


@in_one_guest
def test_runqueue_latency(bpfprof):
    text = run_example(bpfprof, "runqueue-latency", command=f"{workload('ping_pong')} 500")
    # The two share a CPU, so each pass makes the other wait for it.
    assert int(text.split()[0]) == histogram_total(text) >= 999


@in_one_guest
def test_strace(bpfprof, directory):
    (directory / "data").write_bytes(b"a\0b\n")
    text = run_example(bpfprof, "strace", command="sh -c 'cat data >/dev/null; sleep 0.01'")
    for pattern in (
        r'execve\("\S*/cat", \["cat", "data"\], 0x\w+\) = 0',
        r'openat\(AT_FDCWD, "data", O_RDONLY, 00\) = 3',
        r"\{st_mode=0100\d+, st_size=4\}.*\) = 0",
        r'read\(3, "a\\000b\\n", \d+\) = 4',
        r"fadvise64\(3, 0, 0, POSIX_FADV_SEQUENTIAL\) = 0",
        r"clock_nanosleep\(CLOCK_REALTIME, 0, \[0.010000000\], 0x\w+\) = 0",
        r"exit_group\(0\) = \?",
    ):
        assert re.search(pattern + "$", text, re.M), (pattern, text)


@pytest.mark.host
def test_slow_calls(bpfprof):
    stall = workload("stall")
    text = run_example(
        bpfprof, "slow-calls", stall, "handle_request", 150_000, command=f"{stall} 20 20"
    )
    assert re.search(r"^handle_request took \d{6,} us in worker \d+\n.*worker", text, re.MULTILINE)
    assert int(re.search(r"(\d+) calls", text)[1]) == histogram_total(text) > text.count("took")


@in_one_guest
def test_signal_senders(bpfprof):
    text = run_example(
        bpfprof, "signal-senders", command="""sh -c 'trap : USR1; echo $$; kill -USR1 $$'"""
    )
    pid = next(line for line in text.splitlines() if line.isdigit())
    assert f"sh {pid} sent SIGUSR1 to sh {pid}\n" in text


@in_one_guest
def test_opened_files(bpfprof):
    text = run_example(bpfprof, "opened-files", command="sh -c 'cat /dev/null absent 2>&-; :'")
    assert re.search(r'^cat \d+ "/dev/null" = \d$', text, re.MULTILINE)
    assert re.search(r'^cat \d+ "absent" = -2 \(ENOENT\)$', text, re.MULTILINE)


@pytest.mark.host
def test_failed_syscalls(bpfprof):
    text = run_example(bpfprof, "failed-syscalls", command="sh -c 'mkdir . . . 2>&-; :'")
    assert any(
        row[:2] == ["3", "mkdir"] and row[2].startswith("mkdir") and row[3] == "EEXIST"
        for row in rows(text)
    )


@pytest.mark.host
def test_process_times(bpfprof):
    text = run_example(bpfprof, "process-times", command="sh -c 'sleep 0.03; sleep 0.03; :'")
    runs, total_ms = next(row[1:] for row in rows(text) if row[0] == "sleep")
    assert runs == "2" and int(total_ms) >= 60


@in_one_guest
def test_bytes_by_file(bpfprof):
    text = run_example(
        bpfprof, "bytes-by-file", command="dd if=/dev/zero of=out bs=1000 count=77 status=none"
    )
    assert ["77000", "read", "/dev/zero"] in rows(text)
    assert ["77000", "written", str(bpfprof.directory / "out")] in rows(text)


@in_one_guest
def test_lock_waits(bpfprof):
    text = run_example(bpfprof, "lock-waits", command=f"{workload('stall')} 20 20")
    waited_ms, stack = re.search(
        r"worker waited \d+ times, for (\d+) ms.*\n((?: .*\n)+)", text
    ).groups()
    assert int(waited_ms) >= 150 and "handle_request" in stack


@in_one_guest
def test_hot_stacks(bpfprof):
    text = run_example(bpfprof, "hot-stacks", command=f"{workload('recursion')} 3 16 200")
    hottest = re.match(r"\d+ samples in recursion\n((?: .*\n)+)", text)[1]
    assert re.findall(r"bottom|descend|\bmain", hottest)[:2] == ["bottom", "descend"]
    assert re.search(r"\bmain", hottest)


@pytest.mark.host
def test_the_parser_accepts_each_of_systemtaps_examples_that_stap_does():
    need("stap")
    summary = output_of(sys.executable, ROOT / "scripts" / "stap-examples", "--parse")
    assert int(summary.split()[0]) >= 180 and summary.strip().endswith("accepts 0")
