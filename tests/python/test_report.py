"""The report, run as a user runs it. format_1.json is cut from a real run; never change it."""

import base64
import json
import re
from pathlib import Path
from xml.etree import ElementTree

import pytest
import report

from reporting import charts, files
from reporting.results import Results

STORED = Path(__file__).with_name("format_1.json")
RECORDED = sorted((Path(report.__file__).parent / "results").glob("*.json"))


def median(name, microseconds, **counters):
    fields = {"aggregate_name": "median", "real_time": microseconds, "time_unit": "us"}
    return {"run_name": f"{name}/manual_time", **fields, **counters}


def document(*entries, **context):
    return json.dumps(
        {"context": {"warpline_format": "1", "gpu": "H100", **context}, "benchmarks": entries}
    )


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, *entries, **context):
    Path(name).write_text(document(*entries, **context))
    return name


def rows_of(*names):
    return {row.name: row for row in Results([files.read(Path(name)) for name in names]).rows}


def page_of(*arguments):
    assert report.main([str(argument) for argument in arguments]) == 0
    return Path("report.html").read_text(encoding="utf-8")


def images_of(page):
    return [base64.b64decode(data) for data in re.findall(r'base64,([^"]+)', page)]


def section(page, title):
    """Its text, without the tags."""
    html = page.split(f"<h2>{title}</h2>")[1].split("<h2>")[0]
    return " ".join(re.sub("<[^>]*>", " ", html).split())


def test_a_stored_file_of_format_1_keeps_opening():
    page = page_of(STORED)
    assert "stream_stages/2 357 us synchronous 1.23 97% cold" in section(page, "Every case")
    assert section(page, "Losses").endswith(
        "Ratio L2 split_barrier/256 56.1 ns syncthreads 0.54 warm"
    )
    assert "4 faster, 1 within 2%, 1 slower" in page
    assert 'alt="stream_stages/N"' in page
    assert len(images_of(page)) == page.count("src=") == 3


@pytest.mark.parametrize("path", RECORDED, ids=lambda path: path.name)
def test_recorded_results_open(path):
    assert any(row.ratio for row in rows_of(path).values())


def test_a_variant_is_no_peer():
    times = {"warpline": 4, "warpline_step": 1, "slow": 9, "cub": 2}
    rows = rows_of(write("a.json", *(median(f"sum/1/{name}", t) for name, t in times.items())))
    assert {name: (row.peer, row.ratio) for name, row in rows.items()} == {
        "sum/1": ("cub", 0.5),
        "sum/1, step": ("cub", 2),
    }


def test_files_share_ceilings_but_no_times():
    work = {"tensor_work": 6e8}
    suite = write(
        "a.json",
        median("ceiling/tensor/warpline", 1, tensor_work=8e8),
        median("attention/s1/warpline", 3, **work),
        median("attention/s1/warpline_serial", 2, **work),
    )
    torch = write(
        "b.json",
        median("attention/s1/warpline", 1, **work),
        median("attention/s1/cudnn", 1.5, **work),
    )
    for order in ([suite, torch], [torch, suite]):
        assert section(page_of(*order), "Every case") == (
            "Case warpline TFLOP/s Best peer Ratio Ceiling "
            "attention/s1 1 us 600 cudnn 1.50 75% attention/s1, serial 2 us 300 38%"
        )


def test_a_failed_case_shows_its_reason_and_no_time():
    failure = {"run_name": "a/1/warpline", "error_occurred": True, "error_message": "FAILED: warm"}
    page = page_of(write("a.json", median("a/1/warpline", 1), failure))
    assert section(page, "Not measured") == "a/1: FAILED: warm"
    assert "Every case" not in page


def test_sweeps_are_in_order_of_size():
    names = ["h/5Mi_bins", "h/256_bins", "h/50000_bins", "h/5Mi_bins_zipf"]
    names += ["g/8x8x8", "g/16x16x16", "g/4x4x4", "g/4x64x4"]
    path = write("a.json", *(median(f"{name}/warpline", 1) for name in names))
    sweeps = Results([files.read(Path(path))]).sweeps()
    assert {title: [n for n, _ in points] for title, points in sweeps.items()} == {
        "h/N_bins": [256, 50000, 5 << 20],
        "g/NxNxN": [4, 8, 16],
    }


def test_a_loss_is_as_long_a_bar_as_a_win():
    axes = charts.ratios([charts.Bar("a", value) for value in (2, 0.5, 100)], "").axes[0]
    assert [bar.get_width() for bar in axes.patches] == [1, -1, 2]
    assert [text.get_text() for text in axes.texts[::2]] == ["2.00x", "0.50x", "100x"]


def test_compares_two_gpus(capsys):
    mine = write("a.json", median("a/1/warpline", 4), median("new/1/warpline", 1), gpu="A100")
    base = write("h.json", median("a/1/warpline", 2), median("old/1/warpline", 1))
    page = page_of(mine, "--against", base)
    assert section(page, "Against the baseline").endswith("a/1 4 us 2 us 0.50")
    assert section(page, "Not compared") == "new/1: not in the baseline old/1: only in the baseline"
    assert report.main([mine, base]) == 1
    assert "use --against" in capsys.readouterr().err
    assert report.main([mine, "--against", str(STORED)]) == 1
    assert "no measured case in common" in capsys.readouterr().err


