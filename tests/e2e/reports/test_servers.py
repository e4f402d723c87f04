"""Real servers, attached to by their first process alone."""
import contextlib
import glob
import re
import signal
import socket
from pathlib import Path

import pytest

from harness import NOBODY, children_of, need, output_of, state_of, wait_until

pytestmark = pytest.mark.host

MS = 1_000_000
AS_NOBODY = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]


@contextlib.contextmanager
def stopped_at_the_end(server, stop_signal):
    """So that it ends its own children."""
    try:
        yield server
    finally:
        server.send_signal(stop_signal)
        server.wait()


@pytest.fixture
def postgres(bpfprof, directory):
    """Needs PostgreSQL 14 or later."""
    programs = max(glob.glob("/usr/lib/postgresql/*/bin"), default=None)
    if not programs:
        pytest.skip("NOT TESTED: PostgreSQL is not installed; run scripts/deps outside")
    output_of(*AS_NOBODY, f"{programs}/initdb", "-N", "-U", "test", "data", cwd=directory)
    options = ["-D", "data", "-k", directory, "-c", "listen_addresses="]
    server = bpfprof.spawn(*AS_NOBODY, f"{programs}/postgres", *options)

    def connect():
        client = bpfprof.spawn(f"{programs}/psql", "-XqAt", "-h", directory, "postgres", "test")
        return client, int(ask(client, "select pg_backend_pid();"))

    with stopped_at_the_end(server, signal.SIGQUIT):
        assert any("ready to accept" in line for line in server.stderr)
        server.connect = connect
        yield server


def send(client, sql):
    client.stdin.write(f"{sql}\n")
    client.stdin.flush()


def ask(client, sql):
    send(client, sql)
    return client.stdout.readline().strip()


def test_a_row_lock_of_postgresql_has_its_row_its_holder_and_its_trigger(bpfprof, postgres):
    (holder, holder_pid), (waiter, waiter_pid) = postgres.connect(), postgres.connect()
    ask(holder, "create table stock as select 1 as n; select 1;")
    options = ["--flight", "60s", "--trigger", "lock:100ms:ProcSleep", "-p", postgres.pid]
    recorder = bpfprof.start(*options)
    assert "kill -USR2" in recorder.stderr.readline()
    for client in [holder, waiter] * 15:
        wait_until(lambda: state_of(holder_pid) == state_of(waiter_pid) == "S")
        ask(client, "select pg_sleep(0), 1;")
    ask(holder, "begin; update stock set n = 2 returning n;")
    send(waiter, "update stock set n = n + 1 returning n;")
    wait_until(lambda: ask(holder, "select count(*) from pg_locks where not granted;") == "1")
    send(holder, "select pg_sleep(0.8); commit;")
    assert waiter.stdout.readline() == "3\n"
    wait_until((bpfprof.directory / "bpfprof.data.1").exists)
    recorder.send_signal(signal.SIGINT)
    said = bpfprof.wait(recorder, status=0).stderr
    report = bpfprof.capture().report()

    lock = max(report["waits"], key=lambda row: row["contention_ns"] * (row["kind"] == "poll"))
    assert "ProcSleep" in lock["functions"] and lock["holder"]["pid"] == holder_pid
    assert lock["total_ns"] >= 800 * MS and not lock["parked_ns"]
    assert re.search(rf"tid {waiter_pid}\) waited .*held by postgres \(tid {holder_pid}\)", said)
    (stall,) = [row for row in report["stalls"] if "ProcSleep" in row["functions"]]
    assert (stall["pid"], stall["holder"]["pid"]) == (waiter_pid, holder_pid)
    assert not [row for row in report["stalls"] if "secure_read" in row["functions"]]
    synced = [row["resource"] for row in report["waits"] if "fdatasync" in row["functions"]]
    wal = f"{bpfprof.directory}/data/pg_wal/000000010000000000000001"
    assert {"kind": "file", "name": wal} in synced


BACKEND = """
import socket, sys
server = socket.create_server(("127.0.0.1", 0))
print(server.getsockname()[1], flush=True)
while True:
    client = server.accept()[0]
    client.recv(4096)
    database = socket.create_connection(("127.0.0.1", int(sys.argv[1])))
    client.sendall(b"HTTP/1.0 200 OK\\r\\n\\r\\n" + database.recv(9))
    client.close()
"""

NGINX = """
daemon off; pid nginx.pid; error_log stderr; events {{}}
http {{
    access_log off;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .;
    uwsgi_temp_path .; scgi_temp_path .;
    server {{ listen unix:{directory}/front; location / {{ proxy_pass http://127.0.0.1:{port}; }} }}
}}
"""


def is_in_epoll(pid):
    return "poll" in Path(f"/proc/{pid}/wchan").read_text()


def test_a_slow_request_is_followed_through_nginx_and_its_backend(bpfprof, directory):
    nginx = need("/usr/sbin/nginx")
    with socket.create_server(("127.0.0.1", 0)) as database, socket.socket(socket.AF_UNIX) as user:
        database_port = database.getsockname()[1]
        backend = bpfprof.spawn(need("python3"), "-c", BACKEND, database_port)
        port = int(backend.stdout.readline())
        (directory / "nginx.conf").write_text(NGINX.format(directory=directory, port=port))
        (directory / "nginx-under-test").symlink_to(nginx)
        master = bpfprof.spawn("./nginx-under-test", "-e", "stderr", "-p", ".", "-c", "nginx.conf")
        with stopped_at_the_end(master, signal.SIGTERM):
            (worker,) = wait_until(lambda: children_of(master.pid))
            wait_until(lambda: is_in_epoll(worker))
            recorder = bpfprof.start_recording("-p", f"{master.pid},{backend.pid}")
            user.connect(f"{directory}/front")
            user.sendall(b"GET / HTTP/1.0\r\n\r\n")
            with database.accept()[0] as query:
                wait_until(lambda: state_of(backend.pid) == state_of(worker) == "S")
                output_of("sleep", 0.43)
                query.sendall(b"rows")
                assert user.makefile("rb").read().endswith(b"rows")
                asked = f"tcp 127.0.0.1:{query.getpeername()[1]} → 127.0.0.1:{database_port}"
            recorder.send_signal(signal.SIGINT)
            capture = bpfprof.capture(recording=bpfprof.wait(recorder, status=0))
            by_name = bpfprof.record("-n", "nginx-under-test", "-d", "50ms", "-o", "named")
    assert f"(pid {master.pid})" in by_name.recording.stderr
    assert bpfprof.capture("named").info["processes"] == 2

    report = capture.report("--view", "critical", "--pid", worker)
    (slow,) = [row for row in report["resources"] if row["name"] == asked]
    assert slow["total_ns"] >= 430 * MS
    steps = {(step["pid"], step["resource"]["name"]) for step in report["path"] if step["resource"]}
    assert (backend.pid, asked) in steps
    names = [row["name"] for row in capture.report("--pid", worker)["resources"]]
    assert f"unix {directory}/front" in names
    assert [name for name in names if re.fullmatch(rf"tcp \S+ → 127.0.0.1:{port}", name)]
