"""One window and one time axis, for real processes whose clocks are seconds apart."""

import itertools
import json
import shutil
import time

import pytest

from tests.harness import xprof
from tests.harness.fleet import by_pid, faked_clock, records, start_workers, true_start
from tests.harness.machine import free_address, wait_until
from tests.harness.paths import FLEETPROF
from tests.harness.traces import Trace, trace_files

SECOND = 10**9

# Passes a numbered message on to the next member of a ring.
RING = """
    import os, select, socket, sys
    import fleetprof

    me, size = int(os.environ["RANK"]), 3
    ring = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
    ring.bind(f"ring{me}")
    print("ready")
    sys.stdin.readline()
    number = 0
    while True:
        if me != 0 or number > 0:
            number = int(ring.recv(64))
            with fleetprof.scope("receive", number=number):
                select.select([], [], [], 0.002)  # libfaketime breaks time.sleep.
        number += 1
        with fleetprof.scope("send", number=number):
            ring.sendto(b"%d" % number, f"ring{(me + 1) % size}")
"""


def assert_on_true_time(logdir, count):
    """Every worker's events are where the kernel's clock says, within the bound that its file states."""
    traces = list(map(Trace, trace_files(logdir)))
    assert len(traces) == count
    (epoch,) = {trace.plane_stats["Task Environment"]["profile_start_time"] for trace in traces}
    for trace in traces:
        bound = trace.plane_stats["Task Environment"]["fleetprof_clock_error_ns"]
        assert bound < SECOND / 10
        bound += 20_000  # For the agent's own reading of the clock at the start.
        outer = trace.named("compute")
        pairs = list(zip(outer, [event for event in trace.named("multiply") if event.start_ps >= outer[0].start_ps]))
        assert pairs
        for compute, multiply in pairs:
            written = epoch + compute.start_ps // 1000
            assert compute.stats["after"] - bound <= written <= multiply.stats["parent_before"] + bound


def test_a_message_is_never_received_before_it_is_sent(machine):
    clocks = [faked_clock(7), faked_clock(-4, rate=1.005), {}]
    ring = [machine.serve_python(RING, env=clock | {"RANK": str(rank)}) for rank, clock in enumerate(clocks)]
    for member in ring:
        member.send()
    targets = [member.address for member in ring]
    table = machine.fleetprof("capture", *targets, "--duration", "2s", "--logdir", machine.logdir).stdout
    assert "+7.00 s" in table

    saved = sorted(records(machine.logdir), key=lambda record: record["report"]["identity"]["rank"])
    ahead, drifting, right = (record["clock"] for record in saved)
    assert abs(ahead["offset_ns"] + 7 * SECOND) <= ahead["error_ns"] < SECOND / 10
    assert right["offset_ns"] == 0 and right["drift_ppb"] == ahead["drift_ppb"] == 0
    assert abs(drifting["drift_ppb"] / 1e9 - (1 / 1.005 - 1)) * 2 * SECOND <= 2 * drifting["error_ns"]
    assert max(map(true_start, saved)) - min(map(true_start, saved)) < SECOND / 2

    # What XProf draws, which counts microseconds from each file's own start.
    views = xprof.convert(machine, *((file, "trace_viewer") for file in trace_files(machine.logdir)))
    drawn = [{(bar.name, int(bar.args["number"])): bar.start_us * 1000 for bar in xprof.slices(view)} for view in views]
    written = [
        {(event.name, event.stats["number"]): event.start_ps / 1000 for event in Trace(file).events}
        for file in trace_files(machine.logdir)
    ]
    for starts in (written, drawn):
        for sender, receiver in itertools.pairwise([0, 1, 2, 0]):
            bound = saved[sender]["clock"]["error_ns"] + saved[receiver]["clock"]["error_ns"]
            sent = {number: at for (name, number), at in starts[sender].items() if name == "send"}
            flights = [at - sent[n] for (name, n), at in starts[receiver].items() if name == "receive" and n in sent]
            assert len(flights) > 5 and -bound <= min(flights) < SECOND / 10


