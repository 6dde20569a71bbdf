"""The report, run as a user runs it. format_1.json is cut from a real run; never change it."""

import json
import re
from pathlib import Path
from xml.etree import ElementTree

import pytest
import report
from report_support import (
    STORED,
    document,
    error,
    images_of,
    median,
    page_of,
    rows_of,
    section,
    write,
)

from reporting import charts, files
from reporting.results import Results

RECORDED = sorted((Path(report.__file__).parent / "results").glob("*.json"))


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_stored_file_of_format_1_keeps_opening():
    page = page_of(STORED)
    assert "stream_stages/2 357 us synchronous loads 1.23 97% cold" in section(page, "Every case")
    assert section(page, "Losses to a peer").endswith(
        "Ratio L2 split_barrier/256 56.1 ns __syncthreads 0.54 warm"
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
            "attention/s1 1 us 600 cuDNN 1.50 75% attention/s1, serial 2 us 300 38%"
        )


def test_another_format_shows_both_errors_and_no_share_of_the_ceiling():
    work = {"arithmetic_work": 1.5e9}
    name = write(
        "a.json",
        median("ceiling/tensor/wgmma", 1, tensor_work=8e8),
        median("int8/1/warpline", 1, relative_error=0, **work),
        median("int8/1/cublas", 2, relative_error=0.00171, **work),
    )
    assert section(page_of(name), "Every case").endswith("int8/1 1 us 1500 cuBLAS 2.00 0 1.7e-03")


def test_a_failed_case_shows_its_reason_and_no_time():
    page = page_of(write("a.json", median("a/1/warpline", 1), error("a/1", "FAILED: warm")))
    assert section(page, "Not measured") == "a/1: FAILED: warm"
    assert "Every case" not in page


def test_a_series_is_in_order_of_size():
    names = ["h/5Mi_bins", "h/256_bins", "h/50000_bins", "h/5Mi_bins_zipf"]
    names += ["g/8x8x8", "g/16x16x16", "g/4x4x4", "g/4x64x4"]
    path = write("a.json", *(median(f"{name}/warpline", 1) for name in names))
    series = Results([files.read(Path(path))]).series()
    assert {title: [n for n, _ in points] for title, points in series.items()} == {
        "h/N_bins": [256, 50000, 5 << 20],
        "g/NxNxN": [4, 8, 16],
    }


def test_the_page_opens_with_a_summary_and_contents() -> None:
    page = page_of(STORED)
    assert section(page, "Summary").startswith(
        "Cases against their best peer: 3 faster, 1 within 2%, 1 slower. "
        "The largest win is mutex/8448_threads, at 27 times the speed of cuda::binary_semaphore. "
        "The worst loss is split_barrier/256, at 0.54 times the speed of __syncthreads. "
        "Cases at 90% or more of their ceiling: 2 of 3. "
        "The furthest from it is stream_stages/1, at 79%."
    )
    headings = re.findall("<h2>(.*)</h2>", page)
    assert headings[:2] == ["Summary", "Contents"]
    links = re.findall('<a href="#(.*)">(.*)</a>', page)
    assert links == re.findall('<section id="(.*)">\n<h2>(.*)</h2>', page)
    assert [title for _, title in links] == headings[2:]


def test_names_what_the_results_were_built_with() -> None:
    path = write("a.json", median("a/1/warpline", 1), compiled_for="sm_90a", cccl="3.5.0")
    assert section(page_of(path), "Summary").endswith("a.json: H100, code for sm_90a, CCCL 3.5.0")


def test_falling_short_of_a_copy_is_no_loss() -> None:
    times = {"norm/1/warpline": 2, "norm/1/memcpy": 1}
    times |= {"scan/1/warpline": 4, "scan/1/memcpy": 1, "scan/1/cub": 3}
    entries = [median(name, time, copy_work=3e6) for name, time in times.items()]
    page = page_of(write("a.json", *entries, median("ceiling/copy/memcpy", 1, copy_work=3e6)))
    assert section(page, "Losses to a peer").endswith("Ceiling scan/1 4 us CUB 0.75 25%")
    assert section(page, "Distance to a ceiling").endswith(
        "scan/1 4 us copying memory 25% 0.75 norm/1 2 us copying memory 50%"
    )
    unbounded = page_of(write("a.json", *entries))
    assert section(unbounded, "Distance to a ceiling").endswith("norm/1 2 us copying memory 50%")


