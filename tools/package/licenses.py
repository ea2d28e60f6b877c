"""Gathers the licences of others' code in dist/, from the conda packages that it came from."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from .archives import Files

PRIVATE_TAG = "fprof000-"
OWN_PRIVATE_LIBRARIES = ("libengine.so", "libservice.so", "libisolation.so")
# The environment from which each folder's files were copied.
COPIED_FROM = {"lib/fleetprof": "build", "lib/fleetprof/net": "net", "lib/fleetprof/sql": "data"}
# Code that is compiled into our own binaries, and so has no file by which it could be found.
COMPILED_IN = {
    "build": ["cli11", "libgcc-devel_linux-64", "libstdcxx-devel_linux-64", "nlohmann_json"],
    "devices": ["cuda-nvtx-dev", "opencl-headers"],
    "hub": ["cpp-httplib"],
    "net": ["yaml"],
}
# GCC's packages come without their texts, which these two have.
GCC_LICENSE = "GPL-3.0-only WITH GCC-exception-3.1"
GPL_FROM = "binutils_impl_linux-64"
GCC_EXCEPTION = "share/licenses/libstdc++/RUNTIME.LIBRARY.EXCEPTION"

INDEX_HEADING = """\
fleetprof includes the software below. Each entry names the conda-forge package, whose recipe says where its source is,
and the folder of that name beside this file has its licence. Libraries were stripped and their search paths changed.
Those whose names begin with "fprof000-" also had their symbols renamed.
"""


class Package(NamedTuple):
    name: str
    version: str
    build: str
    license: str
    unpacked: Path
    files: frozenset[str]

    def texts(self) -> Files:
        folder = self.unpacked / "info/licenses"
        return {str(file.relative_to(folder)): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def _installed(environment: Path) -> dict[str, Package]:
    records = (json.loads(file.read_bytes()) for file in sorted(environment.glob("conda-meta/*.json")))
    return {
        record["name"]: Package(
            record["name"],
            record["version"],
            record["build"],
            record.get("license", ""),
            Path(record.get("extracted_package_dir") or record["link"]["source"]),
            frozenset(PurePosixPath(file).name for file in record["files"]),
        )
        for record in records
    }


def _copied(paths: Iterable[str], installed: dict[str, dict[str, Package]]) -> Iterator[tuple[Package, str]]:
    for path in map(PurePosixPath, paths):
        folder, name = str(path.parent), path.name.removeprefix(PRIVATE_TAG)
        own = folder == "lib/fleetprof" and (name == path.name or name.startswith(OWN_PRIVATE_LIBRARIES))
        if own or not path.is_relative_to("lib/fleetprof"):
            continue
        packages = installed.get(COPIED_FROM.get(folder, ""), {}).values()
        owner = next((package for package in packages if name in package.files), None)
        if owner is None:
            raise SystemExit(f"no package is known to hold {path}, so its licence is unknown: see {__file__}")
        yield owner, str(path)


def gather(paths: Iterable[str], environments: dict[str, Path]) -> Files:
    """A folder for each package that `paths` draw on, and an index. `environments` are those of tools/envs/."""
    installed = {name: _installed(folder) for name, folder in environments.items()}
    uses = list(_copied(sorted(paths), installed))
    uses += [(installed[source][name], "compiled in") for source, names in COMPILED_IN.items() for name in names]

    files: Files = {}
    entries: dict[str, list[str]] = {}
    for package, use in uses:
        heading = f"{package.name} {package.version} (build {package.build}): {package.license}"
        if heading not in entries:
            gcc = package.license == GCC_LICENSE
            texts = (installed["build"][GPL_FROM] if gcc else package).texts()
            if not texts:
                raise SystemExit(
                    f"found no licence of {package.name} in {package.unpacked}. If the installer's cache was emptied, "
                    f"remove {environments['build'].parent} and build again."
                )
            if gcc:
                exception = environments["build"] / GCC_EXCEPTION
                texts = {"COPYING3": texts["COPYING3"], exception.name: exception.read_bytes()}
            files |= {f"{package.name}/{name}": text for name, text in texts.items()}
        entries.setdefault(heading, []).append(use)
    lines = ["\n  ".join([heading, *entries[heading]]) for heading in sorted(entries)]
    return files | {"INDEX.txt": "\n".join([INDEX_HEADING, *lines, ""]).encode()}
