"""examples/rare_stall.py: a delay that happens once, in a real job, is caught and explained with no human action.

On a loaded machine the scheduler alone stalls steps for longer than the example does, and no rule can tell those apart.
So the job gets priority where that is allowed. If it is stalled all the same, the ranks' own timers must vouch for each
further run, and a trial in which that happened right beside the planted stall is begun again.
"""

import collections
import os
import re
import shutil
import signal
import threading
import time

import pytest

from tests.harness.machine import free_address, wait_until
from tests.harness.paths import FLEETPROF, PYTHON, ROOT
from tests.harness.traces import Trace, trace_files
from tests.harness.watch import Watcher, runs, traces_by_rank

OPERATOR = "store::read_features"
SECONDS = 60

Line = collections.namedtuple("Line", "rank pid unix_ns text")


class Job:
    def __init__(self, machine):
        recorder = "--flight-recorder", "64MiB", "--trigger", "step>1x+120ms", "--trigger-interval", "1s"
        torchrun = PYTHON, "-m", "torch.distributed.run", "--nproc-per-node", 4, "--master-addr", "127.0.0.1"
        example = "--master-port", free_address().split(":")[1], ROOT / "examples/rare_stall.py", "--seconds", 600
        command = "nice", "-n", "-15", FLEETPROF, "run", *recorder, "--", *torchrun, *example
        self.process = machine.spawn(*command, env={"GLOO_SOCKET_IFNAME": "lo"})
        self.said = []
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self):
        for line in self.process.stdout:
            rank, pid, when, text = re.fullmatch(r"rank (\d) pid (\d+) at ([\d.]+): (.*)\n", line).groups()
            self.said.append(Line(int(rank), int(pid), float(when) * 1e9, text))

    def await_stall(self):
        def stalled():
            assert self.process.poll() is None, self.process.errors()
            return next((line for line in self.said if line.text == "stalled"), None)

        return wait_until(stalled, "the stall", timeout=400)

    def other_late_steps(self, stall):
        """When they ended."""
        late = (line.unix_ns for line in self.said if line.text.endswith("late"))
        return [when for when in late if abs(when - stall.unix_ns) > 0.1e9]

    def end(self):
        self.process.terminate()  # The ranks are in process groups of their own, and torchrun ends them.
        self.process.wait()


def unix_ns(trace, picoseconds):
    return trace.plane_stats["Task Environment"]["profile_start_time"] + picoseconds // 1000


def holds(trigger, moment):
    return trigger["start_unix_ns"] < moment < trigger["end_unix_ns"]


def check_the_runs(machine, watcher, stall, late):
    moment = stall.unix_ns - 0.1e9
    incidents = {event["run"]: event for event in watcher.events if event["event"] in ("incident", "update")}
    assert sorted(incidents) == [run.name for run in runs(machine)]
    (incident,) = (one for one in incidents.values() if any(holds(trigger, moment) for trigger in one["triggers"]))
    for other in incidents.values():
        assert other is incident or any(other["from_unix_ns"] < when < other["until_unix_ns"] for when in late), other
    print(f"{len(incidents)} runs, and {len(late)} reports of late steps that were not planted")

    assert incident["state"] == "saved", incident
    traces = traces_by_rank(machine.logdir / "plugins/profile" / incident["run"])
    assert sorted(traces) == [0, 1, 2, 3]
    for rank, trace in traces.items():
        around = [e.name for e in trace.events if unix_ns(trace, e.start_ps) < moment < unix_ns(trace, e.end_ps)]
        assert (OPERATOR if rank == stall.rank else "gloo:all_reduce") in around, (rank, around)
    for delays in (incident["delays"], machine.fleetprof_json("stragglers", incident["path"])["delays"]):
        (delay,) = (one for one in delays if holds(one["trigger"], moment))
        assert delay["text"].startswith(f"rank {stall.rank} caused the delay") and OPERATOR in delay["text"], delay
        assert "3 peers waited for it in gloo:all_reduce" in delay["evidence"]
        assert delay["cause"]["time_ns"] - delay["cause"]["usual_ns"] > 0.18e9


def check_the_last_second(machine, victim, killed_at):
    machine.fleetprof("recover", "--logdir", "crash", "--last", "1s")
    traces = map(Trace, trace_files(machine.folder / "crash"))
    (last,) = (trace for trace in traces if trace.report["identity"]["pid"] == victim.pid)
    assert (last.report["identity"]["rank"], last.report["stop_reason"]) == (victim.rank, "crash")
    assert last.named(OPERATOR) and last.named("gloo:all_reduce") and last.named("aten::addmm")
    assert unix_ns(last, min(event.start_ps for event in last.events)) < killed_at - 0.8e9
    assert unix_ns(last, max(event.end_ps for event in last.events)) > killed_at - 0.5e9


def trial(machine):
    """False if the machine spoilt it."""
    watcher, job = Watcher(machine, "local"), Job(machine)
    try:
        stall = job.await_stall()
        time.sleep(3)
        if any(-2e9 < when - stall.unix_ns < 0.6e9 for when in job.other_late_steps(stall)):
            watcher.finish()
            return False
        time.sleep(max(job.said[0].unix_ns / 1e9 + SECONDS - time.time(), 0))
        watcher.await_event("trigger", lambda trigger: holds(trigger, stall.unix_ns - 0.1e9))
        watcher.finish()
        victim, killed_at = job.said[0], time.time_ns()
        os.kill(victim.pid, signal.SIGKILL)
        job.process.wait(timeout=120)
    finally:
        job.end()
    check_the_runs(machine, watcher, stall, job.other_late_steps(stall))
    check_the_last_second(machine, victim, killed_at)
    return True


@pytest.mark.timeout(900)
def test_one_stall_in_a_minute_makes_one_run_that_names_it_and_a_killed_rank_leaves_its_last_second(machine):
    for _ in range(4):
        if trial(machine):
            return
        shutil.rmtree(machine.logdir)
        shutil.rmtree(machine.runtime / "rings")
    raise AssertionError("each time, the machine stalled a step right beside the planted stall")
