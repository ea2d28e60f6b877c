"""The source `threads`: hangs that began before anyone looked, and idle threads that are no hang."""

import base64
import json
import time
from pathlib import Path

import pytest

from tests.harness.cgroup import control_group
from tests.harness.hosts import compiled
from tests.harness.hub import Hub
from tests.harness.interpreter import python_id, pythons
from tests.harness.machine import wait_until
from tests.harness.paths import PYTHON
from tests.harness.traces import Trace, only_trace, trace_files

# Everything that a healthy server leaves waiting.
IDLERS = """
import asyncio, concurrent.futures, queue, socket, subprocess, sys, threading, time

def start(name, target, *arguments):
    threading.Thread(name=name, target=target, args=arguments, daemon=True).start()

def take_jobs(jobs):
    while True:
        jobs.get()

pool = concurrent.futures.ThreadPoolExecutor(4)
list(pool.map(time.sleep, [0.1] * 4))
listener = socket.create_server(("127.0.0.1", 0))
start("queue", take_jobs, queue.Queue())
start("native queue", take_jobs, queue.SimpleQueue())
start("event", threading.Event().wait)
start("timer", time.sleep, 1000)
start("listener", listener.accept)
start("loop", asyncio.new_event_loop().run_forever)
"""

DEADLOCK = f"""{IDLERS}
accounts, journal, both = threading.Lock(), threading.Lock(), threading.Barrier(3)

def transfer():
    with accounts:
        both.wait()
        with journal:  # stuck
            pass

def audit():
    with journal:
        both.wait()
        with accounts:
            pass

start("teller", transfer)
start("auditor", audit)
both.wait()
time.sleep(0.1)
print("ready")
sys.stdin.read()
"""


def summarise(machine, target, *window):
    machine.fleetprof("capture", target, *(window or ("--duration", "1500ms")), "--logdir", machine.logdir)
    return machine.fleetprof_json("summary", machine.logdir)


def findings(process, kind):
    return [finding for finding in process["findings"] if finding["id"] == kind]


def groups_by_name(process):
    return {thread["name"]: group for group in process["thread_states"]["groups"] for thread in group["threads"]}


@pytest.mark.parametrize("python", pythons(), ids=python_id)
def test_a_deadlock_from_before_the_capture_is_named_and_idle_threads_are_not(machine, python):
    host = machine.serve_python(DEADLOCK, python)
    (process,) = summarise(machine, host.address)["processes"]
    verdicts = {name: group["verdict"] for name, group in groups_by_name(process).items()}
    assert {name for name, verdict in verdicts.items() if verdict != "idle"} == {"teller", "auditor"}
    assert {"MainThread", "queue", "native queue", "loop", "ThreadPoolExecutor-0_0"} <= set(verdicts)
    assert not any(name.startswith("fleetprof") for name in verdicts)
    line = next(number for number, text in enumerate(DEADLOCK.splitlines(), 1) if "# stuck" in text)
    assert f"is stuck in transfer (program0.py:{line})." in process["findings"][0]["text"]
    assert [finding["id"] for finding in process["findings"]] == ["stuck", "stuck", "empty"]

    trace = only_trace(machine.logdir)
    assert (trace.events, trace.source("threads")["delivered"]) == ([], 0)
    assert [warning.split(":")[0][:18] for warning in trace.warnings] == ["A thread may hang", "The trace is empty"]
    text = machine.fleetprof("summary", machine.logdir).stdout
    assert "The stack of teller/" in text and "The stack of queue/" not in text
    for ending in ("json", "xplane.pb"):
        machine.fleetprof("convert", machine.logdir, f"copy.{ending}")
        (copy,) = machine.fleetprof_json("summary", f"copy.{ending}")["processes"]
        assert copy["thread_states"] == process["thread_states"]
    host.finish()


def test_a_busy_server_has_cpu_times_that_survive_a_full_buffer(machine):
    source = f"""{IDLERS}
import fleetprof
def serve():
    while True:
        with fleetprof.scope("request", text="x" * 1000):
            pass
start("server", serve)
print("ready")
sys.stdin.read()
"""
    host = machine.serve_python(source)
    (process,) = summarise(machine, host.address, "--duration", "1s", "--buffer", "1MiB")["processes"]
    assert findings(process, "events_lost") and not findings(process, "stuck")
    states, groups = process["thread_states"], groups_by_name(process)
    assert [name for name, group in groups.items() if group["verdict"] != "idle"] == ["server"]
    (server,) = groups["server"]["threads"]
    assert 0 < server["cpu_ns"] < server["total_cpu_ns"]
    assert states["process_cpu_ns"] / 2 < server["cpu_ns"] <= states["span_ns"] * 1.05
    assert groups["timer"]["threads"][0]["cpu_ns"] == 0


