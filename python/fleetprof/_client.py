"""Captures other processes, on this machine or across a fleet.

The fleetprof command does the work in a process of its own, so that the caller's gets no second gRPC and no thousands
of sockets.
"""

from __future__ import annotations

import json
import os
import shutil
import signal
import subprocess
import warnings
from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict, Union

from fleetprof._results import CaptureError, CaptureWarning, Clock, Identity, Process, Result, Run
from fleetprof._session import OptionError

if TYPE_CHECKING:
    from typing_extensions import Unpack

File = Union[str, "os.PathLike[str]"]
Time = Union[float, timedelta, str]
"""Seconds, or text such as "500ms"."""
Size = Union[int, str]
"""Bytes, or text such as "1GiB"."""


class FindOptions(TypedDict, total=False):
    labels: Mapping[str, str] | Iterable[str]
    ranks: int | str | Iterable[int]
    command: str
    shard: tuple[int, int]
    parallel: int
    patience: Time
    timeout: Time
    tls: bool
    tls_ca: File
    tls_server_name: str
    tls_cert: File
    tls_key: File
    token_file: File
    insecure: bool


class ListOptions(FindOptions, total=False):
    sample: int
    seed: int


class CollectOptions(FindOptions, total=False):
    run: str
    summary_only: bool
    outliers: int
    bandwidth: Size
    part_size: Size
    compress: bool


class CaptureOptions(ListOptions, CollectOptions, total=False):
    duration: Time
    steps: int
    start_at: datetime | float
    sources: str | Iterable[str]
    buffer_bytes: Size
    step_scope: str
    record_shapes: bool
    light: bool
    force: bool


_FLAGS = {"labels": "label", "ranks": "rank", "buffer_bytes": "buffer", "record_shapes": "shapes"}
_SWITCHES = {"tls", "insecure", "summary_only", "compress", "record_shapes", "light", "force"}


def _values(name: str, value: Any) -> list[str]:
    if isinstance(value, (str, os.PathLike)):
        return [os.fspath(value)]
    if name == "labels":
        return [f"{key}={text}" for key, text in value.items()] if isinstance(value, Mapping) else list(value)
    if name in ("duration", "patience", "timeout"):
        return [f"{value.total_seconds() if isinstance(value, timedelta) else value:.9f}s"]
    if isinstance(value, datetime):
        return [str(value.timestamp())]
    if isinstance(value, Iterable):
        return [("/" if name == "shard" else ",").join(map(str, value))]
    return [str(value)]


def _flags(options: Mapping[str, Any], known: Iterable[str]) -> list[str]:
    flags = []
    for name, value in options.items():
        if name not in known:
            raise TypeError(f"there is no option {name!r}. The options are {', '.join(sorted(known))}")
        flag = "--" + _FLAGS.get(name, name).replace("_", "-")
        if name in _SWITCHES:
            flags += [flag] if value else []
        elif value is not None:
            if "" in (values := _values(name, value)):
                raise OptionError(f"{name} is empty")
            flags += [f"{flag}={text}" for text in values]
    return flags


def _program() -> str:
    package = Path(__file__).resolve().parent
    beside = (str(folder / "bin/fleetprof") for folder in (package, package.parents[1]))
    program = next(filter(None, map(shutil.which, [*beside, "fleetprof"])), None)
    if program is None:
        raise CaptureError(f"the fleetprof command is neither on PATH nor in {package.parents[1] / 'bin'}")
    return program


def _call(command: str, targets: str | Iterable[str], flags: list[str]) -> tuple[Any, str]:
    """Returns the command's JSON and its complaints."""
    words = [targets] if isinstance(targets, str) else list(targets)
    if not words:
        raise OptionError("there are no targets")
    # In a session of its own, it hears of an interrupt once, from us, both in a terminal and in a notebook.
    with subprocess.Popen(
        [_program(), command, "--json", *flags, "--", *words],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        start_new_session=True,
    ) as child:
        try:
            try:
                output, errors = child.communicate()
            except KeyboardInterrupt:
                child.send_signal(signal.SIGTERM)
                output, errors = child.communicate()
                if not output:
                    raise
        finally:
            child.kill()
    lines = errors.decode(errors="replace").splitlines()
    complaints = "\n".join(line.removeprefix("fleetprof: ") for line in lines)
    if child.returncode == 2:
        raise OptionError(complaints.partition("\n")[0])
    if child.returncode not in (0, 1, 3) or not output:
        raise CaptureError(complaints or f"fleetprof {command} ended with status {child.returncode}")
    return json.loads(output), complaints


def _common(entry: dict[str, Any]) -> dict[str, Any]:
    fields = entry["identity"]
    identity = fields and Identity(*(fields[name] for name in Identity.__dataclass_fields__))
    return {"identity": identity, "details": entry, **{key: entry[key] for key in ("name", "target", "kind", "error")}}


def _result(entry: dict[str, Any]) -> Result:
    return Result(
        **_common(entry),
        **{key: entry[key] for key in ("outcome", "collectable", "events", "lost", "finding", "warnings")},
        files=entry["files"],
        clock=entry["clock"] and Clock(*(entry["clock"][name] for name in Clock.__dataclass_fields__)),
    )


def _save(command: str, targets: str | Iterable[str], logdir: File, flags: list[str]) -> Run:
    output, complaints = _call(command, targets, [*_flags({"logdir": logdir}, ["logdir"]), *flags])
    run = Run(output["run"], [_result(entry) for entry in output["processes"]])
    if run.results and len(run.failed) == len(run.results):
        raise CaptureError(complaints, run)
    if complaints:
        warnings.warn(complaints, CaptureWarning, stacklevel=3)
    return run


def capture(targets: str | Iterable[str], logdir: File, **options: Unpack[CaptureOptions]) -> Run:
    """Records the processes of `targets` over one window, and saves them as a run in `logdir`.

        run = fleetprof.capture("k8s:prod/app=llm", "logs", duration=2)

    It needs `duration` or `steps`. The options are those of `fleetprof capture`. An interrupt stops early, and still
    saves and returns the run. Raises CaptureError if every process fails, and gives a CaptureWarning if only some do.
    """
    return _save("capture", targets, logdir, _flags(options, CaptureOptions.__annotations__))


def collect(targets: str | Iterable[str], logdir: File, **options: Unpack[CollectOptions]) -> Run:
    """Saves the traces that agents are keeping, which finishes a capture that was cut short."""
    return _save("collect", targets, logdir, _flags(options, CollectOptions.__annotations__))


def processes(targets: str | Iterable[str], **options: Unpack[ListOptions]) -> list[Process]:
    """The processes that `capture` would record. Those that cannot be reached have an `error`."""
    output, _ = _call("list", targets, _flags(options, ListOptions.__annotations__))
    return [Process(**_common(entry)) for entry in output["processes"]]
