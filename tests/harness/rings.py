"""A host with a flight recorder, which a test tells what to do."""

from tests.harness.machine import wait_until
from tests.harness.traces import only_trace

# It runs each line that it is sent.
OBEDIENT = """
    import ctypes, os, sys, threading, time, warnings
    import fleetprof
    warnings.simplefilter("ignore", DeprecationWarning)

    def work(name, count=1):
        for number in range(count):
            with fleetprof.scope(name):
                if number % 2000 == 1999:
                    time.sleep(0.01)  # On a busy machine, the ring's thread needs a turn.

    def begin(name):
        scope = fleetprof.scope(name)
        scope.__enter__()
        return scope

    print("ready")
    for line in sys.stdin:
        exec(line)
        print("done")
"""


def serve(machine, size="4MiB", *run_options, limit="off", **options):
    ring = ["--flight-recorder", size] if size else []
    host = machine.serve_python(OBEDIENT, run_options=[*ring, "--overhead-limit", limit, *run_options], **options)
    host.do = lambda line: (host.send(line), host.expect("done"))
    return host


def rings(machine):
    return sorted(machine.runtime.glob("rings/*.ring"))


def settle(machine, host, count=1):
    """Waits until the process writes to its file."""
    host.do("work('first')")
    wait_until(lambda: len(rings(machine)) == count, "the ring's file")
    machine.fleetprof("configure", host.address)


def last(machine, target, time="1m", logdir="logs"):
    machine.fleetprof("capture", target, "--last", time, "--logdir", logdir)
    return only_trace(machine.folder / logdir)
