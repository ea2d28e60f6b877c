"""Workers for the tests of fleets, and what their captures leave."""

import json
from pathlib import Path

from tests.harness.paths import BUILT, CLUSTER_ENV, FLEETPROF

WORKER = BUILT / "tests/puppet/worker"


def start_workers(machine, *workers):
    """Starts tests/puppet/worker.cc for each (address, variables), all at once, and returns them when they work.

    Those with one address share it. The first of them owns it.
    """
    hosts = []
    waiting = {}
    for address, env in workers:
        if address in waiting:
            waiting.pop(address).expect("ready")
        host = machine.spawn(FLEETPROF, "run", "--listen", address, "--insecure", "--", WORKER, env=env)
        host.address = address
        hosts.append(host)
        waiting[address] = host
    for host in waiting.values():
        host.expect("ready")
    return hosts


def faked_clock(seconds, rate=1):
    """Variables for a process whose clock is ahead by so much, and runs at this rate."""
    env = {"LD_PRELOAD": str(CLUSTER_ENV / "lib/faketime/libfaketimeMT.so.1"), "FAKETIME": f"{seconds:+}"}
    if rate == 1:
        return env | {"DONT_FAKE_MONOTONIC": "1"}
    return env | {"FAKETIME": f"{seconds:+} x{rate}"}


def records(logdir):
    return [json.loads(file.read_text()) for file in sorted(Path(logdir).rglob("*.fleetprof.json"))]


def by_pid(output):
    """The processes that answered, from a command's JSON."""
    return {entry["identity"]["pid"]: entry for entry in output["processes"] if entry["identity"]}


def true_start(record):
    """When its window opened, on the run's clock."""
    return record["report"]["start_unix_ns"] + record["clock"]["offset_ns"]
