"""How far the host's resident set grows, at its peak, while it records and exports.

Our figure starts before the agent is first contacted, so it includes loading gRPC. TraceMe's libraries are loaded
before its figure starts. It is not asked for 100 million events, for which it would need 20 GB.
"""

import itertools
import sys

from benchmarks._figures import Figures
from benchmarks._hosts import MIB, SCOPES, Load, measure_fleetprof, measure_traceme
from benchmarks._plots import plot_lines

MILLION = 1_000_000
MILLIONS = (1, 3, 10, 30, 100)
# A chunk of 32 KiB has about 60 bytes that are not events, and the export about as many for each chunk.
MOST_BYTES = 16.1


def main() -> int:
    ours = {count: measure_fleetprof(Load("short", count * MILLION)).peak_bytes for count in MILLIONS}
    theirs = {count: measure_traceme(Load("short", count * MILLION)).peak_bytes for count in MILLIONS[:3]}
    figures = Figures("peak memory", "fleetprof", "TraceMe")
    for count in MILLIONS:
        peer = f"{theirs[count] / MIB:.0f} MiB" if count in theirs else ""
        figures.add(f"{count}M events", f"{ours[count] / MIB:.0f} MiB", peer)
    for low, high in itertools.pairwise(MILLIONS[::2]):
        each = (ours[high] - ours[low]) / ((high - low) * MILLION)
        target = f"at most {MOST_BYTES}"
        figures.add(f"bytes for each, {low}M to {high}M", f"{each:.2f}", "", target=target, met=each <= MOST_BYTES)
    load = Load("arguments", MILLION)
    cells = (f"{measure(load).peak_bytes / MIB:.0f} MiB" for measure in (measure_fleetprof, measure_traceme))
    figures.add(f"1M events, {SCOPES[load.order]}", *cells)
    lines = {"fleetprof": ours, "TraceMe": theirs}
    points = {name: [(count, size / MIB) for count, size in sizes.items()] for name, sizes in lines.items()}
    plot_lines("memory", "Peak growth of the host's memory, in MiB", "millions of events", points)
    return figures.print()


if __name__ == "__main__":
    sys.exit(main())
