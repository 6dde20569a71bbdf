"""Turns results files into a page with charts, checks them against a baseline, or refreshes the
figures in Markdown files."""

import argparse
import io
import os
import sys
from pathlib import Path

from reporting import console, files, markdown, page
from reporting.comparison import Comparison
from reporting.files import ReportError
from reporting.outputs import write_all
from reporting.results import Results

REGRESSED = 3  # An exit status. 1 is for a bad file, and 2 for a bad command line.
DEFAULT_TOLERANCE = 5


def parse(arguments: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", nargs="+", type=Path, help="files from one model of GPU")
    parser.add_argument(
        "--against", nargs="+", type=Path, default=[], metavar="FILE", help="a baseline's files"
    )
    parser.add_argument(
        "--check",
        action="store_true",
        help=f"exit with {REGRESSED} if a case failed, or is slower than in the baseline",
    )
    parser.add_argument(
        "--tolerance",
        type=float,
        metavar="PERCENT",
        help=f"the least change from the baseline that counts (default {DEFAULT_TOLERANCE})",
    )
    target = parser.add_mutually_exclusive_group()
    target.add_argument("--out", type=Path, default=Path("report.html"), metavar="PAGE.html")
    target.add_argument("--refresh", nargs="+", type=Path, metavar="FILE.md")
    args = parser.parse_args(arguments)
    if args.refresh and args.against:
        parser.error("--against is for a page, not for --refresh")
    if not args.against and (args.check or args.tolerance is not None):
        parser.error("--check and --tolerance need a baseline; name it with --against")
    if args.tolerance is None:
        args.tolerance = DEFAULT_TOLERANCE
    if not 0 <= args.tolerance <= 1000:
        parser.error(f"--tolerance is {args.tolerance:g}; it must be from 0 to 1000 percent")
    return args


def compare(results: Results, args: argparse.Namespace) -> Comparison:
    baseline = Results([files.read(path) for path in args.against])
    if args.check and baseline.gpu != results.gpu:
        raise ReportError(
            f"--check needs one model of GPU, but the results are from {results.gpu} "
            f"and the baseline from {baseline.gpu}"
        )
    return Comparison(results, baseline, args.tolerance / 100)


def run(args: argparse.Namespace) -> int:
    results = Results([files.read(path) for path in args.results])
    if args.refresh:
        outputs: dict[Path, bytes] = {}
        for path in args.refresh:
            outputs |= markdown.refresh(path, results)
        write_all(outputs)
        return 0
    if os.path.realpath(args.out) in map(os.path.realpath, args.results + args.against):
        raise ReportError(f"{args.out} is an input; choose another --out")
    comparison = compare(results, args) if args.against else None
    write_all({args.out: page.render(results, comparison).encode()})
    if comparison is None:
        return 0
    print(console.render(comparison))
    return REGRESSED if args.check and comparison.regressed else 0


def main(arguments: list[str] | None = None) -> int:
    try:
        return run(parse(arguments))
    except ReportError as error:
        print(f"report: {error}", file=sys.stderr)
        return 1


if __name__ == "__main__":
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A name may not fit the locale.
    sys.exit(main())
