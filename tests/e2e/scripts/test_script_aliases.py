"""The values of the library's aliases, which see the whole machine."""
import os
import re
import shlex
import subprocess
import sys

import pytest

from harness import ROOT
from scripting import not_in_the_arm64_guest, run_script

pytestmark = [pytest.mark.guest, pytest.mark.scripts, pytest.mark.architecture]

# The kernel's own names for these.
RENAMED = {name: f"new{name}" for name in ("stat", "fstat", "lstat", "uname")}
RENAMED |= {"sendfile": "sendfile64", "umount2": "umount"}
POINTER_KINDS = "psbvatTgrBwi"
WIDE_TYPES = r"\*|long|size_t|off_t|u64|aio_context_t|cap_user_\w+_t"


def kernel_prototypes():
    """The types and names of each system call's arguments, from tracefs."""
    events = "/sys/kernel/tracing/events/syscalls"
    command = f"mount -t tracefs none /sys/kernel/tracing && cat {events}/sys_enter_*/format"
    text = subprocess.check_output(["unshare", "-m", "sh", "-c", command], text=True)
    # Newer kernels add a copy of what some arguments point to.
    field = re.compile(r"field:(?!__data_loc)(.*) (\w+);")
    return {
        part.split()[0]: field.findall(part.partition("__syscall_nr")[2])
        for part in text.split("name: sys_enter_")[1:]
    }


def faults_in_alias(body, parameters):
    kinds = re.search(r'@arguments\("(.*?)"\)', body)
    kinds = kinds[1] if kinds else ""
    if len(kinds) != len(parameters):
        yield f"argstr has {len(kinds)} of {len(parameters)} arguments"
    for kind, (c_type, name) in zip(kinds, parameters):
        if "*" in c_type and kind not in POINTER_KINDS + "-":
            yield f"argstr shows the pointer {name} as {kind}"
        if kind in POINTER_KINDS + "lL" and not re.search(WIDE_TYPES, c_type):
            yield f"argstr shows all 64 bits of {c_type} {name}"
    names = [name for _, name in parameters]
    for variable, cut, number in re.findall(r"(\w+) = (@u?int\()?\$arg(\d)", body):
        c_type, name = (parameters + 6 * [("absent", "")])[int(number) - 1]
        stem = variable.removesuffix("_uaddr")
        if not name or (stem in names and stem != name):
            yield f"{variable} is argument {number}, which is {c_type} {name}"
        elif "*" in c_type if cut else not re.search(WIDE_TYPES, c_type):
            yield f"{variable} has the wrong width for {c_type}"


@not_in_the_arm64_guest
def test_each_system_calls_variables_are_the_kernels_arguments():
    library = ROOT / "user" / "script" / "library"
    text = "".join(path.read_text() for path in library.glob("syscall_*.stp"))
    prototypes = kernel_prototypes()
    # Newer kernels read two more, but only after a flag.
    del prototypes["bpf"][3:]
    aliases = re.findall(r'^probe syscall\.\w+ = @call\("(\w+)"\) \{(.*?)\}', text, re.M | re.S)
    known = [(call, body) for call, body in aliases if RENAMED.get(call, call) in prototypes]
    faults = [
        f"{call}: {fault}"
        for call, body in known
        for fault in faults_in_alias(body, prototypes[RENAMED.get(call, call)])
    ]
    assert len(known) > 250 and not faults, "\n".join(faults)


def seen_in_python(bpfprof, events, code):
    """The words that the program prints, and a line for each event: its alias and values."""
    script = "global seen[30000] probe end { foreach (line in seen) println(line) }" + "".join(
        f'probe {point} {{ if ({test}) seen[sprintd(" ", pn(), {values})] = 1 }}'
        for point, (test, values) in events.items()
    )
    code = "import ctypes, mmap, os, signal, socket, subprocess, time\n" + code
    command = shlex.join([sys.executable, "-S", "-c", code])
    first, *lines = run_script(bpfprof, script, "-c", command)
    return first.split(), set(lines)


MINE = "pid() == target()"


