"""How far the host's resident set grows, at its peak, while it records and exports.

Our figure starts before the agent is first contacted, so it includes loading gRPC. TraceMe's libraries are loaded
before its figure starts.
"""

import sys

from benchmarks._figures import Figures
from benchmarks._hosts import MIB, SCOPES, measure_fleetprof, measure_traceme

CASES = [("short", 1_000_000), ("short", 10_000_000), ("arguments", 1_000_000)]


def main() -> int:
    figures = Figures("peak memory", "fleetprof", "TraceMe", "times less")
    for scope, events in CASES:
        ours, theirs = measure_fleetprof(scope, events).peak_bytes, measure_traceme(scope, events).peak_bytes
        cells = f"{events // 1_000_000}M events, {SCOPES[scope]}", f"{ours / MIB:.0f} MiB", f"{theirs / MIB:.0f} MiB"
        allowed = 24 * events + 40 * MIB
        # Arguments take what their values take, so the target is for events without.
        target = "" if scope == "arguments" else f"at most {allowed / MIB:.0f} MiB"
        figures.add(*cells, f"{theirs / ours:.1f}", target=target, met=not target or ours <= allowed)
    return figures.print()


if __name__ == "__main__":
    sys.exit(main())
