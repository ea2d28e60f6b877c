"""What the flight recorder takes from the throughput of examples/serve.py, with distilgpt2.

Two servers share one core and take requests in turn, so that a change in the machine's speed falls on both. One has its
ring on, and after each round they swap, so that whatever else differs between them falls on both sides too.
"""

from __future__ import annotations

import argparse
import contextlib
import json
import math
import os
import subprocess
import sys
import time
import urllib.request
from collections.abc import Iterator
from statistics import mean, stdev
from typing import Any

from benchmarks._figures import Figures
from benchmarks._hosts import FLEETPROF, ROOT, started

REQUESTS = 8  # To each server in a round.
RULE = "step>100x"


class Server:
    def __init__(self, process: subprocess.Popen[str]) -> None:
        assert process.stdout
        self.pid = process.pid
        self.url = process.stdout.readline().split()[-1] + "/?q=The+meaning+of+life+is"

    def ask(self) -> float:
        begin = time.perf_counter()
        with urllib.request.urlopen(self.url) as reply:
            reply.read()
        return time.perf_counter() - begin

    def configure(self, *options: str) -> Any:
        command = [str(FLEETPROF), "configure", f"pid:{self.pid}", *options, "--json"]
        return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)["processes"][0]


@contextlib.contextmanager
def serving() -> Iterator[Server]:
    core = str(max(os.sched_getaffinity(0)))
    quiet = ["sh", "-c", 'exec "$@" 2>/dev/null', "sh", "taskset", "-c", core]
    program = [sys.executable, str(ROOT / "examples/serve.py"), "--port", "0"]
    variables = {"OMP_NUM_THREADS": "1", "HF_HUB_OFFLINE": "1", "FLEETPROF_TRIGGER": RULE}
    with started([*quiet, FLEETPROF, "run", "--", *program], **variables) as process:
        try:
            yield Server(process)
        finally:
            process.kill()


def one_round(recorded: Server, plain: Server, estimates: list[float]) -> float:
    """Returns the logarithm of the ratio of their throughputs."""
    plain.configure("--flight-recorder", "off")
    recorded.configure("--flight-recorder", "64MiB")
    seconds = {recorded: 0.0, plain: 0.0}
    for server in (recorded, plain) * 2:
        server.ask()
    for server in (recorded, plain, plain, recorded) * (REQUESTS // 2):
        seconds[server] += server.ask()
    ring = recorded.configure()["flight_recorder"]
    if ring["shed"] or not ring["overhead"]:
        sys.exit(f"the ring did not record everything: {ring}")
    estimates.append(ring["overhead"])
    return math.log(seconds[plain] / seconds[recorded])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=30, help="of rounds, 30 or more")
    pairs = max(parser.parse_args().pairs, 30)
    estimates: list[float] = []
    with serving() as first, serving() as second:
        ratios = [(one_round(first, second, estimates) + one_round(second, first, estimates)) / 2 for _ in range(pairs)]
    margin = 2.05 * stdev(ratios) / math.sqrt(pairs)  # Student's t, for 95% and 29 degrees of freedom.
    loss, least, most = (1 - math.exp(mean(ratios) + shift) for shift in (0, margin, -margin))
    figures = Figures("", "mean", "95% interval")
    figures.add("Throughput lost", f"{loss:.2%}", f"{least:.2%} to {most:.2%}", target="at most 2%", met=most <= 0.02)
    figures.add("The ring's own estimate, at half load", f"{mean(estimates):.2%}", "")
    return figures.print()


if __name__ == "__main__":
    sys.exit(main())
