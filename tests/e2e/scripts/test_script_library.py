"""The library that is in the script language. Kernel-wide probes are attached only in guests."""
import os
import re
import resource
import socket
import sys

import pytest

from harness import IN_GUEST, ROOT
from scripting import not_in_the_arm64_guest, run_script

pytestmark = [pytest.mark.scripts, pytest.mark.architecture]

LIBRARY = ROOT / "user" / "script" / "library"
MINE = "if (pid() != target()) next"


def values_of(bpfprof, *expressions):
    """In a handler that runs in the kernel, and in one that does not."""
    body = " ".join(f"println({expression})" for expression in expressions)
    lines = run_script(bpfprof, f"probe begin, process.end {{ {body} }}", "-c", "true")
    assert lines[: len(expressions)] == lines[len(expressions) :]
    return lines[: len(expressions)]


def watch_python(bpfprof, script, code):
    (bpfprof.directory / "program.py").write_text("import os, socket, signal, threading\n" + code)
    return run_script(bpfprof, script, "-c", f"{sys.executable} -S program.py")


@pytest.mark.host
@pytest.mark.parametrize(
    "name", ["files", "memory", "network", "session", "task", "text", "timing"]
)
def test_the_verifier_accepts_every_function(bpfprof, name):
    text = (LIBRARY / f"{name}.stp").read_text()
    calls = []
    for function, parameters in re.findall(r"^function (\w+)[:a-z]*\((.*?)\)", text, re.M | re.S):
        kinds = re.findall(r":(\w+)", parameters)
        arguments = ", ".join("execname()" if kind == "string" else "tid()" for kind in kinds)
        calls.append(f"{function}({arguments})")
    assert len(calls) > 5
    run_script(bpfprof, "probe process.syscall { " + "; ".join(calls) + " }", "--check")


@not_in_the_arm64_guest
def test_the_verifier_accepts_every_variable_of_every_alias(bpfprof):
    """Those on kernel functions exist only where the kernel allows fentry or kprobes."""
    families = ["vfs", "netdev", "tcp", "udp", "socket", "vm", "ioblock", "scheduler"]
    if not IN_GUEST:
        families += ["kprocess", "signal", "irq_handler", "softirq", "workqueue", "ioblock_trace"]
    pattern = ", ".join(f"{family}.* ?" for family in families)
    mark = "" if IN_GUEST else "?"
    script = ""
    for line in bpfprof.run("-L", pattern, status=0).stdout.splitlines():
        names = re.findall(r" (\w+):(?:long|string)", line)
        script += f"probe {line.split()[0]} {mark} {{ print({', '.join(names)}) }}\n"
    assert "print(dev_name, length" in script and ("probe vfs.read " in script or not IN_GUEST)
    run_script(bpfprof, script, "--check")


@pytest.mark.host
def test_every_system_call_has_an_alias_whose_variables_compile(bpfprof):
    listing = bpfprof.run("-L", "syscall.*", status=0).stdout.splitlines()
    aliases = {line.split()[0].removeprefix("syscall.") for line in listing}
    assert {"read", "openat", "clone3", "io_uring_enter"} <= aliases and len(aliases) > 280
    assert all(" name:string " in line and " argstr:string" in line for line in listing)


@pytest.mark.host
def test_numbers_and_addresses(bpfprof):
    assert values_of(
        bpfprof,
        "htons(0x1234)",
        "htonl(0x12345678)",
        f"ip_ntop({int.from_bytes(socket.inet_aton('10.2.3.254'), 'little')})",
        f"MAJOR(usrdev2kerndev({os.makedev(259, 70000)}))",
        f"MINOR(usrdev2kerndev({os.makedev(259, 70000)}))",
        "errno_p(-2), errno_p(-5000), errno_p(2)",
        "msecs_to_string(61005)",
        "mem_page_size()",
        'kernel_string(0, "bad"), user_string_quoted(0)',
        'isdigit("7"), isdigit("x"), isdigit("")',
    ) == [
        str(socket.htons(0x1234)),
        str(socket.htonl(0x12345678)),
        "10.2.3.254",
        "259",
        "70000",
        "200",
        "1m1.005s",
        str(resource.getpagesize()),
        "bad0x0",
        "100",
    ]


