"""The real XProf opens our files. test_main_job.py has it show PyTorch's operators."""

import pytest

from tests.harness import xprof
from tests.harness.puppet import Puppet
from tests.harness.traces import Trace


def test_the_viewer_has_our_times_and_the_overview_our_steps(machine):
    puppet = Puppet(machine)
    puppet.record("steps", 4)
    (file,) = puppet.collect()["files"]
    trace = Trace(file)
    viewer, streamed, overview = xprof.convert(
        machine, (file, "trace_viewer"), (file, "trace_viewer@"), (file, "overview_page")
    )
    for data in (viewer, streamed):
        bars = [bar for bar in xprof.slices(data) if bar.name == "decode"]
        events = trace.named("decode")
        assert [bar.start_us for bar in bars] == pytest.approx([event.start_ps / 1e6 for event in events])
        assert [bar.duration_us for bar in bars] == pytest.approx([event.duration_ps / 1e6 for event in events])
        assert {f"batch {number}" for number in range(4)} <= {bar.name for bar in xprof.slices(data)}
    steps = xprof.step_table(overview)
    assert len(steps["rows"]) == 4
    assert float(steps["p"]["steptime_ms_average"]) == pytest.approx(trace.report["steps"]["mean_ns"] / 1e6, abs=0.1)


def test_names_that_are_huge_or_not_utf8_still_open(machine):
    shown = {
        b"x" * (3 << 20): "x" * 4096,
        b"a" + "é".encode() * 3000: "a" + "é" * 2047 + "\ufffd",
        b"bad\xff\xc0\xaf": "bad\ufffd\ufffd\ufffd",
        b'"quoted" <b> \\ \n': '"quoted" <b> \\ \n',
        b"name#key=value#": "name#key=value#",
        "推理 🙂".encode(): "推理 🙂",
    }
    puppet = Puppet(machine)
    machine.fleetprof("start", puppet.address)
    for text in shown:
        puppet.do("use_hex_text", text.hex())
    machine.fleetprof("stop", puppet.address)
    (file,) = puppet.collect()["files"]
    assert Trace(file).source("annotations")["truncated"] == 6
    tools = "trace_viewer", "trace_viewer@", "overview_page", "framework_op_stats"
    viewer, streamed, overview, _ = xprof.convert(machine, *((file, tool) for tool in tools))
    for data in (viewer, streamed):
        assert set(shown.values()) <= {bar.name for bar in xprof.slices(data)}
    assert xprof.step_table(overview)["rows"]


def test_each_part_opens(machine):
    puppet = Puppet(machine)
    puppet.record("scopes", 70_000)
    files = puppet.collect("--part-size", "1MiB")["files"]
    assert len(files) > 1
    parts = xprof.convert(machine, *((file, "trace_viewer") for file in files))
    assert [int(bar.args["i"]) for part in parts for bar in xprof.slices(part)] == list(range(70_000))


def test_the_overview_tells_of_dropped_events(machine):
    puppet = Puppet(machine)
    puppet.record("scopes", 100_000, "--buffer", "1MiB")
    process = puppet.collect()
    (overview,) = xprof.convert(machine, (process["files"][0], "overview_page"))
    messages = [row.get("message") for table in overview if table.get("cols") for row in xprof.rows(table)]
    assert process["warnings"] and set(process["warnings"]) <= set(messages)
