"""Trains a Llama on warpline's operators, and then generates from a padded batch.

python llama.py                                      # random weights learn to count
python llama.py --model FOLDER --prompt 'Once upon'  # add --text FILE to train on it first
torchrun --nproc-per-node=gpu --master-addr=127.0.0.1 llama.py --parallel fsdp
"""

import argparse
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist
import transformers
from torch import Tensor, nn
from torch.distributed.fsdp import MixedPrecisionPolicy, fully_shard

from warpline_torch import llama

BATCH, LENGTH, NUMBERS = 16, 128, 256


def counting() -> Tensor:
    """Rows that count in steps of 1 to 3, from anywhere."""
    first, step = torch.randint(NUMBERS, (BATCH, 1)), torch.randint(1, 4, (BATCH, 1))
    return (first + step * torch.arange(LENGTH)) % NUMBERS


def pieces_of(tokens: Tensor) -> Callable[[], Tensor]:
    pieces = tokens.unfold(0, min(LENGTH, len(tokens)), 1)
    return lambda: pieces[torch.randint(len(pieces), (BATCH,))]


def small_model() -> Any:
    config = transformers.LlamaConfig(
        vocab_size=NUMBERS,
        hidden_size=256,
        intermediate_size=688,
        num_hidden_layers=2,
        num_attention_heads=4,
        num_key_value_heads=2,
        eos_token_id=None,
    )
    return transformers.LlamaForCausalLM(config)


def spread(model: Any, how: str) -> nn.Module:
    if how == "ddp":
        return nn.parallel.DistributedDataParallel(model)
    for part in (*model.model.layers, model):
        fully_shard(part, mp_policy=MixedPrecisionPolicy(param_dtype=torch.bfloat16))
    return model


def train(model: nn.Module, draw: Callable[[], Tensor], steps: int, rate: float, say: Any) -> None:
    optimizer = torch.optim.AdamW(model.train().parameters(), lr=rate)
    for step in range(1, steps + 1):
        optimizer.param_groups[0]["lr"] = rate * min(1, 4 * (steps + 1 - step) / steps)
        tokens = draw().cuda()
        with torch.autocast("cuda", torch.bfloat16):
            loss = model(tokens, labels=tokens, use_cache=False).loss
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        if step % 50 == 0 or step in (1, steps):
            say(f"step {step}: loss {loss.item():.3f}")


def generate(model: Any, prompts: list[list[int]], count: int) -> list[list[int]]:
    rows = [torch.tensor(prompt, device="cuda") for prompt in prompts]
    tokens, mask = (
        nn.utils.rnn.pad_sequence(each, batch_first=True, padding_side="left")
        for each in (rows, [torch.ones_like(row) for row in rows])
    )
    with torch.autocast("cuda", torch.bfloat16):
        out = model.eval().generate(
            tokens, attention_mask=mask, max_new_tokens=count, do_sample=False
        )
    return out[:, tokens.shape[1] :].tolist()


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--model", type=Path, metavar="FOLDER", help="from save_pretrained")
    parser.add_argument("--text", type=Path, metavar="FILE", help="UTF-8, to train that model on")
    parser.add_argument("--prompt", action="append", help="for that model; repeat it for a batch")
    parser.add_argument("--steps", type=int, default=200)
    parser.add_argument("--parallel", choices=["ddp", "fsdp"], default="ddp", help="for torchrun")
    args = parser.parse_args()
    if args.model is None and (args.text or args.prompt):
        parser.error("--text and --prompt need --model, for its tokenizer")
    if args.model is not None and not (args.model / "config.json").is_file():
        parser.error(f"{args.model} has no config.json")
    if args.text is not None:
        try:
            args.text = args.text.read_text(encoding="utf-8-sig")
        except (OSError, UnicodeError) as error:
            parser.error(f"cannot read {args.text}: {error}")
        if len(args.text.split()) < 2:
            parser.error("the text must have two words or more")
    if not torch.cuda.is_available():
        parser.error("no GPU can be used")
    return args


def main() -> None:
    args, rank = arguments(), int(os.environ.get("RANK", "0"))
    say = print if rank == 0 else lambda _: None
    torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", "0")))
    torch.manual_seed(0)
    draw: Callable[[], Tensor] | None = counting
    if args.model is None:
        model, prompts, show = small_model(), [[5, 6, 7], [40, 43, 46, 49, 52]], str
    else:
        # Small updates would be lost in weights of 16 bits.
        dtype = torch.float32 if args.text else torch.bfloat16
        model = transformers.AutoModelForCausalLM.from_pretrained(args.model, dtype=dtype)
        tokenizer = transformers.AutoTokenizer.from_pretrained(args.model)
        prompts, show = tokenizer(args.prompt or ["Once upon a time"]).input_ids, tokenizer.decode
        draw = pieces_of(torch.tensor(tokenizer(args.text).input_ids)) if args.text else None

    trained = model = llama.convert(model.cuda())

    if "RANK" in os.environ:
        dist.init_process_group("nccl")
        say(f"{args.parallel} on {dist.get_world_size()} GPU(s)")
        trained = spread(model, args.parallel)
    if draw is not None:
        torch.manual_seed(rank)
        train(trained, draw, args.steps, 2e-3 if args.model is None else 2e-5, say)
    for prompt, new in zip(
        prompts, generate(model, prompts, 8 if show is str else 40), strict=True
    ):
        say(f"{show(prompt)} -> {show(new)}")
    if dist.is_initialized():
        dist.destroy_process_group()


if __name__ == "__main__":
    main()
