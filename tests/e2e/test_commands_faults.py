"""A dead client, a full disk or a broken download loses nothing."""

import contextlib
import resource
import shlex
import signal

import pytest

from tests.harness.machine import wait_until
from tests.harness.paths import FLEETPROF, unavailable
from tests.harness.proxy import Proxy
from tests.harness.puppet import Puppet
from tests.harness.traces import only_trace

EVENTS = 150_000  # About 3 MiB, which is several pieces.


def files_in(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


def assert_whole(machine):
    assert [event.stats["i"] for event in only_trace(machine.logdir).events] == list(range(EVENTS))


def test_a_killed_clients_trace_can_be_collected(machine):
    puppet = Puppet(machine)
    capture = puppet.begin_capture()
    puppet.do("scopes", 10)
    capture.kill()
    capture.wait()
    puppet.do("scopes", 10)
    machine.fleetprof("stop", puppet.address)
    assert puppet.collect()["events"] == 20


def test_a_session_that_nobody_stops_ends_at_the_time_limit(machine):
    puppet = Puppet(machine, "--time-limit", "200ms")
    assert "time limit of 200ms" in machine.fleetprof("start", puppet.address, "--duration", "1s", status=1).stderr
    machine.fleetprof("start", puppet.address)
    wait_until(lambda: puppet.session()["state"] == "stopped", "the time limit")
    assert puppet.collect()["report"]["stop_reason"] == "time_limit"


def test_a_time_limit_below_the_timeout_only_shortens_the_wait_for_steps(machine):
    puppet = Puppet(machine, "--time-limit", "200ms")
    result = machine.fleetprof_json("capture", puppet.address, "--steps", 1, "--logdir", machine.logdir)
    assert result["processes"][0]["report"]["stop_reason"] == "time_limit"


def test_a_trace_that_nobody_collects_expires(machine):
    puppet = Puppet(machine, "--keep", "100ms")
    machine.fleetprof("start", puppet.address, "--duration", "10ms")
    wait_until(lambda: puppet.session() is None, "the trace to expire")
    assert "expired" in puppet.collect(status=1)["error"]
    machine.fleetprof("start", puppet.address)


def test_a_file_size_limit_loses_nothing(machine):
    puppet = Puppet(machine)
    puppet.record("scopes", EVENTS)
    failed = puppet.collect(status=1, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20)))
    assert failed["collectable"] and "too large" in failed["error"] and "fleetprof collect" in failed["error"]
    assert files_in(machine.logdir) == []
    assert puppet.collect()["events"] == EVENTS


def test_a_full_disk_loses_nothing(machine):
    (machine.folder / "small").mkdir()
    mount = "mount -t tmpfs -o size=256k none small"
    if machine.run("unshare", "-rm", "sh", "-c", mount, status=None).returncode != 0:
        unavailable("a small file system needs a mount namespace, and none can be made here")
    puppet = Puppet(machine)
    puppet.record("scopes", EVENTS)
    collect = shlex.join([str(FLEETPROF), "collect", puppet.address, "--logdir", "small"])
    result = machine.run("unshare", "-rm", "sh", "-c", f"{mount}; {collect}; echo $?; find small -type f")
    assert result.stdout == "1\n"
    assert "No space left on device" in result.stderr and "The agent keeps the trace" in result.stderr
    puppet.collect()
    assert_whole(machine)


def test_a_download_that_keeps_breaking_resumes(machine):
    puppet = Puppet(machine)
    puppet.record("scopes", EVENTS)
    with contextlib.closing(Proxy(puppet.address)) as proxy:
        proxy.cut_after = 1_500_000
        machine.fleetprof("collect", proxy.address, "--logdir", machine.logdir)
        assert proxy.cuts > 0
    assert_whole(machine)


def test_a_download_that_cannot_advance_can_be_collected_again(machine):
    puppet = Puppet(machine)
    puppet.record("scopes", EVENTS)
    with contextlib.closing(Proxy(puppet.address)) as proxy:
        proxy.cut_after = 10_000
        errors = machine.fleetprof("collect", proxy.address, "--logdir", machine.logdir, status=1).stderr
    assert "the download failed at byte 0" in errors and "The agent keeps the trace" in errors
    assert files_in(machine.logdir) == []
    assert puppet.collect()["events"] == EVENTS


def test_a_first_connection_that_is_reset_is_made_again(machine):
    with contextlib.closing(Proxy(Puppet(machine).address)) as proxy:
        proxy.resets = 1
        assert "idle" in machine.fleetprof("list", proxy.address).stdout
        assert proxy.resets == 0


@pytest.mark.parametrize("logdir", ["file/logs", "/proc/logs"])
def test_an_unwritable_logdir_is_noticed_before_the_capture(machine, logdir):
    (machine.folder / "file").touch()
    puppet = Puppet(machine)
    errors = machine.fleetprof("capture", puppet.address, "--duration", "9m", "--logdir", logdir, status=1).stderr
    assert logdir in errors and "Choose another --logdir" in errors
    assert puppet.session() is None


def test_a_host_that_dies_during_a_capture_is_reported(machine):
    puppet = Puppet(machine)
    capture = puppet.begin_capture()
    puppet.host.kill()
    assert capture.wait(timeout=60) == 1
    assert puppet.address in capture.errors()
    assert files_in(machine.logdir) == []


def test_a_frozen_host_costs_only_the_timeout(machine):
    puppet = Puppet(machine)
    puppet.host.send_signal(signal.SIGSTOP)
    assert "no answer within 300ms" in machine.fleetprof("list", puppet.address, "--timeout", "300ms", status=1).stderr
    puppet.host.send_signal(signal.SIGCONT)
    assert puppet.session() is None
