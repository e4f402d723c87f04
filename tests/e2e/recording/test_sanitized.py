"""Whole recordings and their readers under AddressSanitizer and UBSan, which abort on a finding."""
import pytest

from harness import need, workload

pytestmark = pytest.mark.host


def read_every_way(capture):
    assert "SELF" in capture.read("report") and "modules" in capture.read("info")
    assert capture.all_events and capture.stacks("--view", "wall", "--wakers")


@pytest.mark.parametrize("under", [[], [workload("deny"), "bpf"]], ids=["bpf", "per-task events"])
def test_a_launch(sanitized, under):
    commands = [
        f"echo 'int x;' | {need('gcc')} -x c -c -",
        f"{workload('handoff')} tcp 10",
        f"{workload('jit')} framed 50",
        f"{workload('plugin_host')} 50 {workload('alpha.so')} {workload('beta.so')}",
        f"{workload('names')} 10",
    ]
    read_every_way(sanitized.record("-c", "; ".join(commands), under=under))


def test_an_attach(sanitized):
    read_every_way(
        sanitized.attach(
            sanitized.hold(workload("threads"), "rename", 100, "a", "b"), "--thread", "a"
        )
    )


def test_failures(sanitized):
    sanitized.run("--", "no-such-command", status=127)
    assert "Sanitizer" not in sanitized.run("-n", "no-such-program", status=1).stderr
    sanitized.run("-c", "'", status=2)
    sanitized.run("check", status=0)
