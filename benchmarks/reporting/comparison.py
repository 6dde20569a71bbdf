"""A run beside a baseline: what became slower or faster by more than the noise."""

import math
from collections import Counter
from dataclasses import dataclass

from .files import ReportError
from .results import Results, Row


@dataclass
class Change:
    row: Row
    base: Row
    tolerance: float

    @property
    def speed(self) -> float:
        return self.base.seconds / self.row.seconds

    @property
    def margin(self) -> float:
        """How much longer one time must be than the other for the difference to count."""
        return max(self.tolerance, 2 * math.hypot(self.row.noise, self.base.noise))

    @property
    def outcome(self) -> str:
        """Slower, faster, "noisy" if only the noise excuses the difference, or nothing."""
        difference = max(self.speed, 1 / self.speed) - 1
        if difference > self.margin:
            return "slower" if self.speed < 1 else "faster"
        return "noisy" if difference > self.tolerance else ""

    @property
    def verdict(self) -> str:
        return {"slower": "loss", "faster": "win"}.get(self.outcome, "level")


def _timed(results: Results) -> dict[str, list[str]]:
    """The ways in which each row was timed."""
    found: dict[str, list[str]] = {}
    for name, how in results.timings:
        found.setdefault(name, []).append(how or "timed in an unstated way")
    return found


class Comparison:
    """Two times are compared only if they were taken alike: a cold L2 never with a warm one."""

    def __init__(self, results: Results, baseline: Results, tolerance: float) -> None:
        self.results = results
        self.baseline = baseline
        self.changes = sorted(
            (
                Change(row, baseline.timings[key], tolerance)
                for key, row in results.timings.items()
                if key in baseline.timings
            ),
            key=lambda change: change.speed,
        )
        self.failures = [case for case in results.unmeasured if case.failed]

        compared = {change.row.name for change in self.changes}
        new, old = _timed(results), _timed(baseline)
        self.unlike = [
            f"{name}: {' and '.join(ways)}, but {' and '.join(old[name])} in the baseline"
            for name, ways in new.items()
            if name in old and name not in compared
        ]
        self.not_compared = [
            *self.unlike,
            *(f"{name}: not in the baseline" for name in new if name not in old),
            *(f"{name}: only in the baseline" for name in old if name not in new),
        ]
        if not self.changes and not self.failures:
            raise ReportError(
                "the results and the baseline have no measured case in common"
                + "".join(f"; {line}" for line in self.unlike[:1])
            )

    @property
    def regressed(self) -> bool:
        return bool(self.failures) or any(change.outcome == "slower" for change in self.changes)

    @property
    def summary(self) -> str:
        tally = Counter(change.outcome for change in self.changes)
        counts = [f"{tally['slower']} slower", f"{tally['faster']} faster"]
        counts.append(f"{tally['']} unchanged")
        for count, words in (
            (tally["noisy"], "too noisy to tell"),
            (len(self.failures), "failed"),
            (len(self.not_compared), "not compared"),
        ):
            if count:
                counts.append(f"{count} {words}")
        return f"Against the baseline: {', '.join(counts)}."
