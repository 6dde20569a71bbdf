"""A run in a few sentences."""

from collections import Counter

from .peers import in_words
from .results import LEVEL, NEAR, Results, Row, Sweep, verdict
from .tables import percent_text, ratio_text


def tally(ratios: list[float]) -> str:
    count = Counter(map(verdict, ratios))
    return f"{count['win']} faster, {count['level']} within {LEVEL:.0%}, {count['loss']} slower"


def _against(row: Row) -> str:
    return f"{row.name}, at {ratio_text(row.ratio)} times the speed of {in_words(row.peer or '')}"


def _peers(rows: list[Row]) -> list[str]:
    ranked = sorted(((row.contest, row) for row in rows if row.contest), key=lambda x: x[0])
    if not ranked:
        return []
    lines = [f"Cases against their best peer: {tally([ratio for ratio, _ in ranked])}."]
    if verdict(ranked[-1][0]) == "win":
        lines.append(f"The largest win is {_against(ranked[-1][1])}.")
    if verdict(ranked[0][0]) == "loss":
        lines.append(f"The worst loss is {_against(ranked[0][1])}.")
    return lines


def _ceilings(rows: list[Row]) -> list[str]:
    bounded = [row for row in rows if row.reach]
    if not bounded:
        return []
    far = [row for row in bounded if row.far_from_ceiling]
    near = len(bounded) - len(far)
    line = f"Cases at {NEAR:.0%} or more of their ceiling: {near} of {len(bounded)}."
    if far:
        last = min(far, key=lambda row: row.reach or 0)
        line += f" The furthest from it is {last.name}, at {percent_text(last.reach)}."
    return [line]


def _sweep(sweep: Sweep) -> str:
    line = f"Sweep {sweep.name}, {len(sweep.ratios)} of {sweep.shapes} shapes measured"
    if not sweep.worst:
        return f"{line}."
    worst = _against(sweep.worst)
    return f"{line}: a geometric mean of {ratio_text(sweep.mean)}. The worst is {worst}."


def sentences(results: Results) -> list[str]:
    """About what the library ships: variants do not count, and a sweep counts as a whole."""
    rows = [row for row in results.rows if not row.variant and not row.case.sweep]
    lines = [*_peers(rows), *map(_sweep, results.sweeps()), *_ceilings(rows)]
    if results.unmeasured:
        failed = sum(case.failed for case in results.unmeasured)
        lines.append(f"Not measured: {failed} failed, {len(results.unmeasured) - failed} skipped.")
    return lines
