"""Draws a benchmark's figures as SVG files in dist/plots/. The manual's are copies of these."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from html import escape
from pathlib import Path

from benchmarks._figures import number, quartiles

FOLDER = Path(__file__).resolve().parents[1] / "dist/plots"
WIDTH, ROW = 760, 22
OURS, OTHERS = "#0b62c4", "#98a2ad"


def _colour(name: str) -> str:
    return OURS if name.startswith("fleetprof") else OTHERS


def _text(x: float, y: float, text: str, anchor: str = "start", weight: str = "normal") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}" font-weight="{weight}">{escape(text)}</text>'


def _line(points: Sequence[tuple[float, float]], colour: str, width: float = 1) -> str:
    path = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
    return f'<polyline points="{path}" fill="none" stroke="{colour}" stroke-width="{width}"/>'


def _save(name: str, title: str, height: float, shapes: Sequence[str]) -> None:
    FOLDER.mkdir(parents=True, exist_ok=True)
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height:.0f}" font-family="sans-serif" '
        'font-size="13" fill="#1c2430">',
        f"<title>{escape(title)}</title>",
        '<rect width="100%" height="100%" fill="white"/>',
        _text(12, 22, title, weight="bold"),
        *shapes,
        "</svg>\n",
    ]
    (FOLDER / f"{name}.svg").write_text("\n".join(lines))


def plot_bars(name: str, title: str, unit: str, groups: Mapping[str, Mapping[str, Sequence[float]]]) -> None:
    """A bar for each series' median, with a line over its middle half. Each group has a scale of its own."""
    left, room, y = 270, 390, 32.0
    shapes = []
    for heading, series in groups.items():
        shapes.append(_text(12, y := y + ROW, heading))
        scale = room / max(quartiles(values)[2] for values in series.values())
        for label, values in series.items():
            y += ROW
            low, middle, high = (max(value * scale, 1) for value in quartiles(values))
            shapes += [
                _text(left - 8, y, label, "end"),
                f'<rect x="{left}" y="{y - 13:.0f}" width="{middle:.1f}" height="16" fill="{_colour(label)}"/>',
                _line([(left + low, y - 5), (left + high, y - 5)], "black"),
                _text(left + high + 8, y, f"{number(quartiles(values)[1])} {unit}"),
            ]
        y += 8
    _save(name, title, y + 8, shapes)


def plot_lines(name: str, title: str, x_label: str, series: Mapping[str, Sequence[tuple[float, float]]]) -> None:
    """A line for each series. Both axes are logarithmic."""
    left, right, top, bottom = 70, WIDTH - 170, 44, 290
    xs, ys = zip(*(point for points in series.values() for point in points))
    x_powers, y_powers = (range(math.floor(math.log10(min(v))), math.ceil(math.log10(max(v))) + 1) for v in (xs, ys))

    def place(x: float, y: float) -> tuple[float, float]:
        across = (math.log10(x) - x_powers[0]) / max(len(x_powers) - 1, 1)
        up = (math.log10(y) - y_powers[0]) / max(len(y_powers) - 1, 1)
        return left + across * (right - left), bottom - up * (bottom - top)

    shapes = [_text((left + right) / 2, bottom + 40, x_label, "middle")]
    for power in x_powers:
        x, _ = place(10.0**power, ys[0])
        shapes += [_line([(x, top), (x, bottom)], "#e1e5ea"), _text(x, bottom + 18, f"{10**power:,}", "middle")]
    for power in y_powers:
        _, y = place(xs[0], 10.0**power)
        shapes += [_line([(left, y), (right, y)], "#e1e5ea"), _text(left - 8, y + 4, f"{10**power:,}", "end")]
    for label, points in series.items():
        placed = [place(*point) for point in points]
        shapes += [_line(placed, _colour(label), 2.5), _text(placed[-1][0] + 8, placed[-1][1] + 4, label)]
    _save(name, title, bottom + 52, shapes)