@pytest.mark.host
def test_strings(bpfprof):
    cases = {
        'strtol("-0x1fz", 16), strtol("017", 0), strtol("129", 8), strtol("", 10)': "-3115100",
        'str_replace("aXXbX", "X", "XY")': "aXXbX".replace("X", "XY"),
        'tokenize(",a;;bc,", ",;"), tokenize("", ",;"), "|", tokenize(",;")': "abc|",
        'strpos("abcabc", "ca"), strpos("abc", "d")': "2-1",
        'stringat("abc", 2)': str(ord("c")),
        r'string_quoted("a\"\n")': r'"a\"\n"',
        "errno_str(-2), errno_str(13), errno_str(9999)": "ENOENTEACCES",
    }
    assert values_of(bpfprof, *cases) == list(cases.values())


@pytest.mark.host
def test_arguments_are_also_globals(bpfprof):
    script = "probe oneshot { println(argc, argv[2], argv[1], argv[3]) }"
    assert run_script(bpfprof, script, "a", "b c") == ["2b ca"]


@pytest.mark.host
def test_thread_indent_follows_the_depth(bpfprof):
    script = "probe oneshot {" + "".join(
        f'println(thread_indent({change}), "|")' for change in (1, 2, 0, -2, -1, 1)
    )
    lines = run_script(bpfprof, script + "}")
    parts = [re.fullmatch(r" *(\d+) bpfprof\(\d+\):( *)\|", line) for line in lines]
    assert [len(part[2]) for part in parts] == [0, 2, 2, 2, 0, 0]
    assert parts[0][1] == parts[5][1] == "0"


@pytest.mark.host
def test_stopwatches_and_queues_measure_a_timers_period(bpfprof):
    script = """
        probe begin { start_stopwatch("w"); qsq_start("q"); qs_wait("q"); qs_run("q") }
        probe timer.ms(30) { stop_stopwatch("w"); qs_done("q"); exit() }
        probe end {
            printdln(" ", read_stopwatch_ms("w"), read_stopwatch_ns("w") == read_stopwatch_ns("w"),
                     qsq_service_time("q", 1) / 1000, qsq_utilization("q", 100))
        }"""
    watch_ms, is_stopped, service_ms, busy = map(int, run_script(bpfprof, script)[0].split())
    assert watch_ms >= 30 and is_stopped and service_ms >= 30 and 0 < busy <= 100


@pytest.mark.host
def test_what_a_task_says_of_itself_is_what_the_library_reads(bpfprof):
    script = """probe process.syscall {
        if (syscall_name($syscall) != "getsid") next
        task = task_current()
        printdln(" ", ppid(), pexecname(), pgrp(), sid(), euid(), task_nice(task), task_prio(task),
                 task_rlimit_nofile(task), task_open_file_handles(task), proc_mem_size(),
                 cmdline_arg(2), fullpath_struct_path(task_cwd_path(task)))
    }"""
    code = """
import resource
os.setsid()
nice = os.nice(3)
pages = open("/proc/self/statm").read().split()[0]
handles = len(os.listdir("/proc/self/fd")) - 1
print(os.getppid(), "bpfprof", os.getpgrp(), os.getsid(0), os.geteuid(), nice, 20 + nice,
      resource.getrlimit(resource.RLIMIT_NOFILE)[0], handles, pages, "program.py", os.getcwd())
"""
    first, second = watch_python(bpfprof, script, code)
    assert first == second


@pytest.mark.guest
def test_argstr_and_retstr(bpfprof):
    script = f"""global text
        probe syscall.* {{ {MINE}; text[tid()] = argstr }}
        probe syscall.*.return {{ {MINE}; printf("%s(%s) = %s\\n", name, text[tid()], retstr) }}
        probe syscall.connect {{ {MINE}; printdln(" ", uaddr_af, uaddr_ip, uaddr_ip_port) }}"""
    code = """
fd = os.open("new", os.O_WRONLY | os.O_CREAT, 0o640)
os.write(fd, b"two\\nlines")
os.write(fd, b"x" * 60)
os.lseek(fd, -3, 1)
signal.signal(signal.SIGUSR1, signal.SIG_IGN)
os.kill(os.getpid(), signal.SIGUSR1)
server = socket.create_server(("127.0.0.1", 0))
socket.create_connection(server.getsockname())
print("port", server.getsockname()[1], os.getpid(), flush=True)
try:
    os.execve("/absent", ["a", "b c"], {})
except OSError:
    pass
"""
    lines = watch_python(bpfprof, script, code)
    port, pid = next(line.split()[1:] for line in lines if line.startswith("port"))
    for expected in (
        'openat(AT_FDCWD, "new", O_WRONLY|O_CREAT|O_CLOEXEC, 0640) = 3',
        'write(3, "two\\nlines", 9) = 9',
        f'write(3, "{"x" * 50}"..., 60) = 60',
        "lseek(3, -3, SEEK_CUR) = 66",
        f"kill({pid}, SIGUSR1) = 0",
        f"connect(5, {{AF_INET, 127.0.0.1, {port}}}, 16) = 0",
        f"AF_INET 127.0.0.1 {port}",
    ):
        assert expected in lines
    text = "\n".join(lines)
    assert re.search(r'^execve\("/absent", \["a", "b c"\], 0x\w+\) = -2 \(ENOENT\)$', text, re.M)
    assert re.search(r"PROT_READ\|PROT_WRITE, MAP_PRIVATE\|MAP_ANONYMOUS, -1, 0\) = 0x", text)


