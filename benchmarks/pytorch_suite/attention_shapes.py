"""The shapes on which attention is timed."""

import random
from typing import NamedTuple


class Shape(NamedTuple):
    batches: int
    heads: int
    kv_heads: int
    queries: int
    keys: int
    size: int
    causal: bool = False

    @property
    def name(self) -> str:
        heads = f"h{self.heads}" + (f"on{self.kv_heads}" if self.kv_heads != self.heads else "")
        tokens = f"s{self.queries}" + (f"on{self.keys}" if self.keys != self.queries else "")
        return f"d{self.size}_b{self.batches}_{heads}_{tokens}{'_causal' * self.causal}"

    @property
    def flop(self) -> int:
        scores = self.batches * self.heads * self.queries * self.keys
        return (2 if self.causal else 4) * scores * self.size


def usual(size: int, length: int, causal: bool) -> Shape:
    """16,384 tokens of a model that is 2,048 wide."""
    return Shape(max(16384 // length, 1), 2048 // size, 2048 // size, length, length, size, causal)


PREFILL = [
    Shape(1, 32, 8, 128, 128, 128, True),
    Shape(64, 16, 16, 128, 128, 128),
    Shape(32, 32, 8, 300, 300, 128, True),
    Shape(1, 32, 8, 512, 512, 128, True),
    Shape(16, 16, 16, 512, 512, 128),
    Shape(4, 32, 8, 1000, 1000, 128, True),
    Shape(1, 16, 16, 2048, 2048, 128),
    Shape(1, 32, 8, 2048, 2048, 128, True),
    Shape(2, 28, 4, 3500, 3500, 128, True),
    Shape(1, 32, 8, 8192, 8192, 128, True),
    Shape(1, 8, 8, 16384, 16384, 128),
    Shape(4, 16, 16, 4096, 77, 128),
    Shape(1, 12, 12, 128, 128, 64),
    Shape(64, 12, 12, 128, 128, 64),
    Shape(64, 12, 12, 197, 197, 64),
    Shape(8, 32, 8, 256, 256, 64, True),
    Shape(32, 16, 16, 512, 512, 64),
    Shape(8, 12, 12, 1024, 1024, 64, True),
    Shape(1, 32, 8, 1100, 1100, 64, True),
    Shape(2, 20, 20, 1500, 1500, 64),
    Shape(4, 32, 4, 2048, 2048, 64, True),
    Shape(2, 10, 10, 4096, 4096, 64),
    Shape(1, 14, 2, 16384, 16384, 64, True),
    Shape(2, 10, 10, 4096, 77, 64),
]

DECODE = [Shape(b, 32, 8, 1, k, 128) for b in (1, 4, 32, 128) for k in (512, 2048, 8192, 65536)]

PAGED = [Shape(b, 32, 8, 1, k, 128) for b, k in ((1, 32768), (16, 4096), (128, 1024))]


def drawn(seed: int) -> list[Shape]:
    """12 prefills and 6 decoding steps from the ranges of the sweeps."""
    draw = random.Random(seed)

    def between(least: int, most: int) -> int:
        return round(least * (most / least) ** draw.random())

    shapes = []
    for _ in range(12):
        tokens, kv_heads = between(128, 16384), draw.choice((2, 4, 8, 12, 16))
        heads = kv_heads * draw.choice(
            (1, 4) if 2 < kv_heads < 12 else (7,) if kv_heads == 2 else (1,)
        )
        causal = draw.random() < 0.5
        keys = between(32, 512) if not causal and draw.random() < 0.25 else tokens
        batches = between(1, min(64, 32768 // tokens))
        shapes.append(Shape(batches, heads, kv_heads, tokens, keys, draw.choice((64, 128)), causal))
    for _ in range(6):
        keys = between(512, 65536)
        shapes.append(Shape(between(1, min(128, 2**20 // keys)), 32, 8, 1, keys, 128))
    return shapes


def ragged_lengths() -> list[int]:
    """16,384 tokens in sequences of 50 to 5,000."""
    draw, lengths = random.Random(0), [5000, 50]
    while (left := 16384 - sum(lengths)) > 0:
        length = round(50 * 100 ** draw.random())
        lengths.append(left if left - length < 50 else length)
    draw.shuffle(lengths)
    return lengths
