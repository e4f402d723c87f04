"""SystemTap's own examples, unmodified, against a workload whose doings are known."""
import re
from pathlib import Path

import pytest

from harness import workload

pytestmark = [pytest.mark.guest, pytest.mark.scripts]

EXAMPLES = Path("/usr/share/systemtap/examples")

# Each example and its arguments; then lines, and how many of each it must print. In a line, PID,
# CHILD and PORT are the workload's, and a space stands for any run of spaces.
CASES = {
    "process/forktracker": {
        r".*: errands \(PID:PID\) created \d+:\d+": 2,
        r".* is exec'ing .*/bin/true.*": 1,
    },
    "process/sig_by_pid": {
        "PID errands PID errands SIGUSR1 3": 1,
        "PID errands CHILD errands SIGKILL 1": 1,
    },
    "process/sigkill": {r"SIGKILL was sent to errands \(pid:CHILD\) by errands uid:0": 1},
    "process/sigmon SIGUSR1": {"PID errands PID errands 10 SIGUSR1": 3},
    "process/sleeptime": {r"\d+ PID \(errands\) clock_nanosleep: ([2-9]\d{4}|\d{6,})": 1},
    "process/spawn_seeker": {r"errands 2 \(100%\)": 1},
    "process/pstree": {"[P]IDPID_2 -> [P]IDCHILD_1": 1, r'.*tooltip="true first second" \];': 1},
    "process/strace": {
        r'.* openat\(AT_FDCWD, "errands.missing", O_RDONLY.*\) = -2 \(ENOENT\)': 3,
        r".* getppid\(\) = \d+": 100,
    },
    "io/iotime": {r'\d+ PID \(errands\) access "errands.data" read: 131072 write: 262144': 1},
    "io/traceio": {r"PID errands r: \d+ KiB w: 256 KiB": None},
    "lwtools/execsnoop-nd": {r".* 0 PID \d+ true true first second": 1},
    "lwtools/syscallbypid-nd": {"PID errands getppid 100": 1, "PID errands kill 4": 1},
    "network/tcp_connections": {r"0 errands PID PORT 127\.0\.0\.1": 1},
    # A busy kernel leaves some of the receiving to its softirq thread.
    "network/nettop": {r"PID 0 lo [1-9]\d* \d+ 0 0 errands": 1},
    "profiling/functioncallcount *_sys_getppid": {r"__\w+_sys_getppid 100": 1},
    "profiling/thread-times": {r"errands PID \d+\.\d\d% \d+\.\d\d%": None},
    'general/para-callgraph kernel.function("security_task_kill")': {
        r"0 errands\(PID\): ?->security_task_kill p=0x\w+ info=0x\w+ sig=0xa cred=0x0": 3,
        r"\d+ errands\(PID\): ?<-security_task_kill return=0x0": 4,
    },
}
NEED_A_TIMER = {"io/traceio": 1100}


@pytest.mark.parametrize("case", CASES)
def test_an_example_prints_what_the_workload_did(bpfprof, case):
    name, *arguments = case.split()
    command = f"{workload('errands')} {NEED_A_TIMER.get(name, '')}"
    output = bpfprof.run(EXAMPLES / f"{name}.stp", *arguments, "-c", command, status=0).stdout
    known = re.search(r"errands (?P<PID>\d+) (?P<CHILD>\d+) (?P<PORT>\d+)\n", output)
    lines = [" ".join(line.split()) for line in output.replace(known[0], "").splitlines()]
    for pattern, count in CASES[case].items():
        filled = re.sub("PID|CHILD|PORT", lambda word: known[word[0]], pattern)
        found = sum(bool(re.fullmatch(filled, line)) for line in lines)
        assert found == count if count else found, (filled, output)
