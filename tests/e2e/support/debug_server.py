"""debug_server.py [FILE]: a faulty debuginfod, to be run in a network namespace of its own.

It prints its port on loopback, and then answers every request with FILE, or never answers.
"""
import fcntl
import signal
import socket
import struct
import sys
from pathlib import Path

SIOCSIFFLAGS = 0x8914
IFF_UP = 1

listener = socket.socket()
fcntl.ioctl(listener, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
listener.bind(("127.0.0.1", 0))
listener.listen()
print(listener.getsockname()[1], flush=True)
if len(sys.argv) == 1:
    signal.pause()
contents = Path(sys.argv[1]).read_bytes()
while True:
    with listener.accept()[0] as client:
        client.recv(4096)
        client.sendall(b"HTTP/1.0 200 OK\r\nContent-Length: %d\r\n\r\n" % len(contents) + contents)
