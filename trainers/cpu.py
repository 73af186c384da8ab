"""What makes training quick on a CPU."""

import ctypes
import os
import platform
from typing import Any

import psutil
import torch
from torch import nn
from transformers import AttentionInterface, AttentionMaskInterface, PreTrainedModel
from transformers.masking_utils import eager_mask

# A kernel is compiled for each new shape, which costs more than padding to a multiple of this does.
LENGTH_STEP = 8
M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4  # from glibc's malloc.h


def has_fast_bf16() -> bool:
    capabilities = torch.cpu.get_capabilities()
    return bool(capabilities.get("avx512_bf16") or capabilities.get("amx_bf16"))


class ByteDropout(nn.Dropout):
    """Dropout that spends a random byte on each element, with `p` rounded to 256ths.

    Torch's own draws a whole number for each, on one core, which takes a fifth of a training step.
    """

    def forward(self, states: torch.Tensor) -> torch.Tensor:
        dropped = min(round(self.p * 256), 255)
        if not self.training or not dropped:
            return states
        bits = states.new_empty(states.numel() // 8 + 1, dtype=torch.int64).random_(-(2**63), None)
        noise = bits.view(torch.uint8)[: states.numel()].view(states.shape)
        kept = (noise >= dropped).view(torch.uint8).to(states.dtype)
        return states * kept * (256 / (256 - dropped))


def bf16_attention(
    module: nn.Module,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: torch.Tensor | None,
    scaling: float,
    dropout: float = 0.0,
    **kwargs: Any,
) -> tuple[torch.Tensor, torch.Tensor]:
    """Eager attention that stays in the query's precision.

    In bf16 the fused kernel's backward pass is slow, and the library's eager one is promoted to float32 by its mask.
    """
    scores = (query * scaling) @ key.mT
    if attention_mask is not None:
        scores += attention_mask.to(scores.dtype).clamp(min=torch.finfo(scores.dtype).min)
    weights = ByteDropout(dropout)(scores.softmax(-1))
    return (weights @ value).transpose(1, 2), weights


def tune_model(model: PreTrainedModel, bf16: bool) -> None:
    if bf16:
        AttentionInterface.register("bf16", bf16_attention)
        AttentionMaskInterface.register("bf16", eager_mask)
        model.set_attn_implementation("bf16")
    for name, module in list(model.named_modules()):
        if type(module) is nn.Dropout:
            model.set_submodule(name, ByteDropout(module.p).train(module.training))


def tune_process() -> None:
    """Settings for a process that does nothing but train."""
    # `accelerate launch` sets one thread unless it is told otherwise.
    if os.environ.get("OMP_NUM_THREADS") == "1" and "ACCELERATE_MIXED_PRECISION" in os.environ:
        cores = psutil.cpu_count(logical=False) or 1
        if hasattr(os, "sched_getaffinity"):
            cores = min(cores, len(os.sched_getaffinity(0)))
        torch.set_num_threads(max(1, cores // int(os.environ.get("LOCAL_WORLD_SIZE", 1))))
    # glibc hands large tensors back to the system after each step, and the next step pays to fault them in again.
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(M_MMAP_MAX, 0)
        libc.mallopt(M_TRIM_THRESHOLD, 2**31 - 1)
