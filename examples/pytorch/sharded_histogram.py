"""A histogram of more keys than one GPU holds: each rank counts a shard, and NCCL adds the counts.

torchrun --nproc-per-node=gpu --master-addr=127.0.0.1 examples/pytorch/sharded_histogram.py
"""

import argparse
import os
import sys
from collections.abc import Callable, Iterator

import torch
import torch.distributed as dist
from torch import Tensor

import warpline_torch

CHUNK = 2**26  # Keys held at a time. So few cannot overflow the operator's 32-bit counters.


def shard(total: int, bins: int, device: torch.device) -> Iterator[Tensor]:
    """This rank's chunks of the keys, which do not depend on the number of ranks."""
    for first in range(dist.get_rank() * CHUNK, total, dist.get_world_size() * CHUNK):
        generator = torch.Generator(device).manual_seed(first // CHUNK)
        size = (min(CHUNK, total - first),)
        yield torch.randint(bins, size, generator=generator, dtype=torch.int32, device=device)


def count_all(
    count: Callable[[Tensor], Tensor], total: int, bins: int, device: torch.device
) -> Tensor:
    counts = torch.zeros(bins, dtype=torch.int64, device=device)
    for keys in shard(total, bins, device):
        counts += count(keys)
    dist.all_reduce(counts)
    return counts


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keys", type=int, default=2**30, help="over all ranks")
    parser.add_argument("--bins", type=int, default=5 * 2**20)
    args = parser.parse_args()
    if args.keys < 0 or not 0 < args.bins < 2**31:
        parser.error("--keys must be 0 or more, and --bins 1 to 2^31 - 1")
    if "LOCAL_RANK" not in os.environ:
        parser.error("start this with torchrun")
    ranks, gpus = int(os.environ["LOCAL_WORLD_SIZE"]), torch.cuda.device_count()
    if ranks > gpus:
        parser.error(f"each rank needs its own GPU, but this machine has {gpus} for {ranks}")

    device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
    torch.cuda.set_device(device)
    dist.init_process_group("nccl", device_id=device)
    try:
        problem = (args.keys, args.bins, device)
        counts = count_all(lambda keys: warpline_torch.histogram(keys, args.bins), *problem)
        wanted = count_all(lambda keys: torch.bincount(keys, minlength=args.bins), *problem)
        right = torch.equal(counts, wanted) and int(counts.sum()) == args.keys
        if dist.get_rank() == 0:
            print(
                f"{args.keys} keys into {args.bins} bins on {dist.get_world_size()} GPU(s): "
                + ("equal to torch.bincount" if right else "WRONG")
            )
        return 0 if right else 1
    finally:
        dist.destroy_process_group()


if __name__ == "__main__":
    sys.exit(main())
