"""Racing clients against a host that makes threads, forks and loads libraries: it must not crash, hang or grow.

./dev soak races [--cycles 10000] [--seed N]
"""

import argparse
import random
import sys
import tempfile
from pathlib import Path

from tests.harness.machine import new_machine
from tests.harness.races import Holdings, race

ROUNDS = 10

# gRPC keeps some idle threads, and the allocator some memory for each.
SLACK = Holdings(mebibytes=4, threads=8, descriptors=4, mappings=40)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cycles", type=int, default=10_000)
    parser.add_argument("--seed", type=int, default=random.randrange(1_000_000))
    options = parser.parse_args()
    print(f"seed {options.seed}\n{'cycles':>8}", *(f"{name:>12}" for name in Holdings._fields), flush=True)
    rows = []
    with tempfile.TemporaryDirectory() as folder, new_machine(Path(folder)) as machine:
        for row in race(machine, ROUNDS, options.cycles // ROUNDS, options.seed):
            rows.append(row)
            print(f"{len(rows) * options.cycles // ROUNDS:8}", *(f"{value:12.4g}" for value in row), flush=True)
    early = map(max, zip(*rows[:3]))
    grown = [name for name, had, has, slack in zip(Holdings._fields, early, rows[-1], SLACK) if has > had + slack]
    print(f"GREW since the third round: {', '.join(grown)}" if grown else "nothing grew since the third round")
    return int(bool(grown))


if __name__ == "__main__":
    sys.exit(main())
