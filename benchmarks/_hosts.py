"""Starts a program that is profiled by fleetprof or by XProf's TraceMe, and drives both in the same way."""

from __future__ import annotations

import contextlib
import hashlib
import os
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BUILT = ROOT / "bazel-bin/benchmarks"
FLEETPROF = ROOT / "dist/bin/fleetprof"
MIB = 1 << 20

# The orders that host.h's programs know, and what they mean.
SCOPES = {"short": "8-byte name", "long": "32-byte name", "arguments": "two arguments"}


class Program:
    """A process that takes orders as host.h describes."""

    def __init__(self, process: subprocess.Popen[str]) -> None:
        self.process = process
        self._answer()

    def _answer(self) -> list[str]:
        assert self.process.stdout
        line = self.process.stdout.readline()
        if not line:
            sys.exit(f"{self.process.args!r} ended with status {self.process.wait()}")
        return list(line.split())

    def order(self, *words: object) -> list[float]:
        print(*words, file=self.process.stdin, flush=True)
        return [float(word) for word in self._answer()]


@contextlib.contextmanager
def started(command: Sequence[str | Path], **variables: str) -> Iterator[subprocess.Popen[str]]:
    """The process must end when its input does."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("FLEETPROF_")} | variables
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=environment
    ) as process:
        yield process


def status(path: Path) -> dict[str, int]:
    """The numbers in a file such as /proc/PID/status, with sizes in bytes."""
    rows = (line.split() for line in path.read_text().splitlines())
    return {row[0][:-1]: int(row[1]) * (1024 if row[-1] == "kB" else 1) for row in rows if row[1:] and row[1].isdigit()}


def free_address() -> str:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"127.0.0.1:{probe.getsockname()[1]}"


@dataclass
class Measurement:
    """One session in a new process."""

    thread_ns: float  # CPU time for each scope, on the thread that runs it.
    process_ns: float  # The same with the profiler's own threads.
    save_ns: float  # Wall time from the stop until the file is written.
    sync_ns: float | None
    peak_bytes: int  # Growth of the resident set, from before the profiler was first used.


def _measure(host: Program, controller: Program, before: int, scope: str, count: int, output: Path) -> Measurement:
    controller.order("start")
    thread_ns, process_ns = host.order(scope, count)
    save_ns, events, *sync_ns = controller.order("save", output)
    if events != count:
        sys.exit(f"{host.process.args!r} saved {events:.0f} of {count} events")
    peak = status(Path(f"/proc/{host.process.pid}/status"))["VmHWM"]
    return Measurement(thread_ns, process_ns, save_ns, sync_ns[0] if sync_ns else None, peak - before)


def _reset_peak(host: Program) -> int:
    Path(f"/proc/{host.process.pid}/clear_refs").write_text("5")
    return status(Path(f"/proc/{host.process.pid}/status"))["VmRSS"]


@contextlib.contextmanager
def fleetprof_host(address: str) -> Iterator[Program]:
    with started([FLEETPROF, "run", "--listen", address, "--", BUILT / "fleetprof_host"]) as process:
        yield Program(process)


def measure_fleetprof(scope: str, count: int) -> Measurement:
    address = free_address()
    with tempfile.TemporaryDirectory() as folder, fleetprof_host(address) as host:
        before = _reset_peak(host)
        with started([BUILT / "timed_client", address]) as client:
            return _measure(host, Program(client), before, scope, count, Path(folder))


def _build_traceme_host() -> Path:
    """The program is kept beside the environment that it links to, under a name that changes with its source."""
    peers = Path(os.environ["FLEETPROF_PEERS_ENV"])
    (tensorflow,) = {path.resolve() for path in peers.glob("lib/python3*/site-packages/tensorflow")}
    source = ROOT / "benchmarks/traceme_host.cc"
    digest = hashlib.sha256(source.read_bytes() + source.with_name("host.h").read_bytes()).hexdigest()
    program = peers / f"traceme_host-{digest[:8]}"
    if not program.exists():
        compiler = Path(os.environ["FLEETPROF_BUILD_ENV"], "bin/x86_64-conda-linux-gnu-g++")
        options = ["-std=c++20", "-O2", "-DNDEBUG", "-w", f"-I{ROOT}", f"-I{tensorflow}/include"]
        libraries = [tensorflow / "libtensorflow_cc.so.2", tensorflow / "libtensorflow_framework.so.2"]
        linking = [*map(str, libraries), f"-Wl,-rpath,{tensorflow}", "-Wl,--allow-shlib-undefined", "-pthread"]
        subprocess.run([compiler, *options, source, *linking, "-o", f"{program}.new"], check=True)
        os.replace(f"{program}.new", program)
    return program


@contextlib.contextmanager
def traceme_host() -> Iterator[Program]:
    if os.environ.get("FLEETPROF_ISOLATED") != "1":
        sys.exit("TraceMe comes with TensorFlow, which needs a network namespace, and none can be made here")
    with started([_build_traceme_host()], TF_CPP_MIN_LOG_LEVEL="2") as process:
        yield Program(process)


def measure_traceme(scope: str, count: int) -> Measurement:
    with tempfile.TemporaryDirectory() as folder, traceme_host() as host:
        return _measure(host, host, _reset_peak(host), scope, count, Path(folder, "trace.xplane.pb"))


def measure_pairs(scope: str, count: int, rounds: int) -> tuple[list[Measurement], list[Measurement]]:
    """Ours and TraceMe's, in turn, so that a change in the machine's load falls on both."""
    pairs = [(measure_fleetprof(scope, count), measure_traceme(scope, count)) for _ in range(rounds)]
    return [ours for ours, _ in pairs], [theirs for _, theirs in pairs]
