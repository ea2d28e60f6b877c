"""The source `opencl` on PoCL: the whole device pipeline, with a real driver and real times."""

import itertools
import json

import pytest

from tests.harness import xprof
from tests.harness.opencl import POCL, opencl_script
from tests.harness.paths import BUILT
from tests.harness.traces import Trace, launches, on_devices, only_trace, trace_files


def profile(machine, source):
    """Returns what the program printed, and its trace."""
    result = machine.run(*opencl_script(machine, source, first="import fleetprof\n"), env=POCL)
    assert result.stderr == ""
    return result.stdout, only_trace(machine.logdir)


def test_kernels_and_transfers_have_the_drivers_own_times(machine):
    source = """
        timed = cl.CommandQueue(context, properties=cl.command_queue_properties.PROFILING_ENABLE)
        plain = cl.CommandQueue(context)
        other = cl.Buffer(context, 0, 1024)
        with fleetprof.profile("logs"):
            with fleetprof.scope("compute"):
                events = [launch(timed, 20_000 * (1 + number % 3)) for number in range(30)]
            timed.finish()
            cl.enqueue_copy(plain, buffer, data)
            cl.enqueue_copy(plain, other, buffer, byte_count=512)
            cl.enqueue_fill_buffer(plain, other, np.uint32(1), 0, 256)
            cl.enqueue_barrier(plain)
            cl.enqueue_copy(plain, data, other)
        print(json.dumps([event.profile.end - event.profile.start for event in events]))
    """
    printed, trace = profile(machine, source)
    kernels = trace.named("stir")
    assert [kernel.duration_ps / 1000 for kernel in kernels] == pytest.approx(json.loads(printed), rel=1e-3, abs=20)
    assert all(before.end_ps <= after.start_ps for before, after in itertools.pairwise(kernels))
    assert {(kernel.stats["scope"], kernel.stats["kernel_details"].split()[3]) for kernel in kernels} == {
        ("compute", "grid:4,1,1")
    }
    calls, (finish,) = launches(trace), trace.named("clFinish")
    for work in on_devices(trace):
        assert calls[work.stats["correlation_id"]].start_ps <= work.start_ps + 1_000_000
    assert kernels[-1].end_ps <= finish.end_ps + 1_000_000

    others = [event for event in on_devices(trace) if event.name != "stir"]
    assert [(event.name, calls[event.stats["correlation_id"]].name) for event in others] == [
        ("MemcpyHToD", "clEnqueueWriteBuffer"),
        ("MemcpyDToD", "clEnqueueCopyBuffer"),
        ("Memset", "clEnqueueFillBuffer"),
        ("Queue barrier", "clEnqueueBarrierWithWaitList"),
        ("MemcpyDToH", "clEnqueueReadBuffer"),
    ]
    assert "size:512 " in others[1].stats["memcpy_details"] and others[0].line != kernels[0].line
    assert trace.plane_stats["/device:GPU:0"]["gpu_device_name"].startswith("cpu")
    assert trace.warnings == []
    kinds = machine.fleetprof("query", "logs", "select kind from events where name = 'Queue barrier'").stdout
    assert "marker" in kinds


def test_an_out_of_order_queue_shows_the_order_in_which_it_ran(machine):
    source = """
        queue = cl.CommandQueue(context, properties=cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE)
        gate, other = cl.UserEvent(context), cl.Buffer(context, 0, 1024)
        with fleetprof.profile("logs"):
            held = launch(queue, wait_for=[gate])
            cl.enqueue_fill_buffer(queue, other, np.uint32(1), 0, 256).wait()
            gate.set_status(cl.command_execution_status.COMPLETE)
            held.wait()
    """
    _, trace = profile(machine, source)
    (kernel,), (fill,) = trace.named("stir"), trace.named("Memset")
    assert kernel.stats["correlation_id"] < fill.stats["correlation_id"]
    assert fill.end_ps <= kernel.start_ps and fill.line == kernel.line


