"""The `python` source: calls of Python functions."""

import pytest

from tests.harness.interpreter import interpreter, python_id, pythons
from tests.harness.machine import wait_until
from tests.harness.paths import AGENT, CC, FLEETPROF
from tests.harness.traces import inside, only_trace


@pytest.fixture(scope="module", params=pythons(), ids=python_id)
def executable(request):
    return request.param


@pytest.fixture(scope="module")
def python(executable, tmp_path_factory):
    with interpreter(tmp_path_factory.mktemp("python"), executable) as session:
        session.run("""
            import asyncio, cProfile, pstats, threading, time
            from concurrent.futures import ThreadPoolExecutor

            def leaf():
                pass

            def hooked():
                if sys.version_info < (3, 12):
                    return threading._profile_hook is not None
                return "fleetprof" in map(sys.monitoring.get_tool, range(6))

            def wait_for_unhooking():
                while hooked():
                    time.sleep(0.005)
        """)
        yield session


def calls(trace, function):
    return [event for event in trace.events if event.name.split(" (")[0].split(".")[-1] == function]


def test_it_runs_only_when_named_and_then_leaves_no_hook(python):
    assert python.record("leaf(); result = hooked()").events == []
    assert python.result is False
    trace = python.record("leaf(); result = hooked()", sources="python")
    assert python.result is True
    assert len(calls(trace, "leaf")) == 1
    assert trace.source("python")["detail"].startswith("Python {}.{}.".format(*python.version))
    python.run("wait_for_unhooking()")


def test_calls_nest_through_recursion_and_exceptions(python):
    trace = python.record(
        """
        def descend(depth):
            if depth == 0:
                raise KeyError
            descend(depth - 1)

        try:
            descend(50)
        except KeyError:
            leaf()
        """,
        sources="python",
    )
    chain, (leaf,) = calls(trace, "descend"), calls(trace, "leaf")
    assert len(chain) == 51
    assert chain[0].name.startswith("descend (program")
    assert chain[0].name.endswith(".py:2)")
    assert all(map(inside, chain[1:], chain))
    assert chain[0].end_ps <= leaf.start_ps


def test_a_generator_or_a_coroutine_has_a_range_each_time_that_it_runs(python):
    trace = python.record(
        """
        def produce():
            try:
                yield
            except KeyError:
                yield

        async def handle():
            await asyncio.sleep(0)

        items = produce()
        next(items), leaf(), items.throw(KeyError), list(items)
        asyncio.run(handle())
        """,
        sources="python",
    )
    runs = calls(trace, "produce") + calls(trace, "handle")
    assert [event.stats for event in runs] == [{}] * 5
    assert not any(inside(calls(trace, "leaf")[0], run) for run in runs)


def test_old_and_new_threads_are_covered(python):
    python.run("pool = ThreadPoolExecutor(1); pool.submit(leaf).result()")
    trace = python.record(
        """
        pool.submit(leaf).result()
        pool.shutdown()
        for _ in range(20):
            thread = threading.Thread(target=leaf)
            thread.start()
            thread.join()
        """,
        sources="python",
    )
    assert len({event.line for event in calls(trace, "leaf")}) == 21


def test_code_that_is_freed_lends_its_name_to_no_other(python):
    trace = python.record(
        """
        for number in range(200):
            eval(compile("0", f"made{number}", "eval"))
        """,
        sources="python",
    )
    assert [event.name for event in trace.events if "(made" in event.name] == [
        f"<module> (made{number}:1)" for number in range(200)
    ]


def test_another_profiler_keeps_working(python):
    python.run("wait_for_unhooking(); other = cProfile.Profile(); other.enable()")
    trace = python.record("leaf()", sources="python")
    counts = python.run("""
        wait_for_unhooking()
        leaf()
        other.disable()
        result = [stats[0] for function, stats in pstats.Stats(other).stats.items() if function[2] == "leaf"]
    """)
    assert counts == [2]
    if python.version >= (3, 12):
        assert len(calls(trace, "leaf")) == 1
    else:
        assert any("another profiler" in warning for warning in trace.warnings)


def test_it_says_when_sys_monitoring_is_full(python):
    if python.version < (3, 12):
        pytest.skip("sys.monitoring came with Python 3.12")
    python.run("wait_for_unhooking(); [sys.monitoring.use_tool_id(id, 'other') for id in (3, 4)]")
    trace = python.record("fleetprof.instant('still here')", sources="python,annotations")
    python.run("[sys.monitoring.free_tool_id(id) for id in (3, 4)]")
    assert trace.source("python")["state"] == "failed"
    assert "sys.monitoring" in trace.source("python")["detail"]
    assert len(trace.named("still here")) == 1


