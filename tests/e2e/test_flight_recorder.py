"""The flight recorder: the past of a running process, and the last seconds of a dead one."""

import os
import signal
import struct
import subprocess

import pytest

from tests.harness import xprof
from tests.harness.cuda import stand_ins
from tests.harness.machine import wait_until
from tests.harness.paths import FLEETPROF, PYTHON, unavailable
from tests.harness.rings import last, rings, serve, settle
from tests.harness.traces import Trace, only_trace, trace_files


def test_the_past_is_there_before_anyone_looks_and_the_ring_goes_on(machine):
    host = serve(machine)
    host.do("outer = begin('still open'); work('long ago'); time.sleep(3); work('just now', 3)")
    recent = last(machine, host.address, "2500ms", "recent")
    assert [event.name for event in recent.events] == ["still open", *["just now"] * 3]
    assert (recent.report["stop_reason"], recent.warnings) == ("ring", [])
    assert recent.report["stop_unix_ns"] - recent.report["start_unix_ns"] == pytest.approx(2.5e9, abs=1e6)

    host.do("work('later')")
    whole = last(machine, host.address)
    assert [len(whole.named(name)) for name in ("long ago", "just now", "later")] == [1, 3, 1]
    assert "of the 1m. Before that, the flight recorder was off" in whole.warnings[0]
    (viewer,) = xprof.convert(machine, (trace_files(machine.logdir)[0], "trace_viewer@"))
    assert {each.name for each in xprof.slices(viewer)} == {"still open", "long ago", "just now", "later"}
    host.finish()
    assert (rings(machine), host.errors()) == ([], "")


def test_a_ring_that_wraps_keeps_quiet_threads_and_open_ranges_and_says_how_far_it_is_complete(machine):
    host = serve(machine, "2MiB")
    host.do("from concurrent.futures import ThreadPoolExecutor; pool = ThreadPoolExecutor(1)")
    host.do("outer = begin('still open'); pool.submit(work, 'quiet', 5).result()")
    host.do("work('busy', 300_000); [work(f'never again {number}') for number in range(3000)]")
    trace = last(machine, host.address)
    report = trace.source("annotations")
    assert report["seen"] == 303_006 and report["overwritten"] + report["dropped"] > 150_000
    assert len(trace.named("quiet")) == 5 and trace.named("still open")[0].stats == {"unfinished": 1}
    assert "events were overwritten" in trace.warnings[0]


def test_an_ordinary_capture_works_while_the_ring_runs(machine):
    host = serve(machine, "1MiB")
    settle(machine, host)
    machine.fleetprof("start", host.address)
    host.do("work('in both', 150_000)")
    machine.fleetprof("stop", host.address)
    machine.fleetprof("collect", host.address, "--logdir", "ordinary")
    ordinary = only_trace(machine.folder / "ordinary")
    assert (len(ordinary.events), ordinary.warnings) == (150_000, [])
    host.do("work('after'); assert not fleetprof.session_active()")
    trace = last(machine, host.address)
    assert trace.named("after") and 20_000 < len(trace.named("in both")) < 70_000


def test_all_workers_give_the_same_window(machine):
    source = """
        import os, time, fleetprof
        if os.fork() and os.fork():
            print("ready")
        while True:
            with fleetprof.scope(f"work of {os.getpid()}"):
                time.sleep(0.005)
    """
    host = machine.serve_python(source, run_options=["--flight-recorder", "1MiB"], env={"PYTHONWARNINGS": "ignore"})
    wait_until(lambda: len(rings(machine)) == 3, "each worker's ring")
    machine.run("sleep", "0.6")
    machine.fleetprof("capture", host.address, "--last", "300ms", "--logdir", "logs")
    traces = list(map(Trace, trace_files(machine.logdir)))
    assert [{event.name for event in trace.events} for trace in traces] == [
        {f"work of {trace.report['identity']['pid']}"} for trace in traces
    ]
    starts = [trace.report["start_unix_ns"] for trace in traces]
    assert len(starts) == 3 and max(starts) - min(starts) < 20e6