@not_in_the_arm64_guest
def test_the_scheduler_signal_and_memory_aliases(bpfprof):
    events = {
        "scheduler.ctxswitch": ("prev_pid == target()", "prev_tid, prev_priority"),
        "scheduler.cpu_off": (MINE, "task_pid(task_prev), idle"),
        "scheduler.wakeup": ("task_pid == target()", "task_tid, task_priority, task_cpu == cpu()"),
        "scheduler.wakeup_new": (MINE, "task_pid, task_priority"),
        "scheduler.process_fork": (MINE, "parent_pid, child_pid"),
        "scheduler.process_wait": (MINE, "pid"),
        "scheduler.process_exit": ("ppid() == target()", "pid, priority"),
        "scheduler.signal_send": (MINE, "pid, signal_number"),
        "signal.send": (MINE, "sig_name, sig_pid, shared, si_code"),
        "signal.syskill": (MINE, "sig_pid, sig, sig_name"),
        "signal.do_action": (MINE, "sig, sigact_addr != 0"),
        "signal.procmask": (MINE, "how, sigset_addr != 0"),
        "vm.mmap": (MINE, "address, length"),
        "vm.brk": (MINE, "address % 4096, length > 0"),
        "vm.munmap": (MINE, "address, length"),
        "vm.pagefault.return": (MINE, "vm_fault_contains(fault_type, VM_FAULT_MINOR)"),
        "vm.kmalloc": (MINE, "bytes_req, bytes_alloc"),
        "vm.kmem_cache_alloc": (MINE, "bytes_req, bytes_alloc >= bytes_req"),
        "softirq.entry": ("1", "vec_nr"),
    }
    code = """
os.sched_setaffinity(0, {0})
priority = 120 + os.nice(3)
signal.signal(signal.SIGUSR1, signal.SIG_IGN)
signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGUSR1})
child = os.fork() or signal.pause()
os.kill(child, signal.SIGKILL)
os.waitpid(child, 0)
pages = mmap.mmap(-1, 77 * 4096)
address = ctypes.addressof(ctypes.c_char.from_buffer(pages))
pages.close()
os.setgroups(range(25))
signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGUSR2})
signal.raise_signal(signal.SIGUSR2)
time.sleep(0.05)
print(os.getpid(), child, priority, address, flush=True)
"""
    (pid, child, priority, address), lines = seen_in_python(bpfprof, events, code)
    assert {
        f"scheduler.ctxswitch {pid} {priority}",
        f"scheduler.cpu_off {pid} 0",
        f"scheduler.wakeup {pid} {priority} 1",
        f"scheduler.wakeup_new {child} {priority}",
        f"scheduler.process_fork {pid} {child}",
        f"scheduler.process_wait {child}",
        f"scheduler.process_exit {child} {priority}",
        f"scheduler.signal_send {child} 9",
        f"signal.send SIGKILL {child} 1 SI_USER or SI_TIMER or SI_ASYNCIO",
        f"signal.syskill {child} 9 SIGKILL",
        "signal.do_action 10 1",
        "signal.procmask 1 1",
        f"vm.mmap 0 {77 * 4096}",
        f"vm.munmap {address} {77 * 4096}",
        "vm.brk 0 1",
        "vm.pagefault.return 1",
        # 25 groups and their header; a queued signal; TIMER_SOFTIRQ.
        "vm.kmalloc 108 128",
        "vm.kmem_cache_alloc 80 1",
        "softirq.entry 1",
    } - lines == set()


@not_in_the_arm64_guest
def test_the_file_block_and_network_aliases(bpfprof):
    if not os.path.exists("/sys/module/loop"):
        subprocess.run(["insmod", "/modules/loop.ko"], check=True)
    events = {
        "vfs.read.return": (MINE, "pathname, bytes_to_read, bytes_read"),
        "ioblock.request": (MINE, "devname, sector, size, bio_rw_str(rw)"),
        "ioblock.end": ("1", "devname, error, bio_rw_str(rw)"),
        "workqueue.execute": ("1", "symname(work_func)"),
        "netdev.receive": ("1", "dev_name, length, ntohs(protocol)"),
        "netdev.hard_transmit": ("1", "dev_name, length"),
        "netdev.change_mtu": ("1", "dev_name, old_mtu, new_mtu"),
        "udp.recvmsg.return": (MINE, "size, saddr, sport"),
        "tcp.recvmsg.return": (MINE, "size, family, sport"),
        "tcp.sendmsg": (MINE, "size, tcp_get_info_snd_cwnd(sock), tcp_get_info_rto(sock) / 100000"),
        "tcp.ipv4.receive": (
            "dport == 4324",
            "ip_ntop(__ip_skb_daddr(__get_skb_iphdr($skb))),"
            "__tcp_skb_dport(__get_skb_tcphdr($skb))",
        ),
        "vfs.read": (MINE, "__file_filename(file)"),
        "socket.send": (MINE, "size, family, protocol, success"),
        "socket.receive": (MINE, "size, sock_fam_num2str(family), sock_prot_num2str(protocol)"),
    }
    code = """
with open("disk", "wb") as disk:
    disk.truncate(1 << 20)
os.read(os.open("disk", os.O_RDONLY), 2 << 20)
subprocess.run(["losetup", "/dev/loop5", "disk"], check=True)
device = os.open("/dev/loop5", os.O_WRONLY | os.O_DIRECT)
os.pwrite(device, mmap.mmap(-1, 8192), 24 * 512)
os.close(device)
subprocess.run(["losetup", "-d", "/dev/loop5"], check=True)
for mtu in ("9000", "65536"):
    subprocess.run(["ip", "link", "set", "lo", "mtu", mtu], check=True)
datagrams = socket.socket(type=socket.SOCK_DGRAM)
datagrams.bind(("127.0.0.3", 4323))
datagrams.sendto(b"x" * 100, datagrams.getsockname())
datagrams.recv(999)
server = socket.create_server(("127.0.0.1", 4324))
client = socket.create_connection(server.getsockname())
client.send(b"x" * 55)
server.accept()[0].recv(999)
print(flush=True)
"""
    _, lines = seen_in_python(bpfprof, events, code)
    assert {
        f"vfs.read.return {bpfprof.directory}/disk {2 << 20} {1 << 20}",
        "ioblock.request loop5 24 8192 W",
        "ioblock.end loop5 0 W",
        "workqueue.execute loop_rootcg_workfn",
        f"netdev.receive lo {20 + 8 + 100} {0x800}",
        f"netdev.hard_transmit lo {14 + 20 + 8 + 100}",
        "netdev.change_mtu lo 65536 9000",
        "udp.recvmsg.return 100 127.0.0.3 4323",
        "tcp.recvmsg.return 55 2 4324",
        "tcp.ipv4.receive 127.0.0.1 4324",
        "vfs.read disk",
        "socket.send 100 2 17 1",
        "socket.receive 55 INET TCP",
    } - lines == set()
    # The first window is 10 segments, and the timeout is at least 200 ms.
    assert any(re.fullmatch(r"tcp.sendmsg 55 10 ([2-9]|[1-9]\d)", line) for line in lines)
