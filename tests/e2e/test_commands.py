"""start, stop, collect, capture and list, against a real agent."""

import json
import os
import pwd
import signal
import socket
from pathlib import Path

import pytest

from tests.harness.machine import free_address, wait_until
from tests.harness.puppet import Puppet
from tests.harness.traces import Trace, only_trace, trace_files

OWNER = f"{pwd.getpwuid(os.getuid()).pw_name}@{socket.gethostname()}"


def test_start_stop_and_collect_save_the_window_and_nothing_else(machine):
    puppet = Puppet(machine, "--labels", "team=search", env={"SLURM_PROCID": "3", "SLURM_JOB_ID": "77"})
    puppet.do("scopes", 5)
    assert f"fleetprof stop {puppet.address}" in machine.fleetprof("start", puppet.address).stdout
    puppet.do("scopes", 1200)
    puppet.do("leave_open", "waiting")
    stopped = machine.fleetprof("stop", puppet.address).stdout
    assert "1,201 events" in stopped and "none lost" in stopped
    puppet.do("scopes", 5)
    assert machine.fleetprof("stop", puppet.address).stdout == stopped
    collected = machine.fleetprof("collect", puppet.address, "--logdir", "new/logs")

    (file,) = trace_files(machine.folder / "new/logs")
    assert file.name.endswith(f"_rank3_pid{puppet.pid}.xplane.pb")
    assert str(file.relative_to(machine.folder)) in collected.stdout
    trace = Trace(file)
    assert [event.stats["i"] for event in trace.named("work")] == list(range(1200))
    assert trace.named("waiting")[0].stats["unfinished"] == 1
    assert trace.report["identity"]["labels"] == {"team": "search"}
    record = json.loads(file.with_name(file.name.replace(".xplane.pb", ".fleetprof.json")).read_text())
    assert record.pop("clock")["error_ns"] == trace.plane_stats["Task Environment"]["fleetprof_clock_error_ns"] > 0
    assert record == {
        "version": 1,
        "target": puppet.address,
        "outcome": "saved",
        "error": "",
        "parts": [{"name": file.name, "bytes": file.stat().st_size}],
        "report": trace.report,
        "session_id": trace.report["session_id"],
        "shard": "",
        "summary": None,
        "finding": "",
    }
    assert puppet.session() is None
    assert puppet.host.finish() == "" and puppet.host.errors() == ""


@pytest.mark.parametrize("form", ["address", "pid", "local", "file"])
def test_capture_takes_every_form_of_target(machine, form):
    puppet = Puppet(machine)
    puppet.do("keep_stepping")
    (machine.folder / "fleet.txt").write_text(f"# One process, twice.\n{puppet.address}\npid:{puppet.pid}\n")
    target = {"address": puppet.address, "pid": f"pid:{puppet.pid}", "local": "local", "file": "@fleet.txt"}[form]
    result = machine.fleetprof_json("capture", target, "--steps", 5, "--logdir", machine.logdir)
    (process,) = result["processes"]
    assert (process["outcome"], process["lost"], process["warnings"]) == ("saved", 0, [])
    assert process["report"]["stop_reason"] == "steps"
    assert [Path(file).parent for file in process["files"]] == [Path(result["run"])]
    trace = only_trace(machine.logdir)
    assert len(trace.steps) == 5
    assert len(trace.events) == process["events"]


def test_a_scope_can_be_made_the_step(machine):
    puppet = Puppet(machine)
    puppet.do("keep_stepping")
    machine.fleetprof("capture", puppet.address, "--steps", 3, "--step-scope", "decode", "--logdir", machine.logdir)
    assert [step.name for step in only_trace(machine.logdir).steps] == ["decode"] * 3


def test_an_empty_capture_says_why(machine):
    puppet = Puppet(machine)
    result = machine.fleetprof("capture", puppet.address, "--duration", "50ms", "--logdir", machine.logdir)
    trace = only_trace(machine.logdir)
    assert trace.report["stop_reason"] == "duration"
    assert trace.events == [] and trace.warnings
    assert all(warning in result.stderr for warning in trace.warnings)


def test_steps_that_never_come_end_at_the_timeout(machine):
    puppet = Puppet(machine)
    machine.fleetprof("list", puppet.address)  # The short timeout need not cover the loading of the agent.
    result = machine.fleetprof("capture", puppet.address, "--steps", 2, "--timeout", "3s", "--logdir", machine.logdir)
    assert "0 of 2 steps" in result.stderr and "--step-scope" in result.stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_stops_early_and_saves(machine, number):
    puppet = Puppet(machine)
    capture = puppet.begin_capture()
    puppet.do("scopes", 100)
    capture.send_signal(number)
    assert "100 events" in capture.finish()
    assert len(only_trace(machine.logdir).named("work")) == 100
    assert puppet.session() is None


