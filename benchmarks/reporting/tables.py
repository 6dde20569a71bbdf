"""Tables as plain text cells, for the page and for Markdown."""

from collections.abc import Callable
from dataclasses import dataclass

from .results import Row, verdict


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
    return "" if ratio is None else f"{ratio:.2f}" if ratio < 9.995 else f"{ratio:.0f}"


def _table(columns: list[tuple[str, bool, list[str]]], ratios: list[float | None]) -> Table:
    """Leaves out the columns that are empty throughout."""
    kept = [column for column in columns if any(column[2])]
    return Table(
        [heading for heading, _, _ in kept],
        [numeric for _, numeric, _ in kept],
        [[cells[i] for _, _, cells in kept] for i in range(len(ratios))],
        [verdict(ratio) if ratio else "" for ratio in ratios],
    )


def of_rows(rows: list[Row], caption: Callable[[Row], str] = lambda row: row.name) -> Table:
    notes = [row.case.note for row in rows]
    return _table(
        [
            ("Case", False, [caption(row) for row in rows]),
            ("warpline", True, [duration(row.seconds) for row in rows]),
            ("TFLOP/s", True, [f"{row.teraflops:.0f}" if row.teraflops else "" for row in rows]),
            ("Best peer", False, [row.peer or "" for row in rows]),
            ("Ratio", True, [ratio_text(row.ratio) for row in rows]),
            ("Ceiling", True, [f"{row.share:.0%}" if row.share else "" for row in rows]),
            ("L2", False, [note[3:] if note.startswith("L2 ") else "" for note in notes]),
        ],
        [row.ratio for row in rows],
    )


def of_changes(pairs: list[tuple[Row, Row]]) -> Table:
    """Each pair is a row and its baseline."""
    speeds = [base.seconds / row.seconds for row, base in pairs]
    return _table(
        [
            ("Case", False, [row.name for row, _ in pairs]),
            ("Time", True, [duration(row.seconds) for row, _ in pairs]),
            ("Baseline's", True, [duration(base.seconds) for _, base in pairs]),
            ("Speed", True, [ratio_text(speed) for speed in speeds]),
            ("Ratio to best peer", True, [ratio_text(row.ratio) for row, _ in pairs]),
            ("Baseline's", True, [ratio_text(base.ratio) for _, base in pairs]),
        ],
        list(speeds),
    )
