"""Whether summarising and exporting a large trace gets a process throttled under a CPU quota. It needs root."""

from __future__ import annotations

import contextlib
import os
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks._commands import timed
from benchmarks._figures import Figures
from benchmarks._hosts import BUILT, FLEETPROF, Program, free_address, started

EVENTS, PERIOD_US, QUOTA_US = 10_000_000, 100_000, 50_000


@contextlib.contextmanager
def new_group() -> Iterator[Path]:
    top = Path("/sys/fs/cgroup")
    group = (top if (top / "cgroup.controllers").exists() else top / "cpu") / f"fleetprof-bench-{os.getpid()}"
    try:
        group.mkdir()
    except OSError as error:
        sys.exit(f"cannot make a cgroup: {error}")
    try:
        yield group
    finally:
        group.rmdir()


def throttled_periods(group: Path) -> int:
    return int(dict(map(str.split, (group / "cpu.stat").read_text().splitlines()))["nr_throttled"])


def measure(limited: bool, *options: str) -> tuple[float, int]:
    """The seconds that `collect` takes, and the periods in which the process is throttled meanwhile."""
    address = free_address()
    with (
        new_group() as group,
        tempfile.TemporaryDirectory() as logdir,
        started([FLEETPROF, "run", "--listen", address, "--", BUILT / "fleetprof_host"]) as process,
    ):
        host = Program(process)
        (group / "cgroup.procs").write_text(str(process.pid))
        if limited and (group / "cpu.max").exists():
            (group / "cpu.max").write_text(f"{QUOTA_US} {PERIOD_US}")
        elif limited:
            (group / "cpu.cfs_period_us").write_text(str(PERIOD_US))
            (group / "cpu.cfs_quota_us").write_text(str(QUOTA_US))
        timed("start", address, "--buffer", "512MiB")
        host.order("varied", EVENTS)
        timed("stop", address)
        time.sleep(3 * PERIOD_US / 1e6)  # The recording's own debt is paid.
        before = throttled_periods(group)
        seconds = timed("collect", address, "--logdir", logdir, *options).seconds
        return seconds, throttled_periods(group) - before


def main() -> int:
    figures = Figures("collect, 10M events", "no quota", "half a core", "periods throttled")
    for name, options in (("compressed", ["--compress"]), ("summary, then plain", ["--summary-only"])):
        (free, _), (paced, throttled) = measure(False, *options), measure(True, *options)
        figures.add(name, f"{free:.1f} s", f"{paced:.1f} s", str(throttled), target="none", met=throttled == 0)
    return figures.print()


if __name__ == "__main__":
    sys.exit(main())
