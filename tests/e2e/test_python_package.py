"""The `fleetprof` package, as a program uses it."""

import shutil

import pytest

from tests.harness.interpreter import interpreter, python_id, pythons
from tests.harness.paths import AGENT, DIST, FLEETPROF, PYTHON
from tests.harness.traces import inside, only_trace


@pytest.fixture(scope="module", params=pythons(), ids=python_id)
def python(request, tmp_path_factory):
    with interpreter(tmp_path_factory.mktemp("python"), request.param) as session:
        session.run("""
            import asyncio, inspect, threading

            def raised(call):
                try:
                    call()
                except BaseException as error:
                    return f"{type(error).__name__}: {error}"
        """)
        yield session


def test_scopes_nest_and_keep_the_types_of_their_arguments(python):
    trace = python.record("""
        class Index:
            def __index__(self):
                return 7

        class Broken:
            def __str__(self):
                raise ValueError

        with fleetprof.scope("outer", n=-3, big=2**64 - 1, huge=2**70, x=0.5, text="é", flag=True, name=None):
            with fleetprof.scope("inner \\udc80", index=Index(), broken=Broken(), shape=(2, 3)):
                pass
    """)
    (outer,), (inner,) = trace.named("outer"), trace.named("inner \\udc80")
    assert inside(inner, outer)
    assert outer.stats == {
        "n": -3,
        "big": 2**64 - 1,
        "huge": str(2**70),
        "x": 0.5,
        "text": "é",
        "flag": 1,
        "name": "None",
    }
    assert inner.stats == {"index": 7, "broken": "<unprintable>", "shape": "(2, 3)"}


def test_arguments_past_the_limit_are_counted(python):
    trace = python.record("fleetprof.instant('wide', **{f'k{i}': i for i in range(40)})")
    assert trace.named("wide")[0].stats == {f"k{i}": i for i in range(16)}
    assert trace.source("annotations")["truncated"] == 1


def test_steps_counters_flows_and_labels(python):
    trace = python.record("""
        fleetprof.set_label("tier", "canary")
        fleetprof.set_label("gone", "soon")
        fleetprof.set_label("gone", None)
        for number in (41, 42):
            with fleetprof.step("train", number, loss=0.25):
                fleetprof.counter("queue", number)
        fleetprof.flow_out("handoff", -1)
        thread = threading.Thread(target=fleetprof.flow_in, args=("handoff", -1))
        thread.start()
        thread.join()
    """)
    assert [(step.name, step.stats["step_num"], step.stats["loss"]) for step in trace.steps] == [
        ("train", 41, 0.25),
        ("train", 42, 0.25),
    ]
    assert [sample.stats["value"] for sample in trace.named("queue")] == [41.0, 42.0]
    tail, head = sorted(trace.named("handoff"), key=lambda event: event.start_ps)
    assert tail.stats["_p"] == head.stats["_c"] == 2**64 - 1
    assert tail.line != head.line
    assert trace.report["identity"]["labels"] == {"tier": "canary"}


def test_a_decorated_function_keeps_its_nature(python):
    python.run("""
        class Model:
            @fleetprof.scope
            def factorial(self, n):
                "Doc."
                return n * self.factorial(n - 1) if n else 1

            @fleetprof.scope("fails", why="always")
            @staticmethod
            def fails():
                raise KeyError("lost")

        @fleetprof.scope("tokens")
        def tokens():
            return (yield 1)

        assert Model.factorial.__doc__ == "Doc." and str(inspect.signature(Model.factorial)) == "(self, n)"
        assert inspect.isgeneratorfunction(tokens)
    """)
    trace = python.record("""
        def outer():
            yield (yield from tokens())

        stream = outer()
        result = [Model().factorial(3), raised(Model().fails), next(stream), stream.send("last")]
    """)
    assert python.result == [6, "KeyError: 'lost'", 1, "last"]
    calls = trace.named("Model.factorial")
    assert len(calls) == 4
    assert all(map(inside, calls[1:], calls))
    assert trace.named("fails")[0].stats == {"why": "always"}
    assert trace.named("tokens")[0].stats == {"_a": 1}


