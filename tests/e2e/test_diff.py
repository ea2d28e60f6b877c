"""`fleetprof diff`. trace/analysis/compare_test.cc measures its error rates."""

import random

import pytest

from tests.harness.analysis import by_name
from tests.harness.chrome import ChromeTrace

USUAL = {"aten::mm": 600, "aten::add": 300, "aten::relu": 100}


def write(machine, name, seed, times=USUAL, count=40, steps=True, first_step_extra=0):
    noise, trace, now = random.Random(seed), ChromeTrace(), 0
    for number in range(count):
        start = now
        for operator, time in times.items():
            duration = round(time * noise.uniform(0.9, 1.1)) + (first_step_extra if now == 0 else 0)
            trace.operator(operator, now, duration)
            now += duration
        if steps:
            trace.step(number, start, now - start)
    return trace.write(machine.folder / name)


def real_changes(result):
    return [(change["name"], change["verdict"]) for change in result["changes"] if change["verdict"] != "noise"]


def test_changes_are_ranked_by_their_effect_on_a_step(machine):
    write(machine, "a.json", 1)
    write(machine, "b.json", 2, {"aten::mm": 600, "aten::add": 500, "aten::gelu": 150}, count=90)
    result = machine.fleetprof_json("diff", "a.json", "b.json")
    assert real_changes(result) == [("aten::add", "slower"), ("aten::gelu", "slower"), ("aten::relu", "faster")]
    assert by_name(result["changes"])["aten::add"]["effect_ns"] == pytest.approx(200_000, rel=0.05)
    assert (result["per"], result["steps_before"], result["steps_after"]) == ("step", 40, 90)
    text = machine.fleetprof("diff", "a.json", "b.json").stdout
    assert text.startswith("A step takes 25% longer")
    assert "0 -> 1  new" in text
    assert "1 -> 0  gone" in text


def test_noise_is_no_change(machine):
    write(machine, "a.json", 1)
    write(machine, "b.json", 2)
    result = machine.fleetprof_json("diff", "a.json", "b.json", "--fail-above", "0%")
    assert (result["whole"]["verdict"], real_changes(result), result["failed"]) == ("noise", [], False)


def test_a_threshold_fails_a_job(machine):
    write(machine, "a.json", 1)
    write(machine, "b.json", 2, USUAL | {"aten::add": 400})
    failure = machine.fleetprof("diff", "a.json", "b.json", "--fail-above", "5%", status=1)
    assert "--fail-above allows 5.0%" in failure.stderr
    machine.fleetprof("diff", "a.json", "b.json", "--fail-above", "15")
    machine.fleetprof("diff", "b.json", "a.json", "--fail-above", "5%")
    assert "such as 5%" in machine.fleetprof("diff", "a.json", "b.json", "--fail-above", "0.05", status=2).stderr


def test_a_slow_first_step_hides_nothing(machine):
    write(machine, "a.json", 1, first_step_extra=50_000)
    write(machine, "b.json", 2, USUAL | {"aten::mm": 800}, first_step_extra=40_000)
    result = machine.fleetprof_json("diff", "a.json", "b.json")
    assert real_changes(result) == [("aten::mm", "slower")]
    assert result["whole"]["trimmed"]


@pytest.mark.parametrize("count", [1, 2])
def test_few_steps_cannot_rule_out_a_regression(machine, count):
    write(machine, "a.json", 1, count=count)
    write(machine, "b.json", 2, USUAL | {"aten::mm": 750}, count=count)
    result = machine.fleetprof_json("diff", "a.json", "b.json", "--fail-above", "5%", status=1)
    assert result["whole"]["verdict"] == "uncertain"


def test_without_steps_like_calls_are_compared(machine):
    write(machine, "a.json", 1, steps=False)
    write(machine, "longer.json", 2, count=400, steps=False)
    write(machine, "slower.json", 3, USUAL | {"aten::relu": 200}, count=400, steps=False)
    assert machine.fleetprof_json("diff", "a.json", "longer.json")["whole"]["verdict"] == "noise"
    assert real_changes(machine.fleetprof_json("diff", "a.json", "slower.json")) == [("aten::relu", "slower")]
    whole = machine.fleetprof_json("diff", "a.json", "longer.json", "--per", "trace")["whole"]
    assert whole["after_ns"] / whole["before_ns"] == pytest.approx(10, rel=0.02)
    assert "first trace has no steps" in machine.fleetprof("diff", "a.json", "a.json", "--per", "step", status=1).stderr


def test_runs_of_different_sizes(machine):
    for rank in range(2):
        write(machine, f"before/{rank}.json", rank)
    for rank in range(4):
        write(machine, f"after/{rank}.json", 10 + rank, USUAL | {"aten::relu": 200})
    (change, *_) = machine.fleetprof_json("diff", "before", "after")["changes"]
    assert (change["name"], change["calls_after"]) == ("aten::relu", 1)
    assert change["effect_ns"] == pytest.approx(100_000, rel=0.05)
