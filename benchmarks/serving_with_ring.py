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
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from statistics import mean, stdev
from typing import Any

from benchmarks._figures import Figures
from benchmarks._hosts import FLEETPROF, ROOT, started

REQUESTS = 2  # To each server in a round.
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
    program = [sys.executable, str(ROOT / "examples/serve.py"), "--port", "0", "--new-tokens", "4"]
    variables = {"OMP_NUM_THREADS": "1", "HF_HUB_OFFLINE": "1", "FLEETPROF_TRIGGER": RULE}
    with started([*quiet, FLEETPROF, "run", "--", *program], **variables) as process:
        try:
            yield Server(process)
        finally:
            process.kill()


def one_round(recorded: Server, plain: Server) -> float:
    """Returns the logarithm of the ratio of their throughputs."""
    plain.configure("--flight-recorder", "off")
    recorded.configure("--flight-recorder", "64MiB")
    seconds = {recorded: 0.0, plain: 0.0}
    recorded.ask()  # Its first event makes the ring.
    plain.ask()
    for server in (recorded, plain, plain, recorded) * (REQUESTS // 2):
        seconds[server] += server.ask()
    ring = recorded.configure()["flight_recorder"]
    if ring["shed"]:
        sys.exit(f"the ring did not record everything: {ring}")
    print(".", end="", file=sys.stderr, flush=True)
    return math.log(seconds[plain] / seconds[recorded])


def check_that_it_records(server: Server) -> None:
    with tempfile.TemporaryDirectory() as logdir:
        command = [str(FLEETPROF), "capture", f"pid:{server.pid}", "--last", "1m", "--logdir", logdir, "--json"]
        process = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)["processes"][0]
    if process["events"] < 1000 or process["lost"] != 0:
        sys.exit(f"the ring has {process['events']} events, and lost {process['lost']}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=30, help="of rounds, 30 or more")
    pairs = max(parser.parse_args().pairs, 30)
    with serving() as first, serving() as second:
        ratios = [(one_round(first, second) + one_round(second, first)) / 2 for _ in range(pairs)]
        check_that_it_records(second)
    print(file=sys.stderr)
    margin = 2.05 * stdev(ratios) / math.sqrt(pairs)  # Student's t, for 95% and 29 degrees of freedom.
    loss, least, most = (1 - math.exp(mean(ratios) + shift) for shift in (0, margin, -margin))
    figures = Figures("", "mean", "95% interval")
    figures.add("Throughput lost", f"{loss:.2%}", f"{least:.2%} to {most:.2%}", target="at most 2%", met=most <= 0.02)
    return figures.print()


if __name__ == "__main__":
    sys.exit(main())