def test_coroutines_overlap(python):
    trace = python.record("""
        @fleetprof.scope("request")
        async def request(mine, other):
            mine.set()
            with fleetprof.async_scope("wait"):
                await other.wait()
            return "reply"

        @fleetprof.scope("stream")
        async def stream():
            try:
                try:
                    yield (yield 1)
                except KeyError:
                    yield "caught"
            finally:
                closed.append(True)

        async def main():
            first, second = asyncio.Event(), asyncio.Event()
            replies = await asyncio.gather(request(first, second), request(second, first))
            items = stream()
            replies += [await items.asend(None), await items.asend(2), await items.athrow(KeyError())]
            await items.aclose()
            return replies + closed + [item async for item in stream()]

        closed = []
        assert inspect.iscoroutinefunction(request) and inspect.isasyncgenfunction(stream)
        result = asyncio.run(main())
    """)
    assert python.result == ["reply", "reply", 1, 2, "caught", True, 1, None]
    first, second = sorted(trace.named("request"), key=lambda event: event.start_ps)
    assert second.start_ps < first.end_ps
    assert first.line != second.line
    ranges = trace.named("request") + trace.named("wait") + trace.named("stream")
    assert [event.stats for event in ranges] == [{"_a": 1}] * 6


def test_one_scope_can_be_entered_by_several_threads_at_once(python):
    trace = python.record("""
        shared, entered, leave = fleetprof.scope("shared"), threading.Event(), threading.Event()

        def work():
            with shared:
                entered.set()
                leave.wait()
                fleetprof.instant("late")

        thread = threading.Thread(target=work)
        with shared, shared:
            thread.start()
            entered.wait()
        leave.set()
        thread.join()
    """)
    (late,) = trace.named("late")
    assert sorted(inside(late, scope) for scope in trace.named("shared")) == [False, False, True]
    assert all(scope.end_ps < late.start_ps for scope in trace.named("shared") if scope.line != late.line)
    assert trace.source("annotations")["unfinished"] == 0


def test_a_scope_that_is_open_at_stop_is_unfinished_and_ends_harmlessly(python):
    python.run("early = fleetprof.scope('early').__enter__()")
    trace = python.record("early.__exit__(None, None, None); late = fleetprof.scope('late').__enter__()")
    assert [(event.name, event.stats) for event in trace.events] == [("late", {"unfinished": 1})]
    assert python.record("late.__exit__(None, None, None)").events == []


def test_mistakes_raise_the_same_whether_or_not_anything_records(python):
    mistakes = """
        result = [raised(call) for call in (
            lambda: fleetprof.scope(3),
            lambda: fleetprof.scope("a", "b"),
            lambda: fleetprof.step("a"),
            lambda: fleetprof.step("a", 1.5),
            lambda: fleetprof.step("a", 2**63),
            lambda: fleetprof.counter("a", "high"),
            lambda: fleetprof.flow_in("a", "id"),
            lambda: fleetprof.instant(),
            lambda: fleetprof.scope("a")(dict),
            lambda: fleetprof.Scope(),
        )]
    """
    idle = python.run(mistakes)
    assert python.record(mistakes).events == []
    assert python.result == idle
    assert idle[0] == "TypeError: fleetprof.scope() needs a str as its name, not <class 'int'>"
    assert [error.split(":")[0] for error in idle] == ["TypeError"] * 4 + ["OverflowError"] + ["TypeError"] * 5


def test_annotations_leak_no_references(python):
    check = """
        name, value = "".join(["na", "me"]), object()

        def counts():
            for _ in range(1000):
                with fleetprof.step(name, 1, value=value):
                    fleetprof.instant(name, value=value)
            return [sys.getrefcount(name), sys.getrefcount(value), sys.getrefcount(fleetprof.Scope)]

        before, nones = counts(), sys.getrefcount(None)
        assert counts() == before and abs(sys.getrefcount(None) - nones) < 100
    """
    python.run(check)
    assert len(python.record(check).named("name")) == 4000


