"""Starts a program that is profiled by fleetprof or by a peer, and drives each in the same way."""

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


@dataclass(frozen=True)
class Load:
    """What a program is to run: an order that it knows, how often, and on how many threads at once."""

    order: str
    count: int
    threads: int = 1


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

    def run(self, load: Load) -> list[float]:
        return self.order(load.order, load.count, load.threads)

    def memory(self, field: str) -> int:
        return status(Path(f"/proc/{self.process.pid}/status"))[field]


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


def need_namespace(peer: str) -> None:
    if os.environ.get("FLEETPROF_ISOLATED") != "1":
        sys.exit(f"{peer} is run only in a network namespace, and none can be made here")


@dataclass
class Cost:
    thread_ns: float  # CPU time for each scope, on the thread that runs it.
    process_ns: float  # The same with the profiler's own threads.


@dataclass
class Measurement(Cost):
    """One session in a new process."""

    save_ns: float  # Wall time from the stop until the file is written.
    sync_ns: float | None
    peak_bytes: int  # Growth of the resident set, from before the profiler was first used.


def _measure(host: Program, controller: Program, before: int, load: Load, output: Path) -> Measurement:
    controller.order("start", load.count * load.threads)
    thread_ns, process_ns = host.run(load)
    save_ns, events, *sync_ns = controller.order("save", output)
    if events != load.count * load.threads:
        sys.exit(f"{host.process.args!r} saved {events:.0f} events of {load}")
    return Measurement(thread_ns, process_ns, save_ns, sync_ns[0] if sync_ns else None, host.memory("VmHWM") - before)


def _reset_peak(host: Program) -> int:
    Path(f"/proc/{host.process.pid}/clear_refs").write_text("5")
    return host.memory("VmRSS")


@contextlib.contextmanager
def with_agent(command: Sequence[str | Path], address: str, **variables: str) -> Iterator[Program]:
    with started([FLEETPROF, "run", "--listen", address, "--", *command], **variables) as process:
        yield Program(process)


@contextlib.contextmanager
def client_of(address: str, *launcher: str) -> Iterator[Program]:
    """It is connected, and takes the orders "start" and "save"."""
    with started([*launcher, BUILT / "timed_client", address]) as process:
        yield Program(process)


def measure_fleetprof(load: Load) -> Measurement:
    address = free_address()
    with tempfile.TemporaryDirectory() as folder, with_agent([BUILT / "fleetprof_host"], address) as host:
        before = _reset_peak(host)
        with client_of(address) as client:
            return _measure(host, client, before, load, Path(folder))


def compile_peer(name: str, env: Path, options: Sequence[str | Path]) -> Path:
    """The program is kept in the environment that it links to, under a name that changes with its source."""
    source = ROOT / f"benchmarks/{name}.cc"
    digest = hashlib.sha256(source.read_bytes() + source.with_name("host.h").read_bytes()).hexdigest()
    program = env / f"{name}-{digest[:8]}"
    if not program.exists():
        compiler = Path(os.environ["FLEETPROF_BUILD_ENV"], "bin/x86_64-conda-linux-gnu-g++")
        usual = ["-std=c++20", "-O2", "-DNDEBUG", "-w", f"-I{ROOT}", "-Wl,--allow-shlib-undefined", "-pthread"]
        subprocess.run([compiler, *usual, source, *options, "-o", f"{program}.new"], check=True)
        os.replace(f"{program}.new", program)
    return program


@contextlib.contextmanager
def traceme_host() -> Iterator[Program]:
    need_namespace("TraceMe, which comes with TensorFlow,")
    peers = Path(os.environ["FLEETPROF_PEERS_ENV"])
    (tensorflow,) = {path.resolve() for path in peers.glob("lib/python3*/site-packages/tensorflow")}
    libraries = [tensorflow / "libtensorflow_cc.so.2", tensorflow / "libtensorflow_framework.so.2"]
    program = compile_peer("traceme_host", peers, [f"-I{tensorflow}/include", *libraries, f"-Wl,-rpath,{tensorflow}"])
    with started([program], TF_CPP_MIN_LOG_LEVEL="2") as process:
        yield Program(process)


def measure_traceme(load: Load) -> Measurement:
    with tempfile.TemporaryDirectory() as folder, traceme_host() as host:
        return _measure(host, host, _reset_peak(host), load, Path(folder, "trace.xplane.pb"))


@contextlib.contextmanager
def torch_host(address: str | None = None) -> Iterator[Program]:
    """_torch_host.py, with an agent if it is given an address."""
    command = [sys.executable, "-m", "benchmarks._torch_host"]
    if address:
        with with_agent(command, address) as host:
            yield host
    else:
        with started(command) as process:
            yield Program(process)