def test_it_is_turned_on_and_off_in_a_running_process(machine):
    host = serve(machine, None, env={"FLEETPROF_MAX_BUFFER": "256MiB"})
    refused = machine.fleetprof("capture", host.address, "--last", "1s", "--logdir", "logs", status=1)
    assert "its flight recorder is off" in refused.stderr

    def configure(*options, **keywords):
        return machine.fleetprof_json("configure", host.address, *options, **keywords)["processes"][0]

    assert configure()["flight_recorder"] is None
    for round in range(3):
        state = configure("--flight-recorder", "2MiB")["flight_recorder"]
        assert (state["bytes"], state["sources"]) == (2 << 20, ["annotations", "torch", "nvtx", "threads"])
        settle(machine, host)
        host.do(f"work('round {round}')")
        configure("--flight-recorder", "2MiB")
        assert "FLEETPROF_MAX_BUFFER" in configure("--flight-recorder", "1GiB", status=1)["error"]
        assert "plugin:none" in configure("--flight-recorder", "4MiB", "--sources", "plugin:none", status=1)["error"]
        assert [event.name for event in last(machine, host.address, logdir=f"logs{round}").events] == [
            "first",
            f"round {round}",
        ]
        assert configure("--flight-recorder", "off")["flight_recorder"] is None and rings(machine) == []


@pytest.mark.parametrize(
    "arguments",
    [
        ["capture", "local", "--last", "1s", "--duration", "1s", "--logdir", "logs"],
        ["capture", "local", "--last", "1s", "--sources", "torch", "--logdir", "logs"],
        ["configure", "local", "--flight-recorder", "1KiB"],
        ["configure", "local", "--shapes"],
        ["recover", "--last", "0s", "--logdir", "logs"],
        ["run", "--flight-recorder", "lots", "--", "true"],
        ["run", "--trigger", "step>3x", "--", "true"],
        ["run", "--trigger", "step>3", "--flight-recorder", "1MiB", "--", "true"],
        ["run", "--overhead-limit", "2", "--", "true"],
    ],
)
def test_wrong_usage(machine, arguments):
    assert arguments[2 if arguments[1] == "local" else 1] in machine.fleetprof(*arguments, status=2).stderr


def test_a_devices_buffers_are_decoded_for_each_capture_and_only_if_it_is_named(machine):
    host = serve(machine, env=stand_ins(13) | {"FLEETPROF_SOURCES": "cpu,cuda"})
    host.do("from tests.cuda import gpu; gpu.init(); gpu.wait_for('subscribed', 1); time.sleep(0.2)")
    host.do(
        "gpu.launch('before'); now = time.time_ns(); gpu.work(gpu.OVERHEAD, code=1, bytes=16, start=now, end=now + 1)"
    )
    assert last(machine, host.address, logdir="first").named("before")
    host.do("scope = begin('forward'); gpu.launch('after'); scope.__exit__(None, None, None)")
    trace = last(machine, host.address)
    assert trace.named("before") and trace.named("after")[0].stats["scope"] == "forward"
    host.kill(), host.wait()
    (recovered,) = machine.fleetprof_json("recover", "--logdir", "recovered")["processes"]
    assert any("buffers of devices' records" in warning for warning in recovered["report"]["warnings"])


@pytest.mark.parametrize(
    "death", ["os.kill(os.getpid(), 9)", "os.kill(os.getpid(), 15)", "ctypes.string_at(0)", "os._exit(0)"]
)
def test_the_last_moment_survives(machine, death):
    host = serve(machine, "1MiB")
    host.do("fleetprof.set_label('team', 'search'); main = begin('main')")
    settle(machine, host)
    assert "no process has left a ring" in machine.fleetprof("recover", "--logdir", "logs", status=1).stderr
    host.send(f"work('old', 100_000); work('last words'); fatal = begin('fatal'); {death}")
    host.wait()
    assert "Open at its end: main, fatal" in machine.fleetprof("recover", "--logdir", "logs").stdout
    trace = only_trace(machine.logdir)
    assert len(trace.named("last words")) == 1 and len(trace.named("old")) > 20_000
    assert (trace.report["identity"]["pid"], trace.report["identity"]["labels"]) == (host.pid, {"team": "search"})
    assert (trace.report["stop_reason"], rings(machine)) == ("crash", [])
    assert trace.source("annotations")["dropped"] is None and "complete for the last" in trace.warnings[0]


