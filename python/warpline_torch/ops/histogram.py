"""The histogram of 32-bit keys."""

import torch
from torch import Tensor

from .. import native, registration, rules
from ..repeats import Launch

_binding = native.Binding("histogram")


@rules.once_sizes_are_known
def check(keys: Tensor, bins: int) -> None:
    rules.tensors((torch.int32,), keys=keys)
    rules.contiguous("keys", keys)
    # The kernel reads keys as unsigned, so more bins would count the negative ones.
    if not 0 <= bins <= 2**31:
        raise ValueError(f"warpline: bins is {bins}; it must be 0 to 2^31")


@registration.operator
def _histogram(launch: Launch, keys: Tensor, bins: int) -> Tensor:
    check(keys, bins)
    counts = keys.new_empty(bins)
    if launch:
        device, count = keys.get_device(), keys.numel()
        size_of = _binding.function("histogram_scratch", device)
        scratch, size = native.scratch(size_of, keys, count, bins)
        run = _binding.function("histogram", device)
        run(keys.data_ptr(), count, counts.data_ptr(), bins, native.address(scratch), size)
    return counts


def histogram(keys: Tensor, bins: int) -> Tensor:
    """How often each of 0 to `bins` - 1 is among the keys, as int32. Other keys are ignored."""
    return _histogram(keys, bins)
