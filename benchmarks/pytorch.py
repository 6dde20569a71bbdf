"""Times the PyTorch operators beside eager PyTorch, torch.compile and cuDNN."""

import argparse
import re
import sys
import traceback
from pathlib import Path

import torch

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "python"))

from pytorch_suite.cases import all_cases
from pytorch_suite.data import Skipped
from pytorch_suite.record import Record
from pytorch_suite.sampler import Sampler


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--filter", default="", metavar="REGEX", help="only the cases that match")
    parser.add_argument("--out", type=Path, default=Path("results-pytorch.json"), metavar="FILE")
    parser.add_argument(
        "--compile-mode",
        choices=["default", "max-autotune-no-cudagraphs"],
        default="default",
        help="for the torch.compile peers",
    )
    parser.add_argument("--seed", type=int, default=1, help="draws the seeded cases' shapes")
    args = parser.parse_args()
    try:
        pattern = re.compile(args.filter)
    except re.error as error:
        parser.error(f"the filter is no regular expression: {error}")
    known = all_cases(args.compile_mode, args.seed)
    cases = [case for case in known.items() if pattern.search(case[0])]
    if not cases:
        parser.error("no case matches the filter")
    if not torch.cuda.is_available():
        print("No GPU can be used, so nothing was measured.")
        return 0
    partial = args.out.with_name(args.out.name + ".partial")
    try:
        partial.touch()
        partial.unlink()
    except OSError as error:
        parser.error(f"cannot write to {args.out}: {error.strerror}")

    sampler, record, failures = Sampler(), Record(args.compile_mode, args.seed), 0
    for name, make in cases:
        torch.manual_seed(0)
        try:
            trial = make()
            print(record.add(name, trial, sampler.measure(trial)), flush=True)
            del trial
        except Skipped as reason:
            print(record.add_error(name, f"skipped: {reason}"))
        except torch.OutOfMemoryError:
            print(record.add_error(name, "skipped: it does not fit in this GPU's memory"))
        except Exception as error:
            # The other cases can still run. The file gets no message, which might hold a path.
            traceback.print_exc()
            print(record.add_error(name, f"FAILED: {type(error).__name__}"))
            failures += 1
    partial.write_text(record.as_json())
    partial.replace(args.out)
    print(f"A ratio above 1 means that warpline is faster.\nWrote {args.out}")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
