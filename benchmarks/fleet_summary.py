"""`capture --summary-only` on up to 10,000 endpoints, with small traces and with large ones.

One process, tests/crowd, serves all of the endpoints, each over a connection of its own. It repeats the answers of one
real agent, from which the whole traces also come. What a summary costs a real agent is measured apart.

./dev bench fleet_summary [ENDPOINTS:EVENTS...]
"""

from __future__ import annotations

import os
import resource
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import median

from benchmarks._commands import Timing, timed
from benchmarks._figures import Figures
from benchmarks._hosts import BUILT, FLEETPROF, MIB, ROOT, Program, free_address, started

CASES = ["2500:100000", "5000:100000", "10000:100000", "10000:5000000"]


def measure(endpoints: int, events: int) -> Timing:
    agent, port = free_address(), "9012"
    with (
        tempfile.TemporaryDirectory() as folder,
        started([FLEETPROF, "run", "--listen", agent, "--", BUILT / "fleetprof_host"]) as process,
    ):
        host = Program(process)
        timed("start", agent)
        host.order("varied", events)
        timed("stop", agent)
        targets = Path(folder, "targets")
        targets.write_text("".join(f"127.1.{n // 250}.{n % 250 + 1}:{port}\n" for n in range(endpoints)))
        with started([ROOT / "bazel-bin/tests/crowd/crowd", port, agent]) as crowd:
            Program(crowd)
            timing = timed("capture", f"@{targets}", "--duration", "1s", "--summary-only", "--logdir", folder)
    slow = {p["report"]["identity"]["rank"] for p in timing.processes if p["finding"] not in ("", "typical")}
    if sum(process["summary"] is not None for process in timing.processes) != endpoints:
        sys.exit("a summary is missing")
    if slow != set(range(7, endpoints, 1000)):
        sys.exit("the outliers are not those that were planted")
    timing.processes = [process for process in timing.processes if process["parts"]]
    return timing


def main() -> int:
    if os.environ.get("FLEETPROF_ISOLATED") != "1":
        sys.exit("this benchmark listens on every address, so it needs a network namespace")
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    figures = Figures(
        "endpoints", "events in each", "traces fetched", "their clocks within", "client CPU", "memory", "time"
    )
    for case in sys.argv[1:] or CASES:
        endpoints, events = map(int, case.split(":"))
        # A child's peak memory counts from its parent's, so the records of one case must not be held for the next.
        with ProcessPoolExecutor(1) as apart:
            timing = apart.submit(measure, endpoints, events).result()
        figures.add(
            f"{endpoints:,}",
            f"{events:,}",
            str(len(timing.processes)),
            f"{median(p['clock']['error_ns'] for p in timing.processes) / 1e6:.0f} ms",
            f"{timing.cpu_seconds:.1f} s",
            f"{timing.peak_bytes / MIB:.0f} MiB",
            f"{timing.seconds:.1f} s",
            target="30 s and 1 GiB" if endpoints == 10_000 else "",
            met=endpoints != 10_000 or (timing.seconds <= 30 and timing.peak_bytes <= 1024 * MIB),
        )
    return figures.print()


if __name__ == "__main__":
    sys.exit(main())
