"""Runs clang-tidy on source files with the flags that Bazel compiles them with.

A file that passed is not checked again until it, a header that it includes, its flags or the configuration changes.
Half of the time would go to parsing the same libraries, so files that use the same ones share a precompiled header.
"""

import argparse
import hashlib
import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

LINT_BIN = Path(sys.executable).parent
DEPS = "external/deps/include"
TARGET = "x86_64-conda-linux-gnu"
CONFIG = Path(__file__).resolve().parent.parent / ".clang-tidy"

STANDARD = "algorithm array atomic chrono condition_variable filesystem functional future map mutex span string vector"

# For a file that includes the first, however indirectly, all are precompiled.
LIBRARIES = [
    ["absl/base/config.h", "absl/status/statusor.h", "absl/strings/str_split.h", "absl/container/flat_hash_map.h"],
    ["nlohmann/json.hpp"],
    ["gtest/gtest.h"],
    ["google/protobuf/message.h"],
    ["grpcpp/client_context.h", "grpcpp/grpcpp.h"],
]
FEWEST_SHARING = 3


@dataclass(frozen=True)
class Prelude:
    """A precompiled header, which is good only under the same standard and macros."""

    headers: tuple[str, ...]
    flags: tuple[str, ...]


@dataclass
class Source:
    path: str
    flags: list[str]
    fingerprint: str
    prelude: Prelude | None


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


def inspect(path: str, flags: list[str], execroot: Path) -> Source:
    rule = subprocess.run(
        [LINT_BIN / "clang", "-M", *flags, path], cwd=execroot, capture_output=True, text=True, check=False
    ).stdout
    included = rule.replace("\\\n", " ").split()[1:]
    digest = hashlib.sha256(json.dumps([str(LINT_BIN), flags, included, CONFIG.read_text()]).encode())
    for file in [path, *included]:
        if not file.startswith(("/", "external/")):
            digest.update((execroot / file).read_bytes())
    used = [header for library in LIBRARIES if f"/{library[0]}" in rule for header in library]
    settings = [flag for flag in flags if flag.startswith(("-std=", "-D", "--"))]
    prelude = Prelude((*STANDARD.split(), *used), tuple(settings)) if path.endswith(".cc") else None
    return Source(path, flags, digest.hexdigest(), prelude)


def precompile(prelude: Prelude, header: Path, execroot: Path) -> list[str]:
    """Returns the flags that use it."""
    header.write_text("".join(f"#include <{name}>\n" for name in prelude.headers))
    options = ["--no-default-config", "-c", "-xc++-header", "-fpch-instantiate-templates", "-isystem", DEPS]
    subprocess.run(
        [LINT_BIN / "clang", *options, *prelude.flags, header, "-o", f"{header}.pch"], cwd=execroot, check=True
    )
    return ["-include-pch", f"{header}.pch"]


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

    for path in sorted(set(options.sources) - set(known)):
        # Such a file includes a peer's headers, which only the test or benchmark that compiles it installs.
        print(f"clang-tidy: skipped {path}, which Bazel does not build", flush=True)

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool, tempfile.TemporaryDirectory() as scratch:
        paths = [path for path in options.sources if path in known]
        sources = pool.map(lambda path: inspect(path, known[path] + toolchain, options.execroot), paths)
        changed = [source for source in sources if not (options.cache / source.fingerprint).exists()]
        sharing = Counter(source.prelude for source in changed if source.prelude)
        preludes = {
            prelude: pool.submit(precompile, prelude, Path(scratch, f"{number}.h"), options.execroot)
            for number, (prelude, count) in enumerate(sharing.items())
            if count >= FEWEST_SHARING
        }

        def passes(source: Source) -> bool:
            extra = preludes[source.prelude].result() if source.prelude and source.prelude in preludes else []
            tidy = [str(LINT_BIN / "clang-tidy"), "--quiet", f"--config-file={CONFIG}"]
            command = [*tidy, source.path, "--", *source.flags, *extra]
            result = subprocess.run(command, cwd=options.execroot, capture_output=True, text=True, check=False)
            if result.returncode == 0:
                (options.cache / source.fingerprint).touch()
            else:
                print(result.stdout or result.stderr, flush=True)
            return result.returncode == 0

        return 0 if all(list(pool.map(passes, changed))) else 1


if __name__ == "__main__":
    sys.exit(main())
