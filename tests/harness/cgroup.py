"""A real control group below the test's own, in either version."""

import contextlib
import os
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.harness.machine import wait_until


@dataclass
class Group:
    path: Path
    is_version2: bool

    def file(self, version2, version1):
        return self.path / (version2 if self.is_version2 else version1)


@contextlib.contextmanager
def control_group(machine, controller):
    """Ends the machine's processes when it goes. Skips the test where none can be made."""
    own = dict(line.split(":", 2)[1:] for line in Path("/proc/self/cgroup").read_text().splitlines())
    version1 = next((path for names, path in own.items() if controller in names.split(",")), None)
    parent = f"/sys/fs/cgroup/{controller}{version1}" if version1 else f"/sys/fs/cgroup{own.get('', '')}"
    path = Path(parent) / f"fleetprof-test-{os.getpid()}"
    try:
        path.mkdir()
    except OSError as error:
        pytest.skip(f"cannot make a cgroup: {error}")
    try:
        if not version1 and controller not in (path / "cgroup.controllers").read_text().split():
            pytest.skip(f"this cgroup may not hand on its {controller} controller")
        yield Group(path, not version1)
    finally:
        machine.close()
        wait_until(lambda: not (path / "cgroup.procs").read_text(), "the cgroup to empty")
        path.rmdir()
