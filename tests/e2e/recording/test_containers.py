"""Namespaces and other roots. Ids are shown as the caller sees them."""
import os
import shutil

import pytest

from harness import IN_GUEST, children_of, output_of, workload

pytestmark = pytest.mark.any_kernel

CHAIN = ("main", "outer", "middle", "leaf")
NEW_PID_NAMESPACE = ["unshare", "--pid", "--fork", "--kill-child"]


def test_the_target_in_a_pid_namespace(bpfprof):
    container = bpfprof.hold(*NEW_PID_NAMESPACE, workload("chain"), 100)
    (pid,) = children_of(container.pid)
    capture = bpfprof.release(container, bpfprof.start_recording("-p", pid))
    capture.assert_whole_through(*CHAIN)
    assert {event["pid"] for event in capture.events("sample")} == {pid}


def test_an_outside_waker_has_its_id_in_bpfprofs_pid_namespace(bpfprof):
    script = """mkfifo gate; $0 -q -- cat gate &
        until grep -Eqsx "wait_for_partner|fifo_open" /proc/[0-9]*/wchan; do sleep 0.05; done
        echo >gate; wait"""
    bpfprof.run(under=[*NEW_PID_NAMESPACE, "--mount-proc", "sh", "-c", script], status=0)
    wakers = [wake["waker"] for wake in bpfprof.capture().events("wake") if wake["waker"]]
    assert (1, 1) in [(waker["pid"], waker["tid"]) for waker in wakers if waker["thread"] == "sh"]


def test_a_command_that_makes_its_own_pid_namespace(bpfprof):
    capture = bpfprof.record("--", *NEW_PID_NAMESPACE, workload("chain"), 100)
    capture.assert_whole_through(*CHAIN)
    assert capture.events("exec", thread="chain")[0]["pid"] != 1


@pytest.mark.parametrize("proc", [["--mount-proc"], []], ids=["own /proc", "outer /proc"])
@pytest.mark.parametrize("how", ["launch", "pid", "name"])
def test_bpfprof_in_a_pid_namespace(bpfprof, proc, how):
    background = (
        f"mkfifo said; HOLD=1 {workload('chain')} 600000 >said & echo $!; read -r ready <said"
    )
    scripts = {
        "launch": f"$0 -- sh -c 'echo $$; exec {workload('chain')} 100'",
        "pid": f"{background}; $0 -d 0.3 -p $!",
        "name": f"{background}; $0 -d 0.3 -n chain",
    }
    result = bpfprof.run(under=[*NEW_PID_NAMESPACE, *proc, "sh", "-c", scripts[how]], status=0)
    capture = bpfprof.capture()
    capture.assert_whole_through(*CHAIN)
    assert {event["pid"] for event in capture.events("sample")} == {int(result.stdout)}


def test_bpfprof_in_a_time_namespace(bpfprof):
    capture = bpfprof.record(
        "--", workload("chain"), 100, under=["unshare", "--time", "--monotonic", "86400", "--fork"]
    )
    capture.assert_whole_through(*CHAIN)
    assert len({event["time_ns"] for event in capture.events("sample")}) == capture.info["samples"]


def in_private_mount(directory, script):
    """A command after whose mount the host's ./mount/program is a decoy."""
    (directory / "mount").mkdir()
    shutil.copy(workload("split"), directory / "mount" / "program")
    return [
        "unshare",
        "-m",
        "sh",
        "-ec",
        f"mount -t tmpfs none mount; cp {workload('chain')} mount/program; {script}",
    ]


def test_a_binary_in_another_mount_namespace(bpfprof, directory):
    bpfprof.attach(
        bpfprof.hold(*in_private_mount(directory, "exec mount/program 100"))
    ).assert_whole_through(*CHAIN)


def test_short_lived_processes_in_another_mount_namespace(bpfprof, directory):
    script = "for n in $(seq 20); do mount/program 5; done; sleep 1"
    capture = bpfprof.record("--", *in_private_mount(directory, script))
    capture.assert_whole_through(*CHAIN)
    assert "warning" not in capture.recording.stderr


@pytest.mark.parametrize("how", ["launch", "attach"])
def test_a_chroot(bpfprof, directory, how):
    (directory / "jail").mkdir()
    shutil.copy(workload("chain_static"), directory / "jail" / "program")
    # Its file can be found only while it lives, and an emulated recorder may lag far behind.
    ms = 2500 if IN_GUEST else 600
    command = [shutil.which("chroot", path="/usr/sbin:/usr/bin"), "jail", "/program", ms]
    capture = (
        bpfprof.record("--", *command)
        if how == "launch"
        else bpfprof.attach(bpfprof.hold(*command))
    )
    capture.assert_whole_through(*CHAIN)


def load_modules(*names):
    for name in names:
        if os.path.exists(f"/modules/{name}.ko") and not os.path.exists(
            f"/sys/module/{name.replace('-', '_')}"
        ):
            output_of("insmod", f"/modules/{name}.ko")


def overlay(copied_up):
    load_modules("overlay")
    return (
        "mkdir lower upper; mount -t tmpfs none upper; mkdir upper/files upper/work; "
        f"cp {workload('chain')} lower/program; "
        "mount -t overlay -o lowerdir=lower,upperdir=upper/files,workdir=upper/work none mount; "
        + ("touch mount/program" if copied_up else "true")
    )


def btrfs():
    load_modules(
        "loop",
        "crc32c_generic",
        "libcrc32c",
        "xor-neon",
        "xor",
        "raid6_pq",
        "zstd_compress",
        "libblake2b",
        "btrfs",
    )
    return (
        "truncate -s 32M image; mkfs.btrfs -q --mixed image >/dev/null; "
        "mount -t btrfs -o loop image mount; "
        f"btrfs -q subvolume create mount/volume; cp {workload('chain')} mount/volume/program; "
        "ln -s volume/program mount/program"
    )


@pytest.mark.guest
@pytest.mark.parametrize("how", ["launch", "attach", "attach without map_files"])
@pytest.mark.parametrize("file_system", ["overlayfs", "overlayfs after a copy-up", "btrfs"])
def test_file_systems_on_which_maps_and_stat_disagree(bpfprof, directory, sysctl, file_system, how):
    sysctl("kernel.perf_event_paranoid", 2)
    (directory / "mount").mkdir()
    mounting = btrfs() if file_system == "btrfs" else overlay(copied_up=file_system != "overlayfs")
    command = ["unshare", "-m", "sh", "-ec", f"{mounting}; exec mount/program 200"]
    if how == "launch":
        capture = bpfprof.record("--", *command)
    elif how == "attach":
        capture = bpfprof.attach(bpfprof.hold(*command))
    else:
        capture = bpfprof.attach(
            bpfprof.hold(*command),
            under=["setpriv", "--bounding-set=-checkpoint_restore,-sys_admin"],
        )
    capture.assert_whole_through(*CHAIN)
