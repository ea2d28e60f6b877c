#!/usr/bin/env python3
"""Tests whether a fleetprof plug-in keeps the rules of fleetprof/plugin.h.

It runs COMMAND with the agent and the plug-in, and captures it several times. COMMAND must keep the device busy until
it is ended, and print nothing to stderr.

Example: check_plugin.py ./libacme.so -- ./acme_benchmark --forever
"""

from __future__ import annotations

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

FLEETPROF = Path(__file__).resolve().parents[2] / "bin/fleetprof"
CAPTURES = 6
CLOCK_ERROR_NS = 100_000
WORK = "kind in ('kernel', 'communication', 'copy', 'memset')"


def fleetprof(*arguments: str) -> Any:
    result = subprocess.run([FLEETPROF, *arguments, "--json"], capture_output=True, text=True, check=False)
    return json.loads(result.stdout) if result.stdout else {"error": result.stderr.strip()}


class Subject:
    """The process with the plug-in in it."""

    def __init__(self, plugin: Path, command: list[str], folder: Path) -> None:
        name = re.sub(r"^(lib)?(fleetprof_)?|\..*", "", plugin.name).lower()
        self.source = name if name in ("mspti", "cnpapi", "xpti") else f"plugin:{name}"
        self.folder = folder
        with (folder / "stderr").open("w") as errors:
            self.process = subprocess.Popen(
                [FLEETPROF, "run", "--", *command],
                env={**os.environ, "FLEETPROF_PLUGINS": str(plugin.resolve())},
                stdout=subprocess.DEVNULL,
                stderr=errors,
            )

    def capture(self, *options: str, source: str = "") -> tuple[str, list[str]]:
        """Returns the run's folder, and what was wrong."""
        target = f"pid:{self.process.pid}", "--duration", "250ms", "--sources", source or self.source
        reply = fleetprof("capture", *target, "--logdir", str(self.folder / "logs"), *options)
        process = reply.get("processes", [reply])[0]
        return reply.get("run") or "", [process["error"]] if process["error"] else process["warnings"]

    def handlers(self) -> int:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.split("SigCgt:")[1].split()[0], 16) & ~(3 << 31)  # The C library has two of its own.

    def holdings(self) -> int:
        """Its descriptors, and the threads that the plug-in has started, which inherit the name of the agent's."""
        time.sleep(0.2)  # The plug-in is stopped a moment after the capture.
        root = Path(f"/proc/{self.process.pid}")
        threads = 0
        for name in root.glob("task/*/comm"):
            try:
                threads += name.read_text().strip() == "fleetprof-src"
            except OSError:
                continue
        return threads + len(os.listdir(root / "fd"))


def count(run: str, condition: str) -> int:
    joined = "select e.*, l.start_ns as launch_ns from events e left join events l on l.id = e.launch_id"
    return (
        int(fleetprof("query", run, f"select count(*) from ({joined}) where {condition}")["rows"][0][0]) if run else 0
    )


def check(subject: Subject, wait: float) -> Iterator[tuple[str, str]]:
    """Gives each rule, and how it was broken or else nothing."""
    deadline = time.monotonic() + wait
    # The program may be slow to start, and its agent's server should be loaded before anything is counted.
    while (
        not subject.capture(source="annotations")[0] and time.monotonic() < deadline and subject.process.poll() is None
    ):
        time.sleep(0.1)
    handlers = subject.handlers() if subject.process.poll() is None else 0
    while True:
        run, problems = subject.capture()
        if count(run, WORK) > 0 or time.monotonic() > deadline or subject.process.poll() is not None:
            break
    yield "It starts", "" if count(run, WORK) > 0 else " ".join(problems) or "it recorded no work on a device"
    if count(run, WORK) == 0:
        return

    before = subject.holdings()
    captures = [subject.capture() for _ in range(CAPTURES)]
    light, _ = subject.capture("--light")
    yield "The program goes on", "" if subject.process.poll() is None else f"it ended with {subject.process.returncode}"
    if subject.process.poll() is not None:
        return
    yield "Nothing is lost or rejected", " ".join(sorted({text for _, problems in captures for text in problems}))
    run = captures[-1][0]
    yield "It starts again after a stop", "" if count(run, WORK) > 0 else "the last capture has no work"
    yield "A light capture has the work", "" if count(light, WORK) > 0 else "it has none"
    unlinked = count(run, "kind = 'runtime'") > 0 and count(run, f"{WORK} and launch_id is not null") == 0
    yield "Work is linked to its launch", "no call has the correlation id of any work" if unlinked else ""
    early = count(run, f"{WORK} and start_ns < launch_ns - {CLOCK_ERROR_NS}")
    yield "No work begins before its launch", f"{early} did, so their clock is wrong" if early else ""
    grown = subject.holdings() - before
    yield "Captures leave no threads or descriptors", f"{CAPTURES + 1} left {grown}" if grown >= CAPTURES // 2 else ""
    added = subject.handlers() & ~handlers
    yield "It installs no signal handler", f"signal {added.bit_length()} is now caught" if added else ""
    yield "It prints nothing", (subject.folder / "stderr").read_text(errors="replace").strip().partition("\n")[0]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--wait", type=float, default=60, metavar="SECONDS", help="for the first work (default: 60)")
    parser.add_argument("plugin", type=Path, metavar="PLUGIN")
    parser.add_argument("command", nargs="+", metavar="COMMAND")
    options = parser.parse_args()
    if not options.plugin.is_file():
        parser.error(f"there is no file {options.plugin}")
    failed = False
    with tempfile.TemporaryDirectory() as folder:
        subject = Subject(options.plugin, options.command, Path(folder))
        try:
            for rule, fault in check(subject, options.wait):
                print(f"failed  {rule}: {fault}" if fault else f"ok      {rule}", flush=True)
                failed |= bool(fault)
        finally:
            subject.process.kill()
            subject.process.wait()
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
