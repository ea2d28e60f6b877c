"""What the source `cupti` records. The driver and CUPTI are stand-ins; NVIDIA's own library walks the records."""

import collections
import gzip
import json
import time
from decimal import Decimal

import pytest

from tests.harness import xprof
from tests.harness.cuda import RELEASES, run_host, stand_ins
from tests.harness.paths import PYTHON, recording
from tests.harness.traces import Trace, launches, on_devices, only_trace, trace_files

each_release = pytest.mark.parametrize("release", RELEASES)


@each_release
def test_every_kind_of_record(machine, release):
    source = """
        gpu.init()
        with fleetprof.profile("logs"):
            with fleetprof.scope("forward"):
                gpu.launch("_Z4gemmPfi", grid=(8, 16, 5), registers=122, shared=12544, length=123_000)
            gpu.launch("ncclDevKernel_AllReduce", device=1, stream=20)
            gpu.launch(None, gpu.COPY, code=gpu.HOST_TO_DEVICE, bytes=4096, stream=8)
            gpu.launch(None, gpu.PEER_COPY, code=gpu.PEER_TO_PEER, bytes=64, stream=9)
            gpu.launch(None, gpu.MEMSET, bytes=512, stream=10)
            gpu.call(307, gpu.DRIVER_CALL)
            correlation, now = gpu.call(gpu.GRAPH_LAUNCH)
            for node in range(300):
                start = now + 1000 * node
                gpu.work(gpu.KERNEL, "node", correlation=correlation, graph=3, stream=11, start=start, end=start + 900)
            now = time.time_ns()
            gpu.work(gpu.SYNC, code=3, start=now, end=now + 10)
            gpu.work(gpu.OVERHEAD, code=1, bytes=16, start=now, end=now + 10)
            time.sleep(0.002)
    """
    run_host(machine, release, source)
    trace = only_trace(machine.logdir)
    (gemm,) = trace.named("gemm(float*, int)")
    assert (gemm.plane, gemm.line) == ("/device:GPU:0", "Stream #7(Compute)")
    assert gemm.duration_ps == pytest.approx(123_000_000, abs=50_000)
    details = "regs:122 static_shared:0 dynamic_shared:12544 grid:8,16,5 block:128,1,1 occ_pct:25"
    assert (gemm.stats["kernel_details"], gemm.stats["scope"]) == (details, "forward")
    calls = launches(trace)
    launch, (scope,) = calls[gemm.stats["correlation_id"]], trace.named("forward")
    assert (launch.name, launch.line) == ("cudaLaunchKernel", scope.line)
    assert scope.start_ps <= launch.start_ps <= launch.end_ps <= scope.end_ps

    assert trace.named("ncclDevKernel_AllReduce")[0].plane == "/device:GPU:1"
    assert trace.named("MemcpyHToD")[0].stats["memcpy_details"] == "kind_src:pinned kind_dst:device size:4096 dest:0"
    assert trace.named("MemcpyP2P")[0].stats["memcpy_details"].endswith("size:64 dest:1")
    assert trace.named("Memset")[0].stats["Memset_details"] == "kind:device num_bytes:512"
    nodes = [(calls[node.stats["correlation_id"]].name, node.stats["cuda_graph_id"]) for node in trace.named("node")]
    assert nodes == [("cudaGraphLaunch", 3)] * 300
    assert trace.named("cuLaunchKernel")
    assert [(event.line, event.stats) for event in trace.named("Stream Sync")] == [
        ("cupti synchronisation", {"stream": 7})
    ]
    assert trace.named("Driver compiler")[0].line == "cupti overhead"

    card = trace.plane_stats["/device:GPU:1"]
    assert (card["gpu_device_name"], card["core_count"], card["memory_bandwidth"]) == (
        "Stand-in GPU 1",
        108,
        2039_040_000_000,
    )
    report = trace.source("cupti")
    assert report["seen"] == report["delivered"] == len(trace.events) - 1
    assert "2 GPUs, with at most 61 MiB of GPU memory" in report["detail"]


