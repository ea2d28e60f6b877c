"""--output: recording a whole run with no client."""

import collections
import json
import os
import shutil
import socket

import pytest

from tests.harness.hosts import WORK, capture, compiled, names_by_pid
from tests.harness.machine import wait_until
from tests.harness.paths import AGENT, FLEETPROF, PYTHON, TEST_ENV
from tests.harness.rings import rings, serve
from tests.harness.traces import Trace, only_trace, trace_files


def test_each_rank_of_an_mpi_job_writes_to_one_run(machine):
    # Open MPI gets no network but loopback.
    mpirun = [TEST_ENV / "bin/mpirun", "--allow-run-as-root", "--oversubscribe", "--host", "localhost:4", "-n", "4"]
    logdir = machine.folder / "new/folders"
    machine.run(*mpirun, FLEETPROF, "run", "--output", logdir, "--", compiled("cpp_api.cc"), "forms")
    files = trace_files(logdir)
    assert len({file.parent for file in files}) == 1
    identities = [Trace(file).report["identity"] for file in files]
    assert [identity["rank"] for identity in identities] == [0, 1, 2, 3]
    assert len({identity["job"] for identity in identities}) == 1 and identities[0]["job"]
    for file, identity in zip(files, identities):
        assert file.name == f"{socket.gethostname()}_rank{identity['rank']}_pid{identity['pid']}.xplane.pb"


def test_children_join_the_run_from_any_folder_and_idle_ones_write_nothing(machine):
    source = """
import subprocess
fleetprof.instant("parent")
os.chdir("/")
subprocess.run([sys.executable, "-c", "import fleetprof, time; time.sleep(1); fleetprof.instant('spawned')"])
subprocess.run(["ls"])
if os.fork() == 0:
    fleetprof.instant("forked")
else:
    os.wait()
"""
    result = machine.run(PYTHON, "-c", WORK + source, env={"LD_PRELOAD": str(AGENT), "FLEETPROF_OUTPUT": "logs"})
    assert result.stderr == ""
    assert sorted(map(sorted, names_by_pid(machine.logdir).values())) == [["forked"], ["parent"], ["spawned"]]
    (run,) = machine.logdir.glob("plugins/profile/*")
    assert len(os.listdir(run)) == 6


def test_it_blocks_no_capture(machine):
    source = """
fleetprof.instant("before")
assert not fleetprof.session_active()
work("job")
print("ready")
sys.stdin.read()
"""
    host = machine.serve_python(WORK + source, run_options=["--output", "logs"])
    during = capture(machine, host.address)
    host.finish()
    assert during == {host.pid: {"job"}}
    assert names_by_pid(machine.logdir) == {host.pid: {"before", "job"}}


def test_an_empty_run_says_why(machine):
    machine.fleetprof("run", "--output", "logs", "--", PYTHON, "-c", "pass")
    (warning,) = only_trace(machine.logdir).warnings
    assert warning.startswith("The trace is empty") and "torch: " in warning
    (record,) = machine.logdir.glob("plugins/profile/*/*.json")
    assert json.loads(record.read_text())["outcome"] == "empty"


def test_a_trace_that_cannot_be_written_is_reported_and_keeps_the_exit_status(machine):
    source = """
import resource, signal
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))
for _ in range(10000):
    fleetprof.instant("event")
sys.exit(3)
"""
    result = machine.fleetprof("run", "--output", "logs", "--", PYTHON, "-c", WORK + source, status=3)
    (line,) = result.stderr.splitlines()
    assert "the trace of this run is lost" in line and "File too large" in line
    assert trace_files(machine.logdir) == []


@pytest.mark.parametrize("death", ["os.kill(os.getpid(), 15)", "os.kill(os.getpid(), 9)", "os._exit(0)"])
@pytest.mark.parametrize("ring", [None, "1MiB"])
def test_a_process_that_never_reaches_exit_is_recovered_whole_into_its_run(machine, death, ring):
    host = serve(machine, ring, "--output", "logs")
    host.do("main = begin('main')")
    (marker,) = wait_until(lambda: list(machine.logdir.glob("plugins/profile/*/*")), "the marker")
    assert marker.name.endswith(f"_pid{host.pid}.recording")
    host.do("work('old', 100_000); time.sleep(0.5)")
    host.send(f"work('last words'); {death}")
    host.wait()
    reply = machine.fleetprof_json("recover", "--logdir", "logs")
    assert len(reply["processes"]) == (2 if ring else 1)
    (file,) = marker.parent.glob("*.xplane.pb")
    trace = Trace(file)
    assert collections.Counter(event.name for event in trace.events) == {"main": 1, "old": 100_000, "last words": 1}
    assert (trace.source("annotations")["dropped"], trace.warnings) == (0, [])
    assert (marker.exists(), rings(machine)) == (False, [])


def test_a_parent_saves_the_workers_that_end_without_exit(machine):
    source = """
import glob, multiprocessing, time
def worker():
    fleetprof.instant("first")
    while not glob.glob(f"logs/plugins/profile/*/*_pid{os.getpid()}.recording"):
        time.sleep(0.01)
    fleetprof.instant("last")
def run_worker():
    child = multiprocessing.get_context("fork").Process(target=worker)
    child.start()
    child.join()
run_worker()
while not glob.glob("logs/plugins/profile/*/*.xplane.pb"):
    time.sleep(0.1)
run_worker()
"""
    machine.fleetprof("run", "--output", "logs", "--", PYTHON, "-c", WORK + source)
    assert list(names_by_pid(machine.logdir).values()) == [{"first", "last"}] * 2
    assert (list(machine.logdir.glob("plugins/profile/*/*.recording")), rings(machine)) == ([], [])


def test_a_trace_that_cannot_be_written_can_be_recovered_elsewhere(machine):
    host = serve(machine, None, "--output", "logs")
    host.do("work('precious')")
    wait_until(lambda: list(machine.logdir.glob("plugins/profile/*/*")), "the marker")
    shutil.rmtree(machine.logdir)
    machine.logdir.write_text("in the way")
    host.finish()
    assert "`fleetprof recover` can save" in host.errors()
    machine.fleetprof("recover", "--logdir", "elsewhere")
    assert only_trace(machine.folder / "elsewhere").named("precious")
