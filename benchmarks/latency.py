"""The latency of a PyTorch server under steady load, while captures start, stop and are collected.

Requests fall due at a fixed rate, whatever the server does, and keep it 40% busy. Each capture records for a
second. A request belongs to the phase in which it fell due. Our client runs at idle priority, as it stands for one on
another machine. torch.profiler stops and writes on the serving thread, as it must.

The control is a phase of recording, in which an unrelated process is busy at idle priority. It shows what the machine
makes of any work on another processor, which may share a core and its caches with the server's.
"""

from __future__ import annotations

import argparse
import bisect
import random
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from benchmarks._figures import Figures, number, percentile
from benchmarks._hosts import Program, client_of, free_address, started, torch_host
from benchmarks._plots import plot_bars

RECORDING_SECONDS, IDLE_SECONDS = 1.0, 0.25
PHASES = ("between captures", "recording", "start, stop and collect", "recording, beside another process")
IDLE, RECORDING, CHANGING, CONTROL = PHASES

# For each order it copies memory, for about as long as a capture takes to start and to be saved.
NEIGHBOUR = """
import sys, time
memory = bytearray(4 << 20)
print("ready", flush=True)
for _ in sys.stdin:
    until = time.monotonic() + 0.04
    while time.monotonic() < until:
        bytes(memory)
    print(flush=True)
"""


@dataclass
class Cycle:
    latencies: dict[str, list[float]]  # In milliseconds, by phase.


def run_cycles(
    host: Program, controller: Program, neighbour: Program, interval_ns: int, count: int, output: Path
) -> list[Cycle]:
    marks = []
    host.order("serve", interval_ns)
    for _ in range(count):
        host.order("lull")
        times = [time.monotonic_ns()]
        time.sleep(IDLE_SECONDS)
        times.append(time.monotonic_ns())
        controller.order("start")
        times.append(time.monotonic_ns())
        time.sleep(RECORDING_SECONDS / 2)
        times.append(time.monotonic_ns())
        neighbour.order("work")
        times.append(time.monotonic_ns())
        time.sleep(RECORDING_SECONDS / 2)
        times.append(time.monotonic_ns())
        controller.order("save", output)
        marks.append([*times, time.monotonic_ns()])
    served = host.order("halt")
    due, latency = served[::2], [nanos / 1e6 for nanos in served[1::2]]
    cycles = []
    for times in marks:
        edges = [bisect.bisect(due, mark) for mark in times]
        idle, start, early, control, late, stop = (latency[begin:end] for begin, end in zip(edges, edges[1:]))
        cycles.append(Cycle({IDLE: idle, RECORDING: early + late, CHANGING: start + stop, CONTROL: control}))
    return cycles


def service_time_ns(host: Program) -> float:
    """With pauses between them, since a request then takes longer than in a row."""
    host.order("serve", round(4 * host.order("decode", 64)[1]))
    time.sleep(2)
    return median(host.order("halt")[1::2])


def pooled(cycles: list[Cycle], phase: str) -> list[float]:
    return [latency for cycle in cycles for latency in cycle.latencies[phase]]


def resampled(cycles: list[Cycle]) -> list[dict[str, float]]:
    """Each phase's p99, in draws of as many cycles again. Their spread is that of the figure."""
    draws = (random.Random(seed).choices(cycles, k=len(cycles)) for seed in range(101))
    return [{phase: percentile(pooled(draw, phase), 99) for phase in PHASES} for draw in draws]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--captures", type=int, default=80, help="of which torch.profiler makes a tenth")
    captures = parser.parse_args().captures
    address = free_address()
    with (
        tempfile.TemporaryDirectory() as folder,
        torch_host(address) as host,
        client_of(address, "chrt", "--idle", "0") as client,
        started(["chrt", "--idle", "0", sys.executable, "-c", NEIGHBOUR]) as process,
    ):
        neighbour = Program(process)
        interval_ns = round(2.5 * service_time_ns(host))
        results = {"fleetprof": run_cycles(host, client, neighbour, interval_ns, captures, Path(folder))}
        file = Path(folder, "trace.json")
        results["torch.profiler"] = run_cycles(host, host, neighbour, interval_ns, -(-captures // 10), file)

    figures = Figures(f"a request every {interval_ns / 1e6:.2f} ms", "requests", "p50", "p99", "longest")
    bars: dict[str, list[float]] = {}
    for name, cycles in results.items():
        for phase in PHASES:
            values = pooled(cycles, phase)
            cells = (f"{number(value)} ms" for value in (median(values), percentile(values, 99), max(values)))
            figures.add(f"{name}, {phase}", str(len(values)), *cells)
        draws = resampled(cycles)
        for phase in (CHANGING, CONTROL):
            ratio = percentile(pooled(cycles, phase), 99) / percentile(pooled(cycles, RECORDING), 99)
            low, high = (percentile([draw[phase] / draw[RECORDING] for draw in draws], end) for end in (5, 95))
            cell = f"{number(ratio)} (90%: {number(low)} to {number(high)})"
            target = "at most 1.1" if (name, phase) == ("fleetprof", CHANGING) else ""
            figures.add(f"  {phase}, over recording", "", "", cell, "", target=target, met=ratio <= 1.1 or not target)
        bars |= {f"{name}, {phase}": [draw[phase] for draw in draws] for phase in PHASES}
    plot_bars("latency", "A server under steady load", "ms", {"p99 latency": bars})
    return figures.print()


if __name__ == "__main__":
    sys.exit(main())
