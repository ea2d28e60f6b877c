"""What the source `level_zero` records. The loader and its layers are Intel's, and the driver is a stand-in."""

import collections
import itertools
import json

import pytest

from tests.harness import xprof
from tests.harness.level_zero import LOADERS, run_host
from tests.harness.traces import Trace, launches, on_devices, only_trace, trace_files

TICK_PS = 1e12 / 19_200_000
MICROSECOND_PS = 1_000_000


@pytest.mark.parametrize("loader", LOADERS)
def test_each_kind_of_command_on_devices_and_sub_devices(machine, loader):
    source = """
        context = xpu.Context()
        first, part = context.immediate(), context.immediate(device=3)
        pinned, here, there = context.memory(4096), context.memory(4096, device=0), context.memory(4096, device=1)
        with profile("logs"):
            with fleetprof.scope("forward"):
                first.launch("_Z4gemmPfi", micros=2000)
            first.copy(here, pinned, 4096).copy(there, here, 64).copy(ctypes.create_string_buffer(8), here, 8)
            first.append("MemoryFill", here, b"x", ctypes.c_uint64(1), ctypes.c_uint64(512))
            first.append("Barrier")
            part.launch("on a part").wait()
            first.wait()
    """
    run_host(machine, source, loader)
    trace = only_trace(machine.logdir)
    calls = launches(trace)
    work = [event for event in on_devices(trace) if event.plane == "/device:GPU:0"]
    assert [(event.name, calls[event.stats["correlation_id"]].name[19:]) for event in work] == [
        ("gemm(float*, int)", "LaunchKernel"),
        ("MemcpyHToD", "MemoryCopy"),
        ("MemcpyP2P", "MemoryCopy"),
        ("MemcpyDToH", "MemoryCopy"),
        ("Memset", "MemoryFill"),
        ("Queue barrier", "Barrier"),
    ]
    gemm = work[0]
    assert gemm.stats["kernel_details"].startswith("regs:0 static_shared:2048 dynamic_shared:0 grid:8,4,1 block:32,2,1")
    assert gemm.stats["scope"] == "forward" and gemm.duration_ps >= 1990 * MICROSECOND_PS
    assert [event.stats["memcpy_details"] for event in work[1:4]] == [
        "kind_src:pinned kind_dst:device size:4096 dest:0",
        "kind_src:device kind_dst:device size:64 dest:1",
        "kind_src:device kind_dst:pageable size:8 dest:0",
    ]
    assert trace.named("on a part")[0].plane == "/device:GPU:3"
    card = trace.plane_stats["/device:GPU:3"]
    assert (card["gpu_device_name"], card["core_count"]) == ("Stand-in XPU 3 (sub-device 1 of device 1)", 64)
    assert len(trace.named("zeCommandListHostSynchronize")) == 2
    assert trace.warnings == [] and trace.source("level_zero")["seen"] == len(trace.events) - 1


@pytest.mark.parametrize(
    "timer",
    [
        "kernel_bits=22",  # It wraps every 0.2 s.
        "kernel_bits=32, first_tick=2**32 - 9_000_000, drift_ppm=900",
        "kernel_bits=64, first_tick=-9_000_000, drift_ppm=-900",
        "old_driver=1",  # Its resolution is 52 ns, and its tick 52.083.
    ],
)
def test_times_are_right_through_wrap_drift_and_units(machine, timer):
    source = f"""
        context = xpu.Context({timer})
        lists = [context.immediate(device) for device in (0, 1)]
        with profile("logs"):
            for number in range(40):
                lists[number % 2].launch(micros=15_000).wait()
    """
    run_host(machine, source)
    trace = only_trace(machine.logdir)
    kernels, calls = sorted(trace.named("kernel"), key=lambda event: event.start_ps), launches(trace)
    assert (len(kernels), trace.warnings) == (40, [])
    slack = 20 * MICROSECOND_PS
    for kernel, wait in zip(kernels, trace.named("zeCommandListHostSynchronize"), strict=True):
        assert calls[kernel.stats["correlation_id"]].start_ps - slack <= kernel.start_ps
        assert kernel.start_ps + 14_950 * MICROSECOND_PS <= kernel.end_ps <= wait.end_ps + slack


