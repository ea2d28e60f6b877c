"""What a capture of other processes returns."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal

from fleetprof._session import Error


@dataclass(frozen=True)
class Identity:
    host: str
    pid: int
    command: str
    job: str
    rank: int | None
    labels: dict[str, str]


@dataclass(frozen=True)
class Clock:
    """How a process's times were corrected. None of its events is farther than `error_ns` from the truth."""

    reference: str
    offset_ns: int
    drift_ppb: float
    error_ns: int


@dataclass(frozen=True)
class Process:
    """A process that a target reaches, or a place where one was expected."""

    name: str
    target: str
    kind: Literal["agent", "xprof"] | None
    error: str | None
    identity: Identity | None
    details: dict[str, Any] = field(repr=False)
    """All of the command's JSON for it."""


@dataclass(frozen=True)
class Result(Process):
    """What became of a process in a capture. A count is None if it is unknown."""

    outcome: Literal["saved", "empty", "summarised", "failed"]
    collectable: bool
    files: list[str]
    events: int | None
    lost: int | None
    clock: Clock | None
    finding: str | None
    warnings: list[str]


@dataclass(frozen=True)
class Run:
    location: str | None
    """The run's folder or its place in S3. None if nothing was saved."""
    results: list[Result]

    @property
    def files(self) -> list[str]:
        return [file for result in self.results for file in result.files]

    @property
    def failed(self) -> list[Result]:
        return [result for result in self.results if result.outcome == "failed"]

    @property
    def outliers(self) -> list[Result]:
        """With `summary_only`, those that stand out from their peers."""
        return [result for result in self.results if result.finding not in (None, "typical")]


class CaptureError(Error):
    """Nothing was saved. `run` has each process's reason, if it came that far."""

    def __init__(self, message: str, run: Run | None = None) -> None:
        super().__init__(message)
        self.run = run


class CaptureWarning(UserWarning):
    """Some processes failed or lost events, and the rest were saved."""
