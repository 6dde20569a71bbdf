"""Checks and times the contenders of one case, by the method of the C++ suite."""

import random
import time
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

# About a millisecond, in which Python queues the timed work, so that no launch gap is timed.
HOLD_CYCLES = 2_000_000

# Few enough that the queue of launches never fills.
HOST_CALLS = 200


@dataclass
class Trial:
    contenders: dict[str, Callable[[], Tensor]]
    is_right: Callable[[Tensor], bool]
    ceiling: str  # "read" or "copy", with `work` in bytes; or "tensor", with `work` in FLOP.
    work: float
    on_host: bool = False  # Time the host's share of a call, and not the GPU's.


class Sampler:
    def __init__(self) -> None:
        # Reading four times the size of L2 leaves no line of the case's there, and none dirty.
        self._evictor = torch.rand(torch.cuda.get_device_properties().L2_cache_size, device="cuda")
        self._start = torch.cuda.Event(enable_timing=True)
        self._stop = torch.cuda.Event(enable_timing=True)

    def _sample(self, run: Callable[[], Tensor]) -> float:
        self._evictor.sum()
        torch.cuda._sleep(HOLD_CYCLES)
        self._start.record()
        run()
        self._stop.record()
        self._stop.synchronize()
        return float(self._start.elapsed_time(self._stop)) / 1e3

    @staticmethod
    def _sample_host(run: Callable[[], Tensor]) -> float:
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(HOST_CALLS):
            run()
        return (time.perf_counter() - start) / HOST_CALLS

    def measure(self, trial: Trial) -> dict[str, list[float]]:
        """Each contender's times in seconds, taken in rounds of random order."""
        for name, run in trial.contenders.items():
            if not trial.is_right(run()):
                raise RuntimeError(f"{name} gave a wrong result")
        sample = self._sample_host if trial.on_host else self._sample
        slowest = max(sample(run) for run in trial.contenders.values())
        names = list(trial.contenders)
        times: dict[str, list[float]] = {name: [] for name in names}
        for _ in range(min(max(int(0.2 / slowest), 7), 31)):
            for name in random.sample(names, len(names)):
                times[name].append(sample(trial.contenders[name]))
        return times
