"""`fleetprof summary`, on traces small enough to work out by hand and on real captures."""

import os
import pty
import subprocess

import pytest

from tests.harness.analysis import by_name, summary
from tests.harness.chrome import ChromeTrace, training
from tests.harness.paths import FLEETPROF, PYTHON


def summarize(machine, trace):
    return summary(machine, trace.write(machine.folder / "trace.json"))


def findings(result):
    return {finding["id"]: finding for finding in result["findings"]}


def test_device_time_is_split_and_each_kernel_has_its_operator(machine):
    result = summarize(machine, training())
    (device,) = result["devices"]
    parts = [device[f"{part}_ns"] for part in ("compute", "communication", "hidden_communication", "copies", "idle")]
    assert parts == [3 * 360_000, 3 * 100_000, 3 * 50_000, 3 * 25_000, 2 * 515_000]
    assert device["span_ns"] == 2_485_000
    assert device["launch_delay"] | {"mean_ns": 0} == {
        "count": 12,
        "mean_ns": 0,
        "min_ns": 8000,
        "p50_ns": 33_000,
        "p90_ns": 98_000,
        "p99_ns": 98_000,
        "max_ns": 98_000,
    }
    kernels = {row["name"]: (row["kind"], row["total_ns"], row["launched_by"][:1]) for row in result["kernels"]}
    assert kernels["gemm"] == ("kernel", 900_750, [{"name": "aten::addmm", "time_ns": 900_750}])
    assert kernels["ncclDevKernel_AllReduce"][:2] == ("communication", 450_000)
    host = by_name(result["host"])
    assert (host["aten::linear"]["self_ns"], host["aten::linear"]["total_ns"]) == (3 * 99_500, 600_000)
    assert host["aten::addmm"]["device_ns"] == 900_750


def test_the_text_leads_with_findings(machine):
    text = machine.fleetprof("summary", training(rank=3).write(machine.folder / "t.json")).stdout
    assert text.splitlines()[:4] == [
        "rank 3: 39 events over 3.00 ms",
        "",
        "Findings",
        "  1. GPU 0 is idle for 41% of each step, mostly waiting for launches.",
    ]


def test_idling_between_steps_is_no_cause_of_idling_within_them(machine):
    trace = ChromeTrace()
    for number, start in enumerate((0, 100_000, 200_000)):
        trace.step(number, start, 1000).kernel("unlaunched", start, 100)
        trace.kernel("late", start + 600, 400, launch=start + 590)
    finding = findings(summarize(machine, trace))["device_idle"]
    assert finding["text"] == "GPU 0 is idle for 50% of each step, mostly waiting for launches."
    assert finding["evidence"].startswith("Idle for 1.50 ms of 3.00 ms; 1.50 ms waiting for launches.")


def test_each_reason_for_idling(machine):
    trace = ChromeTrace().step(0, 0, 2000).step(1, 3000, 1000)
    trace.kernel("a", 10, 90, launch=0)
    trace.kernel("queued", 105, 95, launch=3)
    trace.kernel("dependency", 300, 100, launch=6)
    trace.scope("tokenize", 380, 200).kernel("late", 600, 100, launch=590)
    trace.add("cuda_runtime", "cudaStreamSynchronize", 610, 95).kernel("after sync", 1000, 100, launch=990)
    trace.kernel("unlaunched", 1500, 500)
    trace.kernel("next step", 3010, 10, launch=3000)
    (device,) = summarize(machine, trace)["devices"]
    assert device["idle_by_reason_ns"] == {
        "queued": 5000,
        "dependency": 100_000,
        "launch": 210_000,
        "after_sync": 300_000,
        "unknown": 400_000,
        "between_steps": 1_000_000,
    }
    assert device["idle_ns"] == sum(device["idle_by_reason_ns"].values())
    assert device["host_was_in"] == [{"name": "tokenize", "time_ns": 200_000}]


