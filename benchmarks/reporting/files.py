"""Reads one results file, or says why it cannot."""

import json
import math
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

FORMAT = 1
CEILINGS = ("read", "copy", "tensor")
_SECONDS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1.0}
_SETTINGS = re.compile(r"/(manual_time|real_time|(iterations|repeats):\d+)(?=/|$)")


class ReportError(Exception):
    """A mistake in the input, with a message for the user."""


@dataclass
class Case:
    name: str
    seconds: dict[str, float] = field(default_factory=dict)  # By implementation.
    note: str = ""  # How it was timed or, if there are no times, why not.
    ceiling: str = ""  # One of CEILINGS, if it has one.
    work: float = 0  # In FLOP under the tensor ceiling, else in bytes.


@dataclass
class File:
    name: str
    context: dict[str, str]
    cases: dict[str, Case]

    @property
    def gpu(self) -> str:
        return self.context.get("gpu", "an unnamed GPU")


def _printable(value: object) -> str:
    return "".join(c if c.isprintable() else " " for c in str(value))


def _parse(path: Path) -> Any:
    try:
        text = path.read_text(encoding="utf-8")
    except OSError as error:
        raise ReportError(f"cannot be read: {error.strerror}") from None
    except UnicodeDecodeError:
        raise ReportError("is not a results file: it is not UTF-8 text") from None
    if not text.strip():
        raise ReportError("is empty")
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        if not text.lstrip().startswith("{"):
            raise ReportError("is not a results file: it is not JSON") from None
        cause = "truncated" if text.count("{") > text.count("}") else "damaged"
        raise ReportError(f"is {cause}: its JSON breaks at line {error.lineno}") from None


def _check_format(document: Any) -> None:
    if not (
        isinstance(document, dict)
        and isinstance(document.get("context"), dict)
        and isinstance(document.get("benchmarks"), list)
    ):
        raise ReportError("is not a results file: it is JSON, but not Google Benchmark's")
    if "warpline_format" not in document["context"]:
        raise ReportError("is from another benchmark suite: its context has no warpline_format")
    version = _printable(document["context"]["warpline_format"])
    if version.isdecimal() and int(version) > FORMAT:
        raise ReportError(
            f"has warpline_format {version}, newer than the {FORMAT} that this report reads; "
            "use the report of the version that wrote it"
        )
    if version != str(FORMAT):
        raise ReportError(f"has an unknown warpline_format, '{version}'")


def _positive(entry: dict[str, Any], key: str) -> float:
    value = entry.get(key)
    if not isinstance(value, int | float) or not 0 < value < math.inf:
        raise ReportError(f"has no positive {key}")
    return value


def _add(entry: Any, cases: dict[str, Case], errors: dict[str, str]) -> None:
    if not isinstance(entry, dict) or not isinstance(entry.get("run_name"), str):
        raise ReportError("has no run_name")
    name, _, implementation = _SETTINGS.sub("", _printable(entry["run_name"])).rpartition("/")
    if not name or not implementation:
        raise ReportError("is not named CASE/IMPLEMENTATION")
    if entry.get("error_occurred"):
        errors[name] = _printable(entry.get("error_message", "no reason was recorded"))
    elif entry.get("aggregate_name") == "median":
        unit = _SECONDS.get(str(entry.get("time_unit")))
        if unit is None:
            raise ReportError("has no known time_unit")
        case = cases.setdefault(name, Case(name, note=_printable(entry.get("label", ""))))
        case.seconds[implementation] = _positive(entry, "real_time") * unit
        for ceiling in CEILINGS:
            if f"{ceiling}_work" in entry:
                case.ceiling, case.work = ceiling, _positive(entry, f"{ceiling}_work")


def _cases(entries: list[Any]) -> dict[str, Case]:
    cases: dict[str, Case] = {}
    errors: dict[str, str] = {}
    for number, entry in enumerate(entries, 1):
        try:
            _add(entry, cases, errors)
        except ReportError as error:
            raise ReportError(f"is damaged: benchmark {number} {error}") from None
    if not cases and not errors:
        raise ReportError("holds no results")
    # A case can fail after its times were written, and they are then not to be believed.
    return cases | {name: Case(name, note=reason) for name, reason in errors.items()}


def read(path: Path) -> File:
    try:
        document = _parse(path)
        _check_format(document)
        context = {_printable(key): _printable(text) for key, text in document["context"].items()}
        return File(_printable(path.name), context, _cases(document["benchmarks"]))
    except ReportError as error:
        raise ReportError(f"{path} {error}") from None
