"""A target or a link that fails neither holds up nor spoils the rest."""

import contextlib
import json
import resource
import signal
import time

import pytest

from tests.harness.fleet import by_pid, records, start_workers
from tests.harness.machine import free_address, wait_until
from tests.harness.network import Network
from tests.harness.paths import FLEETPROF, PUPPET
from tests.harness.traces import Trace, trace_files

EVENTS = 150_000  # About 3 MiB, and 1 MiB when compressed.


def states(machine, *targets):
    listed = machine.fleetprof_json("list", *targets)["processes"]
    return {(entry["session"] or {}).get("state") for entry in listed}


def test_each_kind_of_failure_is_named_and_the_rest_is_saved(machine):
    well, frozen, busy, thawed, restarted = start_workers(machine, *((free_address(), {}) for _ in range(5)))
    dead = free_address()
    targets = [worker.address for worker in (well, frozen, busy, thawed, restarted)] + [dead]
    machine.fleetprof("list", *targets, status=3)
    machine.fleetprof("start", busy.address)
    frozen.send_signal(signal.SIGSTOP)
    options = "--duration", "3s", "--timeout", "1h", "--patience", "2s", "--logdir", machine.logdir
    capture = machine.spawn(FLEETPROF, "capture", *targets, *options)
    wait_until(lambda: states(machine, well.address, thawed.address, restarted.address) == {"recording"}, "the window")
    thawed.send_signal(signal.SIGSTOP)
    restarted.kill()
    restarted.wait()
    start_workers(machine, (restarted.address, {}))
    wait_until(lambda: trace_files(machine.logdir), "the trace of the one that is well, while another is frozen")
    thawed.send_signal(signal.SIGCONT)
    table, _ = capture.communicate()
    assert capture.returncode == 3 and "4 of 6 processes failed" in capture.errors()

    outcomes = ["saved", "failed", "failed", "saved", "failed", "failed"]
    rows = {row.split()[0]: row.split() for row in table.splitlines() if row}
    manifest = {record["target"]: record for record in records(machine.logdir)}
    for target, outcome in zip(targets, outcomes):
        assert outcome in rows[target] and manifest[target]["outcome"] == outcome
    assert "may be frozen" in manifest[frozen.address]["error"]
    assert "is running" in manifest[busy.address]["error"]
    assert "has exited" in manifest[restarted.address]["error"]
    assert "nothing is listening" in manifest[dead]["error"]
    assert states(machine, busy.address) == {"recording"} and states(machine, restarted.address) == {None}


def test_the_workers_outlive_the_owner_of_their_port(machine):
    address = free_address()
    owner, *others = start_workers(machine, *[(address, {})] * 3)
    capture = machine.spawn(FLEETPROF, "capture", address, "--duration", "2s", "--logdir", machine.logdir, "--json")
    wait_until(lambda: states(machine, address) == {"recording"}, "the window")
    owner.kill()
    found = by_pid(json.loads(capture.communicate()[0]))
    assert [found[worker.pid]["outcome"] for worker in (owner, *others)] == ["failed", "saved", "saved"]


def test_more_endpoints_than_files_spoil_only_themselves(machine):
    (worker,) = start_workers(machine, (free_address(), {}))
    nobody = "127.0.1.[1-100]:" + free_address().split(":")[1]
    result = machine.fleetprof(
        *("capture", worker.address, nobody, "--duration", "100ms", "--logdir", machine.logdir),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (32, 128)),
        status=3,
    )
    assert "only 128 files" in result.stderr and "--shard. Likewise for 36 more" in result.stderr
    assert len(trace_files(machine.logdir)) == 1 and len(records(machine.logdir)) == 101


class Hosts:
    """A client and two hosts, each in a network of its own."""

    def __init__(self, machine, stack):
        self.machine = machine
        self.client, *self.networks = (stack.enter_context(contextlib.closing(Network())) for _ in range(3))
        self.puppets = []
        for number, network in enumerate(self.networks):
            address = self.client.connect(network, number) + ":9012"
            with network.entered():
                puppet = machine.serve(PUPPET, address=address, run_options=["--insecure"])
            self.puppets.append(puppet)
        self.addresses = [puppet.address for puppet in self.puppets]
        self.far = "ip saddr " + self.addresses[1].split(":")[0]
        stack.enter_context(self.client.entered())

    def begin_capture(self, *options):
        """Returns a capture that has recorded, and is about to download."""
        arguments = "capture", *self.addresses, "--steps", 1, "--logdir", self.machine.logdir, *options
        capture = self.machine.spawn(FLEETPROF, *arguments)
        wait_until(lambda: states(self.machine, "local") == {"recording"}, "the window")
        for order in (f"scopes {EVENTS}", "steps 1"):
            for puppet in self.puppets:
                puppet.send(order)
            for puppet in self.puppets:
                puppet.expect("done")
        return capture

    def assert_whole(self):
        files = trace_files(self.machine.logdir)
        assert len(files) == 2 and files[0].parent == files[1].parent
        for file in files:
            assert [event.stats["i"] for event in Trace(file).named("work")] == list(range(EVENTS))


@pytest.fixture
def hosts(machine):
    with contextlib.ExitStack() as stack:
        yield Hosts(machine, stack)


def test_packet_loss_loses_no_event(hosts):
    for network in (hosts.client, *hosts.networks):
        network.filter("iifname != lo numgen inc mod 15 7 counter drop")
    hosts.begin_capture().finish()
    assert all(network.counted() > 0 for network in (hosts.client, *hosts.networks))
    hosts.assert_whole()


@pytest.mark.parametrize("verdict", ["drop", "reject with tcp reset"])
def test_a_download_resumes_when_a_partition_mends(hosts, verdict):
    hosts.client.filter(f"{hosts.far} meta l4proto tcp quota over 300 kbytes counter {verdict}")
    capture = hosts.begin_capture()
    wait_until(lambda: hosts.client.counted() > 0 and trace_files(hosts.machine.logdir), "the partition")
    assert len(trace_files(hosts.machine.logdir)) == 1
    hosts.client.filter()
    capture.finish()
    hosts.assert_whole()


def test_a_partition_that_lasts_leaves_a_run_that_collect_finishes(hosts):
    machine = hosts.machine
    machine.fleetprof("list", "local")
    hosts.client.filter(f"{hosts.far} quota over 300 kbytes drop")
    capture = hosts.begin_capture("--timeout", "4s")
    assert capture.wait() == 3
    assert "the download failed at byte" in capture.errors() and "The agent keeps the trace" in capture.errors()
    assert "was not captured" in machine.fleetprof("summary", machine.logdir, status=3).stderr
    hosts.client.filter()
    machine.fleetprof("collect", hosts.addresses[1], "--logdir", machine.logdir)
    hosts.assert_whole()
    assert machine.fleetprof("summary", machine.logdir).stderr == ""


def test_downloads_together_keep_to_the_cap(hosts):
    cap = 800_000
    hosts.client.filter("iifname != lo counter")
    capture = hosts.begin_capture("--bandwidth", f"{cap // 1000}KB/s")
    began, before = time.monotonic(), hosts.client.counted("bytes")
    while capture.poll() is None:
        # A piece may have been paid for before the count began, and packets have headers.
        assert hosts.client.counted("bytes") - before < 1.1 * cap * (time.monotonic() - began + 0.2)
        time.sleep(0.1)
    assert hosts.client.counted("bytes") > cap
    hosts.assert_whole()
