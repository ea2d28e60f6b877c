"""When the source `cupti` takes CUPTI and lets it go, and what it does when it cannot have it."""

import shutil

import pytest

from tests.harness.cuda import RELEASES, real_cupti, run_host, stand_ins
from tests.harness.paths import CC, PYTHON
from tests.harness.traces import Trace, on_devices, only_trace, trace_files

each_release = pytest.mark.parametrize("release", RELEASES)

CAPTURE = """
        def capture(logdir, meanwhile=lambda: None):
            with fleetprof.profile(logdir):
                fleetprof.instant("host event")
                gpu.launch("first")
                meanwhile()
                gpu.launch("second")
"""


def traces(machine, *logdirs):
    """Each has kept its host event, whatever became of CUPTI."""
    found = [only_trace(machine.folder / logdir) for logdir in logdirs]
    assert all(trace.named("host event") for trace in found)
    return found


def kernels(trace):
    return [event.name for event in on_devices(trace)]


def warns(trace, text):
    return any(text in warning for warning in trace.warnings)


@each_release
def test_with_no_driver_it_says_so_even_beside_the_real_cupti(machine, release):
    script = machine.script(f"""
        import ctypes, fleetprof
        ctypes.CDLL({str(real_cupti(release))!r})
        with fleetprof.profile("logs", sources=["cupti"]):
            pass
    """)
    machine.run(PYTHON, script)
    assert "cupti: could not run: CUDA's driver is not loaded." in only_trace(machine.logdir).warnings


def test_it_never_initialises_cuda_and_joins_when_the_process_does(machine):
    source = """
        gpu.cupti()
        with fleetprof.profile("before"):
            fleetprof.instant("host event")
        assert gpu.driver.cuDeviceGetCount(ctypes.byref(ctypes.c_int())) == 3
        with fleetprof.profile("during"):
            fleetprof.instant("host event")
            gpu.init()
            gpu.wait_for("kinds", 8)
            gpu.launch()
    """
    run_host(machine, 13, source)
    before, during = traces(machine, "before", "during")
    assert before.source("cupti")["detail"] == "the process has not initialised CUDA" and not before.warnings
    assert kernels(during) == ["kernel"] and not during.warnings


@pytest.mark.parametrize(("release", "folder"), [(12, "cuda_cupti/lib"), (13, "cuda_runtime/lib")])
def test_it_finds_cupti_among_the_wheels_beside_cudas_runtime(machine, release, folder):
    wheels = machine.folder / "site-packages/nvidia"
    for name in (folder, "cuda_runtime/lib"):
        (wheels / name).mkdir(parents=True, exist_ok=True)
    cupti = shutil.copy(stand_ins(release)["STANDIN_CUPTI"], wheels / folder)
    runtime = wheels / "cuda_runtime/lib/libcudart.so"
    machine.run(CC, "-shared", "-xc", "-", "-o", runtime, input="int cudaRuntimeGetVersion(void) { return 0; }")
    source = f"""
        ctypes.CDLL({str(runtime)!r})
        gpu.driver.cuInit(0)
        with fleetprof.profile("logs"):
            gpu.launch()
    """
    run_host(machine, release, source, STANDIN_CUPTI=cupti)
    assert kernels(only_trace(machine.logdir)) == ["kernel"]


def test_a_library_that_is_missing_or_too_new_is_named(machine):
    source = """
        gpu.driver.cuInit(0)
        with fleetprof.profile("missing"):
            fleetprof.instant("host event")
        gpu.init(version=140000)
        capture("new")
        gpu.configure(version=130101, subscribe_error=35)
        capture("forbidden")
    """
    run_host(machine, 13, CAPTURE + source, FLEETPROF_CUPTI_LIBRARY="/none/libcupti.so")
    missing, new, forbidden = traces(machine, "missing", "new", "forbidden")
    assert warns(missing, "FLEETPROF_CUPTI_LIBRARY: /none/libcupti.so")
    assert warns(new, "API 140000") and warns(forbidden, "only administrators")


