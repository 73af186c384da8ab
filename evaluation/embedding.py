"""Sentence vectors from a frozen encoder."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import torch
from transformers import AutoModel, AutoTokenizer

from ..rows import InputError, first_line

BATCH_SIZE, MAX_PIECES = 24, 128


@cache
def frozen_encoder(name: str) -> tuple[Any, Any]:
    try:
        with torch.random.fork_rng():
            return AutoTokenizer.from_pretrained(name), AutoModel.from_pretrained(name).eval().requires_grad_(False)
    except OSError as error:
        raise InputError(f"cannot load encoder {name!r}: {first_line(error)}") from error


def embed(texts: Sequence[str], encoder: str) -> torch.Tensor:
    """The mean of each text's states, scaled to length 1."""
    tokenizer, model = frozen_encoder(encoder)
    different = sorted(dict.fromkeys(texts), key=len)
    vectors: dict[str, torch.Tensor] = {}
    for start in range(0, len(different), BATCH_SIZE):
        batch = different[start : start + BATCH_SIZE]
        inputs = tokenizer(batch, padding=True, truncation=True, max_length=MAX_PIECES, return_tensors="pt")
        sums = (model(**inputs).last_hidden_state * inputs.attention_mask[..., None]).sum(1)
        vectors |= dict(zip(batch, sums.float(), strict=True))
    return torch.nn.functional.normalize(torch.stack([vectors[text] for text in texts]))