def test_work_that_never_ends_is_counted_and_its_late_end_spoils_nothing(machine):
    source = """
        queue, gate = cl.CommandQueue(context), cl.UserEvent(context)
        with fleetprof.profile("logs"):
            launch(queue).wait()
            for _ in range(3):
                launch(queue, wait_for=[gate])
        gate.set_status(cl.command_execution_status.COMPLETE)
        queue.finish()
        with fleetprof.profile("later", light=True):
            launch(queue).wait()
    """
    _, trace = profile(machine, source)
    assert (len(trace.named("stir")), trace.source("opencl")["rejected"]) == (1, 3)
    assert any("still running" in warning for warning in trace.warnings)
    later = only_trace(machine.folder / "later")
    assert ([event.name for event in later.events], later.warnings) == (["stir"], [])


def test_a_full_budget_is_counted_exactly(machine):
    source = """
        queues = [cl.CommandQueue(context) for _ in range(2)]
        def fill(queue):
            other = cl.Buffer(context, 0, 4)
            for _ in range(4000):
                cl.enqueue_fill_buffer(queue, other, np.uint32(1), 0, 4)
            queue.finish()
        with fleetprof.profile("logs", buffer_bytes=1 << 20, light=True):
            threads = [threading.Thread(target=fill, args=[queue]) for queue in queues]
            [thread.start() for thread in threads]
            [thread.join() for thread in threads]
    """
    _, trace = profile(machine, source)
    report = trace.source("opencl")
    assert report["seen"] == 8000 and report["dropped"] > 0 and report["delivered"] == len(trace.named("Memset"))


def test_the_program_sees_no_difference(machine):
    source = """
        queue = cl.CommandQueue(context)
        time.sleep(0.1)
        event = [launch(queue, 100) for _ in range(50)][-1]
        cl.enqueue_copy(queue, data, buffer)
        try:
            print(event.profile.start)
        except cl.Error as error:
            print(error.code)
        try:
            stir(queue, (256,), (63,), buffer, np.uint32(1))
        except cl.Error as error:
            print(error.code)
        print(int(data.sum()), queue.properties, queue.get_info(cl.command_queue_info.PROPERTIES_ARRAY))
    """
    command = opencl_script(machine, source)
    without = machine.run(*command, env=POCL).stdout
    assert machine.fleetprof("run", "--output", "logs", "--", *command, env=POCL).stdout == without
    assert without.startswith("-7\n")
    assert len(only_trace(machine.logdir).named("stir")) == 51


def test_a_second_loader_is_reported(machine):
    source = """
        import ctypes
        loader = open(sys.prefix + "/lib/libOpenCL.so.1", "rb").read()
        open("libOther.so", "wb").write(loader.replace(b"libOpenCL.so.1", b"libOthers.so.1"))
        ctypes.CDLL("./libOther.so").clGetPlatformIDs(0, None, ctypes.byref(ctypes.c_uint()))
        with fleetprof.profile("logs"):
            launch(cl.CommandQueue(context)).wait()
    """
    _, trace = profile(machine, source)
    assert trace.named("stir") and trace.source("opencl")["dropped"] is None
    assert "a second OpenCL loader" in trace.warnings[0]


def test_xprof_shows_the_kernels_of_a_running_service(machine):
    host = machine.serve(BUILT / "examples/image_pipeline", "3", env=POCL)
    machine.fleetprof("capture", host.address, "--steps", "5", "--logdir", "logs")
    (file,) = trace_files(machine.logdir)
    trace = Trace(file)
    assert (len(trace.steps), trace.warnings, host.errors()) == (5, [], "")
    kernels, overview = xprof.convert(machine, (file, "kernel_stats"), (file, "overview_page"))
    counts = {row["kernel_name"]: row["occurrences"] for row in xprof.rows(kernels)}
    assert counts == {"blur": len(trace.named("blur")), "find_edges": len(trace.named("find_edges"))}
    assert counts["blur"] >= 15 and counts["find_edges"] >= 5
    assert min(step["deviceComputeTimeMs"] for step in xprof.rows(xprof.step_table(overview))) > 0
