"""Runs real processes for a test: the command, and hosts with the agent in them."""

import contextlib
import itertools
import json
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import textwrap
import time
from pathlib import Path

from tests.harness.paths import DIST, FLEETPROF, PYTHON, ROOT

# Below the range that the kernel hands out, and apart for each pytest worker.
_ports = itertools.count(20000 + 1000 * int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:]))


def free_address():
    for port in _ports:
        with socket.socket() as probe, contextlib.suppress(OSError):
            probe.bind(("127.0.0.1", port))
            return f"127.0.0.1:{port}"


def wait_until(condition, what, timeout=60):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.02)
    return value


class Host(subprocess.Popen):
    """A process that a test talks to in lines. Its stderr goes to a file."""

    def __init__(self, command, stderr_path, **options):
        self.stderr_path = stderr_path
        with stderr_path.open("w") as stderr:
            pipe = subprocess.PIPE
            super().__init__(command, stdin=pipe, stdout=pipe, stderr=stderr, text=True, process_group=0, **options)
        del self.errors  # Popen's attribute would hide the method.

    def errors(self):
        return self.stderr_path.read_text(errors="replace")

    def read_line(self):
        line = self.stdout.readline()
        assert line, f"the host ended with status {self.wait()}:\n{self.errors()}"
        return line.rstrip("\n")

    def expect(self, line):
        assert self.read_line() == line, self.errors()

    def send(self, line=""):
        self.stdin.write(line + "\n")
        self.stdin.flush()

    def finish(self):
        """Closes its stdin, and returns the rest of its output once it has exited cleanly."""
        output, _ = self.communicate(timeout=120)
        assert self.returncode == 0, self.errors()
        return output


class Machine:
    def __init__(self, folder: Path, runtime: Path):
        self.folder = folder
        self.runtime = runtime
        self.logdir = folder / "logs"
        self.env = {name: value for name, value in os.environ.items() if not name.startswith("FLEETPROF_")}
        self.env |= {
            "FLEETPROF_RUNTIME_DIR": str(runtime),
            "PYTHONPATH": f"{DIST / 'python'}:{ROOT}",
            "PYTHONUNBUFFERED": "1",
            "HF_HUB_OFFLINE": "1",
            "OMP_NUM_THREADS": "1",
        }
        self._hosts = []
        self._numbers = itertools.count()

    def script(self, source, prelude=""):
        """Writes a Python program, and returns its path. Only `source` may be indented."""
        path = self.folder / f"program{next(self._numbers)}.py"
        path.write_text(prelude + textwrap.dedent(source))
        return path

    def run(self, *command, env=None, status=0, **options):
        """Runs a command to its end, and checks its exit status unless `status` is None."""
        result = subprocess.run(
            list(map(str, command)),
            env=self.env | (env or {}),
            cwd=self.folder,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=240,
            **options,
        )
        assert status in (None, result.returncode), f"status {result.returncode}\n{result.stdout}\n{result.stderr}"
        return result

    def fleetprof(self, *arguments, **options):
        return self.run(FLEETPROF, *arguments, **options)

    def fleetprof_json(self, *arguments, **options):
        return json.loads(self.fleetprof(*arguments, "--json", **options).stdout)

    def spawn(self, *command, env=None, **options):
        stderr = self.folder / f"host{next(self._numbers)}.stderr"
        host = Host(list(map(str, command)), stderr, env=self.env | (env or {}), cwd=self.folder, **options)
        self._hosts.append(host)
        return host

    def serve(self, *command, run_options=(), env=None, address=None):
        """Starts a command under `fleetprof run --listen`, and waits for it to print "ready"."""
        address = address or free_address()
        host = self.spawn(FLEETPROF, "run", "--listen", address, *run_options, "--", *command, env=env)
        host.address = address
        host.expect("ready")
        return host

    def serve_python(self, source, python=PYTHON, **options):
        return self.serve(python, self.script(source), **options)

    def close(self):
        for host in self._hosts:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(host.pid, signal.SIGKILL)
            with contextlib.suppress(BrokenPipeError), host:
                pass


@contextlib.contextmanager
def new_machine(folder):
    """A place to run processes, in which agents see only each other. Whatever is still running at the end is killed."""
    runtime = Path(tempfile.mkdtemp(prefix="fp-", dir="/tmp"))  # pytest's own folders are too long for a socket.
    machine = Machine(folder, runtime)
    try:
        yield machine
    finally:
        machine.close()
        shutil.rmtree(runtime, ignore_errors=True)
