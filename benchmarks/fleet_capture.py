"""A capture of 256 real processes, as 32 hosts with 8 workers behind one port each, and the error of their clocks.

The client and all of the agents share this machine's cores, so the agents' work, which a fleet does in parallel, counts
in full.
"""

from __future__ import annotations

import contextlib
import sys
import tempfile
from collections.abc import Iterator
from statistics import median

from benchmarks._commands import spread_of_starts, timed
from benchmarks._figures import Figures
from benchmarks._hosts import FLEETPROF, ROOT, free_address, started

HOSTS, WORKERS, WINDOW, ROUNDS = 32, 8, 2, 3


@contextlib.contextmanager
def fleet(hosts: int, workers: int) -> Iterator[list[str]]:
    with contextlib.ExitStack() as stack:
        addresses = []
        for _ in range(hosts):
            addresses.append(free_address())
            runtime = stack.enter_context(tempfile.TemporaryDirectory(prefix="fp-", dir="/tmp"))
            command = [str(FLEETPROF), "run", "--listen", addresses[-1], "--", f"{ROOT}/bazel-bin/tests/puppet/worker"]
            for _ in range(workers):
                worker = stack.enter_context(started(command, FLEETPROF_RUNTIME_DIR=runtime, WORKER_COMPUTE_MS="50"))
                stack.callback(worker.kill)
                assert worker.stdout
                worker.stdout.readline()
        yield addresses


def main() -> int:
    figures = Figures("", "figure")
    with tempfile.TemporaryDirectory() as logdir:
        with fleet(4, 2) as addresses:
            runs = [timed("capture", *addresses, "--duration", "200ms", "--logdir", logdir) for _ in range(10)]
        bounds = [process["clock"]["error_ns"] / 1000 for run in runs for process in run.processes]
        figures.add("clock error bound on loopback, median", f"{median(bounds):.0f} µs")
        figures.add(f"worst of {len(bounds)}", f"{max(bounds):.0f} µs", target="under 200", met=max(bounds) < 200)

        with fleet(HOSTS, WORKERS) as addresses:
            arguments = "capture", *addresses, "--duration", f"{WINDOW}s", "--logdir", logdir
            woken = timed("list", *addresses)
            bare = [timed(*arguments, "--sources", "annotations") for _ in range(ROUNDS)]
            default = [timed(*arguments)]
    figures.add("256 processes: first contact, which loads gRPC in each", f"{woken.seconds:.1f} s")
    for name, runs in (("--sources annotations", bare), ("the default sources", default)):
        if any([process["outcome"] for process in run.processes] != ["saved"] * HOSTS * WORKERS for run in runs):
            sys.exit("a capture missed a process")
        beyond = median(run.seconds for run in runs) - WINDOW
        figures.add(f"a capture beyond its window, with {name}", f"{beyond:.1f} s", target="at most 5", met=beyond <= 5)
        figures.add("  the client's CPU time", f"{median(run.cpu_seconds for run in runs):.1f} s")
        figures.add("  first start to last", f"{median(spread_of_starts(run.processes) for run in runs) * 1e3:.0f} ms")
    return figures.print()


if __name__ == "__main__":
    sys.exit(main())
