"""Programs for tests to put the agent in."""

import functools
import subprocess
import tempfile
from pathlib import Path

from tests.harness.paths import CC, CXX, DIST, ROOT
from tests.harness.traces import Trace, trace_files

# Python source that defines work(name), which annotates from a thread for as long as the process lives.
WORK = """
import os, sys, threading, time, warnings
import fleetprof
warnings.simplefilter("ignore", DeprecationWarning)  # Python warns of any fork in a process with threads.

def work(name):
    def loop():
        while True:
            with fleetprof.scope(name):
                time.sleep(0.002)
    threading.Thread(target=loop, daemon=True).start()
"""

_built = tempfile.TemporaryDirectory(prefix="fp-hosts-")


@functools.cache
def compiled(name):
    """A program of tests/hosts/, built against dist/ in the oldest language that the header supports."""
    source = ROOT / "tests/hosts" / name
    program = Path(_built.name) / source.stem
    compiler = [CC, "-std=c11"] if source.suffix == ".c" else [CXX, "-std=c++17"]
    strict = ["-Wall", "-Wextra", "-Wpedantic", "-Wconversion", "-Wshadow", "-Werror", "-O1", "-pthread"]
    agent = [f"-I{DIST / 'include'}", f"-L{DIST / 'lib'}", f"-Wl,-rpath,{DIST / 'lib'}", "-lfleetprof"]
    subprocess.run([*compiler, *strict, source, *agent, "-ldl", "-o", program], check=True)
    return program


def names_by_pid(logdir):
    """The names of the events in each trace of a logdir."""
    traces = map(Trace, trace_files(logdir))
    return {trace.report["identity"]["pid"]: {event.name for event in trace.events} for trace in traces}


def capture(machine, target):
    """Captures a target briefly into a new logdir, and returns names_by_pid."""
    logdir = tempfile.mkdtemp(dir=machine.folder)
    machine.fleetprof("capture", target, "--duration", "300ms", "--logdir", logdir)
    return names_by_pid(logdir)
