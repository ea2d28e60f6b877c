"""How fast `fleetprof summary` is against XProf and Holistic Trace Analysis, and how it scales.

    ./dev bench analysis [peers] [scale] [--millions 1 10 100]

Times are CPU times. Ours is the whole process's. A peer's leaves out starting Python and importing, in time and memory.
"""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from benchmarks._figures import Figures, median_ratio
from benchmarks._hosts import FLEETPROF, MIB

# A step has 2,500 times an operator, one inside it, a launch and a kernel. It takes 100 ms.
CALLS = 2500
STEP_EVENTS = 4 * CALLS + 1
STEP_US = 100_000
NAMES = 200
ROUNDS = 3

PEER = """
import json, resource, sys, time
{imports}
before = time.process_time(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
file = sys.argv[1]
{work}
after = time.process_time(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
print(json.dumps([after[0] - before[0], 1024 * (after[1] - before[1])]))
"""
XPROF = PEER.format(
    imports="from xprof.convert.raw_to_tool_data import xspace_to_tool_data",
    work='assert xspace_to_tool_data([file], "framework_op_stats", {"use_saved_result": False})[0]',
)
HTA = PEER.format(
    imports="from hta.trace_analysis import TraceAnalysis",
    work='analysis = TraceAnalysis(trace_files={0: file}, trace_dir="/", include_last_profiler_step=True)\n'
    "analysis.get_temporal_breakdown(visualize=False), analysis.get_comm_comp_overlap(visualize=False)",
)


def kernel_name(call: int) -> str:
    return "ncclDevKernel_AllReduce" if call % NAMES == 0 else f"void elementwise_kernel<{call % NAMES}, float>(float*)"


def write_json(path: Path, steps: int) -> Path:
    """In PyTorch's form. One step's text serves for all, with @ in place of the step's number."""

    def event(category: str, name: str, start: int, duration: float, args: str, pid: int = 90, tid: int = 90) -> str:
        where = f'"pid": {pid}, "tid": {tid}, "ts": @{start:05}, "dur": {duration}'
        return f'{{"ph": "X", "cat": "{category}", "name": "{name}", {where}, "args": {{{args}}}}},\n'

    lines = [event("user_annotation", "ProfilerStep#@", 0, STEP_US - 1, '"External id": @')]
    for call in range(CALLS):
        start, ids = 40 * call, f'"External id": @{call:04}'
        linked = f'{ids}, "correlation": @{call:04}'
        launch = '"device": 0, "stream": 7, "grid": [8, 1, 1], "block": [128, 1, 1]'
        lines += [
            event("cpu_op", f"aten::outer{call % NAMES}", start + 1, 30, ids),
            event("cpu_op", f"aten::inner{call % NAMES}", start + 3, 20, ids),
            event("cuda_runtime", "cudaLaunchKernel", start + 5, 6, linked),
            event("kernel", kernel_name(call), start + 15, 10 + call % 13, f"{linked}, {launch}", pid=0, tid=7),
        ]
    step = "".join(lines).encode()
    zstd = Path(os.environ["FLEETPROF_BUILD_ENV"]) / "bin/zstd"
    command = [str(zstd), "-1", "-c"] if path.suffix == ".zst" else ["cat"]
    with path.open("wb") as file, subprocess.Popen(command, stdin=subprocess.PIPE, stdout=file) as packer:
        assert packer.stdin
        packer.stdin.write(b'{"schemaVersion": 1, "distributedInfo": {"rank": 0}, "traceEvents": [\n')
        for number in range(1, steps + 1):
            packer.stdin.write(step.replace(b"@", b"%d" % number))
        packer.stdin.write(b'{"ph": "M", "name": "process_name", "pid": 90, "tid": 0, "args": {"name": "a"}}]}')
    return path


