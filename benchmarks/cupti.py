"""What CUPTI's buffers cost: the two callbacks, and decoding and encoding beside a bare walk with NVIDIA's walker."""

from __future__ import annotations

import os
import subprocess
import sys
from statistics import median

from benchmarks._figures import Figures, median_ratio
from benchmarks._hosts import BUILT

CUPTI = os.environ["FLEETPROF_DEVICES_ENV"] + "/targets/x86_64-linux/lib/libcupti.so.13"
SIZES = (1_000_000, 10_000_000)
ROUNDS = 5


def measure(records: int) -> list[float]:
    output = subprocess.check_output([str(BUILT / "cupti_host"), CUPTI, str(records)], text=True)
    return [float(word) for word in output.split()]


def main() -> int:
    rounds = [[measure(records) for records in SIZES] for _ in range(ROUNDS)]
    figures = Figures("", *(f"{records:,}" for records in SIZES))
    callbacks, walks, exports, memory = ([[row[size][i] for row in rounds] for size in range(2)] for i in range(4))
    figures.add("Both callbacks, ns a buffer", *(f"{median(runs):.0f}" for runs in callbacks))
    figures.add("Bare walk, ns a record", *(f"{median(runs):.1f}" for runs in walks))
    figures.add("Decode and encode, ns a record", *(f"{median(runs):.1f}" for runs in exports))
    ratios = [median_ratio(export, walk) for export, walk in zip(exports, walks)]
    figures.add("Times the walk", *(f"{ratio:.1f}" for ratio in ratios), target="10", met=max(ratios) <= 10)
    peaks = [median(runs) for runs in memory]
    figures.add("Bytes a record", *(f"{peak:.1f}" for peak in peaks), target="32", met=max(peaks) <= 32)
    growth = median_ratio(exports[1], exports[0]) * SIZES[1] / SIZES[0]
    figures.add("Time, over that of the smaller", "", f"{growth:.1f}", target="12", met=growth <= 12)
    return figures.print()


if __name__ == "__main__":
    sys.exit(main())
