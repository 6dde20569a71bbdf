"""The figures that follow from the files of one GPU: ratios, shares of a ceiling, sweeps."""

import re
import statistics
from dataclasses import dataclass

from .files import Case, File, ReportError
from .peers import YARDSTICKS

LEVEL = 0.02  # A ratio this close to 1 is neither a win nor a loss.
NEAR = 0.9  # This share of a ceiling is near it.


def is_ours(implementation: str) -> bool:
    return implementation == "warpline" or implementation.startswith("warpline_")


def verdict(ratio: float) -> str:
    """Of the ratio as it is printed, so that equal figures get equal colours."""
    shown = round(ratio, 2)
    return "win" if shown > 1 + LEVEL else "loss" if shown < 1 - LEVEL else "level"


@dataclass
class Row:
    """One implementation of ours in one case. Its peers are from the same file."""

    case: Case
    implementation: str
    ceiling_rate: float | None

    @property
    def variant(self) -> str:
        return self.implementation[len("warpline_") :]

    @property
    def name(self) -> str:
        return f"{self.case.name}, {self.variant}" if self.variant else self.case.name

    @property
    def seconds(self) -> float:
        return self.case.seconds[self.implementation]

    @property
    def noise(self) -> float:
        return self.case.noise.get(self.implementation, 0)

    @property
    def peer(self) -> str | None:
        """The fastest that does the same job or, if there is none, the fastest yardstick."""
        times = self.case.seconds
        peers = [(name in YARDSTICKS, times[name], name) for name in times if not is_ours(name)]
        return min(peers)[2] if peers else None

    @property
    def contest(self) -> float | None:
        """The ratio, unless it is to a yardstick."""
        return None if self.peer in YARDSTICKS else self.ratio

    @property
    def ratio(self) -> float | None:
        return self.case.seconds[self.peer] / self.seconds if self.peer else None

    @property
    def share(self) -> float | None:
        return self.case.work / self.seconds / self.ceiling_rate if self.ceiling_rate else None

    @property
    def reach(self) -> float | None:
        """The share of its ceiling or, where that was not measured, of its yardstick."""
        return self.share or (self.ratio if self.peer in YARDSTICKS else None)

    @property
    def far_from_ceiling(self) -> bool:
        return self.reach is not None and round(self.reach, 2) < NEAR

    @property
    def teraflops(self) -> float | None:
        return self.case.work / self.seconds / 1e12 if self.case.counts_flop else None


@dataclass
class Sweep:
    """A family of shapes that is judged as a whole."""

    name: str
    shapes: int  # Those without a ratio too.
    ratios: list[tuple[float, Row]]  # Worst first.

    @property
    def mean(self) -> float | None:
        return statistics.geometric_mean(r for r, _ in self.ratios) if self.ratios else None

    @property
    def least(self) -> float | None:
        return self.ratios[0][0] if self.ratios else None

    @property
    def worst(self) -> Row | None:
        return self.ratios[0][1] if self.ratios else None


class Results:
    """Files from one model of GPU. They share their ceilings, and a later file's row replaces an
    earlier one's, unless that would lose its peer."""

    def __init__(self, files: list[File]) -> None:
        self.files = files
        self.gpu = files[0].gpu
        for file in files:
            if file.gpu != self.gpu:
                raise ReportError(
                    f"{files[0].name} is from {self.gpu}, but {file.name} from {file.gpu}; "
                    "to compare them, use --against"
                )
        cases = [case for file in files for case in file.cases.values()]
        self.unmeasured = [case for case in cases if not case.seconds]
        self.ceilings = {
            case.ceiling: case.work / min(case.seconds.values())
            for case in cases
            if case.name == f"ceiling/{case.ceiling}" and case.seconds
        }
        by_case: dict[str, dict[str, Row]] = {}
        self.timings: dict[tuple[str, str], Row] = {}  # By name and by how it was timed.
        for case in cases:
            if case.name.startswith("ceiling/"):
                continue
            rows = by_case.setdefault(case.name, {})
            for name in filter(is_ours, case.seconds):
                row = Row(case, name, self.ceilings.get(case.ceiling))
                self.timings[row.name, case.note] = row
                if name not in rows or row.peer or not rows[name].peer:
                    rows[name] = row
        self.rows = [rows[name] for rows in by_case.values() for name in sorted(rows)]

    def sweeps(self) -> list[Sweep]:
        cases = [row.case for row in self.rows] + self.unmeasured
        found = []
        for name in dict.fromkeys(case.sweep for case in cases if case.sweep):
            rows = [row for row in self.rows if row.case.sweep == name and not row.variant]
            ratios = sorted(((row.ratio, row) for row in rows if row.ratio), key=lambda x: x[0])
            found.append(Sweep(name, len({c.name for c in cases if c.sweep == name}), ratios))
        return found

    def variants(self) -> list[Sweep]:
        """Each variant within a sweep, with its ratios to what the library ships."""
        shapes = {sweep.name: sweep.shapes for sweep in self.sweeps()}
        found: dict[str, Sweep] = {}
        for row in self.rows:
            if row.variant and row.case.sweep and "warpline" in row.case.seconds:
                name = f"{row.case.sweep}, {row.variant}"
                sweep = found.setdefault(name, Sweep(name, shapes[row.case.sweep], []))
                sweep.ratios.append((row.case.seconds["warpline"] / row.seconds, row))
        for sweep in found.values():
            sweep.ratios.sort(key=lambda x: x[0])
        return list(found.values())

    def series(self) -> dict[str, list[tuple[int, Case]]]:
        """Three or more cases whose names differ only in their last number, by that number."""
        found: dict[str, dict[int, Case]] = {}
        for row in self.rows:
            family, _, size = row.case.name.partition("/")
            numbers = re.findall(r"(?<!\d)(\d{1,18})(?!\d)([KMG]i)?", size)
            if numbers and not row.variant:
                digits, prefix = numbers[-1]
                value = int(digits) << {"": 0, "Ki": 10, "Mi": 20, "Gi": 30}[prefix]
                title = family + "/" + re.sub(rf"(?<!\d){digits}{prefix}(?!\d)", "N", size)
                found.setdefault(title.replace("/NB", "/N bytes"), {})[value] = row.case
        return {title: sorted(cases.items()) for title, cases in found.items() if len(cases) >= 3}