def varint(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + varint(value >> 7)


def message(*fields: tuple[int, int | bytes]) -> bytes:
    return b"".join(
        varint(n << 3) + varint(v) if isinstance(v, int) else varint(n << 3 | 2) + varint(len(v)) + v for n, v in fields
    )


def write_xplane(path: Path, steps: int, rank: int = 0) -> Path:
    """The same events, in parts of 1,000 steps. Each step is a further piece of the same two lines."""
    names = ["step", "cudaLaunchKernel"] + [f"aten::op{n}" for n in range(NAMES)] + list(map(kernel_name, range(NAMES)))
    stats = [
        "_r",
        "correlation_id",
        "tf_op",
        "aten.op:op",
        "kernel_details",
        "grid:8,1,1 block:128,1,1",
        "fleetprof_rank",
    ]
    tables = b"".join(
        message((field, message((1, key), (2, message((1, key), (2, name.encode()))))))
        for field, table in ((4, names), (5, stats))
        for key, name in enumerate(table, 1)
    )

    def event(name: int, start: int, duration: int, *stats: bytes) -> bytes:
        return message((4, message((1, name), (2, start * 10**6), (3, duration * 10**6), *((4, s) for s in stats))))

    # The high bytes of each correlation id are a mark, which the step's number replaces.
    mark, is_operator = 0x1F_FFFF_FFFF, message((1, 3), (7, 4))
    host, device = [event(1, 0, STEP_US - 1, message((1, 1), (4, 1)))], []
    for call in range(CALLS):
        start, correlation = 40 * call, message((1, 2), (3, mark << 14 | call))
        host += [event(3 + call % NAMES, start + at, time, is_operator) for at, time in ((1, 30), (3, 20))]
        host.append(event(2, start + 5, 6, correlation))
        device.append(event(3 + NAMES + call % NAMES, start + 15, 10 + call % 13, correlation, message((1, 5), (7, 6))))
    for part, first in enumerate(range(0, steps, 1000), 1):
        with (path if part == 1 else path.with_name(path.name.replace(".", f".part{part}.", 1))).open("wb") as file:
            for name, events in ((b"/host:CPU", b"".join(host)), (b"/device:GPU:0", b"".join(device))):
                lines = (
                    message((1, 7), (2, b"line"), (3, step * STEP_US * 1000))
                    + events.replace(varint(mark), varint(1 << 35 | step))
                    for step in range(first, min(first + 1000, steps))
                )
                file.write(
                    message(
                        (
                            1,
                            message((2, name), *((3, line) for line in lines), (6, message((1, 7), (4, rank))))
                            + tables,
                        )
                    )
                )
    return path


@dataclass
class Cost:
    seconds: float
    memory: float


def run_ours(path: Path, events: int | None = None) -> Cost:
    # A child's peak starts at its parent's size, so a small process starts it.
    script = "import os, sys; _, s, u = os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0); "
    script += "print(u.ru_utime + u.ru_stime, 1024 * u.ru_maxrss); sys.exit(bool(s))"
    output = subprocess.check_output([sys.executable, "-S", "-c", script, FLEETPROF, "summary", path, "--json"])
    text, usage = output.rstrip().rsplit(b"\n", 1)
    (process,) = json.loads(text)["processes"]
    if events and (process["events"], process["devices"][0]["launch_delay"]["count"]) != (
        events,
        events // STEP_EVENTS * CALLS,
    ):
        sys.exit(f"{path} was misread")
    return Cost(*map(float, usage.split()))


def run_peer(environment: str, program: str, path: Path) -> Cost:
    python = Path(os.environ[f"FLEETPROF_{environment}_ENV"]) / "bin/python"
    result = subprocess.run([str(python), "-c", program, str(path)], capture_output=True, text=True, check=False)
    if result.returncode:
        sys.exit(result.stderr)
    return Cost(*json.loads(result.stdout.splitlines()[-1]))


def compare(figures: Figures, label: str, path: Path, environment: str, program: str, goal: int) -> None:
    ours, theirs = zip(*((run_ours(path), run_peer(environment, program, path)) for _ in range(ROUNDS)))
    times = [[cost.seconds for cost in costs] for costs in (theirs, ours)]
    sizes = [[cost.memory for cost in costs] for costs in (theirs, ours)]
    faster, smaller = median_ratio(*times), median_ratio(*sizes)
    cells = (f"{median(values):.3f} s" for values in times)
    figures.add(f"{label}, time", *cells, f"{faster:.1f}", target=f"{goal}", met=faster >= goal)
    cells = (f"{median(values) / MIB:.0f} MiB" for values in sizes)
    figures.add(f"{label}, memory", *cells, f"{smaller:.1f}", target="4", met=smaller >= 4)


def measure_peers(folder: Path) -> int:
    figures = Figures("summary of", "peer", "fleetprof", "ratio")
    trace = write_json(folder / "peers.json", 100)
    if os.environ.get("FLEETPROF_ISOLATED") == "1":
        xplane = folder / "peers.xplane.pb"
        subprocess.run([FLEETPROF, "convert", trace, xplane], check=True, capture_output=True)
        compare(figures, "XPlane, 1M events, XProf", xplane, "PEERS", XPROF, 10)
    compare(figures, "JSON, 1M events, HTA", trace, "CHECKS", HTA, 20)
    if recordings := os.environ.get("FLEETPROF_RECORDINGS"):
        largest = max(Path(recordings).glob("*.json.gz"), key=lambda file: file.stat().st_size)
        compare(figures, f"{largest.name}, HTA", largest, "CHECKS", HTA, 20)
    return figures.print()


def measure_scale(folder: Path, millions: Sequence[int]) -> int:
    figures = Figures("summary of", "time", "peak", "ns/event", "bytes/event")
    writers: dict[str, Callable[[Path, int], Path]] = {"xplane.pb": write_xplane, "json.zst": write_json}
    for ending, write in writers.items():
        start_up = run_ours(write(folder / f"small.{ending}", 1))
        least = float("inf")
        for count in millions:
            with tempfile.TemporaryDirectory(dir=folder) as scratch:
                events = 100 * count * STEP_EVENTS
                cost = run_ours(write(Path(scratch) / f"large.{ending}", 100 * count), events)
            time, size = 1e9 * (cost.seconds - start_up.seconds) / events, (cost.memory - start_up.memory) / events
            least = min(least, time)
            cells = f"{cost.seconds:.2f} s", f"{cost.memory / MIB:.0f} MiB", f"{time:.0f}", f"{size:.1f}"
            met = size <= 48 and time <= 1.5 * least
            figures.add(f"{ending}, {count}M events", *cells, target="linear, 48 bytes", met=met)
    return figures.print()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", choices=["peers", "scale"])
    parser.add_argument("--millions", type=int, nargs="+", default=[1, 10, 100])
    options = parser.parse_args()
    status = 0
    with tempfile.TemporaryDirectory() as folder:
        if not options.parts or "peers" in options.parts:
            status |= measure_peers(Path(folder))
        if not options.parts or "scale" in options.parts:
            status |= measure_scale(Path(folder), options.millions)
    return status


if __name__ == "__main__":
    sys.exit(main())
