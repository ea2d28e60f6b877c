"""Trials that each do one harm at a random instant, and check that no file is half written and the counts add up.

Each takes a machine and a random.Random, and returns a few words on how it went.
"""

import json
import resource
import shlex
import signal
import struct
import time

import grpc

from tests.harness.hub import Hub
from tests.harness.machine import wait_until
from tests.harness.paths import CLUSTER_ENV, FLEETPROF
from tests.harness.puppet import Puppet
from tests.harness.rings import rings
from tests.harness.traces import Trace


def whole_traces(logdir):
    """The traces of a logdir, in which every file must be whole and every record true."""
    traces = []
    for file in (path for path in logdir.rglob("*") if path.is_file()):
        if file.name.endswith(".xplane.pb"):
            traces.append(trace := Trace(file))
            counts = trace.source("annotations")
            assert (counts["delivered"], counts["rejected"]) == (len(trace.events), 0), file
        elif file.name.endswith(".fleetprof.json"):
            for part in json.loads(file.read_text())["parts"]:
                assert (file.parent / part["name"]).stat().st_size == part["bytes"], file
        elif file.suffix == ".json":
            assert json.loads(file.read_text())["version"] > 0, file
        else:
            assert file.suffix == ".recording" and file.stat().st_size == 0, file
    return traces


def numbers(trace):
    return [event.stats["i"] for event in trace.named("work")]


def pause(rng, longest):
    time.sleep(rng.uniform(0, longest))


def time_of_a_call(puppet):
    """What the command takes on this machine now, which is the scale of all that a client does."""
    puppet.session()
    began = time.monotonic()
    puppet.session()
    return time.monotonic() - began


class Session:
    """A running session into which a known number of events go, which its buffer may not hold."""

    def __init__(self, machine, rng, env=None):
        self.machine = machine
        self.puppet = Puppet(machine, env=env)
        self.count = rng.choice([1, 1000, 40_000])
        self.collect = FLEETPROF, "collect", self.puppet.address, "--logdir", "logs"
        machine.fleetprof("start", self.puppet.address, "--buffer", rng.choice(["1MiB", "8MiB"]))

    def stop(self):
        self.puppet.do("scopes", self.count)
        self.machine.fleetprof("stop", self.puppet.address)
        return self

    def finish(self):
        """Collects the trace if the agent still has it, and checks it."""
        whole_traces(self.machine.logdir)
        was_kept = self.puppet.session() is not None
        if was_kept:
            self.machine.run(*self.collect)
        traces = whole_traces(self.machine.logdir)
        assert traces, "the trace is lost"
        for trace in traces:
            assert trace.source("annotations")["seen"] == self.count
            assert numbers(trace) == list(range(len(trace.events)))
            assert 0 <= trace.events[-1].end_ps <= (trace.report["stop_unix_ns"] - trace.report["start_unix_ns"]) * 1000
            assert trace.events[-1].end_ps < 600e12
        self.puppet.host.finish()
        assert self.puppet.host.errors() == ""
        return "collected later" if was_kept else "saved at once"


def kill_the_collector(machine, rng):
    session = Session(machine, rng).stop()
    longest = 3 * time_of_a_call(session.puppet)
    client = machine.spawn(*session.collect)
    pause(rng, longest)
    client.send_signal(rng.choice([signal.SIGKILL, signal.SIGTERM]))
    client.wait()
    return session.finish()


def counting_puppet(machine, *run_options):
    """A host that records all the time, and a function that says how many of its scopes have ended."""
    puppet = Puppet(machine, "--overhead-limit", "off", *run_options)
    file = machine.folder / "count"
    file.write_bytes(bytes(8))
    puppet.do("keep_counting", file)
    return puppet, lambda: struct.unpack("q", file.read_bytes())[0]


def assert_unbroken(trace):
    found = numbers(trace)
    assert found == list(range(found[0], found[0] + len(found)) if found else [])


def fate_of_last_session(puppet):
    with grpc.insecure_channel(puppet.address) as channel:
        refusal = channel.unary_unary("/fleetprof.v1.Agent/Stop").future(b"", timeout=60).exception()
    assert refusal.code() == grpc.StatusCode.NOT_FOUND
    return refusal.details()


def settle_accounts(machine, puppet):
    """After its client's death, an agent's session ends by itself, and can be collected."""

    def is_over():
        session = puppet.session()
        if session is not None and session["state"] == "starting":
            machine.fleetprof("stop", puppet.address, status=None)
        return (session is None or session["state"] == "stopped") and [session]

    (session,) = wait_until(is_over, "the session to end")
    whole_traces(machine.logdir)
    if session is not None:
        puppet.collect()
    fate = fate_of_last_session(puppet)
    machine.fleetprof("capture", puppet.address, "--duration", "1ms", "--logdir", "afterwards")
    traces = whole_traces(machine.logdir)
    assert traces or (session is None and "released" not in fate), f"the trace is lost: {fate}"
    for trace in traces:
        assert_unbroken(trace)
    return "collected later" if session else "saved at once" if traces else "never began"


def kill_the_capturer(machine, rng):
    puppet, _ = counting_puppet(machine)
    longest = 0.05 + 4 * time_of_a_call(puppet)
    client = machine.spawn(FLEETPROF, "capture", puppet.address, "--duration", "20ms", "--logdir", "logs")
    pause(rng, longest)
    client.kill(), client.wait()
    return settle_accounts(machine, puppet)


