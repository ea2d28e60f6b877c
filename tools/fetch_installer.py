"""Fetches micromamba on a machine that has no conda installer, and leaves it as FOLDER/prefix/bin/micromamba.

pip fetches py-rattler, the conda project's own solver and installer, and that fetches micromamba from conda-forge.
Needs Python 3.8 or later and any pip, even one that is not installed. Writes nothing outside FOLDER.
"""

from __future__ import annotations

import argparse
import asyncio
import importlib
import importlib.util
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import zipfile
from pathlib import Path

MICROMAMBA = "micromamba ==2.9.0"
OLDEST_PYTHON = (3, 8)


def find_pip() -> list[str]:
    """The command that runs pip: installed for this Python, or else straight from the wheel that ensurepip carries."""
    if importlib.util.find_spec("pip"):
        return [sys.executable, "-m", "pip"]
    folders = [Path(sysconfig.get_path("stdlib"), "ensurepip", "_bundled"), Path("/usr/share/python-wheels")]
    for folder in folders:
        for wheel in sorted(folder.glob("pip-*.whl"), reverse=True):
            return [sys.executable, str(wheel / "pip")]
    sys.exit(f"{sys.executable} has no pip. Install it (the package is usually python3-pip), or install micromamba.")


def unpack_rattler(version: str, folder: Path) -> None:
    # An older Python gets the last release that supports it.
    download = ["download", "--quiet", "--disable-pip-version-check", "--no-cache-dir", "--no-deps"]
    wanted = ["--only-binary=:all:", f"--dest={folder}", f"py-rattler<={version}"]
    if subprocess.run(find_pip() + download + wanted, check=False).returncode != 0:
        sys.exit("pip could not download py-rattler. Check the network and pip's settings, or install micromamba.")
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:
        wheel.extractall(folder)


async def install_micromamba(scratch: Path, prefix: Path) -> None:
    sys.path.insert(0, str(scratch))
    rattler = importlib.import_module("rattler")
    records = await rattler.solve(
        ["conda-forge"],
        [MICROMAMBA],
        gateway=rattler.Gateway(cache_dir=scratch / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, target_prefix=prefix, cache_dir=scratch / "packages", show_progress=False)


def fetch(rattler_version: str, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    prefix = folder / "prefix"
    shutil.rmtree(prefix, ignore_errors=True)
    with tempfile.TemporaryDirectory(dir=folder) as name:
        scratch = Path(name)
        os.environ["RATTLER_CACHE_DIR"] = str(scratch / "cache")
        unpack_rattler(rattler_version, scratch)
        # The program is linked statically, so it may move. Moving it last leaves nothing half made.
        asyncio.run(install_micromamba(scratch, scratch / "prefix"))
        subprocess.run([scratch / "prefix/bin/micromamba", "--version"], check=True, stdout=subprocess.DEVNULL)
        (scratch / "prefix").rename(prefix)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rattler_version")
    parser.add_argument("folder", type=Path)
    options = parser.parse_args()
    if sys.version_info < OLDEST_PYTHON:
        sys.exit(f"{sys.executable} is older than Python 3.8. Put a newer python3 on PATH, or install micromamba.")
    try:
        fetch(options.rattler_version, options.folder.absolute())
    except Exception as error:  # rattler's errors share no narrower base.
        sys.exit(f"cannot install micromamba from conda-forge: {error}")


if __name__ == "__main__":
    main()