BAD = {
    "is empty": b"",
    "is truncated": STORED.read_bytes()[:2000],
    "is damaged: its JSON": b'{"context": oops}',
    "not JSON": b"name,time\n",
    "not UTF-8": b"\x89PNG",
    "not Google Benchmark's": b"[1]",
    "no warpline_format": b'{"context": {}, "benchmarks": []}',
    "warpline_format 2, newer": document(warpline_format="2").encode(),
    "unknown warpline_format": document(warpline_format="x").encode(),
    "holds no results": document().encode(),
    "benchmark 1 has no run_name": document(3).encode(),
    "CASE/IMPLEMENTATION": document(median("a", 1)).encode(),
    "no positive real_time": document(median("a/b", float("nan"))).encode(),
    "no known time_unit": document(median("a/b", 1, time_unit="days")).encode(),
    "cannot be read": None,
}


@pytest.mark.parametrize("cause", BAD)
def test_a_bad_file_is_named_and_the_page_kept(cause, capsys):
    if BAD[cause] is not None:
        Path("bad.json").write_bytes(BAD[cause])
    Path("report.html").write_text("old")
    assert report.main([str(STORED), "bad.json"]) == 1
    assert re.match(f"report: bad.json .*{cause}", capsys.readouterr().err)
    assert Path("report.html").read_text() == "old"


@pytest.mark.parametrize(
    ("out", "cause"),
    [("a.json", "is an input"), ("no/a.html", "cannot write"), ("d", "cannot write")],
)
def test_refuses_a_bad_output(out, cause, capsys):
    Path("d").mkdir()
    assert report.main([write("a.json", median("a/1/warpline", 1)), "--out", out]) == 1
    assert cause in capsys.readouterr().err
    assert sorted(path.name for path in Path().iterdir()) == ["a.json", "d"]
    assert list(rows_of("a.json")) == ["a/1"]


def test_text_from_a_file_stays_text():
    # Drawing this as a formula would raise.
    odd = '<b>"$\\nope{$|--\x01'
    entries = [median(f"{odd}/{n}/{name}", n) for n in (1, 2, 3) for name in ("warpline", odd)]
    page = page_of(write("a.json", *entries, gpu=odd, date=odd))
    assert "<b>" not in page
    assert "&lt;b&gt;&quot;$\\nope{$" in page
    assert [ElementTree.fromstring(image).tag[-3:] for image in images_of(page)] == ["svg"] * 2

    Path("a.md").write_text("<!-- report table */1 -->\n<!-- report end -->\n")
    assert report.main(["a.json", "--refresh", "a.md"]) == 0
    assert '| \\<b\\>"\\$\\\\nope{\\$\\|-- /1 |' in Path("a.md").read_text()


MARKED = """Before.
<!-- report table mutex/* split_barrier/256 -->
stale
<!-- report end -->
Between.
<!-- report chart top.svg
mutex/8448_threads = A mutex
-->
<!-- report end -->
After.
"""

REFRESHED = """Before.
<!-- report table mutex/* split_barrier/256 -->

| Case | warpline | Best peer | Ratio | L2 |
|---|--:|---|--:|---|
| mutex/8448_threads | 744 us | binary_semaphore | 27 | cold |
| mutex/8448_threads, guard | 9.41 ms | binary_semaphore | 2.14 | cold |
| split_barrier/256 | 56.1 ns | syncthreads | 0.54 | warm |

<!-- report end -->
Between.
<!-- report chart top.svg
mutex/8448_threads = A mutex
-->

![A mutex: 27x binary_semaphore](top.svg)

<!-- report end -->
After.
"""


def test_refreshes_markdown_and_then_changes_nothing():
    Path("a.md").write_text(MARKED)
    images = []
    for _ in range(2):
        assert report.main([str(STORED), "--refresh", "a.md"]) == 0
        assert Path("a.md").read_text() == REFRESHED
        images.append(Path("top.svg").read_bytes())
    assert images[0] == images[1]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (MARKED.replace("mutex/*", "gone/*"), "'gone/*' matches no measured case"),
        (MARKED.replace("<!-- report end -->\n", "", 1), "lacks its"),
        (MARKED.replace("top.svg", "top.gif"), "malformed"),
        ("Plain text.", "has no <!-- report"),
    ],
    ids=["case", "end", "kind", "marker"],
)
def test_a_bad_marker_changes_no_file(text, cause, capsys):
    Path("good.md").write_text(MARKED)
    Path("bad.md").write_text(text)
    assert report.main([str(STORED), "--refresh", "good.md", "bad.md"]) == 1
    assert cause in capsys.readouterr().err
    assert (Path("good.md").read_text(), Path("bad.md").read_text()) == (MARKED, text)
    assert not Path("top.svg").exists()
