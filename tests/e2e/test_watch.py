"""`fleetprof watch`: triggers become incidents, and each incident one run."""

import collections
import concurrent.futures
import json
import signal
import time

import grpc
import pytest

from tests.harness.fleet import faked_clock, records, true_start
from tests.harness.machine import free_address, wait_until
from tests.harness.paths import FLEETPROF
from tests.harness.proxy import Proxy
from tests.harness.rings import rings
from tests.harness.watch import Watcher, do, runs, snapshots, start_ranks, traces_by_rank

SLOW = "request(0.5)"


def slow_lookups(trace):
    return [event for event in trace.named("lookup") if event.duration_ps > 0.5e12]


def ranks_that_fired(incident):
    return sorted(trigger["process"]["rank"] for trigger in incident["triggers"])


def test_a_trigger_saves_the_same_window_from_its_job_and_from_no_other(machine):
    ranks = start_ranks(machine, 2, address=free_address())
    ranks += start_ranks(machine, 1, first=2, env=faked_clock(1000))
    start_ranks(machine, 1, job="other", first=3)
    other_port = start_ranks(machine, 1, job="other", first=4)[0].address
    watch = machine.spawn(
        FLEETPROF, "watch", ranks[0].address, ranks[2].address, other_port, "--logdir", machine.logdir, "--count", 1
    )
    while not watch.read_line().endswith("Watching 4 processes."):
        pass
    time.sleep(1)  # So that each has a past as long as the window.
    do(SLOW, ranks[2])
    text = watch.stdout.read()
    assert watch.wait() == 0, watch.errors()

    (run,) = runs(machine)
    assert "rank 2 on " in text and ": request took " in text
    assert "Incident in job train: 1 trigger, and 3 traces" in text
    assert "rank 2 lost " in text and " in lookup." in text and text.endswith(f"Saved in {run}\n")
    traces = traces_by_rank(run)
    assert sorted(traces) == [0, 1, 2]
    (slow,) = slow_lookups(traces[2])
    for trace in traces.values():
        assert any(slow.start_ps < tick.end_ps and tick.start_ps < slow.end_ps for tick in trace.named("tick"))
    saved = records(run)
    errors = sum(record["clock"]["error_ns"] for record in saved)
    assert max(map(true_start, saved)) - min(map(true_start, saved)) <= 4 * errors + 1e6
    assert snapshots(machine) == 0
    for command in ("summary", "stragglers"):
        assert machine.fleetprof(command, machine.logdir).stdout.startswith("rank 2 lost ")
        (delay,) = machine.fleetprof_json(command, machine.logdir)["delays"]
        assert (delay["culprit"]["identity"]["rank"], delay["cause"]["name"]) == (2, "lookup")
        assert (delay["cause"]["usual_ns"] or 0) < 0.2e9 < delay["cause"]["time_ns"]


def test_a_storm_makes_one_run_even_for_two_watchers_and_a_late_trigger_widens_it(machine):
    ranks = start_ranks(machine, 4, "--trigger-before", "20s")
    watchers = [Watcher(machine, "local", watching=4) for _ in range(2)]
    do(SLOW, *ranks[:3])
    for watcher in watchers:
        watcher.await_event("incident")
    do(SLOW, ranks[3])
    for watcher in watchers:
        last = watcher.await_event("update", lambda update: 3 in ranks_that_fired(update))
        assert (last["state"], last["traces"], ranks_that_fired(last)) == ("saved", 4, [0, 1, 2, 3])
    wait_until(lambda: snapshots(machine) == 0, "the snapshots' release")
    for watcher in watchers:
        watcher.finish()
        assert len(watcher.all("incident")) == 1

    (run,) = runs(machine)
    assert {rank: len(slow_lookups(trace)) for rank, trace in traces_by_rank(run).items()} == {0: 1, 1: 1, 2: 1, 3: 1}
    assert len(records(run)) == 4
    assert not list(machine.logdir.glob("fleetprof/claims/*"))
    again = Watcher(machine, "local", watching=4)
    again.finish()
    assert again.all("incident") == [] and runs(machine) == [run]


