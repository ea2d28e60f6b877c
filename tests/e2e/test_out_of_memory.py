"""A host that has no memory to spare outlives the agent's calls, and is told what was lost."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.harness import xprof
from tests.harness.hosts import compiled
from tests.harness.paths import PYTHON
from tests.harness.traces import only_trace

CAUSE = "the process ran out of memory"


# With several heaps, a forked child can use those of the threads that it lacks, and gets further.
@pytest.mark.parametrize("heaps", [1, 8])
def test_the_c_api_and_fork_with_no_memory_at_all(machine, heaps):
    result = machine.run(compiled("starved.c"), machine.logdir, env={"MALLOC_ARENA_MAX": str(heaps)})
    assert result.stdout.splitlines() == [f"start: {CAUSE}", "start: ok", f"save: {CAUSE}", "child: 0", "save: ok"]
    assert heaps > 1 or result.stderr == f"fleetprof: the agent is off in a forked child: {CAUSE}.\n"
    trace = only_trace(machine.logdir)
    assert [event.name for event in trace.events] == ["before", "starved"]
    assert trace.report["identity"]["labels"] == {"fleetprof_labels_dropped": "true"}


def test_a_buffer_that_is_refused_takes_none_of_the_address_space(machine):
    source = """
        import resource
        import fleetprof
        def mapped():
            return int(open("/proc/self/statm").read().split()[0]) * 4096
        with fleetprof.profile("logs", buffer_bytes=1 << 20):
            fleetprof.instant("loaded")
        before = mapped()
        resource.setrlimit(resource.RLIMIT_AS, (before + (900 << 20), resource.RLIM_INFINITY))
        try:
            fleetprof.start(buffer_bytes=2 << 30)
        except Exception as error:
            print(error)
        assert mapped() - before < 200 << 20
    """
    assert "cannot map the buffer" in machine.run(PYTHON, machine.script(source), env={"MALLOC_ARENA_MAX": "1"}).stdout


def test_a_reply_that_does_not_fit_fails_its_call_and_leaves_the_trace(machine):
    # XProf's reply holds the whole trace, which is larger than any heap that malloc has mapped ahead.
    source = """
        import resource, sys, time
        import fleetprof
        print("ready")
        while not fleetprof.recording():
            time.sleep(0.01)
        for _ in range(100_000):
            with fleetprof.scope("work", text="x" * 1000):
                pass
        mapped = int(open("/proc/self/statm").read().split()[0]) * 4096
        resource.setrlimit(resource.RLIMIT_AS, (mapped + (32 << 20), resource.RLIM_INFINITY))
        print("limited")
        sys.stdin.read()
    """
    host = machine.serve_python(source, env={"FLEETPROF_BUFFER": "1GiB"})
    arguments = "trace", host.address, "xprof", "", True, 120_000, 1, {"host_tracer_level": 2}
    with ThreadPoolExecutor() as pool:
        call = pool.submit(xprof.call_client, machine, *arguments, status=1)
        host.expect("limited")
        machine.fleetprof("stop", host.address)
        assert CAUSE in call.result().stderr
    (process,) = machine.fleetprof_json("collect", host.address, "--logdir", machine.logdir)["processes"]
    assert process["events"] == 100_000
    assert host.finish() == "" and host.errors() == ""
