"""Makes results files, and reads pages, for the report's tests."""

import base64
import json
import re
from pathlib import Path

import report

from reporting import files
from reporting.results import Results, Row

STORED = Path(__file__).with_name("format_1.json")
Entry = dict[str, object]


def median(name: str, microseconds: float, **counters: object) -> Entry:
    fields = {"aggregate_name": "median", "real_time": microseconds, "time_unit": "us"}
    return {"run_name": f"{name}/manual_time", **fields, **counters}


def error(case: str, message: str) -> Entry:
    return {"run_name": f"{case}/warpline", "error_occurred": True, "error_message": message}


def document(*entries: object, **context: object) -> str:
    return json.dumps(
        {"context": {"warpline_format": "1", "gpu": "H100", **context}, "benchmarks": entries}
    )


def write(name: str, *entries: Entry, **context: object) -> str:
    Path(name).write_text(document(*entries, **context))
    return name


def rows_of(*names: str | Path) -> dict[str, Row]:
    return {row.name: row for row in Results([files.read(Path(name)) for name in names]).rows}


def page_of(*arguments: str | Path) -> str:
    assert report.main([str(argument) for argument in arguments]) == 0
    return Path("report.html").read_text(encoding="utf-8")


def images_of(page: str) -> list[bytes]:
    return [base64.b64decode(data) for data in re.findall(r'base64,([^"]+)', page)]


def section(page: str, title: str) -> str:
    """Its text, without the tags."""
    html = page.split(f"<h2>{title}</h2>")[1].split("<h2>")[0]
    return " ".join(re.sub("<[^>]*>", " ", html).split())