def test_processes_with_no_job_are_peers_of_their_host_and_suppressed_triggers_are_counted(machine):
    ranks = start_ranks(machine, 2, "--trigger-interval", "1h", job="")
    start_ranks(machine, 1, first=2)
    start_ranks(machine, 1, job="", first=3, env={"FLEETPROF_FLIGHT_RECORDER": "off"})
    watcher = Watcher(machine, "local", watching=4)
    do("fleetprof.trigger('bad \\x1b[0m answer'); time.sleep(0.3); fleetprof.trigger('again')", ranks[0])
    incident = watcher.await_event("incident")
    assert (incident["job"], incident["state"]) == ("", "saved")
    assert [(trigger["kind"], trigger["name"]) for trigger in incident["triggers"]] == [("call", "bad \x1b[0m answer")]
    assert sorted(traces_by_rank(*runs(machine))) == [0, 1]
    watcher.await_status(fired=1, suppressed=1, discarded=0, with_ring=3)


def test_with_nobody_watching_the_last_snapshots_wait_even_when_the_ring_has_moved_on(machine):
    kept, silent = start_ranks(machine, 2, "--flight-recorder", "1MiB", "--trigger-before", "100ms")
    do("ticking = False", kept, silent)
    do("request()", silent)
    for number in range(4):
        do(f"fleetprof.scope('moment {number}').__enter__().__exit__(None, None, None); {SLOW}; time.sleep(0.6)", kept)
        do("request()", silent)
    do("flood()", kept, silent)
    assert "Triggers have left 3 snapshots" in machine.fleetprof("list", "local").stdout

    first = Watcher(machine, "local", "--count", 1)
    first.await_event("incident")
    first.process.wait()
    assert len(runs(machine)) == 1 and snapshots(machine) == 2
    first.await_status(fired=4, discarded=1)
    second = Watcher(machine, "local", "--count", 2)
    second.process.wait()
    assert snapshots(machine) == 0
    for number, run in enumerate(runs(machine), 1):
        trace = traces_by_rank(run)[0]
        assert len(slow_lookups(trace)) == 1 and trace.named(f"moment {number}")
    for incident in first.all("incident") + second.all("incident"):
        assert incident["delays"][0]["cause"]["name"] == "lookup"
    assert len(runs(machine)) == 3


def test_it_reconnects_and_finds_new_processes_with_no_duplicate(machine):
    (rank,) = start_ranks(machine, 1, "--trigger-before", "100ms")
    proxy = Proxy(rank.address)
    watcher = Watcher(machine, proxy.address, "--refresh", "500ms", watching=1)
    do(SLOW, rank)
    watcher.await_event("incident")

    proxy.resets, proxy.cut_after = 10**6, 0
    proxy.cut_all()
    watcher.await_status(watched=0)
    do(f"time.sleep(0.5); {SLOW}", rank)
    proxy.resets, proxy.cut_after = 0, None
    wait_until(lambda: len(watcher.all("incident")) == 2, "the trigger that fired meanwhile")

    (neighbour,) = start_ranks(machine, 1, "--trigger-before", "100ms", first=1, address=rank.address)
    watcher.await_status(watched=2)
    rank.finish()
    watcher.await_status(watched=1, unreachable=0)
    do(f"time.sleep(1); {SLOW}", neighbour)
    wait_until(lambda: len(watcher.all("incident")) == 3, "a trigger of the port's new owner")
    watcher.finish()
    proxy.close()
    assert [ranks_that_fired(incident) for incident in watcher.all("incident")] == [[0], [0], [1]]
    assert len(runs(machine)) == 3 and watcher.all("update") == []


def test_a_frozen_peer_is_noticed_and_is_in_the_manifest_and_its_snapshot_mends_the_run(machine):
    ranks = start_ranks(machine, 3, "--trigger-before", "30s")
    machine.fleetprof("configure", ranks[2].address, "--flight-recorder", "off")
    watcher = Watcher(machine, "local", "--timeout", "3s", "--patience", "1s", watching=3)
    ranks[1].send("request(2)")
    time.sleep(0.3)
    ranks[1].send_signal(signal.SIGSTOP)
    do(SLOW, ranks[0])
    incident = watcher.await_event("incident")
    frozen, off = sorted(incident["problems"])
    assert incident["state"] == "partial"
    assert frozen.startswith("rank 1 on") and "frozen" in frozen
    assert off.startswith("rank 2 on") and "flight recorder" in off
    assert "frozen" in machine.fleetprof("summary", machine.logdir, status=3).stderr
    watcher.await_event("trouble", lambda trouble: "has been silent" in trouble["message"])

    ranks[1].send_signal(signal.SIGCONT)
    update = watcher.await_event("update", lambda update: update["traces"] == 2)
    assert update["problems"] == [off]
    assert len(slow_lookups(traces_by_rank(*runs(machine))[1])) == 1


