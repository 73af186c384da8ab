"""A model as one side of a conversation: it samples replies, and scores them under the same distribution."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

import torch
from transformers import GenerationConfig, PreTrainedModel

from ..modeling_heads import IGNORE
from ..processing import NextTurnProcessor
from ..search import fast_generate
from .cpu import LENGTH_STEP

Conversation = Sequence[str]
# A model without our processor reads this many of the newest turns, one a line, and at most this many pieces of them.
PLAIN_TURNS, PLAIN_PIECES = 3, 256
# All that sampling keeps of a model's generation config. Anything else would change the distribution.
SPECIAL_IDS = ("decoder_start_token_id", "bos_token_id", "eos_token_id", "pad_token_id")


@dataclass
class Replies:
    """One turn of several conversations. `labels` has each reply's pieces, with its end piece if it got that far."""

    inputs: dict[str, torch.Tensor]
    labels: torch.Tensor
    texts: list[str]


class Speaker:
    """Any `AutoModelForSeq2SeqLM` with its tokenizer."""

    def __init__(self, model: PreTrainedModel, processor: Any) -> None:
        self.model, self.processor = model, processor

    def encode(self, conversations: Sequence[Conversation], targets: Sequence[str] | None = None) -> dict[str, Any]:
        texts = ["\n".join(turns[-PLAIN_TURNS:]) for turns in conversations]
        pieces = [ids[-PLAIN_PIECES:] for ids in self.processor(texts, verbose=False).input_ids]
        inputs = self.processor.pad({"input_ids": pieces}, return_tensors="pt")
        if targets is not None:
            options = {"padding": True, "truncation": True, "max_length": PLAIN_PIECES, "return_tensors": "pt"}
            labels = self.processor(text_target=list(targets), **options)
            inputs["labels"] = labels.input_ids.masked_fill(labels.attention_mask == 0, IGNORE)
        return dict(inputs.to(self.model.device))

    def generate(self, inputs: dict[str, torch.Tensor], **settings: Any) -> torch.Tensor:
        return self.model.generate(**inputs, **settings)

    def decode(self, ids: torch.Tensor, conversations: Sequence[Conversation]) -> list[str]:
        return [text.strip() for text in self.processor.batch_decode(ids, skip_special_tokens=True)]

    def log_probs(self, model: Any, inputs: dict[str, Any], labels: torch.Tensor, temperature: float) -> torch.Tensor:
        """`(rows, steps)`, with 0 at padding. `model` may be a wrapper or a copy of `self.model`."""
        logits = model(**inputs, labels=labels).logits.float() / temperature
        return -torch.nn.functional.cross_entropy(logits.mT, labels, reduction="none")

    @torch.no_grad()
    def reply(self, conversations: Sequence[Conversation], temperature: float, max_new_tokens: int) -> Replies:
        """Sample from the whole distribution at `temperature`."""
        own, inputs = self.model.generation_config, self.encode(conversations)
        self.model.generation_config = GenerationConfig(**{name: getattr(own, name) for name in SPECIAL_IDS})
        try:
            ids = self.generate(inputs, do_sample=True, top_k=0, temperature=temperature, max_new_tokens=max_new_tokens)
        finally:
            self.model.generation_config = own
        pieces = ids[:, 1:]
        ends = torch.isin(pieces, pieces.new_tensor(own.eos_token_id)).long()
        return Replies(inputs, pieces.masked_fill(ends.cumsum(1) > ends, IGNORE), self.decode(ids, conversations))


class NextTurnSpeaker(Speaker):
    """One of our models with its processor. It does no work on the whole vocabulary."""

    def encode(self, conversations: Sequence[Conversation], targets: Sequence[str] | None = None) -> dict[str, Any]:
        pairs = zip_longest(conversations, targets or [])
        batch = self.processor.collate(
            [self.processor.encode({"history": h, "target": t}) for h, t in pairs], LENGTH_STEP
        )
        return dict(batch.to(self.model.device))

    def generate(self, inputs: dict[str, torch.Tensor], **settings: Any) -> torch.Tensor:
        return fast_generate(self.model, inputs, **settings)

    def decode(self, ids: torch.Tensor, conversations: Sequence[Conversation]) -> list[str]:
        return self.processor.batch_decode(ids.tolist(), [{"history": turns} for turns in conversations])

    def log_probs(self, model: Any, inputs: dict[str, Any], labels: torch.Tensor, temperature: float) -> torch.Tensor:
        return model(**inputs, labels=labels, skip_logits=True, label_temperature=temperature).label_log_probs


def speaker_for(model: PreTrainedModel, processor: Any) -> Speaker:
    return (NextTurnSpeaker if isinstance(processor, NextTurnProcessor) else Speaker)(model, processor)
