"""A comparison as text for a terminal."""

from . import tables
from .comparison import Comparison


def _aligned(table: tables.Table) -> list[str]:
    lines = [table.headings, *table.lines]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return [
        "  ".join(
            cell.rjust(width) if numeric else cell.ljust(width)
            for cell, width, numeric in zip(line, widths, table.numeric, strict=True)
        ).rstrip()
        for line in lines
    ]


def render(comparison: Comparison) -> str:
    """The failures, and then the changes, worst first."""
    changes = [change for change in comparison.changes if change.outcome]
    return "\n".join(
        [
            *(file.description for file in comparison.results.files),
            *(f"Baseline {file.description}" for file in comparison.baseline.files),
            *(f"{case.name}: {case.note}" for case in comparison.failures),
            *(_aligned(tables.of_changes(changes)) if changes else []),
            *(f"Not compared: {line}" for line in comparison.unlike),
            comparison.summary,
        ]
    )