def test_a_logdir_that_cannot_be_written_leaves_the_snapshots_until_it_can(machine):
    (rank,) = start_ranks(machine, 1)
    (machine.folder / "file").touch()
    assert "file" in machine.fleetprof("watch", "local", "--logdir", "file/logs", status=1).stderr
    machine.logdir.mkdir()
    (machine.logdir / "plugins").touch()
    first = Watcher(machine, "local", watching=1)
    do(SLOW, rank)
    first.await_event("trouble", lambda trouble: "stay with their agents" in trouble["message"])
    first.finish(status=3)
    assert snapshots(machine) == 1

    second = Watcher(machine, "local", "--count", 1)
    second.await_event("trouble")
    (machine.logdir / "plugins").unlink()
    second.finish(interrupt=False)
    assert len(slow_lookups(traces_by_rank(*runs(machine))[0])) == 1 and snapshots(machine) == 0


def test_a_watcher_that_is_killed_while_it_saves_is_followed_by_no_second_run(machine):
    ranks = start_ranks(machine, 2, "--trigger-before", "20s")
    do("flood()", ranks[1])
    first = Watcher(machine, "local", "--bandwidth", "64KiB", watching=2)
    do(SLOW, *ranks)
    wait_until(lambda: records(machine.logdir), "the first trace")
    first.process.kill()
    assert json.loads(next(machine.logdir.glob("fleetprof/incidents/*.json")).read_text())["state"] == "saving"
    assert snapshots(machine) == 2

    Watcher(machine, "local", "--count", 1).finish(interrupt=False)
    assert [len(slow_lookups(trace)) for trace in traces_by_rank(*runs(machine)).values()] == [1, 1]
    assert snapshots(machine) == 0


def test_ctrl_c_saves_what_has_fired_with_its_window_cut_short(machine):
    ranks = start_ranks(machine, 2, "--trigger-after", "5m")
    watcher = Watcher(machine, "local", watching=2)
    do(SLOW, ranks[0])
    watcher.await_event("trigger")
    watcher.finish()
    assert [incident["traces"] for incident in watcher.all("incident")] == [2]
    assert slow_lookups(traces_by_rank(*runs(machine))[0]) and snapshots(machine) == 0


def test_a_hang_names_where_it_is_stuck_and_a_restart_adds_the_ring_of_its_predecessor(machine):
    ranks = start_ranks(machine, 2, "--trigger", "request>1s:open", "--trigger-before", "10s")
    watcher = Watcher(machine, "local", "--refresh", "500ms", watching=2)
    ranks[0].send("request(600)")
    ranks[1].send("with fleetprof.scope('last words'): print('in'); time.sleep(600)")
    ranks[1].expect("in")
    time.sleep(0.3)
    ranks[1].kill()
    incident = watcher.await_event("incident")
    assert incident["delays"][0]["text"] == "rank 0 is stuck in lookup."
    assert [problem.startswith("rank 1 on") and "has ended" in problem for problem in incident["problems"]] == [True]

    start_ranks(machine, 1, first=1, address=ranks[1].address)
    update = watcher.await_event("update")
    assert (update["state"], [trigger["kind"] for trigger in update["triggers"]]) == ("saved", ["hang", "crash"])
    assert [delay["text"] for delay in update["delays"]] == ["rank 1 died in last words.", "rank 0 is stuck in lookup."]
    dead = traces_by_rank(*runs(machine))[1]
    assert (dead.report["stop_reason"], dead.report["identity"]["pid"]) == ("crash", ranks[1].pid)
    assert snapshots(machine) == 0
    machine.fleetprof("summary", machine.logdir)


def test_a_crash_alone_is_an_incident_with_the_same_moment_of_its_peers(machine):
    ranks = start_ranks(machine, 2)
    wait_until(lambda: len(rings(machine)) == 2, "the rings' files")
    time.sleep(0.5)
    ranks[1].kill()
    ranks[1].wait()
    start_ranks(machine, 1, first=1, address=ranks[1].address)
    watcher = Watcher(machine, "local", "--count", 1)
    watcher.finish(interrupt=False)
    traces = traces_by_rank(*runs(machine))
    assert [traces[rank].report["identity"]["pid"] for rank in (0, 1)] == [rank.pid for rank in ranks]
    assert traces[0].named("tick") and traces[1].named("tick")
    assert watcher.all("incident")[0]["delays"][0]["text"].startswith("rank 1 died")
    assert "no process has left a ring" in machine.fleetprof("recover", "--logdir", "other", status=1).stderr


