"""A worker's memory, under ever new frames and names, or under the largest events that are allowed.

    python benchmarks/soak.py [--minutes 20] [--rate 2000]
    python benchmarks/soak.py --largest [--cap 1024]

With --largest, the worker runs under a hard limit on its data segment, in MiB, and must finish.
"""

import argparse
import json
import resource
import time
from itertools import count, islice
from pathlib import Path

import psutil

from normfusion import BlockingClient
from normfusion.local.stack import local_stack


def ever_new():
    for n in count():
        yield {
            "speaker": f"speaker {n}",
            "population": f"population {n // 1000}",
            "behavior": f"behavior {n // 4}",
            "context": [f"condition {n // 4}"],
            "discourse": f"discourse {n}",
            "status": ("optional", "forbidden")[n % 3 == 0],
            "reliability": 0.5 + n % 499_979 / 1_000_000,
        }


def largest():
    """Each limit in turn: the most frames, the longest key, the most key text, and the longest record."""
    names = [str(n) for n in range(10_000)]
    for turn in count():
        said = {"speaker": "s" * 2000, "population": "p", "behavior": f"b{turn}", "status": "optional"}
        yield said | {"population": names, "id": "i" * 2000, "discourse": "d" * 2000}
        yield said | {"context": [f"{turn} {n}".ljust(2000, "&") for n in range(64)]}
        yield said | {"population": names, "context": [f"{turn} {n}".ljust(1590, "x") for n in range(2)]}
        yield from [said | {"meta": "m" * 259_000}] * 200


def soak(client, worker, minutes, rate):
    events, start = ever_new(), time.monotonic()
    for second in range(1, 60 * minutes + 1):
        receipt = client.send(islice(events, rate))
        time.sleep(max(0, start + second - time.monotonic()))
        if second % 60 == 0:
            client.wait(receipt)
            line = {"minute": second // 60, "events": second * rate, "worker_mb": worker.memory_info().rss >> 20}
            print(json.dumps(line), flush=True)


def strain(client, worker, cap):
    worker.rlimit(resource.RLIMIT_DATA, (cap << 20, cap << 20))
    events = list(islice(largest(), 203 * 8))
    worker.suspend()  # so that it meets them all at once
    receipt = client.send(events)
    worker.resume()
    client.wait(receipt)
    peak = int(Path(f"/proc/{worker.pid}/status").read_text().split("VmHWM:")[1].split()[0]) >> 10
    print(json.dumps({"events": len(events), "cap_mb": cap, "worker_peak_mb": peak}))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--minutes", type=int, default=20)
    parser.add_argument("--rate", type=int, default=2000)
    parser.add_argument("--largest", action="store_true")
    parser.add_argument("--cap", type=int, default=1024)
    args = parser.parse_args()
    with local_stack(None, {}) as stack:
        kafka, redis = stack.variables.values()
        worker = stack.processes[2]
        with BlockingClient(kafka=kafka, redis=redis) as client:
            try:
                if args.largest:
                    strain(client, psutil.Process(worker.pid), args.cap)
                else:
                    soak(client, psutil.Process(worker.pid), args.minutes, args.rate)
            finally:
                print(worker.output())


if __name__ == "__main__":
    main()
