"""What a `with` scope costs in Python, beside JAX's TraceAnnotation.

Times are the thread's CPU time for one scope, less that of the empty loop. Figures are medians of alternating rounds.
"""

from __future__ import annotations

import argparse
import contextlib
import itertools
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from typing import Any

SCOPES = 100_000
TARGET = 3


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


def compare(rounds: int) -> None:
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

    print(f"Python {sys.version.split()[0]}, JAX {jax.__version__}, {rounds} rounds")
    print(f"{'ns for each scope':<28}{'fleetprof':>10}{'JAX':>8}{'times faster':>14}  (target {TARGET})")
    for recording, (shape, loop) in itertools.product(
        (False, True), {"": plain, ", 2 arguments": with_arguments}.items()
    ):
        mine, peers = [], []
        for _ in range(rounds):
            with ours() if recording else contextlib.nullcontext():
                mine.append(cost_ns(loop, fleetprof.scope))
            with theirs() if recording else contextlib.nullcontext():
                peers.append(cost_ns(loop, jax.profiler.TraceAnnotation))
        row = ("recording" if recording else "idle") + shape
        ratio = statistics.median(peer / own for own, peer in zip(mine, peers))
        print(f"{row:<28}{statistics.median(mine):>10.0f}{statistics.median(peers):>8.0f}{ratio:>14.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=9)
    rounds = parser.parse_args().rounds
    if os.environ.get("FLEETPROF_ISOLATED") != "1":
        print("skipped: JAX is run only in a network namespace, and none can be made here")
        return
    # JAX is in the peers' environment.
    peers = os.environ["FLEETPROF_PEERS_ENV"]
    if not os.path.samefile(sys.prefix, peers):
        python = os.path.join(peers, "bin/python")
        os.execv(python, [python, *sys.argv])
    compare(rounds)


if __name__ == "__main__":
    main()
