"""Eight threads queue for one lock, beside an idle pool."""
import queue
import threading
import time

ledger = threading.Lock()
jobs = queue.SimpleQueue()


def handle():
    for _ in range(8):
        with ledger:
            time.sleep(0.01)
        time.sleep(0.001)


for _ in range(12):
    threading.Thread(target=jobs.get, daemon=True).start()
threads = [threading.Thread(target=handle) for _ in range(8)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
