"""The sources `mspti`, `cnpapi` and `xpti` on stand-ins for their vendors' libraries, and all devices together."""

import pytest

from tests.harness import level_zero, rings, vendors, xprof
from tests.harness.cuda import stand_ins
from tests.harness.machine import wait_until
from tests.harness.paths import PYTHON
from tests.harness.traces import launches, on_devices, only_trace, trace_files


def run_host(machine, source, **variables):
    script = machine.script(source, "import os, time\nimport fleetprof\n" + vendors.IMPORTS)
    assert machine.run(PYTHON, script, env=vendors.VARIABLES | variables).stderr == ""
    return only_trace(machine.logdir)


def work_and_launches(trace):
    calls = launches(trace)
    work = sorted(on_devices(trace), key=lambda event: event.start_ps)
    return [(event.name, getattr(calls.get(event.stats.get("correlation_id")), "name", None)) for event in work]


@pytest.mark.parametrize(
    ("old", "collective"), [(0, ("collective: AllReduce", "Launch")), (1, ("collective: HcclAllReduce", None))]
)
def test_mspti(machine, old, collective):
    source = f"""
        npu = Mspti(old={old}, on_device=1)
        with fleetprof.profile("logs", sources="cpu,npu"):
            with fleetprof.scope("forward"):
                npu.launch("MatMulV2", device=2, length=123_000)
            npu.launch(0)
            npu.transfer(7, 2, 4096)
            npu.transfer(6, 0xFF, 512)
            npu.all_reduce()
        npu.wait_for("subscribed", 0)
        assert npu.get("kinds") == 0
    """
    trace = run_host(machine, source)
    copier = None if old else "aclrtMemcpy"
    expected = [
        ("MatMulV2", "Launch"),
        ("KERNEL_AICORE", "Launch"),
        ("MemcpyHToD", copier),
        ("Memset", copier),
        collective,
    ]
    assert (work_and_launches(trace), trace.warnings) == (expected, [])
    (kernel,) = trace.named("MatMulV2")
    assert (kernel.plane, kernel.stats["scope"]) == ("/device:GPU:2", "forward")
    assert kernel.duration_ps == pytest.approx(123e6, rel=5e-3)
    assert "size:4096 " in trace.named("MemcpyHToD")[0].stats["memcpy_details"]
    assert trace.source("mspti")["detail"] == "MSPTI. This source has not run against the vendor's library"
    assert (
        "AllReduce" in machine.fleetprof("query", "logs", "select name from events where kind = 'communication'").stdout
    )


def test_mspti_says_what_it_cannot_see_and_who_has_it(machine):
    source = """
        npu = Mspti(subscribed=1, not_preloaded=1)
        with fleetprof.profile("taken", sources="npu"):
            pass
        assert npu.get("subscribed") == 1
        npu.configure(subscribed=0)
        with fleetprof.profile("logs", sources="npu"):
            npu.launch()
    """
    trace = run_host(machine, source)
    assert "another profiler is using MSPTI" in only_trace(machine.folder / "taken").warnings[0]
    assert trace.named("MatMul") and "is not in LD_PRELOAD" in trace.warnings[0]
    assert trace.source("mspti")["dropped"] is None


def test_a_record_that_makes_no_sense_is_rejected_and_spoils_no_other_buffer(machine):
    source = """
        npu = Mspti(any_kind=1)
        with fleetprof.profile("logs", sources="npu", light=True):
            npu.launch(0x10)  # Names that point to nothing.
            npu.launch(0x7FFF_FFFF_F000_0000)
            npu.launch(device=2**31)
            npu.launch(length=-5)
            npu.record(24, "I", 8)
            npu.launch("good")
            npu.record(56, "I", 77)  # The walker cannot pass it.
            npu.library.msptiActivityFlushAll(1)
            npu.launch("in the next buffer")
    """
    trace = run_host(machine, source)
    assert [event.name for event in trace.events] == ["good", "in the next buffer"]
    assert (trace.source("mspti")["rejected"], trace.source("mspti")["dropped"]) == (5, None)
    assert any("could not be read to their end" in warning for warning in trace.warnings)


def test_more_records_than_the_buffers_hold_all_arrive_and_a_lost_buffer_is_reported(machine):
    source = """
        npu = Mspti()
        with fleetprof.profile("logs", sources="npu", light=True):
            for _ in range(12):
                for _ in range(500):
                    npu.launch()
                npu.library.msptiActivityFlushAll(1)
                time.sleep(0.1)
        npu.configure(lose_buffer=0)
        with fleetprof.profile("lost", sources="npu"):
            npu.launch()
            npu.configure(lose_buffer=1)
    """
    trace = run_host(machine, source)
    assert (len(trace.events), trace.warnings) == (6000, [])
    lost = only_trace(machine.folder / "lost")
    assert lost.source("mspti")["dropped"] is None and "did not return 1 of its buffers" in lost.warnings[0]


@pytest.mark.parametrize("kernel_bytes", [96, 120, 152])
def test_cnpapi(machine, kernel_bytes):
    source = f"""
        mlu = Cnpapi({kernel_bytes}, on_device=1)
        for logdir in "first", "logs":
            with fleetprof.profile(logdir, sources="cpu,mlu"):
                time.sleep(0.2)
                with fleetprof.scope("forward"):
                    mlu.launch("MLUUnion1MatMul")
                mlu.launch(0)
                mlu.copy(2, 64)
                mlu.memset(16)
                for kind in 4, 6, 16:
                    mlu.call(kind)
                mlu.call(4, 9999)
            mlu.wait_for("initialised", 0)
    """
    trace = run_host(machine, source)
    names = ["MLUUnion1MatMul", "(unnamed)", "MemcpyDToH", "Memset"]
    assert (work_and_launches(trace), trace.warnings) == ([(name, "cnInvokeKernel") for name in names], [])
    assert trace.named("MLUUnion1MatMul")[0].stats["scope"] == "forward"
    assert all(trace.named(name) for name in ("cnrtInvokeKernel", "cnnlMatMul", "cnclAllReduce", "CNRT call"))


