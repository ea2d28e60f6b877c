"""What the flight recorder costs a scope, its memory over a billion events, and what a snapshot makes wait."""

from __future__ import annotations

import contextlib
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks._figures import Figures
from benchmarks._hosts import BUILT, FLEETPROF, Load, Program, measure_fleetprof, started, status

EVENTS, ROUNDS = 1_000_000, 7
MANY = 1_000_000_000
SNAPSHOTS = 10


@contextlib.contextmanager
def turning_ring() -> Iterator[Program]:
    """A process whose ring has wrapped. It does nothing but record, which no overhead limit would allow."""
    options = ["--flight-recorder", "64MiB", "--overhead-limit", "off"]
    with started([FLEETPROF, "run", *options, "--", BUILT / "fleetprof_host"]) as process:
        host = Program(process)
        host.order("short", 10 * EVENTS)
        yield host


def dropped_share(host: Program) -> float:
    """Of all its events. One that is dropped costs less than one that is recorded."""
    with tempfile.TemporaryDirectory() as logdir:
        command = [str(FLEETPROF), "capture", f"pid:{host.process.pid}", "--last", "9m", "--logdir", logdir, "--json"]
        reply = subprocess.run(command, capture_output=True, check=True).stdout
    counts = json.loads(reply)["processes"][0]["report"]["sources"][0]
    return float(counts["dropped"] / counts["seen"])


def waits_during_snapshots(host: Program) -> int:
    """How often the recording thread went to sleep, on a lock, a page or anything else."""
    file = Path(f"/proc/{host.process.pid}/status")
    dropped_share(host)  # The first connection loads a library.
    with ThreadPoolExecutor(1) as pool:
        working = pool.submit(host.order, "short", MANY)
        time.sleep(0.2)
        before = status(file)["voluntary_ctxt_switches"]
        for _ in range(SNAPSHOTS):
            dropped_share(host)
        waits = status(file)["voluntary_ctxt_switches"] - before
        if working.done():
            sys.exit("the scopes ended before the snapshots did")
    return waits


def main() -> int:
    figures = Figures("", "in the ring", "in a capture", "ratio")
    ring, ordinary = [], []
    for _ in range(ROUNDS):
        with turning_ring() as host:
            ring.append(host.order("short", EVENTS))
        ordinary.append(measure_fleetprof(Load("short", EVENTS)))
    thread, process = zip(*ring)
    figures.compare("A scope", thread, [run.thread_ns for run in ordinary], "ns", most=1.1)
    figures.compare("  with the agent's threads", process, [run.process_ns for run in ordinary], "ns")

    with turning_ring() as host:
        file = Path(f"/proc/{host.process.pid}/status")
        before = status(file)["VmRSS"]
        host.order("short", MANY)
        growth = (status(file)["VmRSS"] - before) / 2**20
        figures.add("Growth over a billion more events", f"{growth:.2f} MiB", "", "", target="flat", met=growth < 1)
        figures.add("Dropped, at full speed", f"{dropped_share(host):.3%}", "", "")
        waits = waits_during_snapshots(host)
        figures.add(f"Waits of its thread in {SNAPSHOTS} snapshots", str(waits), "", "", target="none", met=waits == 0)
    return figures.print()


if __name__ == "__main__":
    sys.exit(main())