@pytest.mark.parametrize("has_caught_up", [False, True])
def test_a_ring_that_lags_behind_a_capture_says_so(machine, has_caught_up):
    host = serve(machine)
    settle(machine, host)
    machine.fleetprof("start", host.address)
    host.do("work('shared', 100)")
    if has_caught_up:
        machine.fleetprof("stop", host.address)
        is_behind = slice(32740, 32744)  # In the file's header.
        wait_until(lambda: rings(machine)[0].read_bytes()[is_behind] == bytes(4), "the file to catch up")
    host.kill(), host.wait()
    machine.fleetprof("recover", "--logdir", "logs")
    trace = only_trace(machine.logdir)
    if has_caught_up:
        assert (len(trace.named("shared")), trace.source("annotations")["dropped"], trace.warnings) == (100, 0, [])
    else:
        assert trace.source("annotations")["dropped"] is None and "last moments may be missing" in trace.warnings[0]


def test_a_child_neither_writes_to_its_parents_ring_nor_keeps_it_alive_nor_has_one_for_nothing(machine):
    host = serve(machine)
    settle(machine, host)
    host.do("shared = begin('parent'); told, tell = os.pipe(); os.system('sleep 0.1')")
    host.do("os.fork() or (shared.__exit__(None, None, None), os.write(tell, b'x'), time.sleep(600)); os.read(told, 1)")
    assert len(rings(machine)) == 1
    os.kill(host.pid, signal.SIGKILL), host.wait()
    assert machine.fleetprof_json("recover", "--logdir", "logs")["processes"][0]["open"] == ["parent"]


def test_damaged_rings_are_errors_of_their_own_and_old_ones_are_removed(machine):
    host = serve(machine, "1MiB")
    settle(machine, host)
    host.do("work('sound', 100)")
    host.kill(), host.wait()
    (file,) = rings(machine)
    ring = file.read_bytes()
    at = ring.index(b"sound") + 8 + 50 * 16
    for name, damaged in {
        "torn": ring[:at] + bytes(8) + ring[at + 8 :],
        "newer": ring[:16] + struct.pack("I", 2) + ring[20:],
        "text": b"no ring",
    }.items():
        (file.parent / f"{name}.ring").write_bytes(damaged)
    reply = machine.fleetprof_json("recover", "--logdir", "logs", "--keep", status=3)
    found = {each["ring"].rpartition("/")[2]: each for each in reply["processes"]}
    assert "version 2" in found["newer.ring"]["error"] and "it is no ring" in found["text.ring"]["error"]
    counts = [found[name]["report"]["sources"][0] for name in (file.name, "torn.ring")]
    assert [(each["delivered"], each["rejected"], each["dropped"]) for each in counts] == [(101, 0, 0), (51, 1, None)]

    successor = serve(machine, env={"FLEETPROF_KEEP": "1ms"})
    settle(machine, successor)
    wait_until(lambda: rings(machine) == [own_ring(machine, successor)], "the old rings to go")


def in_a_small_tmpfs(machine, size, source, *options):
    if subprocess.run(["unshare", "-rm", "true"], capture_output=True).returncode != 0:
        unavailable("mount namespaces are not allowed here")
    mount = f'mount -t tmpfs -o size={size},mode=700 none "$FLEETPROF_RUNTIME_DIR" && exec "$@"'
    run = FLEETPROF, "run", *options, "--", PYTHON, machine.script(source)
    machine.run("unshare", "-rm", "sh", "-c", mount, "sh", *run)
    return only_trace(machine.logdir)


def test_a_full_tmpfs_costs_only_the_file(machine):
    source = f"""
        import subprocess, time, fleetprof
        for number in range(100_000):
            with fleetprof.scope("work"):
                time.sleep(0.1 if number == 0 else 0) if number < 2 else None
        command = [{str(FLEETPROF)!r}, "capture", "local", "--last", "1m", "--logdir", "logs"]
        subprocess.run(command, check=True)
    """
    trace = in_a_small_tmpfs(machine, "256k", source, "--flight-recorder", "8MiB")
    assert len(trace.named("work")) == 100_000
    assert "would not survive a crash" in trace.warnings[0] and "No space left" in trace.warnings[0]


def test_a_whole_run_leaves_half_of_a_tmpfs_to_the_program_and_loses_nothing(machine):
    source = """
        import os, time, fleetprof
        for number in range(300_000):
            fleetprof.instant("work")
            time.sleep(0.02) if number % 10_000 == 0 else None
        disk = os.statvfs(os.environ["FLEETPROF_RUNTIME_DIR"])
        assert disk.f_blocks / 2 <= disk.f_bavail < disk.f_blocks - 64
    """
    assert len(in_a_small_tmpfs(machine, "4m", source, "--output", "logs").named("work")) == 300_000


