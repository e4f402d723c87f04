"""A program that starts short processes for ever: `python3 churn.py WORKLOADS`.

Once a second it also runs a stall from a binary that no one has seen before.
"""
import os
import subprocess
import sys
import time
from pathlib import Path

BUILD_ID_NOTE = b"\x04\0\0\0\x14\0\0\0\x03\0\0\0GNU\0"


def with_new_build_id(binary: bytes) -> bytes:
    at = binary.index(BUILD_ID_NOTE) + len(BUILD_ID_NOTE)
    return binary[:at] + os.urandom(20) + binary[at + 20 :]


def run_new_binary(original: bytes) -> None:
    path = Path(f"./stall-{os.getpid()}-{time.monotonic_ns()}").absolute()
    path.write_bytes(with_new_build_id(original))
    path.chmod(0o700)
    subprocess.run([path, "10", "10"], check=True)
    path.unlink()


def main() -> None:
    stall = (Path(sys.argv[1]) / "stall").read_bytes()
    while True:
        run_new_binary(stall)
        for _ in range(5):
            subprocess.run("ls -l /etc | sort | wc >/dev/null", shell=True, check=True)
            time.sleep(0.14)


if __name__ == "__main__":
    main()
