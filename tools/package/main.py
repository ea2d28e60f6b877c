"""Packs dist/ as a tarball and as a wheel, and prints their paths."""

from __future__ import annotations

import argparse
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from . import licenses, project
from .archives import Files, source_time, write_tarball, write_wheel

FOLDERS = ("bin", "include", "lib", "python", "share")
LICENSES = "share/fleetprof/licenses"
MODULES = "python/fleetprof/"


def read_dist(dist: Path) -> Files:
    files = (file for folder in FOLDERS for file in (dist / folder).rglob("*"))
    kept = (file for file in files if file.is_file() and file.parent.name != "__pycache__")
    return {str(file.relative_to(dist)): file.read_bytes() for file in kept}


def under(folder: str, files: Files) -> Files:
    return {f"{folder}/{name}": content for name, content in files.items()}


def wheel_files(dist: Files, texts: Files, launcher: bytes) -> Files:
    """The Python package's folder is the whole installation, so it works wherever an installer puts it."""
    package = {name.removeprefix(MODULES): content for name, content in dist.items()}
    package[f"{MODULES}__init__.py"] = Path(__file__).with_name("forward.py").read_bytes()
    wheel = f"Wheel-Version: 1.0\nGenerator: fleetprof\nRoot-Is-Purelib: false\nTag: {project.WHEEL_TAG}\n"
    info = {"METADATA": project.metadata().encode(), "WHEEL": wheel.encode(), **under("licenses", texts)}
    scripts = {f"fleetprof-{project.VERSION}.data/scripts/fleetprof": launcher}
    return under("fleetprof", package) | scripts | under(project.DIST_INFO, info)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dist", type=Path, required=True)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--launcher", type=Path, required=True, help="what the wheel puts on PATH")
    parser.add_argument("--only", choices=["tarball", "wheel"])
    parser.add_argument("environments", nargs="+", metavar="NAME=FOLDER")
    options = parser.parse_args()

    dist = read_dist(options.dist)
    if "bin/fleetprof" not in dist:
        raise SystemExit(f"{options.dist} has no bin/fleetprof. Run ./dev build.")
    pairs = (word.partition("=") for word in options.environments)
    texts = licenses.gather(dist, {name: Path(folder) for name, _, folder in pairs})
    mtime = source_time()

    def tarball() -> Path:
        path: Path = options.out / project.TARBALL
        write_tarball(path, project.TARBALL_FOLDER, dist | under(LICENSES, texts), mtime)
        return path

    def wheel() -> Path:
        path: Path = options.out / project.WHEEL
        write_wheel(path, project.DIST_INFO, wheel_files(dist, texts, options.launcher.read_bytes()), mtime)
        return path

    try:
        options.out.mkdir(parents=True, exist_ok=True)
        with ThreadPoolExecutor() as pool:
            for made in [pool.submit(make) for make in (tarball, wheel) if options.only in (None, make.__name__)]:
                print(made.result())
    except OSError as error:
        raise SystemExit(f"cannot write the packages into {options.out}: {error}") from None


if __name__ == "__main__":
    main()
