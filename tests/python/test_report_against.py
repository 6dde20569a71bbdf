"""The report as a check for regressions."""

from pathlib import Path

import pytest
import report
from report_support import STORED, Entry, error, median, page_of, section, write

Capture = pytest.CaptureFixture[str]
CHECK = ["new.json", "--against", "old.json", "--check"]


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)


def timed(case: str, microseconds: float, noise: float = 0, label: str = "L2 cold") -> list[Entry]:
    name = f"{case}/warpline"
    return [median(name, microseconds, label=label), median(name, noise, aggregate_name="cv")]


def printed(capsys: Capture) -> list[str]:
    return [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]


def test_prints_the_changes_worst_first(capsys: Capture) -> None:
    times = {"quick/1": 5, "slow/1": 12, "same/1": 10.4, "tripled/1": 30}
    write("new.json", *(entry for case, time in times.items() for entry in timed(case, time)))
    write("old.json", *(entry for case in times for entry in timed(case, 10)))
    assert report.main(CHECK) == 3
    assert printed(capsys)[-5:] == [
        "Case Time Baseline's Speed Margin Change",
        "tripled/1 30 us 10 us 0.33 5% slower",
        "slow/1 12 us 10 us 0.83 5% slower",
        "quick/1 5 us 10 us 2.00 5% faster",
        "Against the baseline: 2 slower, 1 faster, 1 unchanged.",
    ]
    assert "2 slower" in section(Path("report.html").read_text(encoding="utf-8"), "Summary")
    assert report.main(CHECK[:-1]) == 0


@pytest.mark.parametrize(
    ("time", "noises", "options", "status", "words"),
    [
        (109, (0, 0), [], 3, "1 slower"),
        (109, (0.03, 0.04), [], 0, "1 too noisy to tell"),
        (111, (0.03, 0.04), [], 3, "1 slower"),
        (109, (0, 0), ["--tolerance", "10"], 0, "1 unchanged"),
        (102, (0, 0), ["--tolerance", "0"], 3, "1 slower"),
        (50, (0, 0), [], 0, "1 faster"),
    ],
)
def test_a_change_must_exceed_the_noise_and_the_tolerance(
    time: int,
    noises: tuple[float, float],
    options: list[str],
    status: int,
    words: str,
    capsys: Capture,
) -> None:
    write("new.json", *timed("a/1", time, noises[0]))
    write("old.json", *timed("a/1", 100, noises[1]))
    assert report.main(CHECK + options) == status
    assert words in printed(capsys)[-1]


def test_a_stored_file_has_its_noise_and_equals_itself() -> None:
    page = page_of(STORED, "--against", STORED, "--check", "--tolerance", "0")
    assert "mutex/8448_threads 744 us 744 us 1.00 1% 27 27" in section(page, "Against the baseline")


def test_cold_is_never_compared_with_warm(capsys: Capture) -> None:
    write("new.json", *timed("a/1", 30), *timed("b/1", 10))
    write("old.json", *timed("a/1", 10, label="L2 warm"), *timed("b/1", 10))
    assert report.main(CHECK) == 0
    assert "Not compared: a/1: L2 cold, but L2 warm in the baseline" in printed(capsys)
    write("new.json", *timed("a/1", 30))
    assert report.main(CHECK) == 1
    assert "in common; a/1: L2 cold, but L2 warm" in capsys.readouterr().err


def test_finds_the_like_time_among_several_files() -> None:
    mine = write("new.json", *timed("a/1", 4, label="L2 warm"))
    warm = write("warm.json", *timed("a/1", 4, label="L2 warm"))
    cold = write("cold.json", *timed("a/1", 1))
    page = page_of(mine, "--against", warm, cold, "--check")
    assert section(page, "Against the baseline").endswith("a/1 4 us 4 us 1.00 5%")


@pytest.mark.parametrize(("message", "status"), [("FAILED: wrong", 3), ("skipped: too large", 0)])
def test_a_failure_is_a_regression(message: str, status: int, capsys: Capture) -> None:
    write("new.json", error("a/1", message), *timed("b/1", 1))
    write("old.json", *timed("a/1", 1), *timed("b/1", 1))
    assert report.main(CHECK) == status
    assert (f"a/1: {message}" in printed(capsys)) == bool(status)


def test_a_check_needs_one_model_of_gpu(capsys: Capture) -> None:
    write("new.json", *timed("a/1", 1), gpu="A100")
    write("old.json", *timed("a/1", 1))
    assert report.main(CHECK) == 1
    assert "from A100 and the baseline from H100" in capsys.readouterr().err
    assert not Path("report.html").exists()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["new.json", "--check"], "need a baseline"),
        ([*CHECK, "--tolerance", "nan"], "from 0 to 1000"),
        ([*CHECK, "--tolerance=-1"], "from 0 to 1000"),
    ],
)
def test_refuses_bad_options(arguments: list[str], cause: str, capsys: Capture) -> None:
    with pytest.raises(SystemExit, match="2"):
        report.main(arguments)
    assert cause in capsys.readouterr().err
