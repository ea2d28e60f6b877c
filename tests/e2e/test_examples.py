"""`./dev demo` and the examples work as the documentation shows them."""

from tests.harness.paths import AGENT, BUILD_ENV, CC, DIST, ROOT
from tests.harness.traces import Trace, only_trace, trace_files


def test_the_demo_says_where_the_time_went_and_leaves_nothing_running(machine):
    cache = {"FLEETPROF_CACHE": str(BUILD_ENV.parents[1])}
    output = machine.run(ROOT / "dev", "demo", "logs", env={"FLEETPROF_DEMO_PREBUILT": "1", **cache}).stdout
    assert "answered" in output and "failed" not in output
    assert "correct_spelling" in output.split("$ fleetprof summary")[1]
    assert f"The trace is in {machine.logdir}." in output
    assert machine.fleetprof_json("list")["processes"] == []

    traces = {trace.steps[0].name: trace for trace in map(Trace, trace_files(machine.logdir))}
    assert {event.plane for event in traces["frame"].named("find_edges")} == {"/device:GPU:0"}
    assert "blur is the heaviest kernel" in output
    trace = traces["request"]
    assert {event.stats["word"] for event in trace.named("correct_spelling")} >= {"colected", "conection"}
    sent = {event.stats["_p"] for event in trace.named("enqueue")}
    assert sent & {event.stats["_c"] for event in trace.named("dequeue")}
    assert trace.named("queued_requests")


def test_the_c_example_builds_against_dist_and_profiles_itself(machine):
    linking = f"-L{AGENT.parent}", "-lfleetprof", f"-Wl,-rpath,{AGENT.parent}"
    machine.run(CC, "-std=c11", "-O2", f"-I{DIST}/include", ROOT / "examples/heat.c", *linking, "-o", "heat")
    assert machine.run("./heat", "logs").stdout.startswith("Saved ")
    trace = only_trace(machine.logdir)
    assert [step.stats["step_num"] for step in trace.steps] == list(range(100, 150))
    assert [event.stats for event in trace.named("diffuse")] == [{"cells": 65536, "stencil": "five-point"}] * 50
    assert "cannot save the profile" in machine.run("./heat", "heat/logs", status=1).stderr
