"""Triggers and the overhead limit, in one process. test_watch.py has what a watcher makes of them."""

import time

import pytest

from tests.harness.cuda import stand_ins
from tests.harness.machine import wait_until
from tests.harness.paths import PYTHON
from tests.harness.rings import last, serve
from tests.harness.traces import only_trace

_logdirs = (f"logs{number}" for number in range(10_000))


def until(machine, host, condition, what, time="1m"):
    """The first window from the ring that meets the condition."""
    return wait_until(lambda: condition(trace := last(machine, host.address, time, next(_logdirs))) and trace, what)


def fired(machine, host, count=1):
    return until(machine, host, lambda trace: len(trace.report["triggers"]) >= count, "a trigger")


def shed(trace):
    return [event for event in trace.events if event.name.startswith("fleetprof shed ")]


def test_a_slow_range_a_hang_and_a_call_each_point_at_their_event(machine):
    rules = "--trigger", "slow>300ms", "--trigger", "stuck*>200ms:open,never>1h"
    host = serve(machine, "4MiB", *rules, "--trigger-interval", "0s", "--trigger-after", "0s")
    host.do("with fleetprof.async_scope('slow'): time.sleep(0.35)")
    fired(machine, host, 1)
    host.do("stuck = begin('stuck here')")
    fired(machine, host, 2)
    host.do("fleetprof.trigger('NaN in <loss> \\udc80', step=7)")
    trace = fired(machine, host, 3)
    slow, hang, call = triggers = trace.report["triggers"]
    assert [(each["kind"], each["rule"], each["name"], each["thread_id"]) for each in triggers] == [
        ("slow", "slow>300ms", "slow", host.pid),
        ("hang", "stuck*>200ms:open", "stuck here", host.pid),
        ("call", "", "NaN in <loss> \\udc80", host.pid),
    ]
    assert (slow["limit_ns"], slow["from_unix_ns"]) == (300e6, slow["start_unix_ns"] - 5 * 10**9)
    assert slow["end_unix_ns"] - slow["start_unix_ns"] >= 349e6 and hang["end_unix_ns"] - hang["start_unix_ns"] >= 199e6
    assert trace.named(call["name"])[0].stats == {"step": 7}
    assert host.errors() == ""


def test_inferred_steps_are_held_to_their_median(machine):
    host = serve(machine, "4MiB", "--trigger", "step>3x+500ms")
    host.do("import torch; Net = type('Net', (torch.nn.Module,), {'forward': lambda self, pause: time.sleep(pause)})")
    until(machine, host, lambda trace: host.do("Net()(0)") and trace.steps, "a step")
    host.do("[Net()(0.005) for _ in range(20)]; Net()(1)")
    (trigger,) = fired(machine, host).report["triggers"]
    assert (trigger["name"], trigger["rule"]) == ("Net", "step>3x+500ms")
    assert trigger["median_ns"] >= 5e6 and trigger["limit_ns"] == 3 * trigger["median_ns"] + 500e6


def test_a_call_works_in_a_ring_without_annotations_and_does_nothing_without_a_ring(machine):
    for host, count in ((serve(machine, "1MiB", "--sources", "torch"), 1), (serve(machine, None), 0)):
        host.do("fleetprof.trigger('why')")
        machine.fleetprof("configure", host.address, *([] if count else ["--flight-recorder", "1MiB"]))
        assert [each["name"] for each in fired(machine, host, count).report["triggers"]] == ["why"] * count


@pytest.mark.parametrize("ending", ["fleetprof.trigger('fatal')", "with fleetprof.scope('fatal'): time.sleep(0.06)"])
def test_a_program_that_exits_on_its_first_trigger_leaves_its_ring(machine, ending):
    options = "--flight-recorder", "4MiB", "--trigger", "fatal>50ms"
    machine.fleetprof("run", *options, "--", PYTHON, "-c", f"import fleetprof, time\n{ending}")
    assert "\n\nSaved in " in machine.fleetprof("recover", "--logdir", "logs").stdout
    assert [event.name for event in only_trace(machine.logdir).events] == ["fatal"]


def test_operators_are_shed_first_and_the_trace_says_when(machine):
    host = serve(machine, "16MiB", limit="0.2%")
    host.do("import torch; one = torch.ones(1)")
    step = "with torch.profiler.record_function('step'): [one + one for _ in range(2000)]"
    trace = until(machine, host, lambda trace: [host.do(step) for _ in range(20)] and shed(trace), "shedding")
    (mark,) = shed(trace)
    assert mark.name == "fleetprof shed torch operators" and mark.stats["overhead"] > mark.stats["limit"] == 0.002
    assert trace.source("torch")["dropped"] is None and trace.source("annotations")["dropped"] == 0
    assert any("shed torch operators for" in warning for warning in trace.warnings)

    # A capture has everything meanwhile, and so has the ring once the limit goes.
    machine.fleetprof("start", host.address)
    host.do(step)
    machine.fleetprof("stop", host.address)
    machine.fleetprof("collect", host.address, "--logdir", "ordinary")
    assert len(only_trace(machine.folder / "ordinary").named("aten::add")) == 2000

    def newest_step_has_operators(trace):
        host.do(step)
        steps, operators = trace.named("step"), trace.named("aten::add")
        return steps and [bool(operators) and operators[-1].start_ps >= steps[-1].start_ps]

    until(machine, host, lambda trace: newest_step_has_operators(trace) == [False], "operators to go again", "5s")
    machine.fleetprof("configure", host.address, "--overhead-limit", "off")
    trace = until(machine, host, lambda trace: newest_step_has_operators(trace) == [True], "operators to return", "5s")
    assert "unfinished" not in shed(last(machine, host.address))[-1].stats


def test_a_program_that_does_nothing_but_annotate_is_spared_and_its_crash_says_so(machine):
    host = serve(machine, limit="2%")
    host.do("while fleetprof.recording(): [fleetprof.instant('noise') for _ in range(100_000)]")
    time.sleep(1.5)  # The file's description is a second old at most.
    host.do("fleetprof.trigger('still heard')")
    assert fired(machine, host).report["triggers"][0]["name"] == "still heard"
    host.kill(), host.wait()
    (recovered,) = machine.fleetprof_json("recover", "--logdir", "recovered")["processes"]
    assert recovered["open"] == ["fleetprof shed annotations"]
    assert "shed annotations at times" in recovered["report"]["warnings"][0]


def test_a_device_loses_its_calls_and_then_its_tracer(machine):
    host = serve(machine, "16MiB", limit="0.0001%", env=stand_ins(13) | {"FLEETPROF_SOURCES": "cuda"})
    host.do("from tests.cuda import gpu; gpu.init(); gpu.wait_for('subscribed', 1)")
    launch = "[gpu.launch('kernel') for _ in range(1000)]"
    trace = until(machine, host, lambda trace: host.do(launch) and len(shed(trace)) == 2, "shedding")
    assert [event.name for event in shed(trace)] == ["fleetprof shed cupti calls", "fleetprof shed cupti"]
    host.do("gpu.wait_for('subscribed', 0)")
    assert last(machine, host.address).source("cupti")["dropped"] is None
    machine.fleetprof("configure", host.address, "--overhead-limit", "off")
    host.do("gpu.wait_for('subscribed', 1); time.sleep(0.2); gpu.launch('again')")
    assert last(machine, host.address, logdir="again").named("again")
