"""Runs `fleetprof watch`, and processes that are slow when they are told to be."""

import json
import signal
import threading

from tests.harness.machine import free_address, wait_until
from tests.harness.paths import FLEETPROF, PYTHON
from tests.harness.traces import Trace

# It ticks all the time, and runs each line that it is sent.
SERVER = """
    import select, sys, threading, time
    import fleetprof

    time.sleep = lambda seconds: select.select([], [], [], seconds)  # Python's own fails under a faked clock.

    def request(seconds=0.0):
        with fleetprof.scope("request"), fleetprof.scope("lookup"):
            time.sleep(0.001 + seconds)

    def flood():
        for number in range(300_000):
            with fleetprof.scope("noise"):
                if number % 2000 == 1999:
                    time.sleep(0.005)

    def tick():
        while ticking:
            with fleetprof.scope("tick"):
                time.sleep(0.01)

    ticking = True
    threading.Thread(target=tick, daemon=True).start()
    for _ in range(20):
        request()
    print("ready")
    for line in sys.stdin:
        exec(line)
        print("done")
"""


def start_ranks(machine, count, *options, job="train", first=0, address=None, env=None):
    """Starts SERVER as ranks of a job, each with an address of its own unless one is given."""
    defaults = {
        "FLEETPROF_FLIGHT_RECORDER": "4MiB",
        "FLEETPROF_TRIGGER": "request>400ms",
        "FLEETPROF_TRIGGER_BEFORE": "1s",
        "FLEETPROF_TRIGGER_AFTER": "300ms",
        "FLEETPROF_TRIGGER_INTERVAL": "1ms",
        "FLEETPROF_OVERHEAD_LIMIT": "off",
        "FLEETPROF_JOB": job,
    }
    program = machine.script(SERVER)
    ranks = []
    for rank in range(first, first + count):
        own = address or free_address()
        command = FLEETPROF, "run", "--listen", own, *options, "--", PYTHON, program
        ranks.append(machine.spawn(*command, env=defaults | {"RANK": str(rank)} | (env or {})))
        ranks[-1].address = own
    for rank in ranks:
        rank.expect("ready")
    return ranks


def do(line, *ranks):
    """Has them all run a line at once."""
    for rank in ranks:
        rank.send(line)
    for rank in ranks:
        rank.expect("done")


def snapshots(machine, target="local"):
    """How many the agents have."""
    return sum(process["snapshots"] for process in machine.fleetprof_json("list", target)["processes"])


def runs(machine):
    return sorted(machine.logdir.glob("plugins/profile/*"))


def traces_by_rank(run):
    traces = list(map(Trace, run.glob("*.xplane.pb")))
    by_rank = {trace.report["identity"]["rank"]: trace for trace in traces}
    assert len(by_rank) == len(traces), "a rank is in the run twice"
    return by_rank


class Watcher:
    def __init__(self, machine, *arguments, logdir=None, watching=None, env=None):
        self.process = machine.spawn(
            FLEETPROF, "watch", *arguments, "--logdir", logdir or machine.logdir, "--json", env=env
        )
        self.events = []
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()
        if watching is not None:
            self.await_status(watched=watching)

    def _read(self):
        for line in self.process.stdout:
            self.events.append(json.loads(line))

    def all(self, kind):
        return [event for event in self.events if event["event"] == kind]

    def _await(self, condition, what, timeout=60):
        def checked():
            is_over = not self._reader.is_alive()
            value = condition()
            assert value or not is_over, f"{self.events}\n{self.process.errors()}"
            return value

        try:
            return wait_until(checked, what, timeout)
        except AssertionError as error:
            raise AssertionError(f"{error}\n" + "\n".join(map(str, self.events))) from None

    def await_event(self, kind, condition=lambda event: True, timeout=60):
        return self._await(lambda: next(filter(condition, self.all(kind)), None), f"an event '{kind}'", timeout)

    def await_status(self, **fields):
        """Until the newest status has these values."""
        self._await(lambda: self.all("status") and fields.items() <= self.all("status")[-1].items(), str(fields))

    def finish(self, status=0, interrupt=True):
        if interrupt:
            self.process.send_signal(signal.SIGINT)
        assert self.process.wait(timeout=60) == status, f"{self.events}\n{self.process.errors()}"
        self._reader.join()
