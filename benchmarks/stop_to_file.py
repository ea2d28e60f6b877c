"""The wall time from the stop until a million events are in a file, beside TraceMe and torch.profiler.

Ours travel over gRPC on loopback to a client that is already connected. The peers' are written by their own process.
No figure includes an fsync, which only our client does, and which is shown apart.
"""

from __future__ import annotations

import argparse
import sys
import tempfile
from pathlib import Path

from benchmarks._figures import Figures, spread
from benchmarks._hosts import SCOPES, Load, client_of, free_address, measure_fleetprof, measure_traceme, torch_host
from benchmarks._plots import plot_bars

EVENTS = 1_000_000

Pair = tuple[float, float, float]  # Nanoseconds: ours, our fsync, and the peer's.


def scopes(order: str) -> Pair:
    ours, theirs = measure_fleetprof(Load(order, EVENTS)), measure_traceme(Load(order, EVENTS))
    return ours.save_ns, ours.sync_ns or 0, theirs.save_ns


def operators() -> Pair:
    """Both record the same number of tokens: as many as give us a million events."""
    address, sample = free_address(), 64
    with tempfile.TemporaryDirectory() as folder, torch_host(address) as host, client_of(address) as client:

        def capture(count: int) -> list[float]:
            client.order("start")
            host.order("decode", count)
            return client.order("save", folder)

        count = round(EVENTS / capture(sample)[1] * sample)
        ours, _, sync = capture(count)
        host.order("start")
        host.order("decode", count)
        theirs = host.order("save", Path(folder, "trace.json"))[0]
        host.process.kill()  # It would take as long again to free its events.
    return ours, sync, theirs


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=9, help="of which torch.profiler runs a third")
    rounds = parser.parse_args().rounds
    figures = Figures("stop to file, 1M events", "the peer", "fleetprof", "times faster")
    bars = {}
    for label, peer, least, pairs in (
        (SCOPES["short"], "TraceMe", 15, [scopes("short") for _ in range(rounds)]),
        (SCOPES["arguments"], "TraceMe", 15, [scopes("arguments") for _ in range(rounds)]),
        ("PyTorch's operators", "torch.profiler", 100, [operators() for _ in range(-(-rounds // 3))]),
    ):
        ours, syncs, theirs = ([nanos / 1e6 for nanos in column] for column in zip(*pairs))
        figures.compare(f"{label}: {peer}", theirs, ours, "ms", least=least)
        figures.add("  then fsync", "", spread(syncs, "ms"), "")
        bars[label] = {"fleetprof": ours, peer: theirs}
    plot_bars("stop_to_file", "From the stop until a million events are in a file", "ms", bars)
    return figures.print()


if __name__ == "__main__":
    sys.exit(main())