@each_release
def test_it_lets_go_as_far_as_is_safe_and_can_capture_again(machine, release):
    source = f"""
        gpu.init()
        for logdir in ("one", "two"):
            capture(logdir, lambda: gpu.wait_for("pool_limit", 20))
            gpu.wait_for("subscribed", 0)
            assert (gpu.get("kinds"), gpu.get("pool_limit")) == {(1, 20) if release == 12 else (0, 250)}
            for _ in range(2000):
                gpu.launch("between captures", delay=-2000)
        assert gpu.get("finalized") == 0 and not fleetprof.session_active()
    """
    run_host(machine, release, CAPTURE + source)
    for trace in traces(machine, "one", "two"):
        assert kernels(trace) == ["first", "second"]
        assert trace.source("cupti")["seen"] == 4 and "CUPTI is attached" in trace.source("cupti")["detail"]
        assert warns(trace, "CUPTI stays attached") == (release == 12)


@each_release
def test_finalize_waits_for_a_call_and_comes_after_the_names_are_copied(machine, release):
    source = """
        gpu.init()
        fleetprof.start()
        fleetprof.instant("host event")
        gpu.launch("first")
        fleetprof.stop()
        gpu.wait_for("finalized", 1, meanwhile=gpu.call)
        fleetprof.save("busy")
        capture("idle")
        gpu.wait_for("subscribed", 0)
        assert gpu.get("finalized") == 1
    """
    run_host(machine, release, CAPTURE + source, FLEETPROF_CUPTI_FINALIZE="1")
    busy, idle = traces(machine, "busy", "idle")
    assert (kernels(busy), kernels(idle)) == (["first"], ["first", "second"])


@pytest.mark.parametrize(("release", "holder"), [(12, "Nsight"), (13, "Rival Tool")])
def test_another_subscriber_is_named_and_the_next_capture_tries_again(machine, release, holder):
    source = """
        gpu.init()
        gpu.rival("subscribe")
        capture("taken")
        assert (gpu.get("subscribed"), gpu.get("kinds")) == (1, 0)
        gpu.rival("unsubscribe")
        capture("free")
    """
    run_host(machine, release, CAPTURE + source, CUDA_INJECTION64_PATH="/opt/nsight-systems/libToolsInjection64.so")
    taken, free = traces(machine, "taken", "free")
    assert warns(taken, f"{holder} is using CUPTI in this process. Host events were saved.")
    assert (kernels(taken), kernels(free)) == ([], ["first", "second"])


def test_the_real_torch_profiler_is_noticed_before_and_during_a_capture(machine):
    source = """
        import torch
        gpu.init()
        with torch.profiler.profile():
            capture("before")
        profiler = torch.profiler.profile()
        capture("during", profiler.start)
        assert (gpu.get("subscribed"), gpu.get("kinds")) == (0, 8)
        profiler.stop()
        gpu.cupti().cuptiActivityFlushAll(1)
        capture("after")
    """
    run_host(machine, 13, CAPTURE + source, quiet=False)
    before, during, after = traces(machine, "before", "during", "after")
    assert warns(before, "torch.profiler is using CUPTI") and warns(during, "torch.profiler took CUPTI over")
    assert during.source("cupti")["dropped"] is None
    assert kernels(after) == ["first", "second"] and after.source("cupti")["dropped"] == 0


def test_tracing_that_a_torch_profiler_leaves_on_is_turned_off(machine):
    source = """
        import torch
        gpu.init()
        def profile():
            with torch.profiler.profile():
                gpu.wait_for("subscribed", 0)
            gpu.cupti().cuptiActivityFlushAll(1)
        capture("within", profile)
        gpu.wait_for("kinds", 0)

        profiler = torch.profiler.profile()
        capture("outlasted", profiler.start)
        profiler.stop()
        with fleetprof.profile("light", light=True):
            gpu.wait_for("kinds", 4)
        gpu.wait_for("kinds", 0)
    """
    run_host(machine, 13, CAPTURE + source, quiet=False)


