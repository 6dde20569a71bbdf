"""The report as one HTML page that needs no other file."""

import math
from collections.abc import Callable

from matplotlib.figure import Figure

from . import charts, markup, summary, tables
from .charts import Bar
from .comparison import Comparison
from .peers import in_words
from .results import NEAR, Results, Row, verdict

_BARS_IN_A_CHART = 40


def _explained(explanation: str, body: str) -> str:
    return markup.tag("p", explanation) + body if body else ""


def _bar_charts(bars: list[Bar], draw: Callable[[list[Bar]], Figure]) -> str:
    if not bars:
        return ""
    size = math.ceil(len(bars) / math.ceil(len(bars) / _BARS_IN_A_CHART))
    parts = [bars[first : first + size] for first in range(0, len(bars), size)]
    return "".join(markup.image(draw(p), f"{p[0].label} to {p[-1].label}") for p in parts)


def _ratio_charts(bars: list[Bar], against: str = "the best peer") -> str:
    return _bar_charts(bars, lambda part: charts.ratios(part, f"speed against {against}"))


def _peer_bars(rows: list[Row]) -> list[Bar]:
    return [Bar(row.name, row.ratio, in_words(row.peer)) for row in rows if row.ratio and row.peer]


def _cases(rows: list[Row]) -> str:
    return markup.table(tables.of_rows(rows, peer_name=in_words))


def _changes(comparison: Comparison) -> str:
    bars = [Bar(c.row.name, c.speed, c.outcome, c.verdict) for c in comparison.changes if c.outcome]
    return _explained(
        "Worst first. Speed is the baseline's time over this run's. A change counts if it is "
        "beyond its margin, which grows with the noise that the two runs recorded.",
        _ratio_charts(bars, "the baseline") + markup.table(tables.of_changes(comparison.changes)),
    )


def _speed_ups(rows: list[Row]) -> str:
    bars = _peer_bars([row for row in rows if row.contest])
    tally = summary.tally([bar.value for bar in bars])
    return _explained(f"Cases and their variants: {tally}.", _ratio_charts(bars))


def _losses(rows: list[Row]) -> str:
    losses = [row for row in rows if row.contest and verdict(row.contest) == "loss"]
    return _explained(
        "Something else does the same job faster. Worst first; a sweep has its own chart.",
        _cases(sorted(losses, key=lambda row: row.contest or 0)),
    )


def _sweeps(results: Results) -> str:
    sweeps = results.sweeps()
    body = markup.table(tables.of_sweeps(sweeps))
    for sweep in sweeps:
        if bars := _peer_bars([row for _, row in sweep.ratios]):
            body += markup.tag("h3", sweep.name) + _ratio_charts(bars)
    return _explained("Families of shapes, each shape against its best peer. Worst first.", body)


def _distances(rows: list[Row], ceilings: dict[str, float]) -> str:
    far = sorted((row for row in rows if row.far_from_ceiling), key=lambda row: row.reach or 0)
    bars = [
        Bar(row.name, row.reach, f"{row.teraflops:.0f} TFLOP/s" if row.teraflops else "")
        for row in rows
        if row.reach
    ]
    rates = [f"{name}: {tables.rate_text(name, rate)}" for name, rate in ceilings.items()]
    return _explained(
        "A ceiling is the rate at which this GPU only reads, only copies or only multiplies. "
        "Falling short of it is no loss to a peer, and some jobs cannot reach it.",
        markup.bullets(rates)
        + _explained(f"Below {NEAR:.0%}, furthest first:", markup.table(tables.of_distances(far)))
        + _bar_charts(bars, charts.shares),
    )


def _series(results: Results) -> str:
    return "".join(
        markup.image(
            charts.series(title, points, results.ceilings.get(points[0][1].ceiling)), title
        )
        for title, points in results.series().items()
    )


def _opening(results: Results, comparison: Comparison | None) -> str:
    sentences = summary.sentences(results)
    sources = [file.description for file in results.files]
    if comparison:
        sentences.insert(0, comparison.summary)
        sources += [f"Baseline {file.description}" for file in comparison.baseline.files]
    return markup.bullets(sentences) + _explained(
        "A ratio above 1 means that warpline is faster. A name after a case and a comma is a "
        "variant of ours, and never a peer. The figures are from:",
        markup.bullets(sources),
    )


def render(results: Results, comparison: Comparison | None) -> str:
    rows = [row for row in results.rows if not row.case.sweep]
    sections = {
        "Not measured": markup.bullets([f"{c.name}: {c.note}" for c in results.unmeasured]),
        "Against the baseline": _changes(comparison) if comparison else "",
        "Not compared": markup.bullets(comparison.not_compared) if comparison else "",
        "Speed-up over the best peer": _speed_ups(rows),
        "Losses to a peer": _losses(rows),
        "Sweeps": _sweeps(results),
        "Distance to a ceiling": _distances(rows, results.ceilings),
        "Scaling with size": _series(results),
        "Every case": _cases(results.rows),
    }
    return markup.document(f"warpline on {results.gpu}", _opening(results, comparison), sections)