def test_a_slow_step_is_explained(machine):
    trace, start = ChromeTrace(), 0
    for number in range(100):
        wait = 5000 if number == 70 else 100 + number
        trace.step(number, start, wait + 900).scope("read", start, wait).operator("aten::mm", start + wait, 850)
        start += wait + 900
    result = summarize(machine, trace)
    (steps,) = result["steps"]
    assert [steps[f"{key}_ns"] // 1000 for key in ("min", "p50", "p90", "p99", "max")] == [1000, 1049, 1090, 1099, 5900]
    assert steps["slowest"]["number"] == 70
    assert steps["slowest"]["cause"] == {"name": "read", "time_ns": 4_851_000}
    assert findings(result)["slow_step"]["text"].endswith("5.6 times as long as a usual one, mostly in read.")
    assert findings(result)["top_host_range"]["text"].startswith("aten::mm is the heaviest call")


def test_recursion_and_overlapping_children_are_counted_once(machine):
    trace = ChromeTrace().scope("f", 0, 100).scope("f", 10, 50).scope("g", 40, 40)
    host = by_name(summarize(machine, trace)["host"])
    assert (host["f"]["calls"], host["f"]["total_ns"], host["f"]["self_ns"]) == (2, 100_000, 80_000)


def test_an_empty_trace_says_so(machine):
    assert list(findings(summarize(machine, ChromeTrace()))) == ["empty"]


def test_names_cannot_drive_the_terminal(machine):
    path = ChromeTrace().scope("a\x1b[2J\nb\x9b", 0, 5).write(machine.folder / "t.json")
    text = machine.fleetprof("summary", path).stdout
    assert "a\\x1b[2J\\x0ab\\u009b" in text
    assert "\x1b" not in text


def test_a_run_lists_its_ranks_and_one_can_be_chosen(machine):
    for rank in (10, 2, 0):
        training(rank, steps=2 + rank).write(machine.folder / f"run/w{rank}.json")
    assert [p["name"] for p in machine.fleetprof_json("summary", "run")["processes"]] == ["rank 0", "rank 2", "rank 10"]
    assert "rank 10: 156 events" in machine.fleetprof("summary", "run").stdout
    assert machine.fleetprof("summary", "run", "--rank", 2).stdout.startswith("rank 2: 52 events")
    assert "has no trace of rank 5" in machine.fleetprof("summary", "run", "--rank", 5, status=1).stderr


@pytest.mark.parametrize("option", [("--top", "many"), ("--top=-1",), ("--rank", "first")])
def test_wrong_usage(machine, option):
    assert "takes a whole number" in machine.fleetprof("summary", ".", *option, status=2).stderr


def test_progress_shows_on_a_terminal(machine):
    reader, writer = pty.openpty()
    subprocess.run([FLEETPROF, "summary", training().write(machine.folder / "t.json")], stderr=writer, check=True)
    os.close(writer)
    shown = os.read(reader, 4096)
    os.close(reader)
    assert b"% of t.json" in shown


def test_a_capture_of_pytorch_and_its_own_profile_agree(machine):
    program = """
        import fleetprof, torch
        model = torch.nn.Linear(64, 64)
        optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
        with torch.profiler.profile() as theirs, fleetprof.profile("logs", sources=["torch", "python"]):
            for _ in range(6):
                model(torch.ones(8, 64)).sum().backward()
                optimizer.step()
        theirs.export_chrome_trace("theirs.json")
    """
    machine.run(PYTHON, machine.script(program))
    ours, theirs = summary(machine, "logs"), summary(machine, "theirs.json")

    def calls(result):
        return {row["name"]: row["calls"] for row in result["host"] if row["name"].startswith("aten::")}

    assert calls(ours) == calls(theirs)
    assert by_name(ours["host"])["aten::addmm"].items() >= {"kind": "operator", "calls": 6}.items()
    assert any(row["kind"] == "python" and row["name"].startswith("Linear.forward") for row in ours["host"])
    assert ours["steps_inferred_from"] == "optimizer"
    assert by_name(ours["steps"])["Training step (inferred)"]["count"] == 5
    assert ours["losses"] == []


def test_what_the_agent_dropped_comes_first(machine):
    program = """
        import fleetprof
        for _ in range(400_000):
            with fleetprof.scope("work"):
                pass
    """
    machine.fleetprof("run", "--output", "logs", "--buffer", "1MiB", "--", PYTHON, machine.script(program))
    result = summary(machine, "logs")
    kept = by_name(result["host"])["work"]["calls"]
    assert result["findings"][0]["id"] == "events_lost"
    assert result["findings"][0]["evidence"].startswith(f"{400_000 - kept:,} events lost")