@pytest.mark.parametrize(
    ("state", "words"),
    [
        ("init=6", "finds no driver"),
        ("register=14", "another profiler has registered"),
        ("enable=1", "Enable failed with 1"),
    ],
)
def test_cnpapi_says_why_it_cannot_run(machine, state, words):
    trace = run_host(machine, f"mlu = Cnpapi({state})\nwith fleetprof.profile('logs', sources='mlu'): mlu.launch()")
    assert words in trace.warnings[0] and trace.events == []


def test_xpti(machine):
    source = """
        kunlun = Xpti()
        for logdir in "first", "logs":
            with fleetprof.profile(logdir, sources="xpti"):
                kunlun.launch()
                kunlun.event(Xpti.MEMCPY, "xpu_memcpy")
                kunlun.event(Xpti.WAIT, "xpu_wait")
                kunlun.event(Xpti.NEW, "unknown")
            kunlun.wait_for("enabled", 0)
    """
    trace = run_host(machine, source)
    assert work_and_launches(trace) == [("xdnn_fc", "xpu_launch_async")]
    assert (trace.named("xdnn_fc")[0].plane, trace.named("xdnn_fc")[0].line) == ("/device:GPU:1", "Stream #4(Compute)")
    assert trace.named("xpu_memcpy") and trace.named("xpu_wait") and trace.source("xpti")["rejected"] == 1


def test_xpti_says_that_it_must_be_built(machine):
    trace = run_host(machine, "Xpti()\nwith fleetprof.profile('logs', sources='xpti'): pass", FLEETPROF_PLUGINS="")
    assert "must be built against Kunlun's SDK" in trace.warnings[0]


def test_doctor_says_that_they_are_untried(machine):
    host = machine.serve_python(vendors.IMPORTS + "Mspti()\ninput('ready\\n')", env=vendors.VARIABLES)
    checks = {check["subject"].split()[-1]: check for check in machine.fleetprof_json("doctor", host.address)["checks"]}
    assert checks["mspti"]["detail"].startswith("on when named")
    assert checks["cnpapi"]["detail"].startswith("unavailable: Cambricon's driver is not loaded")
    assert all(
        "has not run against the vendor's library" in checks[name]["detail"] for name in ("mspti", "cnpapi", "xpti")
    )


ALL = {"cupti": "cuda", "level_zero": "xpu", "cnpapi": "mlu", "mspti": "npu"}


@pytest.mark.parametrize(
    ("order", "failing"),
    [("cuda,xpu,mlu,npu", None), ("npu,mlu,xpu,cuda", None), *(("mlu,cuda,npu,xpu", name) for name in ALL)],
)
def test_all_vendors_in_one_capture(machine, order, failing):
    source = f"""
        def cuda():
            from tests.cuda import gpu
            gpu.init(subscribe_error={35 * (failing == "cupti")})
            return lambda device: gpu.launch("cuda", device=device)

        def xpu():
            from tests.level_zero import xpu
            context = xpu.Context(refuse_pools={int(failing == "level_zero")})
            return lambda device: context.immediate(device).launch("xpu").wait()

        def mlu():
            cnpapi = Cnpapi(enable={int(failing == "cnpapi")})
            return lambda device: cnpapi.launch("mlu", device)

        def npu():
            mspti = Mspti(subscribe={999 * (failing == "mspti")})
            return lambda device: mspti.launch("npu", device)

        launchers = {{start.__name__: start() for start in [{order}]}}
        with fleetprof.profile("logs", sources="cpu,{order}"):
            for name, launch in launchers.items():
                with fleetprof.scope("for " + name):
                    launch(0), launch(1)
    """
    trace = run_host(machine, source, **stand_ins(13), **level_zero.variables())
    working = [word for name, word in ALL.items() if name != failing]
    work = on_devices(trace)
    assert sorted(event.name for event in work) == sorted(working * 2)
    assert len({event.plane for event in work}) == len({event.stats["correlation_id"] for event in work}) == len(work)
    assert all(event.stats["scope"] == "for " + event.name for event in work)
    assert {warning.split(":")[0] for warning in trace.warnings} == ({failing} if failing else set())
    if order.startswith("cuda"):
        (kernels,) = xprof.convert(machine, (trace_files(machine.logdir)[0], "kernel_stats"))
        assert {row["kernel_name"]: row["occurrences"] for row in xprof.rows(kernels)} == dict.fromkeys(working, 2)


def test_a_light_ring_stops_recording_calls_after_a_full_capture(machine):
    variables = vendors.VARIABLES | {"FLEETPROF_SOURCES": "npu"}
    host = rings.serve(machine, size=None, env=variables)
    host.do(vendors.IMPORTS.strip() + "; npu = Mspti()")
    machine.fleetprof("configure", host.address, "--flight-recorder", "8MiB", "--sources", "npu", "--light")
    machine.fleetprof("start", host.address)
    host.do("npu.wait_for('subscribed', 1); npu.launch('full')")
    machine.fleetprof("stop", host.address)
    machine.fleetprof("collect", host.address, "--logdir", "full")
    assert launches(only_trace(machine.folder / "full"))
    numbers = iter(range(10_000))

    def has_no_launch():
        name = f"light{next(numbers)}"
        host.do(f"npu.launch('{name}')")
        return dict(work_and_launches(rings.last(machine, host.address, logdir=name))).get(name, "missing") is None

    wait_until(has_no_launch, "work with no call")
