"""The hub finds live agents, and captures them."""

import select
import signal
import socket

from tests.harness.hub import Hub, run_folder
from tests.harness.machine import free_address, wait_until
from tests.harness.puppet import Puppet
from tests.harness.tls import Certs
from tests.harness.traces import Trace, trace_files


def stepping(machine, rank):
    puppet = Puppet(machine, env={"RANK": str(rank), "FLEETPROF_LABELS": "tier=canary"})
    puppet.do("keep_stepping")
    return puppet


def is_recording(capture):
    return set(capture["counts"]) == {"recording"}


def test_the_fleet_follows_discovery_and_a_capture_tells_each_outcome(machine):
    targets, nobody = machine.folder / "targets", free_address()
    first = stepping(machine, 0)
    targets.write_text(f"{first.address} {nobody}")
    hub = Hub(machine, f"@{targets}", "--refresh", "50ms")
    live, dead = sorted(hub.fleet(1), key=lambda process: process["state"])
    assert (live["pid"], live["rank"], live["labels"], live["state"]) == (first.pid, 0, {"tier": "canary"}, "idle")
    assert (dead["name"], dead["state"]) == (nobody, "unreachable") and dead["detail"]
    second = stepping(machine, 1)
    targets.write_text(f"{first.address} {nobody} {second.address}")
    assert live["id"] in {process["id"] for process in hub.fleet(2)}

    capture = hub.capture_when(hub.call("POST", "captures", {"all": True, "steps": 5, "labels": ["mine"]}))
    assert (capture["state"], capture["counts"]) == ("partial", {"saved": 2, "failed": 1})
    recorded = sorted(len(Trace(file).events) for file in trace_files(machine.logdir))
    assert sorted(target["events"] for target in capture["targets"]) == [0, *recorded]
    run = hub.open(capture["run"])
    assert run["labels"] == ["mine"] and nobody in run["problems"][0]
    assert [0 <= process["clock_error_ns"] < 1e9 for process in run["processes"]] == [True, True]
    (entry,) = hub.get("journal")["entries"]
    assert (entry["action"], entry["run"], len(entry["processes"])) == ("capture", run["name"], 3)
    assert hub.metric('captured_processes_total{outcome="saved"}') == 2


def test_it_dials_only_its_targets_and_only_when_asked(machine):
    with socket.create_server(("127.0.0.1", 0)) as listed, socket.create_server(("127.0.0.1", 0)) as other:
        address, foreign = (f"127.0.0.1:{server.getsockname()[1]}" for server in (listed, other))
        hub = Hub(machine, address, "--timeout", "200ms", "--no-watch")
        hub.runs()
        assert select.select([listed, other], [], [], 0)[0] == []
        assert "has the id" in hub.refusal(404, "POST", "captures", {"processes": [foreign], "duration": "1s"})
        assert "no field" in hub.refusal(400, "POST", "captures", {"targets": [foreign], "duration": "1s"})
        assert select.select([listed, other], [], [], 0)[0] == [listed]
    for order, fault in (
        ({}, "'duration'"),
        ({"duration": "2"}, "unit"),
        ({"steps": 1, "sources": ["x"]}, "'sources'"),
    ):
        assert fault in hub.refusal(400, "POST", "captures", {"all": True} | order)


def test_it_reaches_agents_that_need_a_certificate_and_a_token(machine):
    certs = Certs(machine)
    puppet = Puppet(machine, *certs.mutual_agent, *certs.with_token)
    assert "token" in Hub(machine, puppet.address, *certs.mutual_client).fleet(0)[0]["detail"]
    hub = Hub(machine, puppet.address, *certs.mutual_client, *certs.with_token)
    assert hub.fleet(1)[0]["pid"] == puppet.pid


def test_cancel_discards_and_stop_and_shutdown_save(machine):
    puppet = stepping(machine, 0)
    hub = Hub(machine, "local", "--refresh", "50ms")

    def begin():
        wait_until(lambda: hub.fleet(1)[0]["state"] == "idle", "an idle agent")
        capture = hub.capture_when(hub.call("POST", "captures", {"all": True, "duration": "9m"}), is_recording)
        wait_until(lambda: (puppet.session() or {}).get("state") == "recording", "the recording")
        return capture

    cancelled = hub.capture_when(hub.call("POST", f"captures/{begin()['id']}/cancel"))
    assert (cancelled["state"], cancelled["run"]) == ("cancelled", None)
    assert puppet.session() is None and not list(run_folder(machine, "").iterdir())
    assert hub.capture_when(hub.call("POST", f"captures/{begin()['id']}/stop"))["state"] == "saved"
    begin()
    hub.process.send_signal(signal.SIGTERM)
    assert hub.process.wait() == 0
    assert len(trace_files(machine.logdir)) == 2 and puppet.session() is None


def test_a_hub_that_is_killed_while_recording_leaves_the_trace_with_the_agent(machine):
    puppet = stepping(machine, 0)
    hub = Hub(machine, "local")
    finished = hub.capture_when(hub.call("POST", "captures", {"all": True, "steps": 2}))["run"]
    hub.call("POST", "captures", {"all": True, "duration": "9m"})
    wait_until(lambda: (puppet.session() or {}).get("state") == "recording", "the recording")
    hub.process.kill()
    hub = Hub(machine)
    assert list(hub.runs()) == [finished] and hub.open(finished)["processes"][0]["events"] > 0
    machine.fleetprof("stop", puppet.address)
    puppet.collect()
    wait_until(lambda: len(hub.runs()) == 2, "the collected run")


def test_hubs_that_share_a_logdir_make_one_scheduled_capture_of_a_sample(machine):
    for rank in range(3):
        stepping(machine, rank)
    options = "local", "--every", "36500d", "--sample", "2", "--duration", "100ms"
    hubs = [Hub(machine, *options), Hub(machine, *options)]
    wait_until(lambda: any(run["labels"] == ["scheduled"] for run in hubs[0].runs().values()), "the capture")
    assert sum(len(hub.get("captures")["captures"]) for hub in hubs) == 1
    assert [run["process_count"] for run in hubs[1].runs().values()] == [2]