def test_a_host_that_keeps_the_gil_is_still_answered_for(machine, executable):
    program = """
        import ctypes
        libc = ctypes.PyDLL(None)  # Its calls keep the GIL.
        libc.write(1, b"ready\\n", 6)
        libc.getchar()
        print(sum(number for number in range(10**6)))
    """
    host = machine.serve_python(program, python=executable)
    machine.fleetprof(
        "capture", host.address, "--sources", "python", "--duration", "700ms", "--logdir", machine.logdir, status=None
    )
    assert only_trace(machine.logdir).source("python")["state"] != "recorded"
    assert host.finish() == "499999500000\n"


def test_a_whole_run_is_recorded_from_before_python_starts_until_it_exits(machine, executable):
    program = """
        import sys, threading, time

        def tick():
            time.sleep(0.001)

        def forever():
            while True:
                tick()

        threading.Thread(target=forever, daemon=True).start()
        while not (sys.monitoring.get_events(4) if sys.version_info >= (3, 12) else threading._profile_hook):
            tick()
        for _ in range(20):
            tick()
        sys.exit(7)
    """
    options = ("--output", machine.logdir, "--sources", "python")
    assert machine.run(FLEETPROF, "run", *options, "--", executable, machine.script(program), status=7).stderr == ""
    trace = only_trace(machine.logdir)
    assert len({event.line for event in calls(trace, "tick")}) == 2
    assert any("first calls are missing" in warning for warning in trace.warnings)


def test_a_child_that_is_forked_during_a_capture_can_be_captured(machine, executable):
    program = """
        import os, select, sys, warnings, fleetprof
        warnings.simplefilter("ignore")

        def work():
            with fleetprof.step("work", 0):
                return select.select([sys.stdin], [], [], 0.005)[0]

        with fleetprof.profile("parent", sources="python"):
            child = os.fork()
            if child == 0:
                print(os.getpid())
                while not work():
                    pass
                sys.exit(0)
            sys.exit(os.waitpid(child, 0)[1])
    """
    host = machine.spawn(executable, machine.script(program))
    child = int(host.read_line())
    wait_until(lambda: str(child) in machine.fleetprof("list").stdout, "the child's agent")
    machine.fleetprof("capture", f"pid:{child}", "--sources", "python,annotations", "--steps", "5", "--logdir", "logs")
    assert len(calls(only_trace(machine.logdir), "work")) >= 4
    host.finish()
    assert calls(only_trace(machine.folder / "parent"), "work") == []


def test_python_may_exit_just_as_the_source_reaches_for_the_gil(machine, executable):
    # Stalls the source's thread inside PyGILState_Ensure, as a busy machine might, and keeps the process for it.
    stall = """
        #define _GNU_SOURCE
        #include <dlfcn.h>
        #include <fcntl.h>
        #include <string.h>
        #include <sys/prctl.h>
        #include <unistd.h>

        void* __libc_calloc(size_t, size_t);

        void* calloc(size_t count, size_t size) {
          char name[16];
          Dl_info caller;
          prctl(PR_GET_NAME, name);
          if (!strcmp(name, "fleetprof-src") && dladdr(__builtin_return_address(0), &caller) &&
              strstr(caller.dli_fname, "python") && open("stalled", O_CREAT | O_EXCL, 0600) >= 0) {
            usleep(1200000);
          }
          return __libc_calloc(count, size);
        }

        __attribute__((destructor)) static void linger(void) { usleep(400000); }
    """
    if machine.run(executable, "-c", "import sys; print(sys.version_info < (3, 11))").stdout == "True\n":
        pytest.skip("before Python 3.11, PyGILState_Ensure does not call calloc")
    machine.run(CC, "-xc", "-", "-shared", "-fPIC", "-ldl", "-o", "stall.so", input=stall)
    env = {"LD_PRELOAD": f"./stall.so {AGENT}", "FLEETPROF_OUTPUT": "logs", "FLEETPROF_SOURCES": "python"}
    program = "import os\nwhile not os.path.exists('stalled'): pass"
    assert machine.run(executable, "-c", program, env=env).stderr == ""


def test_python_may_exit_while_the_source_imports(machine, executable):
    linger = "int usleep(unsigned); __attribute__((destructor)) static void linger(void) { usleep(1500000); }"
    machine.run(CC, "-xc", "-", "-shared", "-fPIC", "-o", "linger.so", input=linger)
    program = """
        import sys, threading, time
        importing = threading.Event()

        class Stall:
            def find_spec(name, *_):
                importing.set()
                time.sleep(0.7)

        sys.modules.pop("atexit", None)
        sys.meta_path.insert(0, Stall)
        print("ready")
        importing.wait()
    """
    host = machine.serve_python(program, executable, env={"LD_PRELOAD": "./linger.so"})
    machine.fleetprof("start", host.address, "--sources", "python", status=None)
    host.finish()
