"""The kit's trials. Each runs in a process of its own, which it may crash, and prints its findings as lines of JSON.

trials.py WORKLOAD_MODULE FOLDER TRIAL [ARGUMENT]
"""

from __future__ import annotations

import contextlib
import ctypes
import importlib
import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

KIT = Path(__file__).resolve().parent
STEPS = 20


def tell(**findings: Any) -> None:
    print("finding " + json.dumps(findings), flush=True)


def command(*arguments: str | Path) -> str:
    return subprocess.run([KIT / "bin/fleetprof", *arguments], check=True, capture_output=True, text=True).stdout


@contextlib.contextmanager
def profiled(tool: str, file: Path) -> Iterator[None]:
    """`tool` is "torch", "ours" or "light". Each leaves a Chrome trace in `file`."""
    if tool == "torch":
        from torch import profiler

        with profiler.profile() as theirs:
            yield
        theirs.export_chrome_trace(str(file))
        return
    import fleetprof

    with fleetprof.profile(file.with_suffix(""), light=tool == "light") as ours:
        yield
    tell(
        warnings=[
            text
            for process in json.loads(command("summary", str(ours.path), "--json"))["processes"]
            for text in process["report"]["warnings"]
        ]
    )
    command("convert", str(ours.path), file)


def kernels_of(file: Path) -> dict[str, Any]:
    events = json.loads(file.read_text())["traceEvents"]
    calls = {
        event["args"].get("correlation") for event in events if event.get("cat") in ("cuda_runtime", "cuda_driver")
    }
    kernels = [event for event in events if event.get("cat") == "kernel"]
    counts: dict[str, int] = {}
    for kernel in kernels:
        counts[kernel["name"]] = counts.get(kernel["name"], 0) + 1
    linked = sum(kernel["args"].get("correlation") in calls - {None} for kernel in kernels)
    return {
        "counts": counts,
        "count": len(kernels),
        "linked": linked,
        "total_us": sum(kernel["dur"] for kernel in kernels),
    }


def step_ms(workload: Any) -> float:
    times = []
    for _ in range(5 * STEPS):
        began = time.perf_counter()
        workload.step()
        times.append(time.perf_counter() - began)
    return round(statistics.median(times) * 1e3, 4)


def cupti_path() -> str:
    """The one that the process has, or else the one in PyTorch's wheels."""
    mapped = [
        line.split(maxsplit=5)[-1] for line in Path("/proc/self/maps").read_text().splitlines() if "/libcupti" in line
    ]
    installed = [str(file) for folder in sys.path for file in sorted(Path(folder).glob("nvidia/*/lib/libcupti.so.*"))]
    return next(iter(mapped + installed), "")


def describe(_workload: Any, _folder: Path) -> None:
    import torch

    card = torch.cuda.get_device_name() if torch.cuda.is_available() else None
    tell(gpu=card, torch=torch.__version__, cuda=torch.version.cuda, cupti=cupti_path())


def measure(workload: Any, folder: Path, tool: str) -> None:
    tell(before_ms=step_ms(workload))
    with profiled(tool, folder / "timed.json"):
        tell(during_ms=step_ms(workload))
    step_ms(workload)  # CUPTI's teardown needs calls to run in.
    tell(after_ms=step_ms(workload), **kernels_of(folder / "timed.json"))


def graphs(workload: Any, folder: Path) -> None:
    workload.replay()
    captures = []
    for number in range(5):
        with profiled("ours", folder / f"graphs{number}.json"):
            for _ in range(STEPS):
                workload.replay()
        workload.replay()
        captures.append(kernels_of(folder / f"graphs{number}.json"))
        tell(kernels=[capture["count"] for capture in captures], linked=[capture["linked"] for capture in captures])


def beside_torch(workload: Any, folder: Path, outer: str) -> None:
    """One profiler runs inside the other, and then ours alone."""
    with profiled(outer, folder / "outer.json"):
        workload.step()
        with profiled("ours" if outer == "torch" else "torch", folder / "inner.json"):
            time.sleep(0.1)
            workload.step()
        workload.step()
    with profiled("ours", folder / "alone.json"):
        workload.step()
    tell(**{f"{name}_kernels": kernels_of(folder / f"{name}.json")["count"] for name in ("outer", "inner", "alone")})


def raw_capture(workload: Any, folder: Path, buffers: int) -> ctypes.CDLL:
    raw = ctypes.CDLL(str(KIT / "libraw_cupti.so"))
    if error := raw.raw_start(cupti_path().encode(), buffers):
        raise RuntimeError(f"CUPTI did not start: error {error}")
    for _ in range(STEPS):
        workload.step()
    workload.replay()
    dropped = raw.raw_save(bytes(folder))
    tell(records=len((folder / "records.tsv").read_text().splitlines()) - 1, dropped=dropped)
    return raw


def refuse_buffers(workload: Any, folder: Path) -> None:
    workload.replay()
    raw_capture(workload, folder, 0)


def names_after_finalize(workload: Any, folder: Path, kind: str) -> None:
    workload.replay()
    raw = raw_capture(workload, folder, 10_000)
    tell(names=raw.raw_count_names(kind == "marker", False))
    raw.raw_finalize_soon()
    workload.step()
    tell(finalized=bool(raw.raw_has_finalized()))
    workload.step()
    tell(intact=raw.raw_count_names(kind == "marker", True))


def injection(_workload: Any, _folder: Path) -> None:
    listed = json.loads(command("list", "--json"))["processes"]
    tell(agent_started=any(process["identity"]["pid"] == os.getpid() for process in listed))


def main(module: str, folder: str, trial: str, *arguments: str) -> None:
    workload = importlib.import_module(module).Workload()
    for _ in range(3):
        workload.step()
    globals()[trial](workload, Path(folder), *arguments)


if __name__ == "__main__":
    main(*sys.argv[1:])
