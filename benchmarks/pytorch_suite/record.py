"""Collects times as Google Benchmark JSON, in the form that the C++ suite writes."""

import json
import statistics
from datetime import datetime, timezone

import torch

from .sampler import Trial


class Record:
    def __init__(self, compile_mode: str, seed: int) -> None:
        major, minor = torch.cuda.get_device_capability()
        self._context = {
            "date": datetime.now(timezone.utc).isoformat(timespec="seconds"),
            "warpline_format": "1",
            "gpu": torch.cuda.get_device_name(),
            "compiled_for": "sm_90a" if (major, minor) == (9, 0) else f"sm_{major}{minor}",
            "pytorch": str(torch.__version__),
            "pytorch_cuda": str(torch.version.cuda),
            "cudnn": str(torch.backends.cudnn.version()),
            "compile_mode": compile_mode,
            "seed": str(seed),
        }
        self._runs: list[dict[str, object]] = []

    def add(self, case: str, trial: Trial, times: dict[str, list[float]]) -> str:
        """Returns a line for the console."""
        medians = {name: statistics.median(samples) for name, samples in times.items()}
        for name, samples in times.items():
            variation = statistics.stdev(samples) / statistics.mean(samples)
            for aggregate, unit, value, work in (
                ("median", "time", medians[name] * 1e9, trial.work),
                ("cv", "percentage", variation, 0),
            ):
                self._runs.append(
                    {
                        "name": f"{case}/{name}/manual_time_{aggregate}",
                        "run_name": f"{case}/{name}/manual_time",
                        "run_type": "aggregate",
                        "repetitions": len(samples),
                        "aggregate_name": aggregate,
                        "aggregate_unit": unit,
                        "iterations": len(samples),
                        "real_time": value,
                        "time_unit": "ns",
                        f"{trial.ceiling}_work": work,
                        "label": "host time" if trial.on_host else "L2 cold",
                    }
                )
        ours = medians.pop("warpline")
        rate = (
            f"{trial.work / ours / 1e12:.4g} {'TFLOP/s' if trial.ceiling == 'tensor' else 'TB/s'}"
        )
        ratios = "  ".join(f"{name} {seconds / ours:.2f}" for name, seconds in medians.items())
        return f"{case:56}{ours * 1e6:9.1f} us  {rate:>13}  {ratios}"

    def add_error(self, case: str, message: str) -> str:
        name = f"{case}/warpline"
        self._runs.append(
            {
                "name": name,
                "run_name": name,
                "run_type": "iteration",
                "error_occurred": True,
                "error_message": message,
            }
        )
        return f"{case}: {message}"

    def as_json(self) -> str:
        return json.dumps({"context": self._context, "benchmarks": self._runs}, indent=1) + "\n"
