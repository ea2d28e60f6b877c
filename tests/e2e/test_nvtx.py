"""The source `nvtx`, with NVIDIA's own header and Python package."""

from tests.harness.paths import BUILT, DIST, PYTHON, RUNTIMES_ENV
from tests.harness.traces import only_trace

NVTX_PYTHON = RUNTIMES_ENV / "bin/python"
HOOKS = DIST / "lib/fleetprof"


def test_each_kind_of_annotation_in_a_c_program(machine):
    output = machine.fleetprof("run", "--output", "logs", "--", BUILT / "tests/hosts/nvtx")
    assert (output.stdout, output.stderr) == ("1 -1\n", "")
    trace = only_trace(machine.logdir)
    (outer,), (wide,) = trace.named("outer"), trace.named("wide é 漢 😀")
    assert outer.start_ps <= wide.start_ps <= wide.end_ps <= outer.end_ps

    (registered,), (crossing,) = trace.named("registered"), trace.named("crossing")
    assert registered.stats == {"domain": "network", "category": "send", "payload": -7}
    assert registered.start_ps < crossing.start_ps < registered.end_ps < crossing.end_ps
    assert trace.named("in the default domain")[0].stats["category"] == 3
    assert len(trace.named("(unnamed)")) == 1

    (mark,), (across,) = trace.named("on the worker"), trace.named("across threads")
    assert mark.line.startswith("a name longer than the kernel keeps/")
    assert across.start_ps < mark.start_ps <= across.end_ps < trace.named("deep")[0].start_ps
    report = trace.source("nvtx")
    assert (len(trace.named("deep")), report["dropped"], report["detail"]) == (256, 44, "NVTX in 1 module")


def test_a_capture_joins_a_python_program_in_the_middle_of_its_ranges(machine):
    source = """
        import nvtx

        @nvtx.annotate(domain="model", category="layers")
        def forward():
            nvtx.mark("halfway", payload=0.5)

        forward()
        nvtx.push_range("before the capture")
        input("ready\\n")
        nvtx.push_range("ends in the capture")
        forward()
        nvtx.pop_range()
        nvtx.pop_range()
        nvtx.end_range(nvtx.start_range("request"))
        nvtx.push_range("still open")
        input("done\\n")
    """
    host = machine.serve_python(source, python=NVTX_PYTHON)
    machine.fleetprof("start", host.address)
    host.send()
    host.expect("done")
    machine.fleetprof("stop", host.address)
    machine.fleetprof("collect", host.address, "--logdir", "logs")
    events = {event.name: event for event in only_trace(machine.logdir).events}
    assert set(events) == {"ends in the capture", "forward", "halfway", "request", "still open"}
    assert events["forward"].stats == {"domain": "model", "category": "layers"}
    assert events["halfway"].stats["payload"] == 0.5
    assert events["ends in the capture"].end_ps < events["request"].start_ps


def test_names_that_never_repeat_take_bounded_memory_and_the_report_says_so(machine):
    source = """
        import nvtx, sys
        for number in range(60_000):
            nvtx.mark(f"request {number}")
        print(sys.getallocatedblocks())
    """
    blocks = machine.fleetprof("run", "--output", "logs", "--", NVTX_PYTHON, machine.script(source)).stdout
    assert int(blocks) < int(machine.run(NVTX_PYTHON, machine.script(source)).stdout) + 60_000
    trace = only_trace(machine.logdir)
    assert len(trace.named("request 49000")) == 1 and len(trace.named("(too many names)")) > 10_000
    assert trace.source("nvtx")["delivered"] == 60_000
    assert any("registered more names" in warning for warning in trace.warnings)


def variables_in_a_host(machine, **given):
    source = "import os; print(os.environ.get('NVTX_INJECTION64_PATH'), os.environ.get('OPENCL_LAYERS'))"
    options = "--output", "logs", "--sources", "nvtx"
    return machine.fleetprof("run", *options, "--", PYTHON, "-c", source, env=given).stdout.split()


def test_another_tools_injection_is_left_alone(machine):
    given = {"NVTX_INJECTION64_PATH": "/opt/nsight/libInjection.so", "OPENCL_LAYERS": "/opt/layer.so"}
    assert variables_in_a_host(machine, **given) == [
        "/opt/nsight/libInjection.so",
        f"/opt/layer.so:{HOOKS}/libfleetprof_opencl.so",
    ]
    assert "names another tool: /opt/nsight/libInjection.so" in only_trace(machine.logdir).warnings[0]


def test_the_hooks_of_a_parents_agent_are_replaced(machine):
    given = {"NVTX_INJECTION64_PATH": "/old/libfleetprof_nvtx.so", "OPENCL_LAYERS": "/old/libfleetprof_opencl.so"}
    assert variables_in_a_host(machine, **given) == [f"{HOOKS}/libfleetprof_nvtx.so", f"{HOOKS}/libfleetprof_opencl.so"]


def test_injection_can_be_turned_off(machine):
    assert variables_in_a_host(machine, FLEETPROF_INJECT_NVTX="0", FLEETPROF_INJECT_OPENCL="0") == ["None", "None"]
    assert only_trace(machine.logdir).source("nvtx")["detail"] == "FLEETPROF_INJECT_NVTX is off"