def test_a_trigger_pushes_none_of_many_crashes_out(machine):
    address = free_address()
    dead = start_ranks(machine, 16, address=address)  # As many as leave a ring.
    wait_until(lambda: len(rings(machine)) == len(dead), "the rings' files")
    time.sleep(0.5)
    for rank in dead:
        rank.kill(), rank.wait()
    do(SLOW, *start_ranks(machine, 1, address=address))
    wait_until(lambda: snapshots(machine), "the trigger")
    watcher = Watcher(machine, "local")
    watcher.await_event("incident")
    wait_until(lambda: len(rings(machine)) == 1, "the dead rings to be saved")
    watcher.finish()
    assert {record["report"]["identity"]["pid"] for record in records(machine.logdir)} >= {rank.pid for rank in dead}


class OtherServer(grpc.GenericRpcHandler):
    """Answers one method, and counts the calls of all."""

    def __init__(self, method, reply):
        self.calls = collections.Counter()
        self.method, self.reply = method, reply
        self.server = grpc.server(concurrent.futures.ThreadPoolExecutor(2), [self])
        self.address = f"127.0.0.1:{self.server.add_insecure_port('127.0.0.1:0')}"
        self.server.start()

    def service(self, details):
        method = details.method.rsplit("/", 1)[1]
        self.calls[method] += 1
        return grpc.unary_unary_rpc_method_handler(lambda *_: self.reply) if method == self.method else None


def test_an_old_agent_and_xprofs_server_are_told_of_once(machine):
    old, xprof = OtherServer("GetStatus", b"\x1a\x03key"), OtherServer("Terminate", b"")
    watcher = Watcher(machine, old.address, xprof.address, free_address(), "--refresh", "250ms")
    wait_until(lambda: old.calls["GetStatus"] >= 4, "several looks at the targets")
    watcher.await_status(watched=0, unreachable=3)
    watcher.finish()
    troubles = [trouble["message"] for trouble in watcher.all("trouble")]
    assert [sum(words in trouble for trouble in troubles) for words in ("too old", "XProf's", "listening")] == [1, 1, 1]
    assert (old.calls["Watch"], xprof.calls["Watch"]) == (1, 0)
    for server in (old, xprof):
        server.server.stop(0)


def test_configure_sets_and_shows_rules(machine):
    (rank,) = start_ranks(machine, 1)
    options = [
        "--trigger",
        "f(a, b)>3x",
        "--trigger",
        "lookup>300ms",
        "--trigger-after",
        "0",
        "--overhead-limit",
        "50%",
    ]
    state = machine.fleetprof_json("configure", rank.address, *options, "--trigger-interval", "1h")["processes"][0]
    assert (state["overhead_limit"], state["flight_recorder"]["shed"]) == (0.5, [])
    assert state["triggers"] == {
        "rules": ["f(a, b)>3x", "lookup>300ms"],
        "before_ns": 10**9,
        "after_ns": 0,
        "interval_ns": 3600 * 10**9,
        "fired": 0,
        "suppressed": 0,
        "discarded": 0,
        "kept": 0,
    }
    do(f"{SLOW}; {SLOW}", rank)
    text = wait_until(lambda: (out := machine.fleetprof("configure", "local").stdout).count("1 suppr") and out, "both")
    assert "f(a, b)>3x, lookup>300ms" in text and "1 fired, 1 suppressed. 1 snapshot kept" in text
    assert "within a limit of 50%" in text
    assert "Rules:     none" in machine.fleetprof("configure", "local", "--trigger", "off").stdout


@pytest.mark.parametrize(
    ("arguments", "fault"),
    [
        (["configure", "local", "--trigger", "step"], "--trigger 'step'"),
        (["configure", "local", "--trigger-before", "25h"], "a day at most"),
        (["configure", "local", "--overhead-limit", "lots"], "--overhead-limit"),
        (["watch", "local"], "--logdir"),
        (["watch", "local", "--logdir", "logs", "--count", "0"], "--count 0"),
        (["watch", "local", "--logdir", "logs", "--refresh", "5"], "--refresh 5"),
    ],
)
def test_wrong_usage_names_the_option(machine, arguments, fault):
    assert fault in machine.fleetprof(*arguments, status=2).stderr
