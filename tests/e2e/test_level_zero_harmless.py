"""The source `level_zero` changes the program's commands, and the program must not be able to tell.

The stand-in driver aborts at any use of an object that has been destroyed.
"""

import json

from tests.harness.level_zero import run_host
from tests.harness.traces import on_devices, only_trace

# The layer is turned off a moment after the stop has returned. Only the newer loader tells whether it is on.
SETTLE = """
        def settle():
            while xpu.layer_is_on():
                time.sleep(0.001)
"""


def test_results_and_events_are_the_same_with_it_on_and_off(machine):
    source = """
        context = xpu.Context()

        def run():
            # Only events order these kernels, and each is quicker than the one before.
            word, seen = context.memory(), []
            lists = [context.immediate(in_order=False) for _ in range(2)] + [context.regular(in_order=False)]
            events = [context.event(xpu.HOST_VISIBLE | xpu.TIMESTAMPS * (number % 5 == 0)) for number in range(30)]
            gate, queue = context.event(), context.queue()
            for number, event in enumerate(events):
                before = events[number - 1] if number else gate
                lists[number % 3].launch("mix", word, number + 1, 3000 - 100 * number, signal=event, waits=[before])
            xpu.execute(queue, lists[2].close(), wait=False)
            time.sleep(0.01)
            seen.append([xpu.loader.zeEventQueryStatus(event) for event in events])
            xpu.call("EventHostSignal", gate)
            for number, event in enumerate(events):
                xpu.wait(event)
                assert not any(map(xpu.loader.zeEventQueryStatus, events[:number]))
            return seen, xpu.read(word)

        off = run()
        with profile("logs"):
            assert run() == off
        expected = functools.reduce(lambda word, number: (word * 31 + number) % 2**32, range(1, 31), 0)
        assert off == ([[1] * 30], expected)
    """
    run_host(machine, source)
    trace = only_trace(machine.logdir)
    assert (len(trace.named("mix")), trace.warnings) == (30, [])


def test_a_list_that_was_recorded_in_a_capture_goes_on_working_after_it(machine):
    source = """
        context = xpu.Context()
        queue, word, done = context.queue(), context.memory(), context.event()

        def replay():
            before = xpu.read(word)
            xpu.execute(queue, kept, wait=False)
            xpu.wait(done)
            assert xpu.read(word) == before + 1
            xpu.call("EventHostReset", done)

        with profile("first"):
            kept = context.regular(in_order=False).launch("kept", word, micros=5000, signal=done).close()
            replay()
        settle()
        replay()
        with profile("logs"):
            other = context.queue()
            xpu.execute(other, context.regular().launch("new").launch("long", micros=100_000).close(), wait=False)
            time.sleep(0.03)
            replay()
            xpu.call("CommandQueueSynchronize", other, xpu.FOREVER)
        settle()
        replay()
        assert xpu.objects()["events"] == 4  # The program's, and one for each command of the lists that live on.
    """
    run_host(machine, SETTLE + source, "1.33")
    new, long = on_devices(only_trace(machine.logdir))
    assert (new.name, long.name) == ("new", "long") and new.end_ps <= long.start_ps


def test_a_queue_may_be_destroyed_behind_work_that_outlived_the_capture(machine):
    source = """
        context = xpu.Context()
        queue, gate, done = context.queue(), context.event(), context.event()
        with profile("logs"):
            long = context.regular()
            for _ in range(2000):
                long.launch()
            xpu.execute(queue, long.launch(signal=done, waits=[gate]).close(), wait=False)
        time.sleep(0.3)
        xpu.call("EventHostSignal", gate)
        while xpu.loader.zeEventQueryStatus(done):
            pass
        xpu.call("CommandQueueDestroy", queue)
        xpu.wait(done)
        settle()
    """
    run_host(machine, SETTLE + source, "1.33")
    assert only_trace(machine.logdir).source("level_zero")["rejected"] == 2001


