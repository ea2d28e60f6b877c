"""The hub watches its targets, and sets their rules."""

import signal

from tests.harness.hub import Hub
from tests.harness.machine import free_address, wait_until
from tests.harness.watch import do, runs, snapshots, start_ranks, traces_by_rank


def explained(hub):
    return [incident for incident in hub.get("incidents")["incidents"] if incident["finding"]]


def test_two_hubs_save_an_incident_once_and_it_goes_with_its_run(machine):
    ranks = start_ranks(machine, 2)
    hubs = [Hub(machine, "local", cache=cache) for cache in ("one", "other")]
    wait_until(lambda: [hub.metric('watched_processes{state="watched"}') for hub in hubs] == [2, 2], "the streams")
    do("request(0.5)", ranks[1])
    (incident,) = wait_until(lambda: explained(hubs[1]), "the incident")
    assert (incident["state"], incident["job"], incident["traces"]) == ("saved", "train", 2)
    assert incident["finding"]["text"].startswith("rank 1 lost ") and incident["triggers"][0]["rule"] == "request>400ms"
    wait_until(lambda: sum(hub.metric('incidents_total{state="saved"}') for hub in hubs) == 1, "the count")
    wait_until(lambda: hubs[0].metric('triggers_total{outcome="fired"}') == 1, "the count of triggers")
    (entry,) = wait_until(lambda: hubs[0].get("journal")["entries"], "the journal")
    assert (entry["action"], entry["run"]) == ("incident", incident["run"])

    viewer = Hub(machine, cache="third")
    assert viewer.get("incidents") == {"watch": None, "total": 1, "incidents": [incident]}
    assert viewer.runs()[incident["run"]]["has_triggers"]
    finding = viewer.get(f"runs/{incident['run']}/overview")["findings"][0]
    where = finding["where"]
    place = {"process": where["process"], "start": where["start_ns"], "duration": where["duration_ns"]}
    assert finding["text"] == incident["finding"]["text"]
    assert viewer.get(f"runs/{incident['run']}/slice", **place)["slice"]["name"] == "lookup"
    for hub in hubs:
        hub.process.send_signal(signal.SIGTERM)
        assert hub.process.wait(timeout=60) == 0
    assert len(runs(machine)) == 1
    viewer.call("DELETE", f"runs/{incident['run']}")
    assert viewer.get("incidents")["total"] == 0 and not list(machine.logdir.glob("fleetprof/incidents/*"))


def test_rules_and_the_past_by_the_api(machine):
    (rank,) = start_ranks(machine, 1, env={"FLEETPROF_FLIGHT_RECORDER": "off", "FLEETPROF_TRIGGER": ""})
    hub = Hub(machine, rank.address, free_address(), "--no-watch")
    for order, fault in (
        ({}, "something to set"),
        ({"rules": ["step"]}, "rules 'step'"),
        ({"before": "soon"}, "before 'soon'"),
        ({"rule": []}, "no field"),
    ):
        assert fault in hub.refusal(400, "POST", "rules", {"all": True} | order)
    assert "no duration" in hub.refusal(400, "POST", "captures", {"all": True, "last": "1s", "duration": "1s"})

    order = {"all": True, "flight_recorder": "2MiB", "rules": ["request>400ms"], "after": "0s"}
    outcome = hub.call("POST", "rules", order)
    assert outcome["configured"] == 1 and "listening" in outcome["failures"][0]["error"]
    (live,) = (process for process in hub.fleet(1) if process["flight_recorder"])
    assert {"bytes": 2 << 20, "rules": ["request>400ms"], "after_ns": 0}.items() <= live["flight_recorder"].items()
    assert "rules request>400ms" in hub.get("journal")["entries"][0]["detail"]

    do("request(0.5)", rank)
    wait_until(lambda: snapshots(machine) == 1, "the trigger")
    capture = hub.capture_when(hub.call("POST", "captures", {"processes": [live["id"]], "last": "1m"}))
    assert capture["state"] == "saved" and traces_by_rank(*runs(machine))[0].named("lookup")
    assert hub.get("incidents")["total"] == 0 and snapshots(machine) == 1
