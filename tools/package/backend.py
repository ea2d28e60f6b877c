"""The PEP 517 backend, by which `pip install .` and `pip install git+URL` work. It runs in the user's Python."""

from __future__ import annotations

import os
import platform
import subprocess
import sys
from pathlib import Path

from . import project
from .archives import source_time, write_tarball
from .project import ROOT


def _dev(*arguments: str) -> int:
    # pip sets these to isolate its own Python. They would hide the packages of the Pythons that ./dev installs.
    isolation = ("PYTHONPATH", "PYTHONHOME", "PYTHONNOUSERSITE")
    env = {name: value for name, value in os.environ.items() if name not in isolation}
    return subprocess.call([ROOT / "dev", *arguments], env=env)


def prepare_metadata_for_build_wheel(metadata_directory: str, config_settings: object = None) -> str:
    """Lets an installer resolve its requirements without waiting for the build."""
    folder = Path(metadata_directory, project.DIST_INFO)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "METADATA").write_text(project.metadata(), encoding="utf-8")
    return folder.name


def build_wheel(wheel_directory: str, config_settings: object = None, metadata_directory: str | None = None) -> str:
    if (sys.platform, platform.machine()) != ("linux", "x86_64"):
        raise SystemExit(f"fleetprof runs only on Linux x86-64, and this is {sys.platform} {platform.machine()}")
    built_before = (ROOT / "bazel-bin").exists()
    try:
        if _dev("package", "--wheel", os.path.abspath(wheel_directory)) != 0:
            raise SystemExit("./dev package failed, for the reason above")
    finally:
        # An installer's clone is temporary, and would leave a server and its outputs behind. The shared cache stays.
        if not built_before and (ROOT / "bazel-bin").is_symlink():
            _dev("bazel", "clean", "--expunge")
    return project.WHEEL


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    try:
        names = subprocess.check_output(["git", "ls-files", "-z"], cwd=ROOT, text=True).split("\0")
    except (OSError, subprocess.CalledProcessError):
        names = []
    if "dev" not in names:
        raise SystemExit("a source distribution can be made only from a git clone")
    files = {name: (ROOT / name).read_bytes() for name in names if (ROOT / name).is_file()}
    top = f"fleetprof-{project.VERSION}"
    path = Path(sdist_directory, f"{top}.tar.gz")
    write_tarball(path, top, files | {"PKG-INFO": project.metadata().encode()}, source_time())
    return path.name
