"""Runs each target of tests/fuzz/ under libFuzzer, with AddressSanitizer and UndefinedBehaviorSanitizer.

./dev soak fuzz [TARGET] [--seconds 600] [--seed N] [--replay FILE]

The seconds are the processor's, so a busy machine or a pause takes nothing from a target. Each target's corpus is kept
in the cache, and the next run goes on from it. A target stops at its first finding, whose input is kept there too.
"""

import argparse
import array
import itertools
import math
import os
import random
import re
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

CACHE = Path(os.environ["FLEETPROF_FUZZ_CACHE"])
FUZZER = CACHE / "fuzzer"

LIMITS = ["-max_len=16384", "-rss_limit_mb=1024", "-malloc_limit_mb=256"]
TIMEOUT_SECONDS = 25
SANITIZERS = {
    "ASAN_OPTIONS": "quarantine_size_mb=64:malloc_context_size=8:detect_stack_use_after_return=0",
    # GCC's UBSan would exit without libFuzzer's saving the input.
    "UBSAN_OPTIONS": "print_stacktrace=1:abort_on_error=1",
}


def cpu_seconds(pid):
    """Of a process and the children that it has waited for."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")


def has_ended(process):
    """Leaves it a zombie, whose times can still be read."""
    return os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is not None


def run(target, arguments, seconds, **variables):
    """Runs the fuzzer until it ends or has had its seconds. Returns its status, its output and the seconds it took."""
    # Each input is written to a file.
    with tempfile.TemporaryDirectory(dir="/dev/shm") as scratch, tempfile.TemporaryFile("w+", errors="replace") as log:
        environment = os.environ | SANITIZERS | variables | {"FLEETPROF_FUZZ_TARGET": target, "TMPDIR": scratch}
        with subprocess.Popen([FUZZER, *LIMITS, *arguments], env=environment, stdout=log, stderr=log) as process:
            while not has_ended(process) and cpu_seconds(process.pid) < seconds:
                time.sleep(0.2)
            # libFuzzer ends after the input at hand.
            os.kill(process.pid, signal.SIGUSR1)
            os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
            spent = cpu_seconds(process.pid)
        log.seek(0)
        return process.returncode, log.read(), spent


def replay(target, file):
    return run(target, [f"-timeout={4 * TIMEOUT_SECONDS}", f"-artifact_prefix={file}.", file], math.inf)


def was_only_kept_waiting(target, output):
    """libFuzzer times an input by the wall clock, so one that it finds too slow gets a second try."""
    slow = re.search(r"Test unit written to (.*/timeout-\w+)", output)
    if not slow:
        return False
    status, _, spent = replay(target, slow[1])
    if status != 0 or spent > TIMEOUT_SECONDS:
        return False
    os.remove(slow[1])
    return True


def fuzz(target, seconds, seed):
    """Prints a row of the table, and returns whether the target had its time with no finding."""
    folder = CACHE / target
    for name in ("corpus", "findings"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    arguments = [f"-timeout={TIMEOUT_SECONDS}", "-report_slow_units=1000", "-print_final_stats=1"]
    arguments += ["-entropic=0"]  # With so many counters, that schedule takes half of the time.
    arguments += [f"-artifact_prefix={folder}/findings/", folder / "corpus", folder / "seeds"]
    log, total = "", 0
    for attempt in itertools.count(seed):
        status, output, spent = run(
            target, [f"-seed={attempt}", *arguments], seconds - total, FLEETPROF_FUZZ_FOLDER=str(folder)
        )
        log, total = log + output, total + spent
        is_finding = status != 0 and not was_only_kept_waiting(target, output)
        if is_finding or status == 0 or total >= seconds:
            break
    (folder / "log").write_text(log)
    inputs = sum(map(int, re.findall(r"number_of_executed_units: (\d+)", log)))
    features = re.findall(r"^#\d+\s+(?:INITED|NEW|REDUCE).* ft: (\d+)", log, re.M) or [0]
    blocks = sum(map(bool, array.array("I", (folder / "blocks").read_bytes())))
    print(f"{target:8} {total:7.0f} {inputs:10} {blocks:7} {features[0]:>8} to {features[-1]}", flush=True)
    if is_finding:
        print(re.split(r"(?m)^#\d+\t.*\n", output)[-1], f"The whole log is {folder}/log", sep="", flush=True)
    return not is_finding


def main():
    targets = subprocess.run([FUZZER], capture_output=True, text=True, check=True).stdout.split()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", nargs="?", choices=targets)
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--seed", type=int, default=random.randrange(1, 1_000_000))
    parser.add_argument("--replay", metavar="FILE", help="run the target on one input")
    options = parser.parse_args()
    if options.replay:
        if not options.target:
            parser.error("--replay needs a target")
        status, output, _ = replay(options.target, options.replay)
        print(output)
        return status
    print(f"seed {options.seed}\ntarget   seconds     inputs  blocks features", flush=True)
    results = [fuzz(target, options.seconds, options.seed) for target in targets if options.target in (None, target)]
    return int(not all(results))


if __name__ == "__main__":
    sys.exit(main())
