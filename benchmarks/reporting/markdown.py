"""Refreshes the tables and charts that a Markdown file marks. docs/report.md has the syntax."""

import os
import re
from fnmatch import fnmatchcase
from pathlib import Path

from . import charts, tables
from .charts import Bar, Heading
from .files import ReportError
from .peers import in_words
from .results import Results, Row, Sweep

_START = "<!-- report "
_END = "<!-- report end -->"
# The body stops at any marker, so that a lost end cannot swallow the text up to the next one.
_BLOCK = re.compile(
    rf"(?<![^\r\n\ufeff])(?P<marker>{_START}"
    r"(?:(?P<kind>table|sweeps|variants|ceilings)|chart (?P<image>\S+\.(?:svg|png)))"
    r"\s(?P<cases>[^>]*?)-->)"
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


def _lines(marker: str) -> list[tuple[list[str], str]]:
    """The patterns and the caption of each."""
    parts = (line.partition("=") for line in marker.splitlines())
    return [(patterns.split(), caption.strip()) for patterns, _, caption in parts]


def _choose(rows: list[Row], marker: str) -> dict[str, tuple[Row, str]]:
    """The rows that the lines of a marker name, each with its caption."""
    chosen: dict[str, tuple[Row, str]] = {}
    for patterns, caption in _lines(marker):
        for pattern in patterns:
            found = [row for row in rows if fnmatchcase(row.case.name, pattern)]
            if not found:
                raise ReportError(f"'{pattern}' matches no measured case")
            for row in found:
                label = row.name.replace(row.case.name, caption, 1) if caption else row.name
                chosen.setdefault(row.name, (row, label))
    if not chosen:
        raise ReportError("a marker names no case")
    return chosen


def _sweeps(offered: list[Sweep], patterns: str) -> tables.Table:
    """A pattern is for a sweep's name without its variant."""
    sweeps = {sweep.name: sweep for sweep in offered}
    names: list[str] = []
    for pattern in patterns.split():
        found = [name for name in sweeps if fnmatchcase(name.partition(",")[0], pattern)]
        if not found:
            raise ReportError(f"'{pattern}' matches no sweep")
        names += found
    if not names:
        raise ReportError("a marker names no sweep")
    return tables.of_sweeps([sweeps[name] for name in dict.fromkeys(names)])


def _sweep_bar(sweep: Sweep, caption: str) -> Bar:
    mean, worst = sweep.mean, sweep.worst
    if not mean or not worst:
        raise ReportError(f"the sweep {sweep.name} has no measured shape with a peer")
    label = f"{caption or sweep.name}, {tables.shapes_text(sweep)} shapes"
    remark = f"worst {tables.ratio_text(sweep.least)}x {in_words(worst.peer or '')}"
    return Bar(label, mean, remark, worst=sweep.least)


def _bars(results: Results, pattern: str, caption: str) -> dict[str, Bar]:
    """By name: the cases that the pattern matches or, if there are none, the sweeps."""
    rows = [row for row in results.rows if not row.variant and fnmatchcase(row.name, pattern)]
    bars = {
        row.name: Bar(caption or row.name, row.ratio, in_words(row.peer))
        for row in rows
        if row.ratio and row.peer
    } or {
        sweep.name: _sweep_bar(sweep, caption)
        for sweep in results.sweeps()
        if fnmatchcase(sweep.name, pattern)
    }
    if not bars:
        raise ReportError(f"'{pattern}' matches no measured case with a peer, and no sweep")
    return bars


def _bar_in_words(bar: Bar) -> str:
    ratio = f"{tables.ratio_text(bar.value)}x"
    return f"{bar.label}: {f'mean {ratio},' if bar.worst else ratio} {bar.remark}"


def _headline(results: Results, marker: str, kind: str) -> tuple[bytes, str]:
    """The image, and its figures in words."""
    lines: dict[str | int, Bar | Heading] = {}  # A bar by its name, so that it is drawn once.
    for number, (patterns, caption) in enumerate(_lines(marker)):
        if caption and not patterns:
            lines[number] = Heading(caption)
        for pattern in patterns:
            for name, bar in _bars(results, pattern, caption).items():
                lines.setdefault(name, bar)
    bars = [line for line in lines.values() if isinstance(line, Bar)]
    if not bars:
        raise ReportError("a marker names no case")
    axis = f"speed against the best peer, on {results.gpu}"
    if any(bar.worst for bar in bars):
        axis += "\nA sweep's bar is its geometric mean, and \N{BLACK DIAMOND} its worst shape."
    figure = charts.ratios(list(lines.values()), axis, compact=True)
    return charts.render(figure, kind), "; ".join(map(_bar_in_words, bars))


def refresh(path: Path, results: Results) -> dict[Path, bytes]:
    """The new contents of the file and of its charts. Nothing is written."""
    outputs: dict[Path, bytes] = {}
    folder = Path(os.path.realpath(path)).parent if path.is_symlink() else path.parent

    def fill(block: re.Match[str]) -> str:
        if image := block["image"]:
            outputs[folder / image], words = _headline(results, block["cases"], image[-3:])
            body = f"![{_escape(words)}]({image})"
        elif block["kind"] == "sweeps":
            body = _table(_sweeps(results.sweeps(), block["cases"]))
        elif block["kind"] == "variants":
            body = _table(_sweeps(results.variants(), block["cases"]))
        elif block["kind"] == "ceilings":
            if not results.ceilings:
                raise ReportError("the results have no ceiling")
            body = _table(tables.of_ceilings(results.ceilings))
        else:
            chosen = _choose(results.rows, block["cases"])
            rows = [row for row, _ in chosen.values()]
            body = _table(tables.of_rows(rows, lambda row: chosen[row.name][1]))
        return block["marker"] + f"\n\n{body}\n\n{_END}".replace("\n", block["line_end"])

    try:
        text = path.read_bytes().decode()
        if _START in _BLOCK.sub("", text):
            raise ReportError(f"a marker is malformed, or lacks its {_END}")
        text, count = _BLOCK.subn(fill, text)
        if count == 0:
            raise ReportError(f"it has no {_START}... --> marker")
    except UnicodeDecodeError:
        raise ReportError(f"cannot refresh {path}: it is not UTF-8 text") from None
    except (OSError, ReportError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise ReportError(f"cannot refresh {path}: {cause}") from None
    return outputs | {path: text.encode()}