def test_a_context_may_be_destroyed_at_any_time_and_its_address_reused(machine):
    source = """
        def use(context):
            queue, done = context.queue(), context.event()
            xpu.execute(queue, context.regular().launch(signal=done).close(), wait=False)
            xpu.wait(done)
            xpu.call("CommandQueueDestroy", queue)

        context = xpu.Context()
        address = context.handle.value
        with profile("first"):
            use(context)
        settle()
        xpu.call("ContextDestroy", context.handle)
        with profile("logs"):
            for _ in range(20):
                context = xpu.Context()
                assert context.handle.value == address
                use(context)
                xpu.call("ContextDestroy", context.handle)
        assert not any(xpu.objects().values())
    """
    run_host(machine, SETTLE + source, "1.33")
    trace = only_trace(machine.logdir)
    assert (len(trace.named("kernel")), trace.warnings) == (20, [])


def test_a_call_that_fails_leaves_no_trace_of_work(machine):
    source = """
        context = xpu.Context()
        commands, queue, event = context.immediate(), context.queue(), context.event()
        with profile("logs"):
            regular = context.regular()
            xpu.configure(refuse_appends=1)
            for each in commands, regular:
                try:
                    each.launch("refused", signal=event)
                except xpu.Failure as failure:
                    print(failure)
            xpu.configure(refuse_appends=0, refuse_executions=1)
            regular.launch("accepted").close()
            try:
                xpu.execute(queue, regular)
            except xpu.Failure as failure:
                print(failure)
            xpu.configure(refuse_executions=0)
            xpu.execute(queue, regular)
        assert xpu.loader.zeEventQueryStatus(event) == 1
    """
    assert run_host(machine, source).count("gave 0x70000003") == 3
    trace = only_trace(machine.logdir)
    assert ([event.name for event in on_devices(trace)], trace.warnings) == (["accepted"], [])


def test_a_mutable_command_is_left_alone(machine):
    source = """
        import struct
        context = xpu.Context()
        queue, old, new, command = context.queue(), context.event(), context.event(), ctypes.c_uint64()
        with profile("logs"):
            mutable = context.regular()
            wanted = struct.pack("IPI", 0x20017, 0, 0)
            xpu.call("CommandListGetNextCommandIdExp", mutable, wanted, ctypes.byref(command))
            mutable.launch(signal=old).close()
            xpu.call("CommandListUpdateMutableCommandSignalEventExp", mutable, command, new)
            xpu.execute(queue, mutable)
        assert [xpu.loader.zeEventQueryStatus(event) for event in (old, new)] == [1, 0]
    """
    run_host(machine, source)
    assert only_trace(machine.logdir).source("level_zero")["rejected"] == 1


def test_a_thousand_captures_under_load_leak_nothing(machine):
    source = """
        context = xpu.Context()
        queue, word, is_over, rounds = context.queue(), context.memory(), threading.Event(), [0]
        context.kernel("busy"), context.kernel("kernel")

        def keep_busy():
            commands, done = context.immediate(in_order=False), context.event()
            while not is_over.is_set():
                commands.launch("busy", word, signal=done)
                xpu.wait(done)
                rounds[0] += 1
                assert xpu.read(word) == rounds[0]
                xpu.call("EventHostReset", done)

        def capture(count):
            for _ in range(count):
                fleetprof.start(sources="xpu", force=True)
                regular = context.regular().launch().close()
                xpu.execute(queue, regular)
                xpu.call("CommandListDestroy", regular)
                fleetprof.stop()
                settle()
            sizes = mallinfo().sizes
            return xpu.objects() | {"threads": len(os.listdir("/proc/self/task")), "heap": sizes[7] + sizes[4]}

        mallinfo = ctypes.CDLL(None).mallinfo
        mallinfo.restype = type("Heap", (ctypes.Structure,), {"_fields_": [("sizes", ctypes.c_int * 10)]})
        thread = threading.Thread(target=keep_busy, daemon=True)
        thread.start()
        early, late = capture(100), capture(900)
        assert thread.is_alive()
        is_over.set()
        print(json.dumps([early, late, rounds[0]]))
    """
    early, late, rounds = json.loads(run_host(machine, SETTLE + source, "1.33"))
    assert rounds > 100
    assert [late[kind] for kind in ("events", "pools", "lists", "allocations")] == [1, 1, 2, 1]  # The program's own.
    assert late["threads"] <= early["threads"] + 8
    # The stand-in keeps each event that was ever made, which is some hundreds of bytes for each capture.
    assert late["heap"] - early["heap"] < 900 * 500
