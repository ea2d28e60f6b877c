"""Prints a benchmark's figures beside their targets."""

from __future__ import annotations

from collections.abc import Sequence
from statistics import median


def median_ratio(above: Sequence[float], below: Sequence[float]) -> float:
    """Of figures that were measured in pairs."""
    return median(a / b for a, b in zip(above, below))


class Figures:
    def __init__(self, *headings: str) -> None:
        self._rows = [(*headings, "target")]
        self._missed = False

    def add(self, *cells: str, target: str = "", met: bool = True) -> None:
        self._rows.append((*cells, target and f"{target}: {'met' if met else 'MISSED'}"))
        self._missed |= not met

    def print(self) -> int:
        """Returns the exit status, which is 1 if a target was missed."""
        widths = [max(map(len, column)) for column in zip(*self._rows)]
        for first, *middle, last in self._rows:
            print(first.ljust(widths[0]), *map(str.rjust, middle, widths[1:]), last, sep="   ")
        return int(self._missed)