def test_each_replay_of_a_regular_list_has_its_own_times(machine):
    source = """
        context = xpu.Context()
        queue, copies, gate = context.queue(), context.queue(ordinal=xpu.COPY_ENGINE), context.event()
        pinned, here = context.memory(64), context.memory(64, device=0)
        with profile("logs"):
            first = context.regular().launch("first", micros=300, waits=[gate]).launch("second").close()
            other = context.regular().launch("other").close()
            for _ in range(20):
                xpu.execute(queue, first, other, wait=False)
            xpu.call("EventHostSignal", gate)
            xpu.execute(queue, other)
            xpu.call("CommandListReset", first)
            xpu.execute(queue, first.launch("recorded again").close())
            upload = context.regular(ordinal=xpu.COPY_ENGINE).copy(here, pinned, 64).close()
            for _ in range(3):
                xpu.execute(copies, upload)
    """
    run_host(machine, source)
    trace = only_trace(machine.logdir)
    work, calls = on_devices(trace), launches(trace)
    expected = ["first", "second", "other"] * 20 + ["other", "recorded again"] + ["MemcpyHToD"] * 3
    assert ([event.name for event in work], trace.warnings) == (expected, [])
    assert all(before.end_ps <= after.start_ps for before, after in itertools.pairwise(work))
    assert {calls[event.stats["correlation_id"]].name for event in work} == {"zeCommandQueueExecuteCommandLists"}
    assert len({event.stats["correlation_id"] for event in work}) == 25


def test_a_timestamp_event_of_the_program_is_read_before_it_goes(machine):
    source = """
        context = xpu.Context()
        commands, queue, ticks = context.immediate(), context.queue(), []
        event = context.event(xpu.HOST_VISIBLE | xpu.TIMESTAMPS)
        with profile("logs"):
            regular = context.regular().launch(micros=500, signal=event).close()
            for number in range(10):
                xpu.execute(queue, regular) if number % 2 else commands.launch(micros=500, signal=event)
                xpu.wait(event)
                ticks.append(xpu.ticks_of(event))
                xpu.call("EventHostReset" if number < 9 else "EventDestroy", event)
        print(json.dumps(ticks))
    """
    ticks = json.loads(run_host(machine, source))
    kernels = sorted(only_trace(machine.logdir).named("kernel"), key=lambda event: event.start_ps)
    assert min(ticks) * TICK_PS >= 499 * MICROSECOND_PS
    assert [kernel.duration_ps / TICK_PS for kernel in kernels] == pytest.approx(ticks, rel=2e-3)


def test_a_replay_does_not_take_the_times_of_the_one_before(machine):
    source = """
        context = xpu.Context()
        queue, event = context.queue(), context.event(xpu.HOST_VISIBLE | xpu.TIMESTAMPS)
        copies, gate = context.queue(ordinal=xpu.COPY_ENGINE), context.event()
        here, there = context.memory(), context.memory()
        with profile("logs"):
            regular = context.regular().launch("first", micros=60_000)
            xpu.call("CommandListAppendEventReset", regular, event)
            regular.launch("timed", signal=event).close()
            for _ in range(4):
                xpu.execute(queue, regular)
            copy = context.regular(ordinal=xpu.COPY_ENGINE).copy(here, there, 4, waits=[gate]).close()
            for _ in range(3):
                xpu.execute(copies, copy, wait=False)
            xpu.call("EventHostSignal", gate)
    """
    run_host(machine, source)
    trace = only_trace(machine.logdir)
    work = [(event.name, event.stats["correlation_id"]) for event in on_devices(trace)]
    assert [name for name, _ in work] == ["first", "timed"] * 4 + ["MemcpyOther"]
    assert [run for _, run in work[0:8:2]] == [run for _, run in work[1:8:2]]
    assert any("2 of the rejected commands are in a list that was submitted again" in text for text in trace.warnings)


