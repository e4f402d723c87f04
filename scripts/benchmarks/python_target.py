"""Python at a depth of 40 frames: `python3 python_target.py spin|rally`.

For each number on its input it does that much work, and prints a figure in nanoseconds.
"""
import os
import sys
import time
from collections.abc import Callable

DEPTH = 40
LEAST_GAP_NS = 1500


def spin(milliseconds: int) -> int:
    """The time of a second in which it did not get on."""
    clock = time.perf_counter_ns
    last = start = clock()
    lost = 0
    while last < start + milliseconds * 1_000_000:
        now = clock()
        if now - last > LEAST_GAP_NS:
            lost += now - last
        last = now
    return lost * 1_000_000_000 // (last - start)


def rally(rounds: int) -> int:
    """The time of a pass between two processes on one CPU: a wake-up and a sleep."""
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    there, back = os.pipe(), os.pipe()
    is_child = not os.fork()
    start = time.perf_counter_ns()
    for _ in range(rounds):
        if is_child:
            os.write(back[1], os.read(there[0], 1))
        else:
            os.write(there[1], b"x")
            os.read(back[0], 1)
    if is_child:
        os._exit(0)
    elapsed = time.perf_counter_ns() - start
    os.wait()
    return elapsed // (2 * rounds)


def serve(work: Callable[[int], int]) -> None:
    for line in sys.stdin:
        print(work(int(line)), flush=True)


def main() -> None:
    """Distinct functions in ten files, since recursion would be cheaper to walk."""
    work = spin if sys.argv[1] == "spin" else rally
    names: dict[str, Callable[[], None]] = {"level0": lambda: serve(work)}
    levels = DEPTH - len(["<module>", "main", "<lambda>", "serve", "work"])
    for level in range(1, levels + 1):
        text = f"def level{level}(): level{level - 1}()"
        exec(compile(text, f"/srv/application/part{level // 4}.py", "exec"), names)
    names[f"level{levels}"]()


if __name__ == "__main__":
    main()
