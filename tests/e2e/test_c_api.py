"""fleetprof.h, in programs that link the agent."""

import re
import shutil
from pathlib import Path

import pytest

from tests.harness.hosts import compiled
from tests.harness.paths import AGENT, BUILD_ENV, DIST, PYTHON
from tests.harness.traces import only_trace, trace_files


@pytest.mark.parametrize("monotonic", ["0", "1"])
def test_a_c_program_records_and_saves_itself(machine, monotonic):
    result = machine.run(compiled("c_api.c"), machine.logdir, env={"FLEETPROF_MONOTONIC_CLOCK": monotonic})
    assert result.stderr == ""
    assert Path(result.stdout.strip()) == trace_files(machine.logdir)[0].parent
    trace = only_trace(machine.logdir)
    assert trace.named("typed")[0].stats == {"int": -1, "uint": 2**64 - 1, "double": 0.25, "string": "café"}
    (step,) = trace.steps
    assert step.stats["step_num"] == 7
    assert step.start_ps < trace.named("plain")[0].start_ps < trace.named("request")[0].end_ps < step.end_ps
    tail, head = sorted(trace.named("hand-off"), key=lambda event: event.start_ps)
    assert tail.stats["_p"] == head.stats["_c"] == 42 and tail.line != head.line
    assert trace.named("depth")[0].stats == {"value": 3}
    assert trace.named("trigger")[0].duration_ps == 0
    assert trace.named("open at stop")[0].stats == {"unfinished": 1}
    counts = trace.source("annotations")
    assert (counts["delivered"], counts["rejected"], counts["unfinished"]) == (len(trace.events), 3, 1)
    assert trace.report["identity"]["labels"] == {"model": "tiny"}


def test_the_cpp_forms(machine):
    machine.run(compiled("cpp_api.cc"), "forms", env={"FLEETPROF_OUTPUT": "logs"})
    trace = only_trace(machine.logdir)
    names = ["depth", "exit handler", "instant", "request", "step", "trigger", "typed", "worker"]
    assert sorted(event.name for event in trace.events) == names
    assert trace.named("typed")[0].stats == {"batch": 8, "model": "tiny", "warm": 1, "load": 0.5}
    assert trace.named("request")[0].end_ps >= trace.named("worker")[0].end_ps


def test_a_thousand_threads_lose_nothing_even_in_a_small_buffer(machine):
    machine.run(compiled("cpp_api.cc"), "threads", env={"FLEETPROF_OUTPUT": "logs", "FLEETPROF_BUFFER": "2MiB"})
    trace = only_trace(machine.logdir)
    assert len(trace.named("task")) == 10_000
    assert len({event.line for event in trace.events}) == 1000


def test_the_library_needs_only_glibc_and_exports_only_its_api(machine):
    readelf = BUILD_ENV / "bin/readelf"
    needed = re.findall(r"NEEDED.*\[(.*)\]", machine.run(readelf, "-d", AGENT).stdout)
    assert needed and all(re.match(r"lib(c|dl|pthread|rt)\.so|ld-linux", name) for name in needed), needed
    symbols = machine.run(BUILD_ENV / "bin/nm", "-D", "--defined-only", "--format=just-symbols", AGENT).stdout.split()
    header = (DIST / "include/fleetprof/fleetprof.h").read_text()
    declared = re.findall(r"FLEETPROF_API [^(;\n]*(fleetprof_\w+)[(;]", header)
    assert sorted(symbols) == sorted([*declared, "fleetprof_internal_calls"])


def test_a_second_copy_of_the_library_uses_the_first_ones_agent(machine):
    second = shutil.copy(AGENT, machine.folder)
    script = machine.script(f"""
        import ctypes, os
        copy = ctypes.CDLL({str(second)!r})
        print(len(os.listdir("/proc/self/task")))
        assert copy.fleetprof_start(None) == 0
        assert ctypes.c_int.in_dll(copy, "fleetprof_recording_flag").value and copy.fleetprof_session_active()
        copy.fleetprof_record(3, b"through the copy", ctypes.c_size_t(16), None, ctypes.c_size_t(0))
        assert ctypes.CDLL(None).fleetprof_save(b"logs") == 0
    """)
    assert machine.fleetprof("run", "--", PYTHON, script).stdout == "2\n"
    assert only_trace(machine.logdir).named("through the copy")
