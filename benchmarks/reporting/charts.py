"""Draws the charts."""

import io
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .files import Case
from .peers import in_words
from .results import is_ours, verdict
from .tables import percent_text, ratio_text

# Names come from files, so a $ in one must not start a formula. The salt makes an SVG repeatable.
matplotlib.rcParams.update({"text.parse_math": False, "svg.hashsalt": "warpline", "font.size": 9})

COLOURS = {"win": "#1f6fb5", "loss": "#d9541e", "level": "#8c8c8c"}
_VARIANT_COLOURS = ("#56b4e9", "#009e73", "#7b5cc4", "#0b3558")
_PEER_COLOURS = ("#555555", "#d9541e", "#c99700", "#cc79a7")
_OCTAVES = 2  # Ratios are drawn from 1/4 to 4, so that a huge win cannot flatten the losses.


@dataclass
class Bar:
    label: str
    value: float
    remark: str = ""
    verdict: str = ""  # Where it does not follow from the value alone.
    worst: float | None = None  # Of a sweep, whose value is its mean.


@dataclass
class Heading:
    """A line of a chart that names the bars below it."""

    label: str


def _short(text: str, most: int = 52) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def _bar_axes(
    bars: Sequence[Bar | Heading], figure_of: Callable[[float], str], axis_label: str, pitch: float
) -> tuple[Figure, Axes]:
    """With the labels in a column on the left, and the figures in one on the right."""
    figure = Figure((8, 0.65 + pitch * len(bars)), layout="constrained")
    axes = figure.add_subplot()
    axes.set_yticks(range(len(bars)), [_short(bar.label) for bar in bars])
    axes.set_ylim(len(bars) - 0.4, -0.6)
    axes.set_xlabel(axis_label)
    axes.tick_params(axis="y", length=0)
    axes.spines[["left", "right", "top"]].set_visible(False)
    axes.grid(color="#e8e8e8")
    axes.set_axisbelow(True)
    right = axes.get_yaxis_transform()
    for y, bar in enumerate(bars):
        if isinstance(bar, Heading):
            axes.get_yticklabels()[y].set_fontweight("bold")
            continue
        text, remark = figure_of(bar.value), _short(bar.remark, 32)
        for words, offset, align in ((text, 32, "right"), (remark, 38, "left")):
            axes.annotate(
                words, (1, y), (offset, 0), right, "offset points", ha=align, va="center_baseline"
            )
    return figure, axes


def _length(ratio: float) -> float:
    return max(-_OCTAVES, min(math.log2(ratio), _OCTAVES))


def ratios(lines: Sequence[Bar | Heading], axis_label: str, compact: bool = False) -> Figure:
    """On a logarithmic axis, where half the speed is as long a bar as twice. A compact chart
    starts at 1/2 if nothing is slower. A sweep's worst shape is a diamond on its bar's line."""
    pitch = 0.22 if compact else 0.2
    figure, axes = _bar_axes(lines, lambda ratio: f"{ratio_text(ratio)}x", axis_label, pitch)
    bars = {y: line for y, line in enumerate(lines) if isinstance(line, Bar)}
    for y, bar in bars.items():
        length = _length(bar.value)
        kind = bar.verdict or verdict(bar.value)
        colour = COLOURS[kind]
        axes.barh(y, length, 0.7, color=colour)
        if length != math.log2(bar.value):
            axes.plot(length, y, ">" if length > 0 else "<", color=colour, markersize=10)
        elif kind == "level":
            axes.plot(length, y, "o", color=colour, markersize=5, zorder=3)
        if bar.worst:
            at, colour = _length(bar.worst), COLOURS[verdict(bar.worst)]
            axes.plot(at, y, "D", color=colour, markeredgecolor="white", markersize=6, zorder=4)
    axes.axvline(0, color="black", linewidth=0.8)
    axes.set_xticks(range(-2, 3), ["≤ 0.25x", "0.5x", "1x", "2x", "≥ 4x"])
    fits = all((bar.worst or bar.value) >= 0.5 for bar in bars.values())
    least = -1 if compact and fits else -_OCTAVES
    axes.set_xlim(least - 0.15, _OCTAVES + 0.15)
    return figure


def shares(bars: list[Bar]) -> Figure:
    figure, axes = _bar_axes(bars, percent_text, "share of the ceiling", 0.2)
    axes.barh(range(len(bars)), [bar.value for bar in bars], 0.7, color=COLOURS["win"])
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xticks([0, 0.25, 0.5, 0.75, 1], ["0%", "25%", "50%", "75%", "100%"])
    axes.set_xlim(0, max(1.05, *(bar.value for bar in bars)))
    return figure


def _count_text(n: int) -> str:
    for prefix, size in (("Gi", 2**30), ("Mi", 2**20), ("Ki", 2**10)):
        if n >= size and n % size == 0:
            return f"{n // size}{prefix}"
    for prefix, size in (("G", 10**9), ("M", 10**6)):
        if n >= size and n % (size // 10) == 0:
            return f"{n / size:g}{prefix}"
    return str(n)


def series(title: str, points: list[tuple[int, Case]], ceiling_rate: float | None) -> Figure:
    """A rate if the cases state their work, else a time. The sizes are spaced evenly."""
    figure = Figure((5.4, 3.3), layout="constrained")
    axes = figure.add_subplot()
    as_rate = all(case.work for _, case in points)
    names = sorted({name for _, case in points for name in case.seconds})
    variants = [name for name in names if is_ours(name) and name != "warpline"]
    peers = [name for name in names if not is_ours(name)]
    styles = {"warpline": (COLOURS["win"], "o-")}
    for group, colours, line in ((variants, _VARIANT_COLOURS, ".-"), (peers, _PEER_COLOURS, "x--")):
        styles |= {name: (colours[i % len(colours)], line) for i, name in enumerate(group)}

    lines, labels = [], [_short(in_words(name), 28) for name in styles]
    for name, (colour, line) in styles.items():
        times = [(case.work, case.seconds.get(name, math.nan)) for _, case in points]
        values = [work / time / 1e12 if as_rate else time * 1e6 for work, time in times]
        lines += axes.plot(values, line, color=colour)
    if as_rate and ceiling_rate:
        lines.append(axes.axhline(ceiling_rate / 1e12, color="black", linestyle=":", linewidth=1))
        labels.append("ceiling")

    rate = "TFLOP/s" if points[0][1].counts_flop else "TB/s"
    axes.set_ylabel(f"{rate} (higher is better)" if as_rate else "us (lower is better)")
    axes.set_ylim(0, 1.08 * axes.dataLim.y1)
    axes.set_xticks(range(len(points)), [_count_text(n) for n, _ in points], fontsize=8)
    axes.set_xlabel("N")
    axes.set_title(_short(title), loc="left")
    axes.spines[["right", "top"]].set_visible(False)
    axes.grid(axis="y", color="#e8e8e8")
    figure.legend(lines, labels, loc="outside lower center", ncols=3, frameon=False, fontsize=8)
    return figure


def render(figure: Figure, kind: str) -> bytes:
    """As "svg" or "png"; the same figure gives the same bytes."""
    out = io.BytesIO()
    blank = ["Date", "Creator", "Format", "Type"] if kind == "svg" else ["Software"]
    figure.savefig(out, format=kind, dpi=130, metadata=dict.fromkeys(blank))
    return out.getvalue()
