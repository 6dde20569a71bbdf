"""Reads one results file, or says why it cannot."""

import json
import re
import reprlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

FORMAT = 1
# "arithmetic" is for the formats other than bfloat16, and no case measures it.
CEILINGS = ("read", "copy", "tensor", "arithmetic")
_SECONDS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1.0}
# Wide enough for any measurement, and narrow enough that no quotient overflows.
_TIMES = (1e-15, 1e6)
_WORK = (1e-3, 1e24)
_NOISE = (0, 1e3)
_ERROR = (0, 1e3)
_SETTINGS = re.compile(r"/(manual_time|real_time|(iterations|repeats):\d+)(?=/|$)")
_FACTS = {
    "date": "on",
    "compiled_for": "code for",
    "cccl": "CCCL",
    "cuda_runtime": "CUDA runtime",
    "cuda_driver": "driver",
    "pytorch": "PyTorch",
    "cudnn": "cuDNN",
    "seed": "seed",
}


class ReportError(Exception):
    """A mistake in the input, with a message for the user."""


@dataclass
class Case:
    name: str
    seconds: dict[str, float] = field(default_factory=dict)  # By implementation.
    noise: dict[str, float] = field(default_factory=dict)  # Its coefficient of variation.
    note: str = ""  # How it was timed or, if there are no times, why not.
    ceiling: str = ""  # One of CEILINGS, if it has one.
    work: float = 0  # In bytes under the ceilings of memory, else in FLOP.
    errors: dict[str, float] = field(default_factory=dict)  # Relative, by implementation.

    @property
    def sweep(self) -> str:
        """The sweep that it belongs to, if any: a family named `_sweep` or `_seeded` is one."""
        family = self.name.partition("/")[0]
        return family if "_sweep" in family or "_seeded" in family else ""

    @property
    def counts_flop(self) -> bool:
        return self.ceiling in ("tensor", "arithmetic")

    @property
    def failed(self) -> bool:
        return not self.seconds and not self.note.startswith("skipped")


@dataclass
class File:
    name: str
    context: dict[str, str]
    cases: dict[str, Case]

    @property
    def gpu(self) -> str:
        return self.context.get("gpu", "an unnamed GPU")

    @property
    def description(self) -> str:
        facts = (
            f"{label} {self.context[key]}" for key, label in _FACTS.items() if key in self.context
        )
        return f"{self.name}: " + ", ".join([self.gpu, *facts])


def _printable(value: object) -> str:
    text = value if isinstance(value, str) else reprlib.repr(value)
    return "".join(c if c.isprintable() else " " for c in text)


def _parse(path: Path) -> dict[str, Any]:
    try:
        document = json.loads(path.read_bytes())
    except OSError as error:
        raise ReportError(f"cannot be read: {error.strerror}") from None
    except UnicodeDecodeError:
        raise ReportError("is not a results file: it is not UTF-8 or UTF-16 text") from None
    except json.JSONDecodeError as error:
        text = error.doc.strip()
        if not text:
            raise ReportError("is empty") from None
        if not text.startswith("{"):
            raise ReportError("is not a results file: it is not JSON") from None
        cause = "truncated" if text.count("{") > text.count("}") else "damaged"
        raise ReportError(f"is {cause}: its JSON breaks at line {error.lineno}") from None
    except ValueError:
        raise ReportError("is damaged: it has a number with thousands of digits") from None
    except RecursionError:
        raise ReportError("is not a results file: its JSON is nested too deeply") from None
    if not (
        isinstance(document, dict)
        and isinstance(document.get("context"), dict)
        and isinstance(document.get("benchmarks"), list)
    ):
        raise ReportError("is not a results file: it is JSON, but not Google Benchmark's")
    return document


def holds_results(path: Path) -> bool:
    """Of any suite and any format, whether or not `read` takes them."""
    try:
        _parse(path)
    except ReportError:
        return False
    return True


def _check_format(document: dict[str, Any]) -> None:
    if "warpline_format" not in document["context"]:
        raise ReportError("is from another benchmark suite: its context has no warpline_format")
    version = _printable(document["context"]["warpline_format"])
    if version.isdecimal() and float(version) > FORMAT:
        raise ReportError(
            f"has warpline_format {version}, newer than the {FORMAT} that this report reads; "
            "use the report of the version that wrote it"
        )
    if version != str(FORMAT):
        raise ReportError(f"has an unknown warpline_format, '{version}'")


def _number(entry: dict[str, Any], key: str, bounds: tuple[float, float], unit: float = 1) -> float:
    """The bounds apply to the number times its unit, which is what is returned."""
    value = entry.get(key)
    least, most = (bound / unit for bound in bounds)
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise ReportError(f"has no number as its {key}")
    if least > 0 and not value > 0:
        raise ReportError(f"has no positive {key}")
    if not least <= value <= most:
        raise ReportError(
            f"has an absurd {key}, {_printable(value)}; it must be from {least:g} to {most:g}"
        )
    return value * unit


def _add(entry: Any, cases: dict[str, Case], errors: dict[str, str]) -> None:
    if not isinstance(entry, dict) or not isinstance(entry.get("run_name"), str):
        raise ReportError("has no run_name")
    name, _, implementation = _SETTINGS.sub("", _printable(entry["run_name"])).rpartition("/")
    if not name or not implementation:
        raise ReportError("is not named CASE/IMPLEMENTATION")
    if entry.get("error_occurred"):
        errors[name] = _printable(entry.get("error_message", "no reason was recorded"))
    elif entry.get("aggregate_name") == "median":
        unit = _SECONDS.get(_printable(entry.get("time_unit")))
        if unit is None:
            raise ReportError("has no known time_unit")
        case = cases.setdefault(name, Case(name))
        case.note = case.note or _printable(entry.get("label", ""))
        case.seconds[implementation] = _number(entry, "real_time", _TIMES, unit)
        if "relative_error" in entry:
            case.errors[implementation] = _number(entry, "relative_error", _ERROR)
        for ceiling in CEILINGS:
            if f"{ceiling}_work" in entry:
                case.ceiling, case.work = ceiling, _number(entry, f"{ceiling}_work", _WORK)
    elif entry.get("aggregate_name") == "cv":
        case = cases.setdefault(name, Case(name))
        case.noise[implementation] = _number(entry, "real_time", _NOISE)


def _cases(entries: list[Any]) -> dict[str, Case]:
    cases: dict[str, Case] = {}
    errors: dict[str, str] = {}
    for number, entry in enumerate(entries, 1):
        try:
            _add(entry, cases, errors)
        except ReportError as error:
            raise ReportError(f"is damaged: benchmark {number} {error}") from None
    cases = {name: case for name, case in cases.items() if case.seconds}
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