@pytest.mark.guest
def test_kprocess_follows_a_child_from_its_fork_to_its_exit(bpfprof):
    script = f"""global child
        probe kprocess.create {{ {MINE}; child = new_pid; println("create") }}
        probe kprocess.start {{ if (child && pid() == child) println("start") }}
        probe kprocess.exec {{ if (child && pid() == child) println("exec ", filename) }}
        probe kprocess.exec_complete {{ if (child && pid() == child) println("success ", success) }}
        probe kprocess.exit {{ if (child && pid() == child) println("exit ", code >> 8) }}"""
    assert run_script(bpfprof, script, "-c", "sh -c '/bin/false; :'") == [
        "create",
        "start",
        'exec "/bin/false"',
        "success 1",
        "exit 1",
    ]


@pytest.mark.host
def test_metrics_are_printed_in_prometheus_format(bpfprof):
    script = """global a
        probe oneshot { a[2, "x\\""] = 7 }
        probe prometheus { @prometheus_dump_array2(a, "calls", "pid", "name") }"""
    assert run_script(bpfprof, script) == ['calls{pid="2",name="x\\""} 7']


@pytest.mark.guest
def test_aliases_of_the_kernel_report_what_the_program_did(bpfprof):
    events = {
        "vfs.open": "pathname",
        "vfs.write.return": "pathname, bytes_to_write, bytes_written, ino, devname",
        "tcp.sendmsg": "size, saddr, daddr, dport",
        "tcp.receive": "daddr, dport, syn, ack",
        "udp.sendmsg.return": "size, dport",
        "netdev.transmit": "dev_name, length",
        "signal.handle": "sig_name",
        "vm.pagefault": "address, write_access",
        "scheduler.cpu_on": "idle",
    }
    script = "global seen[9999] probe end { foreach (line in seen) println(line) }" + "".join(
        f'probe {point} {{ {MINE}; seen[sprintd(" ", pn(), {values})] = 1 }}'
        for point, values in events.items()
    )
    code = """
import ctypes, mmap, time
fd = os.open("new", os.O_WRONLY | os.O_CREAT)
os.write(fd, b"12345")
server = socket.create_server(("127.0.0.2", 4321))
socket.create_connection(server.getsockname()).send(b"x" * 77)
datagrams = socket.socket(type=socket.SOCK_DGRAM)
datagrams.connect(("127.0.0.1", 4322))
datagrams.send(b"x" * 100)
signal.signal(signal.SIGUSR2, lambda *_: None)
signal.raise_signal(signal.SIGUSR2)
page = mmap.mmap(-1, 4096)
page[0] = 1
time.sleep(0.01)
print(os.fstat(fd).st_ino, ctypes.addressof(ctypes.c_char.from_buffer(page)), flush=True)
"""
    first, *lines = watch_python(bpfprof, script, code)
    inode, address = first.split()
    assert {
        f"vfs.open {bpfprof.directory}/new",
        f"vfs.write.return {bpfprof.directory}/new 5 5 {inode} N/A",
        "tcp.sendmsg 77 127.0.0.1 127.0.0.2 4321",
        "tcp.receive 127.0.0.2 4321 1 0",
        "udp.sendmsg.return 100 4322",
        # With its Ethernet, IP and UDP headers.
        f"netdev.transmit lo {14 + 20 + 8 + 100}",
        "signal.handle SIGUSR2",
        f"vm.pagefault {address} 1",
        "scheduler.cpu_on 0",
    } - set(lines) == set()
