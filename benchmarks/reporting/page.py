"""The report as one HTML page that needs no other file."""

import base64
import math
from collections import Counter
from collections.abc import Callable
from html import escape

from matplotlib.figure import Figure

from . import charts, tables
from .charts import Bar
from .files import ReportError
from .results import LEVEL, Results, verdict

_BARS_IN_A_CHART = 40
_CONTEXT = ("date", "compiled_for", "cuda_runtime", "cuda_driver", "pytorch", "cudnn")
_STYLE = f"""
body {{ font: 15px/1.4 system-ui, sans-serif; max-width: 1600px; margin: 2em auto; padding: 0 1em }}
img {{ max-width: 100%; vertical-align: top }}
table {{ border-collapse: collapse }}
th, td {{ padding: 2px 10px; text-align: left; border-bottom: 1px solid #e8e8e8 }}
.number {{ text-align: right; font-variant-numeric: tabular-nums }}
.win {{ color: {charts.COLOURS["win"]} }}
.loss {{ color: {charts.COLOURS["loss"]} }}
"""


def _tag(name: str, text: str) -> str:
    return f"<{name}>{escape(text)}</{name}>\n"


def _section(title: str, body: str) -> str:
    return _tag("h2", title) + body if body else ""


def _list(items: list[str]) -> str:
    return "<ul>\n" + "".join(_tag("li", item) for item in items) + "</ul>\n" if items else ""


def _table(table: tables.Table) -> str:
    def cells(tag: str, texts: list[str]) -> str:
        return "".join(
            f'<{tag} class="{"number" if numeric else "text"}">{escape(text)}</{tag}>'
            for text, numeric in zip(texts, table.numeric, strict=True)
        )

    body = "".join(
        f'<tr class="{kind}">{cells("td", line)}</tr>\n'
        for line, kind in zip(table.lines, table.verdicts, strict=True)
    )
    return f"<table>\n<tr>{cells('th', table.headings)}</tr>\n{body}</table>\n" if body else ""


def _image(figure: Figure, description: str) -> str:
    data = base64.b64encode(charts.render(figure, "svg")).decode()
    return f'<img alt="{escape(description)}" src="data:image/svg+xml;base64,{data}">\n'


def _bar_charts(bars: list[Bar], draw: Callable[[list[Bar]], Figure]) -> str:
    if not bars:
        return ""
    size = math.ceil(len(bars) / math.ceil(len(bars) / _BARS_IN_A_CHART))
    parts = [bars[first : first + size] for first in range(0, len(bars), size)]
    return "".join(_image(draw(part), f"{part[0].label} to {part[-1].label}") for part in parts)


def _ratio_charts(bars: list[Bar], against: str) -> str:
    tally = Counter(verdict(bar.value) for bar in bars)
    summary = (
        f"Against {against}: {tally['win']} faster, {tally['level']} within {LEVEL:.0%}, "
        f"{tally['loss']} slower."
    )
    images = _bar_charts(bars, lambda part: charts.ratios(part, f"speed against {against}"))
    return _tag("p", summary) + images if bars else ""


def _describe(results: Results, role: str = "") -> list[str]:
    return [
        f"{role}{file.name}: "
        + ", ".join([file.gpu, *(f"{k} {file.context[k]}" for k in _CONTEXT if k in file.context)])
        for file in results.files
    ]


def _comparison(results: Results, baseline: Results) -> str:
    new, old = ({row.name: row for row in side.rows} for side in (results, baseline))
    pairs = [(row, old[name]) for name, row in new.items() if name in old]
    if not pairs:
        raise ReportError("the results and the baseline have no measured case in common")
    bars = [Bar(row.name, base.seconds / row.seconds) for row, base in pairs]
    alone = [f"{name}: not in the baseline" for name in new if name not in old]
    alone += [f"{name}: only in the baseline" for name in old if name not in new]
    return _section(
        "Against the baseline",
        _ratio_charts(bars, "the baseline") + _table(tables.of_changes(pairs)),
    ) + _section("Not compared", _list(alone))


def render(results: Results, baseline: Results | None) -> str:
    rows = results.rows
    ratios = [Bar(row.name, row.ratio, row.peer) for row in rows if row.ratio and row.peer]
    losses = [row for row in rows if row.ratio and verdict(row.ratio) == "loss"]
    shares = [
        Bar(row.name, row.share, f"{row.teraflops:.0f} TFLOP/s" if row.teraflops else "")
        for row in rows
        if row.share
    ]
    ceilings = [
        f"{name}: {rate / 1e12:.0f} TFLOP/s"
        if name == "tensor"
        else f"{name}: {rate / 1e12:.2f} TB/s"
        for name, rate in results.ceilings.items()
    ]
    sweeps = [
        _image(charts.sweep(title, points, results.ceilings.get(points[0][1].ceiling)), title)
        for title, points in results.sweeps().items()
    ]
    title = f"warpline on {results.gpu}"
    parts = [
        f'<!DOCTYPE html>\n<html lang="en">\n<meta charset="utf-8">\n<style>{_STYLE}</style>\n',
        _tag("title", title),
        _tag("h1", title),
        _list(_describe(results) + (_describe(baseline, "Baseline ") if baseline else [])),
        _tag(
            "p", "Above 1 is faster. A name after a comma is a variant of ours, and never a peer."
        ),
        _section("Not measured", _list([f"{c.name}: {c.note}" for c in results.unmeasured])),
        _comparison(results, baseline) if baseline else "",
        _section("Speed-up over the best peer", _ratio_charts(ratios, "the best peer")),
        _section("Losses", _table(tables.of_rows(sorted(losses, key=lambda row: row.ratio or 0)))),
        _section("Share of the ceiling", _list(ceilings) + _bar_charts(shares, charts.shares)),
        _section("Sweeps", "".join(sweeps)),
        _section("Every case", _table(tables.of_rows(rows))),
    ]
    return "".join(parts) + "</html>\n"