def test_a_thread_that_keeps_the_gil_still_gives_a_capture_and_the_host_goes_on(machine):
    host = machine.serve_python(
        """
        import ctypes, os
        os.write(1, b"ready\\n")
        ctypes.PyDLL(None).read(0, ctypes.create_string_buffer(1), 1)
        print("free")
        input()
        """
    )
    wait_until(lambda: Path(f"/proc/{host.pid}/syscall").read_text().startswith("0 0x0 "), "the host to read")
    for _ in range(2):
        (process,) = summarise(machine, host.address, "--duration", "700ms")["processes"]
        assert process["findings"][0]["id"] == "gil_held"
        assert any("GIL was not let go" in loss for loss in process["losses"])
        assert [group["wait"] for group in process["thread_states"]["groups"]] == ["stdin"]
    host.send()
    host.expect("free")
    (process,) = summarise(machine, host.address, "--duration", "100ms")["processes"]
    assert process["thread_states"]["groups"][0]["stack"][0]["function"] == "<module>"
    host.send()
    host.finish()


def test_a_native_deadlock_names_who_holds_each_mutex_in_xprofs_capture_too(machine):
    host = machine.serve(compiled("deadlock.c"))
    request = {"duration_ms": 1000, "emit_xspace": True, "opts": {"host_tracer_level": 2, "device_tracer_level": 1}}
    profile = ["-plaintext", "-d", json.dumps(request), host.address, "tensorflow.ProfilerService/Profile"]
    reply = json.loads(machine.run(PYTHON.parent / "grpcurl", *profile).stdout)
    assert not reply.get("emptyTrace"), "XProf's client would drop it"
    (machine.folder / "xprof.xplane.pb").write_bytes(base64.b64decode(reply["xspace"]))
    (process,) = machine.fleetprof_json("summary", "xprof.xplane.pb")["processes"]
    groups = groups_by_name(process)
    assert {name for name, group in groups.items() if group["verdict"] == "stuck"} == {"left", "right"}
    assert groups["left"]["holder"] == groups["right"]["threads"][0]["id"]
    assert groups["pool"]["verdict"] == "idle"
    assert "is stuck waiting for a mutex that right/" in process["findings"][0]["text"]


def test_the_flight_recorder_knows_for_how_long_and_in_which_range(machine):
    host = machine.serve_python(
        """
        import sys, threading, time, fleetprof
        def fetch():
            with fleetprof.step("train", 6):
                pass
            with fleetprof.step("train", 7), fleetprof.scope("fetch"):
                threading.Event().wait()
        threading.Thread(name="trainer", target=fetch, daemon=True).start()
        time.sleep(3)
        print("ready")
        sys.stdin.read()
        """,
        run_options=["--flight-recorder", "2MiB"],
    )
    (process,) = summarise(machine, host.address, "--last", "30s")["processes"]
    trainer = groups_by_name(process)["trainer"]
    assert (trainer["verdict"], trainer["range"]) == ("stuck", "fetch")
    assert trainer["threads"][0]["still_ns"] > 1e9
    assert findings(process, "stuck")[0]["where"]["duration_ns"] > 2e9


def test_a_range_that_began_before_the_window_and_ended_in_it_is_no_hang(machine):
    source = """
        import threading, time, fleetprof
        with fleetprof.scope("warm up"):
            time.sleep(8)
        print("ready")
        time.sleep(1000)
        """
    host = machine.serve_python(source, run_options=["--flight-recorder", "2MiB"])
    time.sleep(1.5)
    (process,) = summarise(machine, host.address, "--last", "8s")["processes"]
    assert process["events"] == 1 and groups_by_name(process)["MainThread"]["verdict"] == "idle"


def test_a_hang_that_a_trigger_saw_is_still_shown_once_it_is_over(machine):
    host = machine.serve_python(
        """
        import fleetprof, time
        print("ready")
        input()
        with fleetprof.scope("save"):
            time.sleep(4)
        print("saved")
        input()
        """,
        run_options=["--flight-recorder", "2MiB", "--trigger", "save>1500ms:open", "--trigger-after", "1m"],
    )
    host.send()
    host.expect("saved")
    (process,) = summarise(machine, host.address, "--last", "1m")["processes"]
    (stuck,) = findings(process, "stuck")
    assert "It is asleep" in stuck["evidence"] and "inside save" in stuck["evidence"]
    assert "before the capture ended" in stuck["evidence"]


