"""The wall time from the stop until a million events are in a file.

Ours travel over gRPC on loopback to a client that is already connected. TraceMe's are written by their own process.
Neither figure includes an fsync, which only our client does, and which is shown apart.
"""

import sys
from statistics import median

from benchmarks._figures import Figures, median_ratio
from benchmarks._hosts import SCOPES, measure_pairs

EVENTS, ROUNDS = 1_000_000, 7


def main() -> int:
    figures = Figures("stop to file, 1M events", "fleetprof", "then fsync", "TraceMe", "times faster")
    for scope in ("short", "arguments"):
        runs = measure_pairs(scope, EVENTS, ROUNDS)
        ours, theirs = ([run.save_ns for run in side] for side in runs)
        times = ours, [run.sync_ns or 0 for run in runs[0]], theirs
        ratio = median_ratio(theirs, ours)
        cells = (f"{median(nanos) / 1e6:.0f} ms" for nanos in times)
        figures.add(SCOPES[scope], *cells, f"{ratio:.1f}", target="at least 5", met=ratio >= 5)
    return figures.print()


if __name__ == "__main__":
    sys.exit(main())
