"""Sets racing clients on a restless host, and measures what the host holds once they have gone."""

import os
import subprocess
import time
from pathlib import Path
from typing import NamedTuple

from tests.harness.paths import BUILT


class Holdings(NamedTuple):
    mebibytes: float
    threads: int
    descriptors: int
    mappings: int


def holdings(pid):
    """Threads come and go, and gRPC's have descriptors of their own. So this is the least of several looks."""
    looks = []
    for _ in range(10):
        time.sleep(0.1)
        try:
            tasks = list(Path(f"/proc/{pid}/task").iterdir())
            tables = {tuple(sorted(os.listdir(task / "fd"))) for task in tasks}
        except (FileNotFoundError, ProcessLookupError):
            continue
        status = dict(line.split(":") for line in Path(f"/proc/{pid}/status").read_text().splitlines())
        memory = sum(int(status[key].split()[0]) for key in ("RssAnon", "RssShmem")) / 1024
        mappings = len(Path(f"/proc/{pid}/maps").read_text().splitlines())
        looks.append((memory, len(tasks), sum(map(len, tables)), mappings))
    return Holdings(*map(min, zip(*looks)))


def race(machine, rounds, cycles, seed):
    """Yields the host's holdings after each round of so many whole start, stop and collect cycles."""
    host = machine.serve(BUILT / "tests/races/restless")
    done = 0
    for number in range(rounds):
        host.send("work"), host.read_line()
        racers = subprocess.run(
            [BUILT / "tests/races/racers", host.address, str(cycles), str(seed + number)],
            stderr=subprocess.PIPE,
            text=True,
        )
        assert racers.returncode == 0, f"{racers.stderr}The host: {host.poll()} {host.errors()}"
        host.send("rest")
        assert done < (done := int(host.read_line())), "one of the host's threads made no progress"
        while machine.fleetprof_json("list", host.address)["processes"][0]["session"]:
            machine.fleetprof("stop", host.address)
            machine.fleetprof("collect", host.address, "--logdir", "leftovers")
        machine.fleetprof("configure", host.address, "--flight-recorder", "off")
        yield holdings(host.pid)
    host.finish()
    assert host.errors() == ""
