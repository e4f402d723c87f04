"""Workloads for any CPython from 3.9. The first argument names one; the rest are its numbers."""
import os
import sys
import time


def burn(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        for number in range(2000):
            number *= number  # burns


def ready():
    print("ready", flush=True)
    sys.stdin.read(1)


class Cart:
    def __init__(self, seconds):
        self.checkout(seconds)

    def checkout(self, seconds):
        sorted([1], key=lambda _: sum(prix_à_payer(seconds)))


def prix_à_payer(seconds):
    yield burn(seconds) or 0


def shop(seconds):
    """The loop has the call of __init__ specialized, which adds a frame from 3.13."""
    for _ in range(200):
        Cart(seconds / 200)


def callback(seconds):
    """Python, then libffi and qsort, then Python again."""
    import ctypes

    @ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)
    def compare(left, right):
        burn(seconds)
        time.sleep(0.01)
        return 0

    ctypes.CDLL(None).qsort((ctypes.c_int * 2)(), 2, 4, compare)


def descend(depth, seconds):
    return descend(depth - 1, seconds) if depth else burn(seconds)


def deep(depth, seconds):
    sys.setrecursionlimit(10000)
    descend(int(depth), seconds)


def blocked(starts_held):
    """Threads block in several ways. Prints what Python itself says of their stacks."""
    import json
    import queue
    import threading

    def reads():
        os.read(os.pipe()[0], 1)

    def in_generator():
        yield threading.Event().wait()

    def far_down():
        padding = "\n" * 300 + "[(\n" + "1,\n" * 200 + "), time.sleep(3600)]"
        exec(compile(padding, "/srv/日本語 🐍.py", "exec"))

    def is_asleep(thread):
        with open(f"/proc/self/task/{thread.native_id}/syscall") as file:
            return file.read() != "running\n"

    def stacks():
        found = {}
        for thread in threads:
            frame, stack = sys._current_frames()[thread.ident], []
            while frame:
                code = frame.f_code
                name = getattr(code, "co_qualname", code.co_name)
                stack.append([name, code.co_filename, frame.f_lineno])
                frame = frame.f_back
            found[thread.native_id] = stack
        return found

    if starts_held:
        ready()
    ways = [reads, queue.Queue().get, lambda: list(in_generator()), far_down]
    threads = [threading.Thread(target=way, daemon=True) for way in ways]
    for thread in threads:
        thread.start()
    steady, seen = 0, None
    while steady < 5:
        time.sleep(0.02)
        steady = steady + 1 if all(map(is_asleep, threads)) and seen == stacks() else 0
        seen = stacks()
    with open("stacks.json", "w") as file:
        json.dump(seen, file)
    if not starts_held:
        ready()
    os._exit(0)


def rally(rounds):
    """A forked child and its parent wake each other."""

    def serve():
        while os.read(there[0], 1):
            os.write(back[1], b"x")

    def ask():
        os.write(there[1], b"x")
        os.read(back[0], 1)

    there, back = os.pipe(), os.pipe()
    if not os.fork():
        os.close(there[1])
        serve()
        os._exit(0)
    for _ in range(int(rounds)):
        ask()
    os.close(there[1])
    os.wait()


def generated(count):
    """Each function is freed before the next is made, so their addresses repeat. The last digit of
    its name says how it sleeps."""
    import select

    ways = ["time.sleep(0.0002)", "select.poll().poll(1)"]
    for number in range(1000, 1000 + int(count)):
        names = {"time": time, "select": select}
        text = f"def made_{number}():\n {ways[number % 2]}\nmade_{number}()"
        exec(compile(text, f"made_{number}.py", "exec"), names)
        names.clear()


def loop(seconds):
    """One coroutine blocks the event loop."""
    import asyncio

    async def ticker():
        for _ in range(300):
            await asyncio.sleep(0.001)

    async def lookup():
        time.sleep(seconds)  # blocks

    async def handler():
        await asyncio.sleep(0.15)
        await lookup()

    async def cruncher():
        burn(0.02)

    async def main():
        await asyncio.gather(ticker(), handler(), cruncher())

    asyncio.run(main())


def contend(seconds):
    """A thread computes, and another wants the GIL after each short sleep."""
    import threading

    def hog():
        burn(seconds)

    def victim():
        while thread.is_alive():
            time.sleep(0.001)

    thread = threading.Thread(target=hog)
    thread.start()
    victim()


globals()[sys.argv[1]](*map(float, sys.argv[2:]))