@pytest.mark.parametrize("way", ["address", "local"])
def test_processes_of_one_host_share_a_correction_unless_their_clocks_differ(machine, way):
    address = free_address()
    workers = start_workers(machine, *((address, clock) for clock in [{}, {}, faked_clock(3)]))
    target = address if way == "address" else "local"
    found = by_pid(machine.fleetprof_json("capture", target, "--duration", "300ms", "--logdir", machine.logdir))
    first, second, faked = (found[worker.pid]["clock"] for worker in workers)
    assert first["offset_ns"] == second["offset_ns"] == 0
    assert (first["error_ns"] == 0) == (way == "local")
    assert abs(faked["offset_ns"] + 3 * SECOND) <= faked["error_ns"]
    assert_on_true_time(machine.logdir, 3)


def test_start_stop_and_collect_correct_the_clocks_too(machine):
    targets = [w.address for w in start_workers(machine, (free_address(), faked_clock(-5)), (free_address(), {}))]
    machine.fleetprof("start", *targets, "--steps", 3)
    wait_until(lambda: all_stopped(machine, targets), "the steps")
    machine.fleetprof("collect", *targets, "--logdir", machine.logdir)
    assert_on_true_time(machine.logdir, 2)


def sessions(machine, targets):
    return [entry["session"] or {} for entry in machine.fleetprof_json("list", *targets)["processes"]]


def all_stopped(machine, targets):
    return all(session.get("state") == "stopped" for session in sessions(machine, targets))


def test_the_run_of_a_killed_client_is_finished_later(machine):
    targets = [w.address for w in start_workers(machine, (free_address(), faked_clock(6)), (free_address(), {}))]
    capture = machine.spawn(FLEETPROF, "capture", *targets, "--duration", "3s", "--logdir", machine.logdir)
    wait_until(lambda: all(s.get("state") == "recording" for s in sessions(machine, targets)), "the window")
    capture.kill()
    (run,) = machine.logdir.glob("plugins/profile/*")
    wait_until(lambda: all_stopped(machine, targets), "the agents to stop by themselves")
    for target in targets:
        assert machine.fleetprof_json("collect", target, "--logdir", machine.logdir)["run"] == str(run)
    assert_on_true_time(machine.logdir, 2)


def test_shards_whose_own_clocks_differ_write_one_run_on_one_axis(machine):
    addresses = sorted(free_address() for _ in range(5))
    workers = start_workers(machine, *((address, faked_clock(2 * n)) for n, address in enumerate(addresses)))
    machine.fleetprof("list", *addresses)
    # Each process has a second address, which may fall to another shard.
    targets = [*addresses, *(address.replace("127.0.0.1", "localhost") for address in addresses)]
    shared = "--run", "together", "--start-at", time.time() + 4, "--duration", "500ms", "--logdir", machine.logdir
    shards = [
        machine.spawn(FLEETPROF, "capture", *targets, *shared, "--shard", f"{n}/3", "--json", env=faked_clock(ahead))
        for n, ahead in enumerate([0, -3, 2])
    ]
    outputs = [json.loads(shard.finish()) for shard in shards]
    assert sorted(pid for output in outputs for pid in by_pid(output)) == sorted(worker.pid for worker in workers)
    assert {record["shard"] for record in records(machine.logdir)} == {"0/3", "1/3", "2/3"}
    assert_on_true_time(machine.logdir, 5)  # The first address keeps the time, and its clock is right.
    machine.fleetprof("summary", machine.logdir)

    run = machine.logdir / "plugins/profile/together"
    lone = next(output for output in outputs if output["processes"])["processes"][0]["files"][0]
    partial = machine.folder / "partial"
    partial.mkdir()
    for file in (lone, lone.replace(".xplane.pb", ".fleetprof.json")):
        shutil.copy(run / file, partial)
    assert "nothing has come from 2 of its 3 shards" in machine.fleetprof("summary", partial, status=3).stderr
