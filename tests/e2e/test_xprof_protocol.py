"""XProf's real client captures from our agent, and our client from JAX's real server."""

import signal

import pytest

from tests.harness import xprof
from tests.harness.fleet import faked_clock, start_workers
from tests.harness.machine import free_address, wait_until
from tests.harness.paths import FLEETPROF, peers_python
from tests.harness.puppet import Puppet
from tests.harness.traces import Trace, only_trace, trace_files


def xprof_capture(machine, address, logdir, **options):
    return xprof.call_client(machine, "trace", address, logdir, "", True, 1000, 1, {"host_tracer_level": 2}, **options)


def test_xprof_captures_our_agent_with_no_shared_disk(machine):
    puppet = Puppet(machine)
    puppet.do("keep_stepping")
    # XProf's logdir is a file system that only its own process can see.
    private = machine.folder / "private"
    private.mkdir()
    script = 'mount -t tmpfs none private && "$@" && cp -R private logs'
    xprof_capture(machine, puppet.address, str(private), wrapper=["unshare", "-rm", "sh", "-c", script, "sh"])

    assert list(private.iterdir()) == []
    (file,) = trace_files(machine.logdir)
    trace = Trace(file)
    assert trace.report["identity"]["pid"] == puppet.pid
    (viewer,) = xprof.convert(machine, (file, "trace_viewer"))
    assert len([bar for bar in xprof.slices(viewer) if bar.name == "decode"]) == len(trace.named("decode")) > 0
    assert puppet.session() is None


def test_xprof_is_refused_during_our_session_and_leaves_it_whole(machine):
    puppet = Puppet(machine)
    machine.fleetprof("start", puppet.address)
    puppet.do("scopes", 10)
    owner = puppet.session()["owner"]
    assert owner in xprof_capture(machine, puppet.address, "logs", status=1).stderr
    machine.fleetprof("stop", puppet.address)
    assert puppet.collect()["events"] == 10


def test_xprofs_monitor_shows_step_times(machine):
    puppet = Puppet(machine)
    puppet.do("keep_stepping")
    assert "Step time: " in xprof.call_client(machine, "monitor", puppet.address, 1000, 2, False).stdout
    assert puppet.session() is None


JAX_SERVER = """
    import sys, time
    import jax, jax.numpy as jnp

    jax.profiler.start_server(int(sys.argv[1]))
    square = jax.jit(lambda matrix: matrix @ matrix)
    matrix = square(jnp.eye(32))
    print("ready")
    was_recording = False
    while True:
        recording = jax.profiler.TraceAnnotation.is_enabled()
        with jax.profiler.TraceAnnotation("multiply"):
            square(matrix).block_until_ready()
        if recording and not was_recording:
            print("recorded")
        was_recording = recording
        time.sleep(0.002)
"""


@pytest.fixture
def jax_server(machine):
    address = free_address()
    server = machine.spawn(peers_python(), machine.script(JAX_SERVER), address.split(":")[1])
    server.address = address
    server.expect("ready")
    wait_until(lambda: machine.fleetprof("list", address, status=None).returncode == 0, "JAX's server")
    return server


def test_we_capture_a_jax_server(machine, jax_server):
    assert machine.fleetprof_json("list", jax_server.address)["processes"][0]["kind"] == "xprof"
    assert "fleetprof capture" in machine.fleetprof("start", jax_server.address, status=1).stderr

    machine.fleetprof("capture", jax_server.address, "--duration", "1s", "--logdir", machine.logdir)
    (file,) = trace_files(machine.logdir)
    assert len(list(file.parent.iterdir())) == 2
    assert Trace(file).named("multiply")
    (viewer,) = xprof.convert(machine, (file, "trace_viewer"))
    assert "multiply" in {bar.name for bar in xprof.slices(viewer)}


def test_a_jax_server_shares_the_window_and_the_axis_of_our_agents(machine, jax_server):
    (worker,) = start_workers(machine, (free_address(), faked_clock(9)))
    targets = jax_server.address, worker.address
    theirs, ours = machine.fleetprof_json("capture", *targets, "--duration", "1s", "--logdir", "logs")["processes"]
    assert (theirs["kind"], ours["kind"]) == ("xprof", "agent")
    traces = [Trace(machine.folder / process["files"][0]) for process in (theirs, ours)]
    times = [trace.plane_stats["Task Environment"] for trace in traces]
    assert times[0]["profile_start_time"] == times[1]["profile_start_time"]
    assert abs(times[0]["profile_stop_time"] - times[1]["profile_stop_time"]) < 10**9
    # The axis begins 10 ms before the window, and JAX's own began with it.
    assert all(9 * 10**9 <= trace.named("multiply")[0].start_ps < 10**12 for trace in traces)
    assert theirs["clock"]["offset_ns"] == 0 < theirs["clock"]["error_ns"]


def test_an_interrupt_saves_a_jax_servers_trace_too(machine, jax_server):
    capture = machine.spawn(FLEETPROF, "capture", jax_server.address, "--duration", "1h", "--logdir", machine.logdir)
    jax_server.expect("recorded")
    second = machine.fleetprof("capture", jax_server.address, "--duration", "1s", "--logdir", "other", status=1)
    assert "another capture is running" in second.stderr
    capture.send_signal(signal.SIGINT)
    capture.finish()
    assert only_trace(machine.logdir).named("multiply")
