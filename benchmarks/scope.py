"""The CPU time of one C++ scope beside TraceMe's, Tracy's, and the least that a scope could take.

Each round starts a new process of each kind, in turn, so that a change in the machine's speed falls on all.
"""

from __future__ import annotations

import argparse
import sys
from collections.abc import Callable
from dataclasses import replace

from benchmarks._figures import Figures
from benchmarks._hosts import (
    BUILT,
    SCOPES,
    Cost,
    Load,
    Program,
    free_address,
    measure_fleetprof,
    measure_traceme,
    started,
    traceme_host,
    with_agent,
)
from benchmarks._plots import plot_bars
from benchmarks._tracy import measure_tracy

IDLE_SCOPES, IDLE_ROUNDS = 100_000_000, 15
EVENTS = 1_000_000
LOADS = {
    SCOPES["short"]: Load("short", EVENTS),
    f"{SCOPES['short']}, two threads": Load("short", EVENTS, threads=2),
    SCOPES["long"]: Load("long", EVENTS),
    SCOPES["arguments"]: Load("arguments", EVENTS),
}


def measure_bare(load: Load) -> Cost:
    with started([BUILT / "bare_host"]) as process:
        return Cost(*Program(process).run(load))


PEERS: dict[str, Callable[[Load], Cost]] = {"TraceMe": measure_traceme, "Tracy": measure_tracy}
FLOORS: dict[str, Callable[[Load], Cost]] = {
    "two clock reads and a store": lambda load: measure_bare(replace(load, order="touched")),
    "the same, into new pages": lambda load: measure_bare(replace(load, order="fresh")),
}


def not_recording() -> int:
    figures = Figures("not recording", "TraceMe", "fleetprof", "times faster")
    with with_agent([BUILT / "fleetprof_host"], free_address()) as our_host, traceme_host() as their_host:
        for scope, meaning in SCOPES.items():
            costs = [host.order(scope, IDLE_SCOPES)[0] for _ in range(IDLE_ROUNDS) for host in (their_host, our_host)]
            figures.compare(meaning, costs[::2], costs[1::2], "ns", least=1)
    return figures.print()


def recording(rounds: int) -> int:
    peers = Figures("recording", "the peer", "fleetprof", "times faster")
    floors = Figures("recording", "fleetprof", "the floor", "ratio")
    bars = {}
    for meaning, load in LOADS.items():
        kinds = {"fleetprof": measure_fleetprof, **(FLOORS if load.order == "short" else {}), **PEERS}
        costs = dict(zip(kinds, zip(*([measure(load) for measure in kinds.values()] for _ in range(rounds)))))
        thread = {kind: [cost.thread_ns for cost in runs] for kind, runs in costs.items()}
        process = {kind: [cost.process_ns for cost in runs] for kind, runs in costs.items()}
        for where, times in (("its thread", thread), ("all threads", process)):
            for peer in PEERS:
                least = 4 if (peer, load.order) == ("TraceMe", "arguments") else 1
                peers.compare(f"{meaning}: {peer}, {where}", times[peer], times["fleetprof"], "ns", least=least)
            for floor, most in zip(FLOORS, (1.25, None)):
                if floor in times:
                    floors.compare(f"{meaning}: {floor}, {where}", times["fleetprof"], times[floor], "ns", most=most)
        bars[meaning] = process
    plot_bars("scope", "CPU time of a recorded C++ scope, with page faults and the profiler's threads", "ns", bars)
    return peers.print() | floors.print()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=9)
    rounds = parser.parse_args().rounds
    return not_recording() | recording(rounds)


if __name__ == "__main__":
    sys.exit(main())
