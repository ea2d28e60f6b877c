"""What tracing adds to a launch through Level Zero's real loader, over a driver that does nothing."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
from statistics import median

from benchmarks._figures import Figures, median_ratio
from benchmarks._hosts import BUILT, FLEETPROF

LOADER = os.environ["FLEETPROF_RUNTIMES_ENV"] + "/lib/libze_loader.so.1"
DRIVER = BUILT.parent / "tests/level_zero/libze_stand_in.so"
ROUNDS = 7


def measure() -> list[float]:
    variables = os.environ | {"ZE_ENABLE_ALT_DRIVERS": str(DRIVER), "STANDIN_EMPTY": "1"}
    with tempfile.TemporaryDirectory() as logdir:
        output = subprocess.check_output(
            [FLEETPROF, "run", "--", BUILT / "level_zero_host", LOADER, logdir], env=variables
        )
        summary = json.loads(subprocess.check_output([FLEETPROF, "summary", logdir, "--json"]))
    (counts,) = summary["processes"][0]["report"]["sources"]
    # The driver gives no times, so each kernel is rejected after the stop. Until then it costs what any other does.
    if counts["dropped"] != 0 or counts["delivered"] != counts["rejected"] or counts["delivered"] == 0:
        raise RuntimeError(f"not every launch was traced: {counts}")
    return [float(word) for word in output.split()]


def main() -> int:
    if not (BUILT / "level_zero_host").exists():
        print("The build could not get Level Zero's headers.", file=sys.stderr)
        return 1
    before, layer, traced, light, after = zip(*(measure() for _ in range(ROUNDS)))
    figures = Figures("", "ns a launch", "added, over the layer's")
    figures.add("Never traced", f"{median(before):.0f}", "")
    figures.add("The layer, with empty callbacks", f"{median(layer):.0f}", "1.0")
    for label, costs, target in ("In a capture", traced, "2"), ("In a light capture", light, ""):
        ratio = median((cost - bare) / (empty - bare) for cost, empty, bare in zip(costs, layer, before))
        figures.add(label, f"{median(costs):.0f}", f"{ratio:.1f}", target=target, met=ratio <= 2 or not target)
    figures.add(
        "After a capture", f"{median(after):.0f}", "", target="as before", met=median_ratio(after, before) <= 1.1
    )
    return figures.print()


if __name__ == "__main__":
    sys.exit(main())
