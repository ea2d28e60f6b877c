"""What an agent that nobody has contacted costs its host: threads, memory and wake-ups."""

from __future__ import annotations

import sys
import time
from pathlib import Path

from benchmarks._figures import Figures
from benchmarks._hosts import FLEETPROF, MIB, free_address, started, status

SECONDS = 10


def switches(tasks: list[Path]) -> int:
    counts = [status(task / "status") for task in tasks]
    return sum(count["voluntary_ctxt_switches"] + count["nonvoluntary_ctxt_switches"] for count in counts)


def observe(command: list[str | Path]) -> tuple[int, int, int]:
    """The threads, resident bytes and context switches of a `cat` that waits for input."""
    with started(command) as process:
        assert process.stdout
        print("echo", file=process.stdin, flush=True)
        process.stdout.readline()
        time.sleep(1)
        tasks = list(Path(f"/proc/{process.pid}/task").iterdir())
        before = switches(tasks)
        time.sleep(SECONDS)
        return len(tasks), status(Path(f"/proc/{process.pid}/smaps_rollup"))["Rss"], switches(tasks) - before


def main() -> int:
    plain = observe(["cat"])
    loaded = observe([FLEETPROF, "run", "--listen", free_address(), "--", "cat"])
    threads, memory, wakeups = (ours - theirs for ours, theirs in zip(loaded, plain))
    figures = Figures("agent loaded, never contacted", "added")
    figures.add("threads", str(threads), target="at most 1", met=threads <= 1)
    figures.add("resident memory", f"{memory / MIB:.2f} MiB", target="at most 1 MiB", met=memory <= MIB)
    figures.add(f"wake-ups in {SECONDS} s", str(wakeups), target="none", met=wakeups <= 0)
    return figures.print()


if __name__ == "__main__":
    sys.exit(main())