def test_a_scope_works_in_an_exit_stack_and_is_collected_in_a_cycle(python):
    trace = python.record("""
        import contextlib, gc, weakref

        class Owner:
            pass

        owner = Owner()
        owner.scope = fleetprof.scope("stacked", owner=owner)
        with contextlib.ExitStack() as stack:
            stack.enter_context(owner.scope)
        alive = weakref.ref(owner)
        del owner
        gc.collect()
        result = [alive(), raised(lambda: vars(fleetprof.Scope)["__enter__"].__get__(3)).split(":")[0]]
    """)
    assert python.result == [None, "TypeError"]
    assert list(trace.named("stacked")[0].stats) == ["owner"]


def test_a_session_has_one_owner_and_its_trace_survives_a_failed_save(python):
    states, errors, path = python.run("""
        state = lambda: [fleetprof.session_active(), fleetprof.recording()]
        states, errors = [state()], [raised(fleetprof.stop), raised(lambda: fleetprof.start(sources=["troch"]))]
        fleetprof.start(sources="annotations", buffer_bytes=8 << 20)
        fleetprof.instant("kept")
        states.append(state())
        errors.append(raised(fleetprof.start))
        fleetprof.stop()
        states.append(state())
        errors.append(raised(lambda: fleetprof.save("/dev/null/logs")))
        result = [states, errors, str(fleetprof.save("second try").resolve())]
    """)
    assert states == [[False, False], [True, True], [False, False]]
    assert [error.split(":")[0] for error in errors] == ["NoSessionError", "OptionError", "BusyError", "Error"]
    assert "troch" in errors[1]
    assert "torch" in errors[1]
    assert "/dev/null" in errors[3]
    logdir = python.machine.folder / "second try"
    assert [str(run) for run in logdir.glob("plugins/profile/*")] == [path]
    assert [event.name for event in only_trace(logdir).events] == ["kept"]


def test_profile_checks_its_folder_first_and_saves_when_its_block_raises(python):
    errors = python.run("""
        def run(logdir):
            with fleetprof.profile(logdir), fleetprof.scope("doomed"):
                raise KeyError("inside")

        result = [raised(lambda: run("/dev/null/logs")), raised(lambda: run("raised"))]
    """)
    assert errors == ["Error: cannot create /dev/null/logs: Not a directory", "KeyError: 'inside'"]
    assert only_trace(python.machine.folder / "raised").named("doomed")[0].stats == {}


def test_importing_the_package_makes_a_process_capturable(machine):
    program = """
        import select, sys, fleetprof
        print("ready")
        while not select.select([sys.stdin], [], [], 0.005)[0]:
            fleetprof.instant("tick", active=fleetprof.session_active())
            with fleetprof.step("loop", 1):
                pass
    """
    host = machine.spawn(PYTHON, machine.script(program))
    host.expect("ready")
    machine.fleetprof("capture", f"pid:{host.pid}", "--steps", "5", "--logdir", machine.logdir)
    assert {"active": 1} in [tick.stats for tick in only_trace(machine.logdir).named("tick")]
    host.finish()


def test_the_package_uses_the_agent_that_the_process_has(machine):
    shutil.copytree(DIST / "python", machine.folder / "site")
    shutil.copy(AGENT, machine.folder / "site/fleetprof")
    program = """
        import fleetprof
        fleetprof.instant("hello")
        print(*{line.split()[-1] for line in open("/proc/self/maps") if line.endswith("/libfleetprof.so\\n")})
    """
    command = (FLEETPROF, "run", "--output", machine.logdir, "--", PYTHON, machine.script(program))
    assert machine.run(*command, env={"PYTHONPATH": "site"}).stdout == f"{AGENT}\n"
    assert len(only_trace(machine.logdir).named("hello")) == 1


def test_without_the_agent_the_program_runs_on(machine):
    shutil.copytree(DIST / "python", machine.folder / "site")
    program = """
        import fleetprof
        with fleetprof.scope("idle"):
            fleetprof.set_label("a", "b")
        try:
            fleetprof.start()
        except fleetprof.Error as error:
            print(fleetprof.session_active(), error)
    """
    result = machine.run(PYTHON, machine.script(program), env={"PYTHONPATH": "site"})
    assert result.stdout.startswith("False the agent is not loaded: libfleetprof.so was not found")
    assert result.stderr.startswith("fleetprof: nothing can be recorded: libfleetprof.so was not found")
    assert result.stderr.count("\n") == 1