def test_a_sweep_is_judged_by_its_geometric_mean_and_worst_shape() -> None:
    times = {"big/warpline": 1, "big/cublas": 9, "big/cublaslt_tuned": 8, "big/warpline_step": 99}
    times |= {"thin/warpline": 2, "thin/cublas": 1}
    entries = [median(f"g_sweep/{name}", time) for name, time in times.items()]
    path = write("a.json", *entries, error("g_sweep/huge", "skipped: it does not fit"))
    page = page_of(path)
    assert "Worst shape g_sweep 2 of 3 2.00 0.50 thin" in section(page, "Sweeps")
    assert section(page, "Summary").startswith(
        "Sweep g_sweep, 2 of 3 shapes measured: a geometric mean of 2.00. "
        "The worst is g_sweep/thin, at 0.50 times the speed of cuBLAS."
    )

    Path("a.md").write_text("<!-- report sweeps g_* -->\n<!-- report end -->\n")
    assert report.main([path, "--refresh", "a.md"]) == 0
    assert "\n| g_sweep | 2 of 3 | 2.00 | 0.50 | thin |\n" in Path("a.md").read_text()


def swept() -> str:
    times = {"g_sweep/big/warpline": 1, "g_sweep/big/cublas": 8, "g_sweep/big/warpline_step": 99}
    times |= {"g_sweep/thin/warpline": 2, "g_sweep/thin/cublas": 3, "g_sweep/thin/cudnn": 1}
    times |= {"g_seeded/a/warpline": 1, "g_seeded/a/cub": 2, "g_seeded/b/warpline": 2}
    times |= {"g_seeded/b/cub": 9, "lone_sweep/a/warpline": 1}
    entries = [median(name, time) for name, time in times.items()]
    return write("a.json", *entries, error("g_sweep/huge", "skipped: it does not fit"))


def refresh_chart(lines: str) -> int:
    Path("a.md").write_text(f"<!-- report chart a.svg\n{lines}\n-->\n<!-- report end -->\n")
    return report.main([swept(), "--refresh", "a.md"])


@pytest.mark.filterwarnings("error")
def test_a_chart_gives_a_sweep_the_figures_of_its_table() -> None:
    assert refresh_chart("= Sweeps\ng_sweep = GEMM\n*_seeded g_sweep\n= Shapes\ng_sweep/big") == 0
    assert (
        "![GEMM, 2 of 3 shapes: mean 2.00x, worst 0.50x cuDNN; "
        "g_seeded, 2 shapes: mean 3.00x, worst 2.00x CUB; g_sweep/big: 8.00x cuBLAS](a.svg)"
    ) in Path("a.md").read_text()
    assert all(f"<!-- {text} -->" in Path("a.svg").read_text() for text in ("Sweeps", "Shapes"))
    table = section(page_of("a.json"), "Sweeps")
    assert "g_sweep 2 of 3 2.00 0.50 thin g_seeded 2 3.00 2.00 a" in table


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ("lone_sweep", "the sweep lone_sweep has no measured shape with a peer"),
        ("gone_sweep", "'gone_sweep' matches no measured case with a peer, and no sweep"),
        ("= Only a heading", "names no case"),
    ],
)
def test_refuses_a_chart_of_nothing(
    lines: str, cause: str, capsys: pytest.CaptureFixture[str]
) -> None:
    assert refresh_chart(lines) == 1
    assert cause in capsys.readouterr().err
    assert not Path("a.svg").exists()