def test_each_way_of_losing_buffers_is_reported_as_unknown(machine):
    source = """
        gpu.init()
        def other_thread():
            thread = threading.Thread(target=gpu.launch)
            thread.start()
            thread.join()
        capture("unreturned", lambda: (other_thread(), gpu.configure(lose_buffer=1)))
        capture("damaged", lambda: gpu.work(gpu.GARBAGE))
        capture("dropped", lambda: gpu.configure(dropped=17))
        capture("taken", lambda: gpu.rival("register"))
        assert gpu.get("kinds") == 8
        capture("finalized", lambda: gpu.rival("finalize"))
        gpu.wait_for("kinds", 0)
        capture("hung", lambda: gpu.configure(flush_hangs=1))
        os._exit(0)
    """
    run_host(machine, 13, CAPTURE + source)
    logdirs = "unreturned", "damaged", "taken", "hung", "dropped", "finalized"
    *unknown, dropped, finalized = traces(machine, *logdirs)
    reasons = (
        "did not return 1 of",
        "could not be read to their end",
        "took CUPTI over",
        "hand over its buffers in time",
    )
    for trace, reason in zip(unknown, reasons):
        assert warns(trace, reason) and trace.source("cupti")["seen"] is None, reason
    assert dropped.source("cupti")["dropped"] == 17
    assert kernels(finalized) == ["(unknown kernel)"]


def test_graphs_are_unlinked_where_cupti_gives_them_wrong_ids(machine):
    source = """
        gpu.init(version=130001)
        for logdir in ("one", "two"):
            capture(logdir, lambda: gpu.launch("node", graph=3, delay=-1000))
            gpu.wait_for("subscribed", 0)
    """
    run_host(machine, 13, CAPTURE + source)
    one, two = traces(machine, "one", "two")
    assert "correlation_id" in one.named("node")[0].stats and not one.warnings
    assert "correlation_id" not in two.named("node")[0].stats and warns(two, "not linked to their launches")


def test_a_whole_run_shares_cupti_with_a_session_and_flushes_at_exit(machine):
    source = """
        gpu.init()
        gpu.wait_for("kinds", 8)
        while not fleetprof.session_active():
            time.sleep(0.001)
        gpu.launch("before", delay=-2000)
        capture("session")
        if os.fork() == 0:
            with fleetprof.profile("child"):
                fleetprof.instant("child")
            sys.exit(0)
        assert os.wait()[1] == 0
        gpu.launch("last")
    """
    run_host(machine, 13, CAPTURE + source, FLEETPROF_OUTPUT="logs", PYTHONWARNINGS="ignore")
    assert kernels(*traces(machine, "session")) == ["first", "second"]
    child, parent = sorted(map(Trace, trace_files(machine.logdir)), key=lambda trace: len(trace.events))
    assert kernels(parent) == ["before", "first", "second", "last"] and parent.source("cupti")["dropped"] == 0
    assert "forked from one that uses CUDA" in child.source("cupti")["detail"]


def test_a_fatal_error_of_cupti_is_reported_and_its_dead_names_are_not_read(machine):
    source = """
        gpu.init()
        with fleetprof.profile("logs"), fleetprof.scope("host"):
            for _ in range(2000):
                gpu.launch()
            gpu.cupti().standin_die()
            time.sleep(0.2)
        with fleetprof.profile("later"):
            gpu.launch("afterwards")
    """
    run_host(machine, 13, source)
    trace = only_trace(machine.logdir)
    assert trace.named("host") and trace.source("cupti")["dropped"] is None
    assert any("CUPTI met a fatal error" in warning for warning in trace.warnings)
    assert only_trace(machine.folder / "later").named("afterwards")
