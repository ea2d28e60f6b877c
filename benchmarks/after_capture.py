"""Whether a capture leaves anything behind in a PyTorch process: slower work, or memory.

Two processes decode in turn on one core. One has no agent. The other's speed is taken relative to it twice before its
first contact, which gives the noise, and once after a capture of the default sources. Times are wall times.
"""

from __future__ import annotations

import argparse
import os
import sys
import tempfile
import time
from statistics import median

from benchmarks._figures import Figures, quartiles, ratios, spread
from benchmarks._hosts import MIB, Program, client_of, free_address, torch_host
from benchmarks._plots import plot_bars

TURNS, TOKENS = 20, 32
CAPTURED_TOKENS = 4000  # Over a million events.


def relative_speed(host: Program, reference: Program) -> float:
    turns = [[each.order("decode", TOKENS)[1] for each in (reference, host)] for _ in range(TURNS)]
    return median(theirs / ours for theirs, ours in turns)


def capture(host: Program, client: Program, count: int) -> int:
    """Returns the host's private memory just before the stop."""
    with tempfile.TemporaryDirectory() as folder:
        client.order("start")
        host.order("decode", count)
        held = host.memory("RssAnon")
        client.order("save", folder)
    time.sleep(0.5)
    return held


def one_round() -> tuple[float, ...]:
    """The speeds again and afterwards over the first. Then MiB: of the first contact, and of a capture and after it."""
    address = free_address()
    with torch_host(address) as host, torch_host() as reference:
        for each in (host, reference):
            os.sched_setaffinity(each.process.pid, {max(os.sched_getaffinity(0))})
        first, again = relative_speed(host, reference), relative_speed(host, reference)
        untouched = host.memory("RssAnon")
        with client_of(address) as client:
            capture(host, client, TOKENS)
            before = host.memory("RssAnon")
            held = capture(host, client, CAPTURED_TOKENS)
        sizes = before - untouched, held - before, host.memory("RssAnon") - before
        return again / first, relative_speed(host, reference) / first, *(size / MIB for size in sizes)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=7)
    noise, after, contact, held, kept = zip(*(one_round() for _ in range(parser.parse_args().rounds)))
    noise_percent, after_percent = ([100 * value for value in values] for values in (noise, after))
    # The middle half of the rounds in which nothing had changed, on either side of no change.
    margin = quartiles([abs(value - 100) for value in noise_percent])[2]
    figures = Figures("", "")
    figures.add("throughput, never captured", spread(noise_percent, "%"))
    met = median(after_percent) >= 100 - margin
    figures.add("throughput, after a capture", spread(after_percent, "%"), target=f"within {margin:.1f}%", met=met)
    figures.add("private memory kept from the first contact", spread(contact, "MiB"))
    figures.add("more during a capture", spread(held, "MiB"))
    figures.add("more after it", spread(kept, "MiB"), target="under a tenth", met=median(ratios(kept, held)) < 0.1)
    bars = {"Throughput": {"never captured": noise_percent, "fleetprof, after a capture": after_percent}}
    plot_bars("after_capture", "A PyTorch process, as a share of its earlier speed", "%", bars)
    return figures.print()


if __name__ == "__main__":
    sys.exit(main())
