"""Refreshes the tables and charts that a Markdown file marks. docs/report.md has the syntax."""

import os
import re
from fnmatch import fnmatchcase
from pathlib import Path

from . import charts, tables
from .files import ReportError
from .results import Results, Row

_START = "<!-- report "
_END = "<!-- report end -->"
# The body stops at any marker, so that a lost end cannot swallow the text up to the next one.
_BLOCK = re.compile(
    rf"(?<![^\r\n\ufeff])(?P<marker>{_START}"
    r"(?:(?P<kind>table|sweeps)|chart (?P<image>\S+\.(?:svg|png)))\s(?P<cases>[^>]*?)-->)"
    rf"(?P<line_end>\r\n|\r|\n)(?:(?!{_START}).)*{_END}",
    re.DOTALL,
)


def _escape(text: str) -> str:
    """An underscore inside a word is plain already."""
    return re.sub(r"[\\`*\[\]<>|&$~]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text)


def _table(table: tables.Table) -> str:
    def line(cells: list[str]) -> str:
        return "|" + "".join(f" {_escape(cell)} |" if cell else " |" for cell in cells)

    rule = "|" + "".join("--:|" if numeric else "---|" for numeric in table.numeric)
    return "\n".join([line(table.headings), rule, *map(line, table.lines)])


def _choose(rows: list[Row], lines: str, wanted: str) -> dict[str, tuple[Row, str]]:
    """The rows that the lines of a marker name, each with its caption."""
    chosen: dict[str, tuple[Row, str]] = {}
    for line in lines.splitlines():
        patterns, _, caption = (part.strip() for part in line.partition("="))
        for pattern in patterns.split():
            found = [row for row in rows if fnmatchcase(row.case.name, pattern)]
            if not found:
                raise ReportError(f"'{pattern}' matches no {wanted}")
            for row in found:
                label = row.name.replace(row.case.name, caption, 1) if caption else row.name
                chosen.setdefault(row.name, (row, label))
    if not chosen:
        raise ReportError("a marker names no case")
    return chosen


def _sweeps(results: Results, patterns: str) -> tables.Table:
    sweeps = {sweep.name: sweep for sweep in results.sweeps()}
    names: list[str] = []
    for pattern in patterns.split():
        found = [name for name in sweeps if fnmatchcase(name, pattern)]
        if not found:
            raise ReportError(f"'{pattern}' matches no sweep")
        names += found
    if not names:
        raise ReportError("a marker names no sweep")
    return tables.of_sweeps([sweeps[name] for name in dict.fromkeys(names)])


def _headline(results: Results, lines: str, kind: str) -> tuple[bytes, str]:
    """The image, and its figures in words."""
    rows = [row for row in results.rows if row.peer and not row.variant]
    bars = [
        charts.Bar(label, row.ratio, row.peer)
        for row, label in _choose(rows, lines, "measured case with a peer").values()
        if row.ratio and row.peer
    ]
    figure = charts.ratios(bars, f"speed against the best peer, on {results.gpu}", compact=True)
    words = "; ".join(f"{b.label}: {tables.ratio_text(b.value)}x {b.remark}" for b in bars)
    return charts.render(figure, kind), words


def refresh(path: Path, results: Results) -> dict[Path, bytes]:
    """The new contents of the file and of its charts. Nothing is written."""
    outputs: dict[Path, bytes] = {}
    folder = Path(os.path.realpath(path)).parent if path.is_symlink() else path.parent

    def fill(block: re.Match[str]) -> str:
        if image := block["image"]:
            outputs[folder / image], words = _headline(results, block["cases"], image[-3:])
            body = f"![{_escape(words)}]({image})"
        elif block["kind"] == "sweeps":
            body = _table(_sweeps(results, block["cases"]))
        else:
            chosen = _choose(results.rows, block["cases"], "measured case")
            rows = [row for row, _ in chosen.values()]
            body = _table(tables.of_rows(rows, lambda row: chosen[row.name][1]))
        return block["marker"] + f"\n\n{body}\n\n{_END}".replace("\n", block["line_end"])

    try:
        text = path.read_bytes().decode()
        if _START in _BLOCK.sub("", text):
            raise ReportError(f"a marker is malformed, or lacks its {_END}")
        text, count = _BLOCK.subn(fill, text)
        if count == 0:
            raise ReportError(f"it has no {_START}table, sweeps or chart marker")
    except UnicodeDecodeError:
        raise ReportError(f"cannot refresh {path}: it is not UTF-8 text") from None
    except (OSError, ReportError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise ReportError(f"cannot refresh {path}: {cause}") from None
    return outputs | {path: text.encode()}
