"""How the C++ suite chooses its cases. This needs the bench preset's program, but no GPU."""

import subprocess
from collections import Counter
from pathlib import Path

import pytest

from reporting import files

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = ROOT / "build/bench/benchmarks/warpline_benchmarks"

pytestmark = pytest.mark.skipif(not PROGRAM.exists(), reason="the benchmarks are not built")


def run(*arguments: str) -> subprocess.CompletedProcess[str]:
    command = [str(PROGRAM), "--list", *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def listed(*arguments: str) -> list[str]:
    done = run(*arguments)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def test_the_default_cases_are_the_recorded_ones_without_the_sweeps() -> None:
    recorded = files.read(ROOT / "benchmarks/results/h100.json").cases.values()
    names = listed()
    assert {case.name for case in recorded if not case.sweep} <= set(names)
    assert not [name for name in names if files.Case(name).sweep]


def test_the_sweeps_have_their_shapes() -> None:
    assert Counter(files.Case(name).sweep for name in listed("--sweeps")) == {
        "gemm_sweep_bf16": 48,
        "gemm_seeded_sweep_bf16": 40,
        "scan_sweep": 24,
        "segmented_sweep": 12,
    }


def test_a_seed_decides_the_drawn_shapes() -> None:
    first, again, other = (listed("--sweeps", "--filter=seeded", f"--seed={n}") for n in (7, 7, 8))
    assert first == again
    assert not set(first) & set(other)
    for name in first + other:
        m, *widths = map(int, name.partition("/")[2].split("x"))
        assert 1 <= m <= 8192
        assert all(512 <= width <= 32768 and width % 64 == 0 for width in widths)


def test_own_shapes_replace_the_default_cases() -> None:
    shapes = ["gemm_bf16/3x8x16", "compact_i32/5"]
    assert listed(*(f"--shape={shape}" for shape in shapes * 2)) == shapes


@pytest.mark.parametrize(
    ("argument", "cause"),
    [
        ("--shape=gemm_bf16/3x8", "the form is gemm_bf16/MxNxK"),
        ("--shape=compact_i32", "the form is compact_i32/COUNT"),
        ("--shape=gemm_bf16/3x8x9", "multiples of 8"),
        ("--shape=compact_i32/0", "'0' is not a whole number from 1"),
        ("--shape=compact_i32/1e6", "'1e6' is not a whole number"),
        ("--shape=compact_i32/2147483648", "to 2147483647"),
        ("--shape=sort/5", "histogram/KEYSxBINS"),
        ("--gpu=-1", "'-1' is not a whole number from 0"),
        ("--filter=(", "no regular expression"),
        ("--filter=scan_sweep", "needs --sweeps"),
        ("--out=", "names no file"),
        ("--sweep", "no such option"),
    ],
)
def test_a_bad_option_is_named(argument: str, cause: str) -> None:
    done = run(argument)
    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr
