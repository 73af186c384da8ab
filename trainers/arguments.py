"""What the trainers' arguments share."""

from dataclasses import field
from typing import Any

import torch
from transformers import TrainingArguments

from . import cpu


def option(default: Any, text: str) -> Any:
    return field(default=default, metadata={"help": text})


def complete(args: TrainingArguments) -> None:
    """Check what both trainers take. Use the CPU if there is nothing else, and bf16 where the hardware has it."""
    if args.early_stopping_patience is not None and args.early_stopping_patience < 1:
        raise ValueError("early_stopping_patience must be 1 or more")
    args.ddp_broadcast_buffers = False  # none changes, and processes need not run the model equally often
    args.use_cpu = args.use_cpu or not torch.accelerator.is_available()
    if args.bf16 is None:
        has_cuda_bf16 = torch.cuda.is_available() and torch.cuda.is_bf16_supported(including_emulation=False)
        args.bf16 = not args.fp16 and (cpu.has_fast_bf16() if args.use_cpu else has_cuda_bf16)
