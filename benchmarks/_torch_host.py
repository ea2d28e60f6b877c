"""Runs the small decoder on request. It takes orders as host.h describes.

decode COUNT      Decodes that many tokens, and gives the process's CPU nanoseconds and the wall time's for each
serve INTERVAL    From now on a request for one token falls due every INTERVAL nanoseconds. Orders wait for a lull
lull              Does nothing, and so answers when no request is waiting
halt              Ends that, and gives each request's due time and latency, in nanoseconds
start, save FILE  Run torch.profiler, which must be on the thread that it profiles. `save` answers as timed_client does
"""

from __future__ import annotations

import select
import sys
import time
from typing import Any

from benchmarks._decoder import TOKENS, tokens, torch_profiler


class Host:
    def __init__(self) -> None:
        self._tokens = tokens()
        self._profile: Any = None
        self._interval = self._due = 0
        self._served: list[int] = []

    def decode(self, count: str) -> list[float]:
        cpu, wall = time.process_time_ns(), time.monotonic_ns()
        for _ in range(int(count)):
            next(self._tokens)
        return [(time.process_time_ns() - cpu) / int(count), (time.monotonic_ns() - wall) / int(count)]

    def serve(self, interval: str) -> list[int]:
        self._interval, self._due, self._served = int(interval), time.monotonic_ns(), []
        return []

    def halt(self) -> list[int]:
        self._interval = 0
        return self._served

    def start(self) -> list[int]:
        self._profile = torch_profiler()
        self._profile.start()
        return []

    def save(self, file: str) -> list[int]:
        began = time.monotonic_ns()
        self._profile.stop()
        self._profile.export_chrome_trace(file)
        return [time.monotonic_ns() - began]

    def serve_until_an_order(self) -> None:
        """Latency counts from when a request was due, so a stall falls on every request that waits behind it."""
        while self._interval:
            wait = self._due - time.monotonic_ns()
            if wait > 0 and select.select([sys.stdin], [], [], wait / 1e9)[0]:
                return
            next(self._tokens)
            self._served += self._due, time.monotonic_ns() - self._due
            self._due += self._interval


def main() -> None:
    host = Host()
    host.decode(str(4 * TOKENS))
    print("ready", flush=True)
    for line in sys.stdin:
        verb, *arguments = line.split()
        print(*([] if verb == "lull" else getattr(host, verb)(*arguments)), flush=True)
        host.serve_until_an_order()


if __name__ == "__main__":
    main()
