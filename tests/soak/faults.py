"""Kills the client, the hub and the host at random instants, fills the disk, steps the clock and takes descriptors.

./dev soak faults [--kills 1000] [--shortages 200] [--seed N] [--only TRIAL]
"""

import argparse
import collections
import itertools
import random
import sys
import tempfile
import traceback
from pathlib import Path

from tests.harness.faults import KILLS, SHORTAGES
from tests.harness.machine import new_machine


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=1000)
    parser.add_argument("--shortages", type=int, default=200)
    parser.add_argument("--seed", type=int, default=random.randrange(1_000_000))
    parser.add_argument("--only", choices=[trial.__name__ for trial in KILLS + SHORTAGES])
    options = parser.parse_args()
    print(f"seed {options.seed}", flush=True)
    outcomes = collections.Counter()
    for trials, count in ((KILLS, options.kills), (SHORTAGES, options.shortages)):
        chosen = [trial for trial in trials if options.only in (None, trial.__name__)]
        for seed, trial in zip(range(options.seed, options.seed + count), itertools.cycle(chosen)):
            with tempfile.TemporaryDirectory() as folder, new_machine(Path(folder)) as machine:
                try:
                    outcome = trial(machine, random.Random(seed))
                except Exception:
                    outcome = "FAILED"
                    print(f"{trial.__name__} failed with seed {seed}:\n{traceback.format_exc()}", flush=True)
            outcomes[trial.__name__, outcome] += 1
    for (name, outcome), count in sorted(outcomes.items()):
        print(f"{count:5}  {name}: {outcome}")
    return int(any(outcome == "FAILED" for _, outcome in outcomes))


if __name__ == "__main__":
    sys.exit(main())
