"""Turns results files into a page with charts, or refreshes the figures in Markdown files."""

import argparse
import sys
from pathlib import Path

from reporting import files, markdown, page
from reporting.files import ReportError
from reporting.results import Results


def write_all(outputs: dict[Path, bytes]) -> None:
    """Replaces no file until every new one is whole."""
    partials: dict[Path, Path] = {}
    try:
        for path, content in outputs.items():
            partial = Path(f"{path}.partial")
            with partial.open("wb") as out:
                partials[path] = partial
                out.write(content)
        for path, partial in partials.items():
            partial.replace(path)
            print(f"Wrote {path}")
    except OSError as error:
        for partial in partials.values():
            partial.unlink(missing_ok=True)
        raise ReportError(f"cannot write to {path}: {error.strerror}") from None


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", nargs="+", type=Path, help="files from one model of GPU")
    parser.add_argument(
        "--against", nargs="+", type=Path, default=[], metavar="FILE", help="a baseline's files"
    )
    target = parser.add_mutually_exclusive_group()
    target.add_argument("--out", type=Path, default=Path("report.html"), metavar="PAGE.html")
    target.add_argument("--refresh", nargs="+", type=Path, metavar="FILE.md")
    args = parser.parse_args(arguments)
    if args.refresh and args.against:
        parser.error("--against is for a page, not for --refresh")
    try:
        results = Results([files.read(path) for path in args.results])
        baseline = Results([files.read(path) for path in args.against]) if args.against else None
        outputs: dict[Path, bytes] = {}
        if args.refresh:
            for path in args.refresh:
                outputs |= markdown.refresh(path, results)
        elif args.out.resolve() in [path.resolve() for path in args.results + args.against]:
            raise ReportError(f"{args.out} is an input; choose another --out")
        else:
            outputs[args.out] = page.render(results, baseline).encode()
        write_all(outputs)
    except ReportError as error:
        print(f"report: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