def test_a_list_of_cooperative_kernels_is_executed_alone(machine):
    source = """
        context = xpu.Context()
        with profile("logs"):
            together = context.regular()
            together.append("Barrier")
            together.append("LaunchCooperativeKernel", context.kernel("together"), bytes([1, 0, 0, 0] * 3))
            xpu.execute(context.queue(), together.close())
    """
    run_host(machine, source)
    assert [event.name for event in on_devices(only_trace(machine.logdir))] == ["Queue barrier", "together"]


def test_work_that_cannot_be_timed_is_counted(machine):
    source = """
        context = xpu.Context()
        commands, queue, gate = context.immediate(), context.queue(), context.event()
        earlier = context.regular().launch("earlier").close()

        with profile("earlier"):
            xpu.execute(queue, earlier, earlier)

        with profile("logs"):
            size = type("Size", (ctypes.Structure,), {"_fields_": [("sides", ctypes.c_uint32 * 3)]})((1, 1, 1))
            arguments = context.kernel("newer"), size, size, (ctypes.c_void_p * 1)(), None
            for _ in range(5):
                commands.append("LaunchKernelWithArguments", *arguments)
            xpu.configure(refuse_pools=1)
            commands.launch("no event").launch("no event").wait()
            xpu.configure(refuse_pools=0)
            commands.launch("timed").launch("never ends", waits=[gate])
        xpu.call("EventHostSignal", gate)
        with profile("later", light=True):
            commands.launch("afterwards").wait()
    """
    run_host(machine, source, "1.33")
    earlier = only_trace(machine.folder / "earlier")
    assert earlier.source("level_zero")["dropped"] is None
    assert any("recorded before the capture" in warning and "ran 2 times" in warning for warning in earlier.warnings)
    trace = only_trace(machine.logdir)
    assert ([event.name for event in on_devices(trace)], trace.source("level_zero")["rejected"]) == (["timed"], 8)
    for words in "5 of the rejected commands came through calls that are newer", "2 of the rejected commands found no":
        assert any(words in warning for warning in trace.warnings)
    assert len(trace.named("zeCommandListAppendLaunchKernelWithArguments")) == 5
    later = only_trace(machine.folder / "later")
    assert ([event.name for event in later.events], later.warnings) == (["afterwards"], [])


def test_it_waits_for_the_program_to_initialise_level_zero_and_runs_only_when_named(machine):
    source = """
        with profile("before"):
            pass
        with profile("logs"):
            time.sleep(0.1)
            commands = xpu.Context().immediate()
            for _ in range(100):
                commands.launch(micros=5000).wait()
        with fleetprof.profile("default"):
            commands.launch().wait()
    """
    run_host(machine, source)
    assert "has not initialised Level Zero" in only_trace(machine.folder / "before").warnings[0]
    assert only_trace(machine.logdir).named("kernel")
    assert only_trace(machine.folder / "default").events == []


def test_xprof_shows_the_device_and_its_kernels(machine):
    source = """
        context = xpu.Context()
        def work(name):
            commands = context.immediate()
            for _ in range(300):
                commands.launch(name)
            commands.wait()
        [context.kernel(name) for name in "abc"]
        with profile("logs"), fleetprof.step("serve", 1):
            threads = [threading.Thread(target=work, args=[name]) for name in "abc"]
            [thread.start() for thread in threads]
            [thread.join() for thread in threads]
    """
    run_host(machine, source)
    (file,) = trace_files(machine.logdir)
    assert len(collections.Counter(event.line for event in on_devices(Trace(file)))) == 3
    kernels, viewer = xprof.convert(machine, (file, "kernel_stats"), (file, "trace_viewer@"))
    rows = {row["kernel_name"]: (row["occurrences"], row["block_dim"]) for row in xprof.rows(kernels)}
    assert rows == dict.fromkeys("abc", (300, "32,2,1"))
    processes = [event["args"]["name"] for event in viewer["traceEvents"] if event.get("name") == "process_name"]
    assert any("/device:GPU:0" in name for name in processes)
