"""Runs clang-tidy on source files with the flags that Bazel compiles them with.

A file that passed is not checked again until it, a header that it includes, its flags or the configuration changes.
"""

import argparse
import hashlib
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

LINT_BIN = Path(sys.executable).parent
TARGET = "x86_64-conda-linux-gnu"
CONFIG = Path(__file__).resolve().parent.parent / ".clang-tidy"


def flags_by_source(actions_file: Path) -> dict[str, list[str]]:
    """The flags that decide what the compiler sees: the standard, macros and include paths."""
    flags: dict[str, list[str]] = {}
    for action in json.loads(actions_file.read_text())["actions"]:
        words = action["arguments"]
        kept = []
        for previous, word in zip(words, words[1:]):
            if previous in ("-iquote", "-isystem"):
                kept += [previous, word]
            elif word.startswith(("-std=", "-D", "-I")) and not word.startswith(("-D__", "-D_FORTIFY")):
                kept.append(word)
        flags[words[words.index("-c") + 1]] = kept
    return flags


def fingerprint(source: str, flags: list[str], execroot: Path) -> str:
    rule = subprocess.run(
        [LINT_BIN / "clang", "-MM", *flags, source], cwd=execroot, capture_output=True, text=True, check=False
    ).stdout
    digest = hashlib.sha256(json.dumps([str(LINT_BIN), flags, rule, CONFIG.read_text()]).encode())
    for file in [source, *rule.replace("\\\n", " ").split()[1:]]:
        digest.update((execroot / file).read_bytes())
    return digest.hexdigest()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    for option in ("--actions", "--execroot", "--toolchain", "--cache"):
        parser.add_argument(option, type=Path, required=True)
    parser.add_argument("sources", nargs="+")
    options = parser.parse_args()
    options.cache.mkdir(parents=True, exist_ok=True)
    known = flags_by_source(options.actions)
    toolchain = [
        f"--target={TARGET}",
        f"--gcc-toolchain={options.toolchain}",
        f"--sysroot={options.toolchain / TARGET / 'sysroot'}",
    ]

    def passes(source: str) -> bool:
        if source not in known:
            # Such a file includes a peer's headers, which only the test or benchmark that compiles it installs.
            print(f"clang-tidy: skipped {source}, which Bazel does not build", flush=True)
            return True
        flags = known[source] + toolchain
        stamp = options.cache / fingerprint(source, flags, options.execroot)
        if stamp.exists():
            return True
        command = [str(LINT_BIN / "clang-tidy"), "--quiet", f"--config-file={CONFIG}", source, "--", *flags]
        result = subprocess.run(command, cwd=options.execroot, capture_output=True, text=True, check=False)
        if result.returncode == 0:
            stamp.touch()
        else:
            print(result.stdout or result.stderr, flush=True)
        return result.returncode == 0

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return 0 if all(list(pool.map(passes, options.sources))) else 1


if __name__ == "__main__":
    sys.exit(main())
