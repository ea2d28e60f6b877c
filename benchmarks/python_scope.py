"""What a `with` scope costs in Python, beside JAX's TraceAnnotation.

Times are the thread's CPU time for one scope, less that of the empty loop, in alternating rounds.
"""

from __future__ import annotations

import argparse
import contextlib
import itertools
import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from typing import Any

from benchmarks._figures import Figures
from benchmarks._hosts import need_namespace
from benchmarks._plots import plot_bars

SCOPES = 100_000


def empty(scope: Any) -> None:
    for _ in itertools.repeat(None, SCOPES):
        pass


def plain(scope: Any) -> None:
    for _ in itertools.repeat(None, SCOPES):
        with scope("decode"):
            pass


def with_arguments(scope: Any) -> None:
    for _ in itertools.repeat(None, SCOPES):
        with scope("decode", batch=8, model="small"):
            pass


def cost_ns(loop: Callable[[Any], None], scope: Any) -> float:
    times = [time.thread_time_ns()]
    for each in (empty, loop):
        each(scope)
        times.append(time.thread_time_ns())
    return ((times[2] - times[1]) - (times[1] - times[0])) / SCOPES


def compare(rounds: int) -> int:
    import fleetprof
    import jax

    @contextlib.contextmanager
    def ours() -> Iterator[None]:
        fleetprof.start(sources="annotations", force=True)
        yield
        fleetprof.stop()

    @contextlib.contextmanager
    def theirs() -> Iterator[None]:
        options = jax.profiler.ProfileOptions()
        options.python_tracer_level = 0
        with tempfile.TemporaryDirectory() as logdir, jax.profiler.trace(logdir, profiler_options=options):
            yield

    figures = Figures(f"Python {sys.version.split()[0]}", f"JAX {jax.__version__}", "fleetprof", "times faster")
    bars = {}
    for recording, (shape, loop) in itertools.product(
        (False, True), {"": plain, ", 2 arguments": with_arguments}.items()
    ):
        mine, peers = [], []
        for _ in range(rounds):
            with ours() if recording else contextlib.nullcontext():
                mine.append(cost_ns(loop, fleetprof.scope))
            with theirs() if recording else contextlib.nullcontext():
                peers.append(cost_ns(loop, jax.profiler.TraceAnnotation))
        row = ("Recording" if recording else "Not recording") + shape
        figures.compare(row, peers, mine, "ns", least=3)
        bars[row] = {"fleetprof": mine, "JAX": peers}
    plot_bars("python_scope", "CPU time of a scope in Python", "ns", bars)
    return figures.print()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=9)
    rounds = parser.parse_args().rounds
    need_namespace("JAX")
    # JAX is in the peers' environment.
    peers = os.environ["FLEETPROF_PEERS_ENV"]
    if not os.path.samefile(sys.prefix, peers):
        python = os.path.join(peers, "bin/python")
        os.execv(python, [python, *sys.argv])
    return compare(rounds)


if __name__ == "__main__":
    sys.exit(main())
