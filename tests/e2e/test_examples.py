"""`./dev demo` and the examples work as the documentation shows them."""

import json
import os
import pty
import re
import signal
import subprocess
import urllib.request

from tests.harness.paths import AGENT, CC, DIST, PREBUILT, ROOT
from tests.harness.traces import Trace, only_trace, trace_files


def test_the_demo_says_where_the_time_went_and_leaves_nothing_running(machine):
    output = machine.run(ROOT / "dev", "demo", "logs", env=PREBUILT).stdout
    assert "answered" in output and "failed" not in output
    assert "correct_spelling" in output.split("$ fleetprof summary")[1]
    assert f"The trace is in {machine.logdir}." in output
    assert re.search(r"rank 2 \(.*\) is a straggler", output)
    assert machine.fleetprof_json("list")["processes"] == []

    traces = {trace.steps[0].name: trace for trace in map(Trace, trace_files(machine.logdir))}
    assert {event.plane for event in traces["frame"].named("find_edges")} == {"/device:GPU:0"}
    assert "blur is the heaviest kernel" in output
    trace = traces["request"]
    assert {event.stats["word"] for event in trace.named("correct_spelling")} >= {"colected", "conection"}
    sent = {event.stats["_p"] for event in trace.named("enqueue")}
    assert sent & {event.stats["_c"] for event in trace.named("dequeue")}
    assert trace.named("queued_requests")


def test_on_a_terminal_the_demo_ends_in_the_hub(machine):
    env = machine.env | PREBUILT
    ours, theirs = pty.openpty()
    options = {"env": env | {"XDG_CACHE_HOME": str(machine.folder)}, "cwd": machine.folder, "process_group": 0}
    with subprocess.Popen([ROOT / "dev", "demo"], stdout=theirs, **options) as demo, open(ours) as terminal:
        os.close(theirs)
        try:
            url = next(line.split()[-1] for line in terminal if line.startswith("The hub is at"))

            def get(path):
                return json.load(urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url + path))

            assert [process["state"] for process in get("api/fleet")["processes"]] == ["idle"] * 5
            (run,) = get("api/runs")["runs"]
            finding = get(f"api/runs/{run['name']}/overview")["findings"][0]
            assert finding["text"].startswith("rank 2 is a straggler") and finding["where"]["name"] == "blur"
        finally:
            os.killpg(demo.pid, signal.SIGINT)
    assert machine.fleetprof_json("list")["processes"] == []


def test_the_c_example_builds_against_dist_and_profiles_itself(machine):
    linking = f"-L{AGENT.parent}", "-lfleetprof", f"-Wl,-rpath,{AGENT.parent}"
    machine.run(CC, "-std=c11", "-O2", f"-I{DIST}/include", ROOT / "examples/heat.c", *linking, "-o", "heat")
    assert machine.run("./heat", "logs").stdout.startswith("Saved ")
    trace = only_trace(machine.logdir)
    assert [step.stats["step_num"] for step in trace.steps] == list(range(100, 150))
    assert [event.stats for event in trace.named("diffuse")] == [{"cells": 65536, "stencil": "five-point"}] * 50
    assert "cannot save the profile" in machine.run("./heat", "heat/logs", status=1).stderr
