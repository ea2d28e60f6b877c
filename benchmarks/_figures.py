"""Prints a benchmark's figures beside their targets."""

from __future__ import annotations

from collections.abc import Sequence
from statistics import median, quantiles


def ratios(above: Sequence[float], below: Sequence[float]) -> list[float]:
    """Of figures that were measured in pairs."""
    return [a / b for a, b in zip(above, below, strict=True)]


def median_ratio(above: Sequence[float], below: Sequence[float]) -> float:
    return median(ratios(above, below))


def quartiles(values: Sequence[float]) -> list[float]:
    return quantiles(values, n=4, method="inclusive") if len(values) > 1 else [values[0]] * 3


def percentile(values: Sequence[float], percent: int) -> float:
    return sorted(values)[len(values) * percent // 100]


def number(value: float) -> str:
    """To about three digits."""
    return f"{value:,.{0 if abs(value) >= 100 else 1 if abs(value) >= 10 else 2}f}"


def spread(values: Sequence[float], unit: str = "") -> str:
    """The median, and the range of the middle half."""
    low, middle, high = map(number, quartiles(values))
    return f"{middle}{unit and ' '}{unit} ({low} to {high})"


class Figures:
    def __init__(self, *headings: str) -> None:
        self._rows = [(*headings, "target")]
        self._missed = False

    def add(self, *cells: str, target: str = "", met: bool = True) -> None:
        self._rows.append((*cells, target and f"{target}: {'met' if met else 'MISSED'}"))
        self._missed |= not met

    def compare(
        self,
        label: str,
        above: Sequence[float],
        below: Sequence[float],
        unit: str,
        least: float | None = None,
        most: float | None = None,
    ) -> None:
        """Adds a row of two paired series and their ratio, whose median is held against the target."""
        paired = ratios(above, below)
        target, met = "", True
        if least is not None:
            target, met = f"at least {least}", median(paired) >= least
        if most is not None:
            target, met = f"at most {most}", median(paired) <= most
        self.add(label, spread(above, unit), spread(below, unit), spread(paired), target=target, met=met)

    def print(self) -> int:
        """Returns the exit status, which is 1 if a target was missed."""
        widths = [max(map(len, column)) for column in zip(*self._rows)]
        for first, *middle, last in self._rows:
            print(first.ljust(widths[0]), *map(str.rjust, middle, widths[1:]), last, sep="   ")
        return int(self._missed)
