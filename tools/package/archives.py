"""Writes tarballs and wheels. The same files and time give the same bytes. An archive appears whole or not at all."""

from __future__ import annotations

import base64
import contextlib
import csv
import gzip
import hashlib
import io
import os
import subprocess
import tarfile
import time
import zipfile
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import BinaryIO

from .project import ROOT

Files = dict[str, bytes]
"""Contents, by path in the archive."""

EARLIEST_ZIP_TIME = 315532800


def source_time() -> int:
    """The time to give every file: SOURCE_DATE_EPOCH, or else the last commit's, or else the present."""
    if given := os.environ.get("SOURCE_DATE_EPOCH"):
        if not given.isdecimal():
            raise SystemExit(f"SOURCE_DATE_EPOCH must be a number of seconds, not {given!r}")
        return int(given)
    try:
        return int(subprocess.check_output(["git", "log", "-1", "--format=%ct"], cwd=ROOT, stderr=subprocess.DEVNULL))
    except (OSError, ValueError, subprocess.CalledProcessError):
        return int(time.time())


def _mode(content: bytes) -> int:
    # Bazel marks every output as executable, so the files' own modes say nothing.
    return 0o755 if content.startswith((b"\x7fELF", b"#!")) else 0o644


@contextlib.contextmanager
def _replacing(path: Path) -> Iterator[BinaryIO]:
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with partial.open("wb") as file:
            yield file
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_tarball(path: Path, top: str, files: Files, mtime: int) -> None:
    folders = {str(folder) for name in files for folder in PurePosixPath(name).parents}
    with contextlib.ExitStack() as stack:
        file = stack.enter_context(_replacing(path))
        packed = stack.enter_context(gzip.GzipFile("", "wb", 6, file, mtime))
        archive = stack.enter_context(tarfile.open(fileobj=packed, mode="w"))
        for name in sorted(folders | files.keys(), key=lambda name: PurePosixPath(name).parts):
            entry = tarfile.TarInfo(str(PurePosixPath(top, name)))
            entry.mtime = mtime
            if name in folders:
                entry.type, entry.mode = tarfile.DIRTYPE, 0o755
                archive.addfile(entry)
            else:
                entry.size, entry.mode = len(files[name]), _mode(files[name])
                archive.addfile(entry, io.BytesIO(files[name]))


def write_wheel(path: Path, dist_info: str, files: Files, mtime: int) -> None:
    """Adds the RECORD of `files`, and puts the folder `dist_info` last, where installers look for it."""
    names = sorted(files, key=lambda name: (name.startswith(dist_info), name))
    record = io.StringIO()
    rows = csv.writer(record, lineterminator="\n")
    for name in names:
        digest = base64.urlsafe_b64encode(hashlib.sha256(files[name]).digest()).rstrip(b"=").decode()
        rows.writerow([name, f"sha256={digest}", len(files[name])])
    rows.writerow([f"{dist_info}/RECORD", "", ""])

    entries = [*((name, files[name]) for name in names), (f"{dist_info}/RECORD", record.getvalue().encode())]
    with _replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, content in entries:
            entry = zipfile.ZipInfo(name, time.gmtime(max(mtime, EARLIEST_ZIP_TIME))[:6])
            entry.external_attr = (0o100000 | _mode(content)) << 16
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED, 6)