def test_ranks_that_start_together_leave_half_of_a_tmpfs(machine):
    source = f"""
        import glob, os, subprocess, time, warnings, fleetprof
        warnings.simplefilter("ignore")
        folder, (go, say_go), (end, say_end) = os.environ["FLEETPROF_RUNTIME_DIR"], os.pipe(), os.pipe()
        for rank in range(6):
            if os.fork() == 0:
                os.read(go, 1), fleetprof.instant("first"), os.read(end, 1), os._exit(0)
        os.write(say_go, bytes(6))
        time.sleep(0.5)
        while glob.glob(folder + "/rings/*.draft") or not glob.glob(folder + "/rings/*.ring"):
            disk = os.statvfs(folder)
            assert disk.f_bavail >= disk.f_blocks / 2
        disk = os.statvfs(folder)
        assert disk.f_bavail >= disk.f_blocks / 2
        assert len(glob.glob(folder + "/rings/*.ring")) == 1
        os.write(say_end, bytes(6))
        for rank in range(6):
            os.wait()
        subprocess.run([{str(FLEETPROF)!r}, "recover", "--logdir", "logs"], check=True)
    """
    assert in_a_small_tmpfs(machine, "128m", source, "--flight-recorder", "48MiB").named("first")


@pytest.mark.parametrize("options", [["--flight-recorder", "64MiB"], ["--output", "logs"]])
def test_a_program_that_closes_and_reuses_descriptors_never_gets_events_in_its_files(machine, options):
    source = """
        import glob, os, time, fleetprof
        deadline = None
        while deadline is None or time.monotonic() < deadline:
            os.closerange(3, 256)
            mine = [os.open("data", os.O_RDWR | os.O_CREAT) for _ in range(4)]
            for _ in range(100):
                fleetprof.instant("work")
            time.sleep(0.001)
            assert [os.fstat(fd).st_size for fd in mine] == [0] * 4
            if deadline is None and glob.glob(os.environ["FLEETPROF_RUNTIME_DIR"] + "/rings/*.ring"):
                deadline = time.monotonic() + 0.5
    """
    assert machine.fleetprof("run", *options, "--", PYTHON, machine.script(source)).stderr == ""


def test_workers_that_end_well_push_out_no_crash_and_keep_little_room(machine):
    crashed = serve(machine, "8MiB")
    settle(machine, crashed)
    crashed.kill(), crashed.wait()
    (crash,) = rings(machine)
    host = serve(machine, "8MiB")
    host.do(
        "import glob; own = lambda: glob.glob(os.environ['FLEETPROF_RUNTIME_DIR'] + f'/rings/{os.getpid()}-*.ring')"
    )
    host.do(
        "worker = lambda: (work('batch'), [time.sleep(0.005) for _ in iter(lambda: bool(own()), True)], os._exit(0))"
    )
    host.do("[os.wait() if os.fork() else worker() for _ in range(20)]; work('parent')")
    wait_until(lambda: len(rings(machine)) == 18 and own_ring(machine, host), "the oldest workers' rings to go")
    dead = set(rings(machine)) - {own_ring(machine, host)}
    wait_until(lambda: sum(file.stat().st_blocks * 512 for file in dead) < 4 << 20, "their room to be given back")
    assert crash in dead
    recovered = machine.fleetprof_json("recover", "--logdir", "logs")["processes"]
    assert [each["report"]["sources"][0]["seen"] for each in recovered] == [1] * 17


def own_ring(machine, host):
    return next((file for file in rings(machine) if file.name.startswith(f"{host.pid}-")), None)


def test_a_ring_that_was_made_smaller_has_what_an_idle_thread_records_later(machine):
    host = serve(machine, "16MiB")
    settle(machine, host)
    host.do("from concurrent.futures import ThreadPoolExecutor; pool = ThreadPoolExecutor(1)")
    host.do("work('filler', 200_000); pool.submit(work, 'early').result()")
    machine.fleetprof("configure", host.address, "--flight-recorder", "1MiB")
    settle(machine, host)
    host.do("scope = pool.submit(begin, 'late').result()")
    host.kill(), host.wait()
    assert machine.fleetprof_json("recover", "--logdir", "logs")["processes"][0]["open"] == ["late"]
