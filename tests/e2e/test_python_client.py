"""fleetprof.capture and its companions, from a script."""

import os
import signal

import pytest

from tests.harness.fleet import start_workers
from tests.harness.machine import free_address, wait_until
from tests.harness.paths import PYTHON
from tests.harness.traces import only_trace

OLDEST_PYTHON = os.environ["FLEETPROF_PYTHONS"].split(":")[0]


@pytest.mark.parametrize("python", [PYTHON, OLDEST_PYTHON], ids=["newest", "oldest"])
def test_a_script_captures_a_fleet_and_hears_of_each_failure(machine, python):
    address = free_address()
    start_workers(machine, *((address, {"RANK": str(n), "FLEETPROF_LABELS": "team=-a b"}) for n in range(3)))
    script = """
        import datetime, os, pathlib, sys, warnings
        import fleetprof

        assert "subprocess" not in sys.modules
        address, dead = sys.argv[1:]
        assert [process.identity.rank for process in fleetprof.processes(address, ranks=range(1, 3))] == [1, 2]

        with warnings.catch_warnings(record=True) as heard:
            run = fleetprof.capture(
                [address, dead], pathlib.Path("-logs"), duration=datetime.timedelta(milliseconds=200),
                labels={"team": "-a b"}, ranks=[0, 2], sources=["annotations"], buffer_bytes=1 << 21, force=False,
            )
        assert [result.outcome for result in run.results] == ["saved", "saved", "failed"]
        assert heard[0].category is fleetprof.CaptureWarning and dead in str(heard[0].message)
        assert run.failed[0].target == dead and "nothing is listening" in run.failed[0].error
        first = run.results[0]
        assert first.events > 0 and first.lost == 0 and first.clock.error_ns > 0
        assert first.details["report"]["buffer_bytes"] == 1 << 21
        assert len(run.files) == 2 and all(os.path.samefile(os.path.dirname(f), run.location) for f in run.files)

        def error(function, *arguments, **options):
            try:
                function(*arguments, **options)
            except Exception as caught:
                return caught

        assert error(fleetprof.capture, dead, "logs", steps=1).run.failed[0].target == dead
        assert "there is no session" in str(error(fleetprof.collect, address, "logs"))
        assert isinstance(error(fleetprof.capture, address, "/proc/logs", steps=1), fleetprof.CaptureError)
        assert isinstance(error(fleetprof.capture, address, "logs", duration=-1), fleetprof.OptionError)
        assert "is not a target" in str(error(fleetprof.capture, "--logdir=x", "logs", steps=1))
        assert isinstance(error(fleetprof.capture, address, "logs", duraton=1), TypeError)
    """
    assert machine.run(python, machine.script(script), address, free_address()).stderr == ""


def test_an_interrupt_stops_early_and_returns_the_run(machine):
    (worker,) = start_workers(machine, (free_address(), {}))
    source = f"import fleetprof; print(fleetprof.capture({worker.address!r}, 'logs', duration='9m').results[0].outcome)"
    script = machine.spawn(PYTHON, "-c", source)
    wait_until(lambda: "recording" in machine.fleetprof("list", worker.address).stdout, "the window")
    script.send_signal(signal.SIGINT)
    assert script.finish() in ("saved\n", "empty\n")
    assert only_trace(machine.logdir).report["stop_reason"] == "request"