def kill_the_hub(machine, rng):
    puppet, _ = counting_puppet(machine)
    hub = Hub(machine, puppet.address)
    hub.fleet(1)
    longest = 0.05 + time_of_a_call(puppet)
    capture = hub.call("POST", "captures", {"all": True, "duration": "20ms"})
    if rng.random() < 0.3:
        # While it indexes.
        hub.request("GET", "/api/runs/" + hub.capture_when(capture)["run"], wait_ms=0)
        pause(rng, 0.05)
    else:
        pause(rng, longest)
    hub.process.kill(), hub.process.wait()
    outcome = settle_accounts(machine, puppet)
    successor = Hub(machine)
    for folder in {file.parent for file in machine.logdir.rglob("*.xplane.pb")}:
        assert folder.name in successor.runs()
        successor.open(folder.name)
    return outcome


def kill_the_host(machine, rng):
    is_whole_run = rng.random() < 0.5
    options = ("--output", "logs") if is_whole_run else ("--flight-recorder", "1MiB")
    puppet, count = counting_puppet(machine, *options)
    wait_until(lambda: rings(machine), "its file")
    # A process that answers has settled, and its file has what came before.
    puppet.session()
    time.sleep(0.25)
    client = None
    if (during := rng.choice(["work", "a capture", "its exit"])) == "a capture":
        client = machine.spawn(FLEETPROF, "capture", puppet.address, "--duration", "20ms", "--logdir", "remote")
    elif during == "its exit":
        puppet.host.stdin.close()
    pause(rng, 0.01 if during == "its exit" else 0.4)
    puppet.host.send_signal(rng.choice([signal.SIGKILL, signal.SIGTERM, signal.SIGABRT]))
    puppet.host.wait()
    whole_traces(machine.logdir)
    recovered = machine.fleetprof("recover", "--logdir", "logs", status=None).returncode == 0
    traces = whole_traces(machine.logdir)
    assert traces or (during == "its exit" and not is_whole_run), "the trace is lost"
    for trace in traces:
        found, is_exact = numbers(trace), trace.source("annotations")["dropped"] == 0
        assert is_exact or trace.warnings
        if is_exact:
            assert_unbroken(trace)
            assert found[0] == 0 or not is_whole_run
        # Beside a capture, a ring's file is a moment behind. At exit, the thread outlives the recording.
        if during == "work" or (during == "a capture" and is_whole_run):
            assert found[-1] - count() in (-1, 0) or (is_whole_run and not is_exact)
    if client is not None:
        status, fetched = client.wait(60), whole_traces(machine.folder / "remote")
        assert status == 1 or (status == 0 and fetched)
        for trace in fetched:
            assert_unbroken(trace)
    return f"during {during}, {'recovered' if recovered else 'no file left'}"


def fill_the_disk(machine, rng):
    session = Session(machine, rng).stop()
    machine.logdir.mkdir(), (machine.folder / "copy").mkdir()
    room = f"size={4 * rng.randint(1, rng.choice([4, 300]))}k,nr_inodes={rng.randint(2, 12)}"
    script = f"mount -t tmpfs -o {room} none logs && {{ {shlex.join(map(str, session.collect))}; cp -R logs/. copy; }}"
    machine.run("unshare", "-rm", "sh", "-c", script)
    (machine.folder / "copy").replace(machine.logdir)
    return session.finish()


def step_the_wall_clock(machine, rng):
    file, draft = machine.folder / "faketime", machine.folder / "faketime.new"
    file.write_text("+0")
    env = {
        "LD_PRELOAD": str(CLUSTER_ENV / "lib/faketime/libfaketimeMT.so.1"),
        "FAKETIME_TIMESTAMP_FILE": str(file),
        "FAKETIME_NO_CACHE": "1",
        "DONT_FAKE_MONOTONIC": "1",
    }
    session = Session(machine, rng, env)
    if is_stopped := rng.random() < 0.5:
        session.stop()
    draft.write_text(f"{rng.choice([-1, 1]) * rng.choice([1, 3600, 400 * 86400]):+}")
    draft.replace(file)
    return (session if is_stopped else session.stop()).finish()


def take_the_hosts_descriptors(machine, rng):
    if rng.random() < 0.5:
        # Before it has loaded anything.
        puppet = Puppet(machine)
        puppet.do("hog_descriptors", rng.randint(0, 6))
        first = machine.fleetprof("list", puppet.address, "--timeout", "1s", status=None)
        puppet.do("hog_descriptors", -1)
        puppet.record("scopes", 10)
        assert puppet.collect()["events"] == 10
        puppet.host.finish()
        return "contacted at once" if first.returncode == 0 else "contacted later"
    session = Session(machine, rng).stop()
    session.puppet.do("hog_descriptors", rng.randint(0, 3))
    machine.run(*session.collect, "--timeout", "1s", status=None)
    session.puppet.do("hog_descriptors", -1)
    return session.finish()


def take_the_clients_descriptors(machine, rng):
    session = Session(machine, rng).stop()
    limit = rng.randint(4, 32)
    result = machine.run(
        *session.collect,
        *("--timeout", "1s"),
        status=None,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (limit, limit)),
    )
    assert result.returncode in (0, 1), f"status {result.returncode} with {limit} descriptors: {result.stderr}"
    return session.finish()


KILLS = [kill_the_collector, kill_the_capturer, kill_the_hub, kill_the_host]
SHORTAGES = [fill_the_disk, step_the_wall_clock, take_the_hosts_descriptors, take_the_clients_descriptors]
