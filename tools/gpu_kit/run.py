"""Tries fleetprof's source `cupti` on this machine's first GPU. It needs PyTorch, and no network.

It prints a line for each check, and leaves report.json, the traces and CUPTI's raw buffers in FOLDER. A check is "ok"
or "failed". An "answer" is a fact about CUPTI, and is no fault even if it is that CUPTI crashed.
"""

from __future__ import annotations

import argparse
import json
import os
import signal
import subprocess
import sys
from pathlib import Path
from typing import Any

KIT = Path(__file__).resolve().parent
LONGEST_TRIAL_S = 120
FINALIZE = {"FLEETPROF_CUPTI_FINALIZE": "1"}


class Kit:
    def __init__(self, folder: Path, workload: str) -> None:
        self.folder, self.workload = folder, workload
        self.env = {
            **os.environ,
            "PYTHONPATH": os.pathsep.join(filter(None, [str(KIT / "python"), os.environ.get("PYTHONPATH")])),
        }
        self.checks: list[dict[str, Any]] = []

    def trial(self, *words: str, env: dict[str, str] | None = None) -> dict[str, Any]:
        """Its findings, with "fault" if it did not end well."""
        folder = self.folder / "-".join([*words, *(["finalize"] if env == FINALIZE else [])])
        folder.mkdir(parents=True, exist_ok=True)
        found: dict[str, Any] = {}
        with (folder / "output.txt").open("w") as output:
            command = [sys.executable, str(KIT / "trials.py"), self.workload, str(folder), *words]
            try:
                status = subprocess.run(
                    command,
                    env={**self.env, **(env or {})},
                    stdout=output,
                    stderr=output,
                    timeout=LONGEST_TRIAL_S,
                    check=False,
                ).returncode
            except subprocess.TimeoutExpired:
                status, found["fault"] = 0, f"it hung for {LONGEST_TRIAL_S} s"
        lines = (folder / "output.txt").read_text(errors="replace").splitlines() or [""]
        for news in (json.loads(line[8:]) for line in lines if line.startswith("finding ")):
            warnings = sorted({*found.get("warnings", []), *news.pop("warnings", [])})
            found.update(news, **({"warnings": warnings} if warnings else {}))
        if status:
            found["fault"] = f"it crashed: {signal.Signals(-status).name}" if status < 0 else lines[-1]
        return found

    def say(self, subject: str, found: dict[str, Any], passed: bool | None) -> None:
        """With `passed` None, it is an answer."""
        verdict = "answer" if passed is None else "ok" if passed and "fault" not in found else "failed"
        self.checks.append({"verdict": verdict, "subject": subject, "found": found})
        print(
            f"{verdict:7} {subject}: {json.dumps({key: value for key, value in found.items() if key != 'counts'})}",
            flush=True,
        )
        (self.folder / "report.json").write_text(json.dumps({"version": 1, "checks": self.checks}, indent=1))

    def doctor(self, subject: str, env: dict[str, str]) -> None:
        command = [str(KIT / "bin/fleetprof"), "doctor", "--device", "cuda", "--json"]
        result = subprocess.run(command, env={**self.env, **env}, capture_output=True, text=True, check=False)
        checks = (
            json.loads(result.stdout)["checks"] if result.stdout else [{"subject": "cuda", "detail": result.stderr}]
        )
        self.say(
            subject,
            {
                "lines": [
                    f"{each['subject']}: {each['detail']}" for each in checks if each["subject"].startswith("cuda")
                ]
            },
            result.returncode == 0,
        )


def compare_with_torch(kit: Kit) -> None:
    theirs = kit.trial("measure", "torch")
    kit.say("A step under torch.profiler", theirs, None)
    ours = kit.trial("measure", "ours")
    for subject, found in [
        ("A step under fleetprof", ours),
        ("A step under fleetprof --light", kit.trial("measure", "light")),
        ("A step under fleetprof, with finalize", kit.trial("measure", "ours", env=FINALIZE)),
    ]:
        kit.say(subject, found, found.get("count", 0) > 0)
    # The two demangle differently, so names are compared by how often each comes.
    counts = [sorted(found.get("counts", {}).values()) for found in (ours, theirs)]
    ratio = ours.get("total_us", 0) / theirs["total_us"] if theirs.get("total_us") else 0
    found = {"same_counts": counts[0] == counts[1], "time_ratio": round(ratio, 3)}
    kit.say("Our kernels are torch.profiler's", found, counts[0] == counts[1] and 0.9 < ratio < 1.1)


def repeat_and_share(kit: Kit) -> None:
    for subject, env in ("Repeated captures of a graph", {}), ("Repeated captures of a graph, with finalize", FINALIZE):
        found = kit.trial("graphs", env=env)
        kernels = found.get("kernels", [0])
        kit.say(subject, found, None if env else min(kernels) == max(kernels) > 0)
    for outer, subject in ("torch", "A capture inside torch.profiler"), ("ours", "torch.profiler inside a capture"):
        found = kit.trial("beside_torch", outer)
        kit.say(
            subject,
            found,
            any("torch.profiler" in text for text in found.get("warnings", [])) and found.get("alone_kernels", 0) > 0,
        )


def ask_cupti(kit: Kit, cupti: str) -> None:
    kit.say("Kernels' names after finalize", kit.trial("names_after_finalize", "kernel"), None)
    kit.say(
        "Markers' names after finalize",
        kit.trial("names_after_finalize", "marker", env={"NVTX_INJECTION64_PATH": cupti}),
        None,
    )
    kit.say("Refusing CUPTI its buffers", kit.trial("refuse_buffers"), None)
    kit.say(
        "CUDA_INJECTION64_PATH starts the agent",
        kit.trial("injection", env={"CUDA_INJECTION64_PATH": str(KIT / "lib/libfleetprof.so")}),
        None,
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument(
        "--workload", default="workload", metavar="MODULE", help="one like workload.py, for a model of your own"
    )
    options = parser.parse_args()
    kit = Kit(options.folder.resolve(), options.workload)
    machine = kit.trial("describe")
    kit.say("The machine", machine, True)
    if "fault" in machine:
        return 1
    # The doctor's exercise has no PyTorch to find CUPTI by.
    chosen = {"FLEETPROF_CUPTI_LIBRARY": machine["cupti"]}
    kit.doctor("doctor --device cuda", chosen)
    kit.doctor("doctor --device cuda, with finalize", {**chosen, **FINALIZE})
    compare_with_torch(kit)
    repeat_and_share(kit)
    ask_cupti(kit, machine["cupti"])
    return int(any(check["verdict"] == "failed" for check in kit.checks))


if __name__ == "__main__":
    sys.exit(main())