def test_a_second_start_is_refused_with_the_owners_name(machine):
    puppet = Puppet(machine)
    machine.fleetprof("start", puppet.address)
    puppet.do("scopes", 10)
    for command in (
        ["start", f"pid:{puppet.pid}"],
        ["start", puppet.address, "--force"],
        ["capture", puppet.address, "--duration", "10ms", "--logdir", machine.logdir],
        ["collect", puppet.address, "--logdir", machine.logdir],
    ):
        assert OWNER in machine.fleetprof(*command, status=1).stderr
    assert list(machine.logdir.glob("plugins/profile/*")) == []
    puppet.do("scopes", 10)
    machine.fleetprof("stop", puppet.address)
    assert puppet.collect()["events"] == 20


def test_only_force_discards_a_trace_that_nobody_collected(machine):
    puppet = Puppet(machine)
    puppet.record("scopes", 10)
    refused = machine.fleetprof("start", puppet.address, status=1).stderr
    assert "collect" in refused and "--force" in refused
    assert machine.fleetprof_json("stop", puppet.address)["processes"][0]["events"] == 10
    puppet.record("scopes", 3, "--force")
    assert puppet.collect()["events"] == 3


@pytest.mark.parametrize("command", [["stop"], ["collect", "--logdir", "logs"]])
def test_there_is_nothing_to_stop_or_collect_before_a_start(machine, command):
    assert "there is no session" in machine.fleetprof(*command, Puppet(machine).address, status=1).stderr


def test_a_full_buffer_keeps_its_events_and_counts_the_rest(machine):
    puppet = Puppet(machine)
    puppet.record("scopes", 100_000, "--buffer", "1MiB")
    process = puppet.collect()
    trace = only_trace(machine.logdir)
    kept = [event.stats["i"] for event in trace.events]
    assert kept and kept == list(range(len(kept)))
    assert process["lost"] == trace.source("annotations")["dropped"] == 100_000 - len(kept) > 0
    assert any(str(process["lost"]) in warning.replace(",", "") for warning in trace.warnings)
    assert process["warnings"] == trace.warnings


def test_parts_together_hold_every_event_once(machine):
    puppet = Puppet(machine)
    puppet.record("scopes", 150_000)
    files = list(map(Path, puppet.collect("--part-size", "1MiB", "--compress")["files"]))
    assert len(files) > 1 and sorted(files) == trace_files(machine.logdir)
    assert all(file.stat().st_size <= 1 << 20 for file in files)
    assert [event.stats["i"] for file in files for event in Trace(file).events] == list(range(150_000))


def test_one_dead_target_spoils_no_other(machine):
    puppets = [Puppet(machine), Puppet(machine)]
    for puppet in puppets:
        puppet.do("keep_stepping")
    dead = free_address()
    targets = puppets[0].address, dead, puppets[1].address
    result = machine.fleetprof("capture", *targets, "--steps", 2, "--logdir", machine.logdir, "--json", status=3)
    assert f"{dead}: nothing is listening" in result.stderr
    assert [process["outcome"] for process in json.loads(result.stdout)["processes"]] == ["saved", "failed", "saved"]
    records = [json.loads(file.read_text()) for file in machine.logdir.rglob("*.fleetprof.json")]
    assert [record["target"] for record in records if record["outcome"] == "failed"] == [dead]
    first, second = (Trace(file).plane_stats["Task Environment"] for file in trace_files(machine.logdir))
    assert first["profile_start_time"] == second["profile_start_time"]
    machine.fleetprof("list", dead, status=1)
    machine.fleetprof("list", *targets, status=3)


def test_list_wakes_nobody_unless_it_has_a_target(machine):
    assert "No process has an agent" in machine.fleetprof("list").stdout
    puppet = Puppet(machine)
    maps = Path(f"/proc/{puppet.pid}/maps")
    (entry,) = machine.fleetprof_json("list")["processes"]
    assert (entry["target"], entry["listen"]) == (f"pid:{puppet.pid}", puppet.address)
    assert "puppet" in machine.fleetprof("list").stdout
    assert "grpc" not in maps.read_text()

    assert "idle" in machine.fleetprof("list", entry["target"]).stdout
    assert "grpc" in maps.read_text()
    machine.fleetprof("start", entry["target"])
    assert f"recording for {OWNER}" in machine.fleetprof("list", puppet.address).stdout
    puppet.host.kill()
    wait_until(lambda: machine.fleetprof_json("list")["processes"] == [], "the killed process to be forgotten")
