"""A model as one side of a conversation: it samples replies, and scores them under the same distribution."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

import torch
from transformers import GenerationConfig, PreTrainedModel

from ..modeling_encoder import SourceOutput
from ..modeling_heads import IGNORE
from ..processing import NextTurnProcessor
from ..rows import InputError
from ..search import fast_generate
from .cpu import LENGTH_STEP

Conversation = Sequence[str]
Inputs = dict[str, torch.Tensor]
# A model without our processor reads this many of the newest turns, one a line, and at most this many pieces of them.
PLAIN_TURNS, PLAIN_PIECES = 3, 256
# All that sampling keeps of a model's generation config. Anything else would change the distribution.
SPECIAL_IDS = ("decoder_start_token_id", "bos_token_id", "eos_token_id", "pad_token_id")
# On a CPU a batch runs in up to this many groups of similar length, and so is about half as long.
GROUPS, MIN_GROUP_SIZE = 4, 8


@dataclass
class Replies:
    """One turn of several conversations. `labels` has each reply's pieces, with its end piece if it got that far."""

    inputs: Inputs
    labels: torch.Tensor
    texts: list[str]


def in_groups(compute: Callable[[torch.Tensor], torch.Tensor], mask: torch.Tensor) -> torch.Tensor:
    """`compute`'s results for groups of row numbers, put back in order and padded to the width of `mask`."""
    order = mask.sum(1).argsort(stable=True)
    count = max(1, min(GROUPS, len(order) // MIN_GROUP_SIZE)) if mask.is_cpu else 1
    parts = map(compute, order.tensor_split(count))
    padded = [torch.nn.functional.pad(part.transpose(1, -1), (0, mask.shape[1] - part.shape[1])) for part in parts]
    return torch.cat(padded).transpose(1, -1)[order.argsort()]


def trimmed(values: torch.Tensor, mask: torch.Tensor, rows: torch.Tensor) -> torch.Tensor:
    """Some rows of `values`, without the padding that only the others need."""
    longest = int(mask[rows].sum(1).max())
    return values[rows, : longest + -longest % LENGTH_STEP]


def take(inputs: Inputs, rows: torch.Tensor) -> Inputs:
    return {name: trimmed(values, inputs["attention_mask"], rows) for name, values in inputs.items()}


class Speaker:
    """Any `AutoModelForSeq2SeqLM` with its tokenizer."""

    def __init__(self, model: PreTrainedModel, processor: Any) -> None:
        self.model, self.processor = model, processor
        settings = model.generation_config
        self.start = (
            settings.bos_token_id if settings.decoder_start_token_id is None else settings.decoder_start_token_id
        )
        if self.start is None or settings.eos_token_id is None:
            raise InputError("the model's generation config needs a decoder_start_token_id and an eos_token_id")

    def encode(self, conversations: Sequence[Conversation], targets: Sequence[str] | None = None) -> dict[str, Any]:
        positions = getattr(self.model.config, "max_position_embeddings", PLAIN_PIECES)
        limit = min(PLAIN_PIECES, positions, self.processor.model_max_length)
        options = {"padding": True, "padding_side": "right", "truncation": True, "max_length": limit}
        texts = ["\n".join(turns[-PLAIN_TURNS:]) for turns in conversations]
        side, self.processor.truncation_side = self.processor.truncation_side, "left"
        inputs = self.processor(texts, return_token_type_ids=False, return_tensors="pt", **options)
        self.processor.truncation_side = side
        if targets is not None:
            labels = self.processor(text_target=list(targets), return_tensors="pt", **options)
            inputs["labels"] = labels.input_ids.masked_fill(labels.attention_mask == 0, IGNORE)
        return dict(inputs.to(self.model.device))

    def read(self, model: PreTrainedModel, inputs: Inputs) -> Inputs:
        """`inputs`, with any work of `model` on them that sampling and scoring can share."""
        return inputs

    def generate(self, inputs: Inputs, **settings: Any) -> torch.Tensor:
        return self.model.generate(**inputs, **settings)

    def decode(self, ids: torch.Tensor, conversations: Sequence[Conversation]) -> list[str]:
        return [text.strip() for text in self.processor.batch_decode(ids, skip_special_tokens=True)]

    def score(self, model: Any, inputs: Inputs, labels: torch.Tensor, temperature: float) -> torch.Tensor:
        # Left to make these from the labels, some models would not read what they read while they sampled.
        written = torch.nn.functional.pad(labels[:, :-1].clamp(min=0), (1, 0), value=self.start)
        logits = model(**inputs, decoder_input_ids=written, use_cache=False).logits.float() / temperature
        losses = torch.nn.functional.cross_entropy(logits.flatten(0, 1), labels.flatten(), reduction="none")
        return -losses.view_as(labels)

    def log_probs(self, model: Any, inputs: Inputs, labels: torch.Tensor, temperature: float) -> torch.Tensor:
        """`(rows, steps)`, with 0 at padding. `model` has `read` the inputs, or is a wrapper of one that has."""
        mask = labels != IGNORE
        return in_groups(
            lambda rows: self.score(model, take(inputs, rows), trimmed(labels, mask, rows), temperature), mask
        )

    def reply(self, conversations: Sequence[Conversation], temperature: float, max_new_tokens: int) -> Replies:
        """Sample from the whole distribution at `temperature`, or choose greedily at 0."""
        own, inputs = self.model.generation_config, self.read(self.model, self.encode(conversations))
        sampling = {"do_sample": True, "top_k": 0, "temperature": temperature} if temperature else {}
        self.model.generation_config = GenerationConfig(**{name: getattr(own, name) for name in SPECIAL_IDS})
        try:
            ids = self.generate(inputs, max_new_tokens=max_new_tokens, **sampling)
        finally:
            self.model.generation_config = own
        pieces = ids[:, 1:]
        ends = torch.isin(pieces, pieces.new_tensor(own.eos_token_id)).long()
        return Replies(inputs, pieces.masked_fill(ends.cumsum(1) > ends, IGNORE), self.decode(ids, conversations))


class NextTurnSpeaker(Speaker):
    """One of our models with its processor. It encodes each history once, and does no work on the whole vocabulary."""

    def encode(self, conversations: Sequence[Conversation], targets: Sequence[str] | None = None) -> dict[str, Any]:
        pairs = zip_longest(conversations, targets or [])
        batch = self.processor.collate(
            [self.processor.encode({"history": h, "target": t}) for h, t in pairs], LENGTH_STEP
        )
        return dict(batch.to(self.model.device))

    def read(self, model: PreTrainedModel, inputs: Inputs) -> Inputs:
        names = self.processor.model_input_names
        rows, places = torch.stack([inputs[name] for name in names], 1).unique(dim=0, return_inverse=True)
        different = dict(zip(names, rows.unbind(1), strict=True))
        states = in_groups(lambda rows: model.encoder(**take(different, rows))[0], different["attention_mask"])
        return {**inputs, "states": states.index_select(0, places)}

    def decoder_inputs(self, inputs: Inputs) -> dict[str, Any]:
        source = SourceOutput(last_hidden_state=inputs["states"], source_ids=inputs["input_ids"])
        return {"encoder_outputs": source, "attention_mask": inputs["attention_mask"]}

    def generate(self, inputs: Inputs, **settings: Any) -> torch.Tensor:
        return fast_generate(self.model, self.decoder_inputs(inputs), **settings)

    def decode(self, ids: torch.Tensor, conversations: Sequence[Conversation]) -> list[str]:
        return self.processor.batch_decode(ids.tolist(), [{"history": turns} for turns in conversations])

    def score(self, model: Any, inputs: Inputs, labels: torch.Tensor, temperature: float) -> torch.Tensor:
        options = {"labels": labels, "skip_logits": True, "label_temperature": temperature}
        return model(**self.decoder_inputs(inputs), **options).label_log_probs


def speaker_for(model: PreTrainedModel, processor: Any) -> Speaker:
    return (NextTurnSpeaker if isinstance(processor, NextTurnProcessor) else Speaker)(model, processor)
