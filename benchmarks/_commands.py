"""Times the fleetprof command, as a user runs it."""

from __future__ import annotations

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks._hosts import FLEETPROF


@dataclass
class Timing:
    seconds: float
    cpu_seconds: float
    peak_bytes: int
    processes: list[Any]  # The records of a run of several.


def timed(*arguments: object) -> Timing:
    """Ends the benchmark unless every process succeeds."""
    with tempfile.TemporaryFile("w+") as output:
        began = time.monotonic()
        command = subprocess.Popen([str(FLEETPROF), *map(str, arguments)], stdout=output)
        _, status, usage = os.wait4(command.pid, 0)
        seconds = time.monotonic() - began
        command.returncode = os.waitstatus_to_exitcode(status)
        if command.returncode != 0:
            sys.exit(f"fleetprof {arguments[0]} ended with status {command.returncode}")
        output.seek(0)
        run = re.search(r"^Saved .* in (.*)$", output.read(), re.MULTILINE)
    records = [json.loads(file.read_text()) for file in Path(run[1]).glob("*.fleetprof.json")] if run else []
    return Timing(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024, records)


def spread_of_starts(processes: list[Any]) -> float:
    """Seconds from the first window's opening to the last one's."""
    starts = [process["report"]["start_unix_ns"] + process["clock"]["offset_ns"] for process in processes]
    return float(max(starts) - min(starts)) / 1e9
