"""The CPU time of one C++ scope beside TraceMe's, while nothing records and while recording."""

import sys
from statistics import median

from benchmarks._figures import Figures, median_ratio
from benchmarks._hosts import SCOPES, fleetprof_host, free_address, measure_pairs, traceme_host

IDLE_SCOPES, IDLE_ROUNDS = 100_000_000, 15
EVENTS, ROUNDS = 1_000_000, 7


def compare(figures: Figures, label: str, ours: list[float], theirs: list[float], target: float = 0) -> None:
    ratio = median_ratio(theirs, ours)
    cells = f"{median(ours):.2f} ns", f"{median(theirs):.2f} ns", f"{ratio:.1f}"
    figures.add(label, *cells, target=f"at least {target}" if target else "", met=round(ratio, 1) >= target)


def main() -> int:
    figures = Figures("scope", "fleetprof", "TraceMe", "times faster")
    with fleetprof_host(free_address()) as our_host, traceme_host() as their_host:
        for scope, meaning in SCOPES.items():
            costs = [host.order(scope, IDLE_SCOPES)[0] for _ in range(IDLE_ROUNDS) for host in (our_host, their_host)]
            compare(figures, f"not recording, {meaning}", costs[::2], costs[1::2], target=1)
    for scope, meaning in SCOPES.items():
        ours, theirs = measure_pairs(scope, EVENTS, ROUNDS)
        on_thread = [run.thread_ns for run in ours], [run.thread_ns for run in theirs]
        compare(figures, f"recording, {meaning}", *on_thread, target=3)
        in_process = [run.process_ns for run in ours], [run.process_ns for run in theirs]
        compare(figures, "  with the profiler's own threads", *in_process)
    return figures.print()


if __name__ == "__main__":
    sys.exit(main())
