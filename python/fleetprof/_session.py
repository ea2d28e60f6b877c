"""Sessions that the program runs on itself. These calls block, and let other threads run meanwhile."""

from __future__ import annotations

import contextlib
import operator
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from fleetprof import _agent, _native


class Error(RuntimeError):
    """A session could not be started, stopped or saved."""


class BusyError(Error):
    """A session is running, or its trace is not yet saved. The message names its owner."""


class OptionError(Error, ValueError):
    """An option is wrong."""


class NoSessionError(Error):
    """The program has no session to stop or save."""


# By the codes of fleetprof.h.
_ERRORS: dict[int, type[Error]] = {1: BusyError, 2: OptionError, 3: NoSessionError}


def _require_agent() -> None:
    if _agent.problem is not None:
        raise Error(f"the agent is not loaded: {_agent.problem}")


def _check(code: int, text: bytes) -> bytes:
    if code != 0:
        raise _ERRORS.get(code, Error)(text.decode(errors="replace"))
    return text


def start(
    *,
    sources: str | Iterable[str] | None = None,
    buffer_bytes: int | None = None,
    step_scope: str | None = None,
    record_shapes: bool = False,
    light: bool = False,
    force: bool = False,
) -> None:
    """Starts a session, which has no time limit.

    Args:
        sources: Names, in a list or parted by commas. The default is every cheap source.
        buffer_bytes: The memory budget.
        step_scope: Makes each scope of this name a step.
        record_shapes: Records the shapes and types of operators' inputs.
        light: Records the work on devices, but not the calls that launch it.
        force: Discards an earlier trace that nobody has saved.
    """
    _require_agent()
    if buffer_bytes is not None and not 0 < operator.index(buffer_bytes) < 1 << 63:
        raise OptionError(f"buffer_bytes must be a positive size, not {buffer_bytes}")
    names = sources if sources is None or isinstance(sources, str) else ",".join(sources)
    if names == "":
        raise OptionError("sources is empty: name at least one, or pass None for the default")
    _check(*_native.start(names, operator.index(buffer_bytes or 0), step_scope, record_shapes, light, force))


def stop() -> None:
    """Stops the program's session, and keeps its trace."""
    _require_agent()
    _check(*_native.stop())


def save(logdir: str | os.PathLike[str]) -> Path:
    """Stops the program's session if need be, writes its trace as a new run under `logdir`, and returns that folder.

    After a failure the trace is still there, and can be saved elsewhere.
    """
    _require_agent()
    return Path(os.fsdecode(_check(*_native.save(os.fsencode(logdir)))))


class Profile:
    """What `profile` yields. `path` is the run's folder, once the block has ended."""

    path: Path | None = None


@contextlib.contextmanager
def profile(
    logdir: str | os.PathLike[str],
    *,
    sources: str | Iterable[str] | None = None,
    buffer_bytes: int | None = None,
    step_scope: str | None = None,
    record_shapes: bool = False,
    light: bool = False,
    force: bool = False,
) -> Iterator[Profile]:
    """Records a block and saves it under `logdir`, also when the block raises. The options are those of `start`."""
    folder = os.path.abspath(logdir)  # The block may change directory.
    try:
        os.makedirs(folder, exist_ok=True)
    except OSError as error:
        raise Error(f"cannot create {folder}: {error.strerror}") from None
    if not os.access(folder, os.W_OK | os.X_OK):
        raise Error(f"cannot write to {folder}")
    start(
        sources=sources,
        buffer_bytes=buffer_bytes,
        step_scope=step_scope,
        record_shapes=record_shapes,
        light=light,
        force=force,
    )
    result, pid = Profile(), os.getpid()
    try:
        yield result
    finally:
        # A forked child has none of its parent's session.
        if os.getpid() == pid:
            result.path = save(folder)
