"""How often `fleetprof stragglers` is right about a real job of four ranks, slowed or healthy.

./dev soak stragglers [--runs 20] [--seed N] [--keep DIR]
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.harness.gloo_job import Plant, is_right, run_forked

FLEETPROF = Path(__file__).resolve().parents[2] / "dist/bin/fleetprof"


def trial(plant, folder):
    folder.mkdir(parents=True)
    run_forked(plant, folder)
    result = json.loads(subprocess.check_output([FLEETPROF, "stragglers", folder, "--json"]))
    first = result["processes"][0]
    planted = f"rank {plant.rank}, {plant.place}, +{plant.share:.0%}" if plant else "healthy"
    cause = f" in {first['causes'][0]['name']}" if first["causes"] else ""
    right = is_right(result, plant)
    found = f"{first['name']} {first['verdict']}, {first['delay']:.0%}{cause}"
    print(f"{'right' if right else 'WRONG'}  {planted:28}{found}", flush=True)
    return right


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=20, help="of each kind")
    parser.add_argument("--seed", type=int, default=random.randrange(1_000_000))
    parser.add_argument("--keep", type=Path, help="a folder for the traces")
    options = parser.parse_args()
    print(f"seed {options.seed}", flush=True)
    with tempfile.TemporaryDirectory(prefix="fp-", dir="/tmp") as scratch:
        os.environ.update(GLOO_SOCKET_IFNAME="lo", OMP_NUM_THREADS="1", FLEETPROF_RUNTIME_DIR=scratch)
        folder = (options.keep or Path(scratch)).resolve()
        found = quiet = 0
        for seed in range(options.seed, options.seed + options.runs):
            found += trial(Plant.from_seed(seed), folder / f"slowed{seed}")
            quiet += trial(None, folder / f"healthy{seed}")
    print(f"right rank and place in {found} of {options.runs} runs (target: 19 in 20)")
    print(f"false alarms in {options.runs - quiet} of {options.runs} healthy runs (target: 1 in 20 at most)")
    return int(20 * min(found, quiet) < 19 * options.runs)


if __name__ == "__main__":
    sys.exit(main())