def test_a_sweeps_variant_is_held_against_what_ships() -> None:
    times = {"a/warpline": 1, "a/warpline_same": 2, "b/warpline": 1, "b/warpline_same": 8}
    times |= {"c/warpline": 1, "a/cub": 100, "b/cub": 100}
    path = write("a.json", *(median(f"g_sweep/{name}", time) for name, time in times.items()))
    Path("a.md").write_text("<!-- report variants g_sweep -->\n<!-- report end -->\n")
    assert report.main([path, "--refresh", "a.md"]) == 0
    assert "\n| g_sweep, same | 2 of 3 | 0.25 | 0.12 | b |\n" in Path("a.md").read_text()


def test_refreshes_the_ceilings(capsys: pytest.CaptureFixture[str]) -> None:
    Path("a.md").write_text("<!-- report ceilings -->\n<!-- report end -->\n")
    assert report.main([swept(), "--refresh", "a.md"]) == 1
    assert "the results have no ceiling" in capsys.readouterr().err
    read = median("ceiling/read/loads", 2, read_work=6e6)
    tensor = median("ceiling/tensor/wgmma", 1, tensor_work=8e8)
    assert report.main([write("a.json", read, tensor), "--refresh", "a.md"]) == 0
    table = Path("a.md").read_text()
    assert "| ceiling/read | 3.00 TB/s |\n| ceiling/tensor | 800 TFLOP/s |" in table


@pytest.mark.parametrize(("worst", "at"), [(0.5, -1), (0.25, -2), (0.01, -2)])
def test_a_winning_sweep_still_shows_its_worst_loss(worst: float, at: int) -> None:
    lines = [charts.Heading("Sweeps"), charts.Bar("a", 2, worst=worst)]
    axes = charts.ratios(lines, "", compact=True).axes[0]
    assert [bar.get_width() for bar in axes.patches] == [1]
    (diamond,) = (line for line in axes.lines if line.get_marker() == "D")
    assert diamond.get_xydata().tolist() == [[at, 1]]
    assert diamond.get_color() == charts.COLOURS["loss"]
    assert axes.get_xlim()[0] < at


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
def test_the_encoding_makes_no_difference(encoding: str) -> None:
    Path(STORED.name).write_bytes(STORED.read_text().replace("\n", "\r\n").encode(encoding))
    assert files.read(Path(STORED.name)) == files.read(STORED)


@pytest.mark.filterwarnings("error")
def test_draws_the_most_extreme_file_that_it_accepts() -> None:
    entries = [median("ceiling/read/loads", 1e11, read_work=1e-3)]
    for size in ("1", "2", "3", "9" * 5000):
        entries.append(median(f"a/{size}/warpline", 1e-8, read_work=1e24))
        entries.append(median(f"a/{size}/cub", 1e11))
    nested = json.loads("[" * 500 + "]" * 500)
    page = page_of(write("a.json", *entries, date=nested))
    assert "a/1 1e-05 ns CUB 1e+19 1e+48%" in section(page, "Every case")


def test_a_loss_is_as_long_a_bar_as_a_win():
    axes = charts.ratios([charts.Bar("a", value) for value in (2, 0.5, 100)], "").axes[0]
    assert [bar.get_width() for bar in axes.patches] == [1, -1, 2]
    assert [text.get_text() for text in axes.texts[::2]] == ["2.00x", "0.50x", "100x"]


def test_compares_two_gpus(capsys):
    mine = write("a.json", median("a/1/warpline", 4), median("new/1/warpline", 1), gpu="A100")
    base = write("h.json", median("a/1/warpline", 2), median("old/1/warpline", 1))
    page = page_of(mine, "--against", base)
    assert section(page, "Against the baseline").endswith("a/1 4 us 2 us 0.50 5% slower")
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
    "absurd real_time, 1e\\+308": document(median("a/b", 1e308)).encode(),
    "absurd real_time, 1e-300": document(median("a/b", 1e-300)).encode(),
    "absurd read_work, 1000": document(median("a/b", 1, read_work=10**400)).encode(),
    "no number as its real_time": document(median("a/b", True)).encode(),
    "absurd real_time, -1": document(median("a/b", -1, aggregate_name="cv")).encode(),
    "thousands of digits": b'{"context": ' + b"9" * 5000 + b"}",
    "nested too deeply": b'{"context": ' + b"[" * 200_000,
    "warpline_format 9+, newer": document(warpline_format="9" * 5000).encode(),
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


