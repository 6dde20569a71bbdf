"""Tables as plain text cells, for the page, for Markdown and for the console."""

from collections.abc import Callable
from dataclasses import dataclass

from .comparison import Change
from .results import Row, Sweep, verdict


@dataclass
class Table:
    headings: list[str]
    numeric: list[bool]
    lines: list[list[str]]
    verdicts: list[str]  # For each line: win, loss, level, or nothing.


def duration(seconds: float) -> str:
    for unit, size in (("ns", 1e-9), ("us", 1e-6), ("ms", 1e-3)):
        if seconds < 999.5 * size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds:.3g} s"


def ratio_text(ratio: float | None) -> str:
    if ratio is None:
        return ""
    return f"{ratio:.2f}" if ratio < 9.995 else f"{ratio:.0f}" if ratio < 1e5 else f"{ratio:.0e}"


def percent_text(share: float | None) -> str:
    return "" if share is None else f"{share:.0%}" if share < 1e3 else f"{100 * share:.0e}%"


def error_text(error: float | None) -> str:
    return "" if error is None else f"{error:.1e}" if error else "0"


def shapes_text(sweep: Sweep) -> str:
    measured = len(sweep.ratios)
    return str(measured) if measured == sweep.shapes else f"{measured} of {sweep.shapes}"


def _verdicts(ratios: list[float | None]) -> list[str]:
    return [verdict(ratio) if ratio else "" for ratio in ratios]


def _table(columns: list[tuple[str, bool, list[str]]], verdicts: list[str]) -> Table:
    """Leaves out the columns that are empty throughout."""
    kept = [column for column in columns if any(column[2])]
    return Table(
        [heading for heading, _, _ in kept],
        [numeric for _, numeric, _ in kept],
        [[cells[i] for _, _, cells in kept] for i in range(len(verdicts))],
        verdicts,
    )


def of_rows(
    rows: list[Row],
    caption: Callable[[Row], str] = lambda row: row.name,
    peer_name: Callable[[str], str] = str,
) -> Table:
    notes = [row.case.note for row in rows]
    return _table(
        [
            ("Case", False, [caption(row) for row in rows]),
            ("warpline", True, [duration(row.seconds) for row in rows]),
            ("TFLOP/s", True, [f"{row.teraflops:.0f}" if row.teraflops else "" for row in rows]),
            ("Best peer", False, [peer_name(row.peer or "") for row in rows]),
            ("Ratio", True, [ratio_text(row.ratio) for row in rows]),
            ("Ceiling", True, [percent_text(row.share) for row in rows]),
            ("Error", True, [error_text(row.case.errors.get(row.implementation)) for row in rows]),
            ("Peer's", True, [error_text(row.case.errors.get(row.peer or "")) for row in rows]),
            ("L2", False, [note[3:] if note.startswith("L2 ") else "" for note in notes]),
        ],
        _verdicts([row.contest for row in rows]),
    )


def rate_text(ceiling: str, rate: float) -> str:
    return f"{rate / 1e12:.0f} TFLOP/s" if ceiling == "tensor" else f"{rate / 1e12:.2f} TB/s"


def of_ceilings(rates: dict[str, float]) -> Table:
    return _table(
        [
            ("Ceiling", False, [f"ceiling/{name}" for name in rates]),
            ("Rate", True, [rate_text(name, rate) for name, rate in rates.items()]),
        ],
        [""] * len(rates),
    )


def of_distances(rows: list[Row]) -> Table:
    ceilings = {"read": "reading memory", "copy": "copying memory", "tensor": "tensor cores"}
    return _table(
        [
            ("Case", False, [row.name for row in rows]),
            ("warpline", True, [duration(row.seconds) for row in rows]),
            ("Ceiling", False, [ceilings[row.case.ceiling or "copy"] for row in rows]),
            ("Share", True, [percent_text(row.reach) for row in rows]),
            ("Ratio to best peer", True, [ratio_text(row.contest) for row in rows]),
        ],
        [""] * len(rows),
    )


def of_sweeps(sweeps: list[Sweep]) -> Table:
    worst = [sweep.worst.case.name if sweep.worst else "" for sweep in sweeps]
    return _table(
        [
            ("Sweep", False, [sweep.name for sweep in sweeps]),
            ("Shapes", True, [shapes_text(sweep) for sweep in sweeps]),
            ("Geometric mean", True, [ratio_text(sweep.mean) for sweep in sweeps]),
            ("Worst", True, [ratio_text(sweep.least) for sweep in sweeps]),
            ("Worst shape", False, [name.partition("/")[2] for name in worst]),
        ],
        _verdicts([sweep.mean for sweep in sweeps]),
    )


def of_changes(changes: list[Change]) -> Table:
    return _table(
        [
            ("Case", False, [c.row.name for c in changes]),
            ("Time", True, [duration(c.row.seconds) for c in changes]),
            ("Baseline's", True, [duration(c.base.seconds) for c in changes]),
            ("Speed", True, [ratio_text(c.speed) for c in changes]),
            ("Margin", True, [percent_text(c.margin) for c in changes]),
            ("Change", False, [c.outcome for c in changes]),
            ("Ratio to best peer", True, [ratio_text(c.row.ratio) for c in changes]),
            ("Baseline's", True, [ratio_text(c.base.ratio) for c in changes]),
        ],
        [c.verdict for c in changes],
    )