def test_kernels_are_linked_to_operators_and_to_steps_on_other_threads(machine):
    source = """
        import torch

        @torch.library.custom_op("demo::gemm", mutates_args=())
        def gemm(x: torch.Tensor) -> torch.Tensor:
            gpu.launch("forward kernel", length=2_000_000)
            return x.clone()

        gemm(torch.ones(1))
        gpu.init()
        with fleetprof.profile("logs"):
            for number in range(4):
                with fleetprof.step("train", number):
                    gemm(torch.ones(1))
                    time.sleep(0.003)
                    backward = threading.Thread(target=lambda: gpu.launch("backward kernel", length=3_000_000))
                    backward.start()
                    backward.join()
                    time.sleep(0.004)
    """
    run_host(machine, 13, source)
    (file,) = trace_files(machine.logdir)
    assert [event.stats["tf_op"] for event in Trace(file).named("forward kernel")] == ["demo.gemm:gemm"] * 4
    kernels, overview = xprof.convert(machine, (file, "kernel_stats"), (file, "overview_page"))
    rows = {row["kernel_name"]: (row["occurrences"], row["op_name"]) for row in xprof.rows(kernels)}
    assert rows == {"forward kernel": (4, "demo.gemm"), "backward kernel": (4, "")}
    steps = xprof.rows(xprof.step_table(overview))
    assert [step["deviceComputeTimeMs"] for step in steps] == pytest.approx([5] * 4, abs=0.01)
    summary = machine.fleetprof("summary", machine.logdir).stdout
    assert "backward kernel" in summary and "demo::gemm" in summary


def test_untidy_records_are_kept_or_counted(machine):
    source = """
        gpu.init()
        with fleetprof.profile("logs"):
            now = time.time_ns()
            gpu.work(gpu.KERNEL, "no launch", correlation=999, start=now, end=now + 9000)
            gpu.work(gpu.KERNEL, "overlapping", start=now + 5000, end=now + 20_000)
            gpu.work(gpu.KERNEL, "x" * 5123, start=now + 30_000, end=now + 30_000)
            gpu.work(gpu.KERNEL, None, start=now + 40_000, end=now + 41_000)
            gpu.work(gpu.KERNEL, "long before", start=now - 10**10, end=now - 9 * 10**9)
            gpu.launch("before its launch", delay=-3000, stream=8)
            gpu.launch("after the stop", delay=20 * 10**9, stream=8)
            for start, end in [(0, 0), (now, 0), (now, now - 1), (5, 6), (now, 2**63 - 1)]:
                gpu.work(gpu.KERNEL, "invalid", start=start, end=end)
            time.sleep(0.001)
    """
    run_host(machine, 13, source)
    trace = only_trace(machine.logdir)
    kept = {"no launch", "overlapping", "x" * 5123, "(unknown kernel)", "before its launch", "after the stop"}
    assert {event.name for event in on_devices(trace)} == kept
    assert trace.named("overlapping")[0].line == "Stream #7(Compute) (overlap 1)"
    assert (trace.source("cupti")["rejected"], trace.source("cupti")["seen"]) == (5, 13)


@pytest.mark.parametrize("clock", ["offset=-3600 * 10**9, drift_ppm=2000", "cycles=1"])
def test_another_clock_is_brought_onto_the_hosts(machine, clock):
    source = f"""
        gpu.init({clock})
        with fleetprof.profile("logs"):
            for _ in range(3):
                time.sleep(0.15)
                with fleetprof.scope("around"):
                    time.sleep(0.00005)
                    gpu.launch(delay=0)
                    time.sleep(0.00005)
    """
    run_host(machine, 13, source)
    trace = only_trace(machine.logdir)
    pairs = list(zip(trace.named("around"), trace.named("kernel")))
    assert len(pairs) == 3
    assert all(scope.start_ps < kernel.start_ps < scope.end_ps for scope, kernel in pairs)


def test_the_light_level_turns_on_no_tracing_of_calls(machine):
    source = """
        gpu.init()
        with fleetprof.profile("logs"):
            assert gpu.get("kinds") == 4
            gpu.launch(delay=0)
            time.sleep(0.001)
    """
    run_host(machine, 13, source, FLEETPROF_LIGHT="1")
    assert [event.name for event in only_trace(machine.logdir).events] == ["kernel"]


