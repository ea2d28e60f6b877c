"""The `torch` source in a C++ program."""

import subprocess
from pathlib import Path

import pytest

from tests.harness.paths import CC, CXX, DIST, FLEETPROF, TEST_ENV
from tests.harness.traces import only_trace

SOURCE = Path(__file__).with_name("libtorch_host.cc")
TORCH = [f"-L{TEST_ENV}/lib", f"-Wl,-rpath,{TEST_ENV}/lib", "-ltorch_cpu", "-lc10"]
AGENT = [f"-L{DIST}/lib", f"-Wl,-rpath,{DIST}/lib", "-lfleetprof"]


@pytest.fixture(scope="module")
def hosts(tmp_path_factory):
    """The program with no agent, and linked with it in the two orders, which decide whose constructors run first."""
    folder = tmp_path_factory.mktemp("libtorch")
    includes = [f"-I{DIST}/include", "-isystem", TEST_ENV / "include"]
    subprocess.run([CXX, "-std=c++20", "-fPIC", *includes, "-c", SOURCE, "-o", folder / "host.o"], check=True)
    for name, libraries in {"plain": TORCH, "agent_first": TORCH + AGENT, "torch_first": AGENT + TORCH}.items():
        options = ["-pthread", "-Wl,--no-as-needed,--allow-shlib-undefined"]
        subprocess.run([CXX, folder / "host.o", *options, *libraries, "-o", folder / name], check=True)
    return folder


def test_an_unmodified_program_is_captured_with_steps_and_shapes(machine, hosts):
    host = machine.serve(hosts / "plain")
    machine.fleetprof("start", host.address, "--shapes")
    for _ in range(3):
        host.send()
        host.expect("12")
    machine.fleetprof("stop", host.address)
    machine.fleetprof("collect", host.address, "--logdir", machine.logdir)
    trace = only_trace(machine.logdir)
    assert [(step.name, step.stats["inferred_from"]) for step in trace.steps] == [("forward", "module")] * 3
    assert [event.stats["shapes"] for event in trace.named("aten::mm")] == ["float32[2,3], float32[3,2]"] * 3
    assert len({event.line for event in trace.named("aten::mm")}) == 3
    assert trace.warnings == []
    host.finish()


def test_a_whole_run_has_the_first_operator_of_main(machine, hosts):
    machine.run(FLEETPROF, "run", "--output", machine.logdir, "--shapes", "--", hosts / "plain", input="")
    assert [event.stats["shapes"] for event in only_trace(machine.logdir).named("aten::relu")] == ["float32[2,2]"]


def test_each_rank_under_mpi_saves_its_steps_in_one_run(machine, hosts):
    mpirun = [TEST_ENV / "bin/mpirun", "--allow-run-as-root", "--oversubscribe", "--host", "localhost:2", "-n", "2"]
    machine.run(*mpirun, FLEETPROF, "run", "--output", machine.logdir, "--", hosts / "plain", input="")
    processes = machine.fleetprof_json("summary", machine.logdir)["processes"]
    assert [(each["identity"]["rank"], each["steps"][0]["name"]) for each in processes] == [
        (0, "forward"),
        (1, "forward"),
    ]


@pytest.mark.parametrize("order", ["agent_first", "torch_first"])
def test_a_linked_program_records_its_whole_run_and_itself(machine, hosts, order):
    result = machine.run(hosts / order, input="record\n", env={"FLEETPROF_OUTPUT": "whole"})
    assert (result.stdout, result.stderr) == ("ready\n12\n", "")
    assert len(only_trace(machine.logdir).named("aten::mm")) == 1
    whole = only_trace(machine.folder / "whole")
    assert len(whole.named("aten::mm")) == 2
    assert whole.named("aten::clone") == []  # The source's own trial.


REQUIRED = [
    "_ZN2at17addGlobalCallbackENS_22RecordFunctionCallbackE",
    "_ZN2at22addThreadLocalCallbackENS_22RecordFunctionCallbackE",
    "_ZN2at14removeCallbackEm",
    "_ZNK2at14RecordFunction4nameEv",
    "_ZNK2at14RecordFunction7isAsyncEv",
    "_ZN2at14RecordFunctionC1ENS_11RecordScopeE",
    "_ZN2at14RecordFunction17runStartCallbacksEv",
    "_ZN2at14RecordFunctionD1Ev",
    "_ZN2at27getStepCallbacksUnlessEmptyENS_11RecordScopeE",
]


@pytest.mark.parametrize(
    ("symbols", "reason"),
    [(REQUIRED[:2], "does not export _ZN2at14removeCallbackEm"), (REQUIRED, "trial callback")],
    ids=["other names", "other behaviour"],
)
def test_an_unknown_pytorch_is_refused_with_a_reason(machine, symbols, reason):
    source = "".join(f"long {symbol}(void) {{ return 0; }}\n" for symbol in symbols)
    source += '#include "fleetprof/fleetprof.h"\nint main(void) { fleetprof_instant("alive", 0, 0); }'
    machine.run(CC, "-xc", "-", "-rdynamic", f"-I{DIST}/include", *AGENT, "-o", "host", input=source)
    machine.run("./host", env={"FLEETPROF_OUTPUT": str(machine.logdir)})
    trace = only_trace(machine.logdir)
    assert trace.source("torch")["state"] == "failed"
    assert reason in trace.source("torch")["detail"]
    assert len(trace.named("alive")) == 1