def test_a_whole_run_ends_with_the_states_of_its_threads(machine):
    machine.fleetprof("run", "--output", machine.logdir, "--", compiled("deadlock.c"), input="")
    (process,) = machine.fleetprof_json("summary", machine.logdir)["processes"]
    assert groups_by_name(process)["left"]["wait"] == "mutex"


def test_the_rank_that_the_others_wait_for_is_named(machine):
    host = machine.serve_python(
        """
        import os, sys, time
        import torch, torch.distributed as dist

        def save_checkpoint():
            time.sleep(1000)

        def train(rank):
            dist.init_process_group("gloo", init_method=f"file://{os.getcwd()}/store", rank=rank, world_size=3)
            dist.barrier()
            os.write(1, b"joined\\n")
            if rank == 1:
                save_checkpoint()
            dist.all_reduce(torch.ones(4))

        print("ready")
        for rank in range(3):
            os.environ["RANK"] = str(rank)
            if os.fork() == 0:
                train(rank)
        import fleetprof
        while True:  # A process with events, beside which empty traces are not fetched without a reason.
            with fleetprof.scope("watch"):
                time.sleep(0.01)
        """
    )
    for _ in range(3):
        host.expect("joined")
    hang = summarise(machine, host.address)["hang"]
    assert hang["text"].startswith("2 of 3 ranks are stuck in all_reduce (distributed_c10d.py:")
    assert hang["text"].endswith("called from train (program0.py:14), and rank 1 is elsewhere.")
    assert (hang["evidence"], hang["process"]) == ("rank 1 is asleep in save_checkpoint (program0.py:6).", "rank 1")
    assert machine.fleetprof("summary", machine.logdir).stdout.startswith("2 of 3 ranks are stuck")
    hub = Hub(machine)
    (run,) = hub.runs()
    hub.open(run)
    first = hub.get(f"runs/{run}/overview")["findings"][0]
    assert (first["id"], first["text"]) == ("stuck_peers", hang["text"])


def test_thousands_of_threads_are_grouped_and_those_left_out_are_counted(machine):
    host = machine.serve(compiled("deadlock.c"), "4200")
    (process,) = summarise(machine, host.address)["processes"]
    states = process["thread_states"]
    assert sum(len(group["threads"]) for group in states["groups"]) == 4096
    assert 4203 - 4096 <= states["threads_left_out"] < 4203 - 4096 + 30  # Some may be the agent's own.
    assert len(states["groups"]) == 4 and len(findings(process, "stuck")) == 2


def test_a_cpu_quota_shows_as_throttling(machine):
    with control_group(machine, "cpu") as group:
        host = machine.serve_python("print('ready')\nwhile True: pass")
        machine.fleetprof("list", host.address)  # So that it loads gRPC while it is still quick.
        group.file("cpu.max", "cpu.cfs_quota_us").write_text("5000")
        (group.path / "cgroup.procs").write_text(str(host.pid))
        (process,) = summarise(machine, host.address)["processes"]
    assert process["thread_states"]["throttling"]["throttled_periods"] > 0
    assert "may use 0.05 cores" in findings(process, "throttled")[0]["evidence"]


def test_damaged_states_cost_only_themselves(machine):
    host = machine.serve(compiled("deadlock.c"))
    summarise(machine, host.address, "--duration", "1ms")
    (file,) = trace_files(machine.logdir)
    assert json.loads(Trace(file).plane_stats["Task Environment"]["fleetprof_threads"])["looks"]
    file.write_bytes(file.read_bytes().replace(b'"looks":[', b'"looks":{'))
    (process,) = machine.fleetprof_json("summary", file)["processes"]
    assert process["thread_states"] is None and process["report"]
    assert any("the threads' states are malformed" in loss for loss in process["losses"])


def test_a_main_thread_that_spins_outside_pytorch_is_busy_and_not_stuck(machine):
    host = machine.serve_python("import torch\ndef tokenize():\n    while True: pass\nprint('ready')\ntokenize()")
    (process,) = summarise(machine, host.address)["processes"]
    assert [finding["id"] for finding in process["findings"]] == ["empty", "busy_without_operators"]
    assert "busy in tokenize (program0.py:3)" in process["findings"][1]["text"]
