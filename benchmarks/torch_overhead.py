"""What recording adds to each PyTorch operator of a small decoder, beside torch.profiler.

Each round times every mode between two bare runs, in shuffled order. Times are the whole process's CPU time. It keeps
to one processor, since a virtual machine's may differ in speed by more than is measured here.
"""

from __future__ import annotations

import argparse
import contextlib
import json
import os
import random
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median
from typing import Any

import fleetprof

from benchmarks._decoder import TOKENS, tokens, torch_profiler
from benchmarks._figures import Figures, spread
from benchmarks._plots import plot_bars


def generate_ns(decoder: Iterator[None]) -> int:
    began = time.process_time_ns()
    for _ in range(TOKENS):
        next(decoder)
    return time.process_time_ns() - began


@contextlib.contextmanager
def ours(**options: Any) -> Iterator[None]:
    fleetprof.start(force=True, **options)
    yield
    fleetprof.stop()


# For each row, our mode and the peer's.
ROWS: dict[str, tuple[Callable[[], Any], Callable[[], Any]]] = {
    "Operators": (ours, torch_profiler),
    "With shapes": (lambda: ours(record_shapes=True), lambda: torch_profiler(record_shapes=True)),
    "With Python's calls": (lambda: ours(sources="torch,python"), lambda: torch_profiler(with_stack=True)),
}


def count_operators(decoder: Iterator[None]) -> int:
    """By torch.profiler's count, having checked that we record no fewer."""
    with tempfile.TemporaryDirectory() as logdir:
        with fleetprof.profile(logdir, sources="torch"), torch_profiler() as profile:
            generate_ns(decoder)
        (record,) = Path(logdir).rglob("*.json")
        delivered = json.loads(record.read_text())["report"]["sources"][0]["delivered"]
    count = len(profile.profiler.kineto_results.events())
    if delivered < count:
        sys.exit(f"fleetprof recorded {delivered} events, and torch.profiler {count}")
    return count


def settle(decoder: Iterator[None]) -> None:
    """Lets our hooks go, which they do after stop returns, and refills the caches that a stop emptied.

    It works rather than sleeps: a virtual processor often wakes at another speed, which would skew the next bare run.
    """
    until = time.monotonic() + 0.05
    while time.monotonic() < until:
        generate_ns(decoder)


def added_ns(decoder: Iterator[None], mode: Callable[[], Any]) -> float:
    bare = generate_ns(decoder)
    with mode():
        recorded = generate_ns(decoder)
    settle(decoder)
    return recorded - (bare + generate_ns(decoder)) / 2


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=30)
    rounds = parser.parse_args().rounds
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    decoder = tokens()
    generate_ns(decoder)
    operators = count_operators(decoder)
    settle(decoder)

    modes = [contextlib.nullcontext, *(mode for pair in ROWS.values() for mode in pair)]
    added: dict[Any, list[float]] = {mode: [] for mode in modes}
    for _ in range(rounds):
        for mode in random.sample(modes, len(modes)):
            added[mode].append(added_ns(decoder, mode) / operators)

    bare = median(generate_ns(decoder) for _ in range(9)) / operators
    figures = Figures(
        f"added to each of {operators} operators of {bare:.0f} ns", "fleetprof", "torch.profiler", "ratio"
    )
    for row, (mine, theirs) in ROWS.items():
        figures.compare(row, added[mine], added[theirs], "ns", most=0.5 if mine is ours else None)
    figures.add("Nothing (the control)", spread(added[contextlib.nullcontext], "ns"), "", "")
    bars = {row: {"fleetprof": added[mine], "torch.profiler": added[theirs]} for row, (mine, theirs) in ROWS.items()}
    plot_bars("torch_overhead", "CPU time added to each PyTorch operator", "ns", bars)
    return figures.print()


if __name__ == "__main__":
    sys.exit(main())