@each_release
@pytest.mark.parametrize("hoard", [0, 1], ids=["returned", "hoarded"])
def test_a_full_budget_counts_exactly_what_it_drops(machine, release, hoard):
    # Hoarding uses up even the spare buffers. CUPTI 13 is then refused, and CUPTI 12 must not be.
    source = f"""
        gpu.init(hoard={hoard})
        with fleetprof.profile("logs", buffer_bytes=1 << 20):
            now = time.time_ns()
            record = ctypes.byref(gpu.record(gpu.KERNEL, "kernel", start=now, end=now))
            for _ in range(350_000):
                gpu.cupti().standin_work(record)
    """
    run_host(machine, release, source)
    report = only_trace(machine.logdir).source("cupti")
    assert report["seen"] == 350_000 and 1500 < report["delivered"] < 2500


def test_a_large_trace_is_split_into_parts_that_keep_every_kernel(machine):
    source = """
        import fleetprof, sys
        from tests.cuda import gpu
        gpu.init()
        print("ready")
        input()
        for number in range(20_000):
            gpu.launch(grid=(number, 1, 1), delay=0, length=100)
        print("launched")
        input()
    """
    host = machine.serve_python(source, env=stand_ins(13))
    machine.fleetprof("start", host.address, "--sources", "cuda")
    host.send()
    host.expect("launched")
    machine.fleetprof("stop", host.address)
    machine.fleetprof("collect", host.address, "--logdir", "logs", "--part-size", "1MiB")
    parts = [Trace(file) for file in trace_files(machine.logdir)]
    grids = [event.stats["kernel_details"].split()[3] for part in parts for event in on_devices(part)]
    assert len(parts) > 1 and sorted(grids) == sorted(f"grid:{number},1,1" for number in range(20_000))


@pytest.mark.parametrize(
    ("name", "release"), [("kineto_a100_cudagraph_nccl.json.gz", 12), ("kineto_b200_eager.json.gz", 13)]
)
def test_a_real_gpus_recording_keeps_its_kernels_and_opens_in_xprof(machine, name, release):
    path = recording(name)
    machine.run(PYTHON, "-m", "tests.cuda.replay", path, machine.logdir, env=stand_ins(release))
    with gzip.open(path) as file:
        recorded = [
            event for event in json.load(file, parse_float=Decimal)["traceEvents"] if event.get("cat") == "kernel"
        ]
    (file,) = trace_files(machine.logdir)
    trace = Trace(file)
    kernels = [event for event in on_devices(trace) if "kernel_details" in event.stats]
    assert collections.Counter(event.name for event in kernels) == collections.Counter(
        event["name"] for event in recorded
    )
    # The correction for drift stretches by the error of the clock readings.
    total_us = pytest.approx(float(sum(event["dur"] for event in recorded)), rel=2e-5)
    assert sum(event.duration_ps for event in kernels) / 1e6 == total_us
    assert trace.source("cupti")["seen"] == trace.source("cupti")["delivered"]

    stats, overview = xprof.convert(machine, (file, "kernel_stats"), (file, "overview_page"))
    assert sum(row["occurrences"] for row in xprof.rows(stats)) == sum(event["dur"] > 0 for event in recorded)
    assert sum(row["total_duration_us"] for row in xprof.rows(stats)) == total_us
    (step,) = xprof.rows(xprof.step_table(overview))
    assert step["deviceComputeTimeMs"] > 0


@each_release
def test_work_before_a_first_window_is_no_loss(machine, release):
    source = """
        import time
        from tests.cuda import gpu
        gpu.init()
        print("ready")
        while True:
            gpu.launch("tick")
            time.sleep(0.002)
    """
    host = machine.serve_python(source, env=stand_ins(release))
    begin = str(int(time.time()) + 4)
    machine.fleetprof("capture", host.address, "--start-at", begin, "--duration", "500ms", "--logdir", "logs")
    report = only_trace(machine.logdir).source("cupti")
    assert report["delivered"] > 0 and report["dropped"] == 0