@pytest.mark.parametrize("out", ["old.json", "old.bak", "cut.JSON", "link.html", "hard.html"])
def test_never_overwrites_a_results_file(out: str, capsys: pytest.CaptureFixture[str]) -> None:
    Path("old.json").write_bytes(STORED.read_bytes())
    Path("old.bak").write_bytes(document(warpline_format="2").encode("utf-16"))
    Path("cut.JSON").write_bytes(STORED.read_bytes()[:2000])
    Path("link.html").symlink_to("old.json")
    Path("hard.html").hardlink_to("old.json")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert report.main([str(STORED), "--out", out]) == 1
    assert f"{out} looks like a results file" in capsys.readouterr().err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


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

![A mutex: 27x cuda::binary_semaphore](top.svg)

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


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_a_refresh_keeps_line_ends_and_a_bom(line_end: str) -> None:
    def saved(text: str) -> bytes:
        return (text.removeprefix("Before.\n").replace("\n", line_end) + "a\nb\r\n").encode(
            "utf-8-sig"
        )

    Path("a.md").write_bytes(saved(MARKED))
    assert report.main([str(STORED), "--refresh", "a.md"]) == 0
    assert Path("a.md").read_bytes() == saved(REFRESHED)


def test_a_refresh_keeps_links_and_permissions() -> None:
    Path("docs").mkdir()
    real = Path("docs/real.md")
    real.write_text(MARKED)
    real.chmod(0o640)
    Path("link.md").symlink_to(real)
    Path("docs/top.svg").symlink_to("drawn.svg")
    Path("one.md").write_text(MARKED)
    Path("same.md").hardlink_to("one.md")
    assert report.main([str(STORED), "--refresh", "link.md", "one.md"]) == 0
    assert Path("link.md").readlink() == real
    assert (real.read_text(), real.stat().st_mode & 0o777) == (REFRESHED, 0o640)
    assert Path("docs/drawn.svg").read_bytes() == Path("top.svg").read_bytes()
    assert Path("same.md").read_text() == REFRESHED
    assert not list(Path().rglob("*.partial"))


def test_a_chart_that_cannot_be_written_changes_no_file(capsys: pytest.CaptureFixture[str]) -> None:
    Path("good.md").write_text(MARKED)
    Path("bad.md").write_text(MARKED.replace("top.svg", "loop.svg"))
    Path("loop.svg").symlink_to("loop.svg")
    assert report.main([str(STORED), "--refresh", "good.md", "bad.md"]) == 1
    assert "cannot write to loop.svg" in capsys.readouterr().err
    assert Path("good.md").read_text() == MARKED
    assert sorted(path.name for path in Path().iterdir()) == ["bad.md", "good.md", "loop.svg"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (MARKED.replace("mutex/*", "gone/*"), "'gone/*' matches no measured case"),
        (MARKED.replace("<!-- report end -->\n", "", 1), "lacks its"),
        (MARKED.replace("top.svg", "top.gif"), "malformed"),
        (MARKED.replace("table mutex/*", "sweeps mutex"), "'mutex' matches no sweep"),
        ("Plain text.", "has no <!-- report"),
    ],
    ids=["case", "end", "kind", "sweep", "marker"],
)
def test_a_bad_marker_changes_no_file(text, cause, capsys):
    Path("good.md").write_text(MARKED)
    Path("bad.md").write_text(text)
    assert report.main([str(STORED), "--refresh", "good.md", "bad.md"]) == 1
    assert cause in capsys.readouterr().err
    assert (Path("good.md").read_text(), Path("bad.md").read_text()) == (MARKED, text)
    assert not Path("top.svg").exists()
