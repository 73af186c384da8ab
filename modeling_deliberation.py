"""The first pass of the deliberation decoder, which BERT2Trans takes from Li et al. (2019)."""

from collections.abc import Callable
from typing import Any

import torch
from torch import nn
from transformers import BertModel

from .configuration import Bert2TransConfig
from .modeling_heads import NextPiece


class Drafter(nn.Module):
    """A decoder that attends to the history alone. It borrows the model's word embeddings and copy head."""

    def __init__(self, config: Bert2TransConfig) -> None:
        super().__init__()
        self.config = config
        self.decoder = BertModel(config.decoder, add_pooling_layer=False)
        self.decoder.set_input_embeddings(None)

    def split(self, source_ids: torch.Tensor, mask: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """The masks of the passage, which ends with the first separator, and of the history."""
        separators = (source_ids == self.config.eos_token_id).long()
        in_passage = separators.cumsum(1) == separators
        return mask * in_passage, mask * ~in_passage

    @torch.no_grad()
    def forward(self, decode: Callable[..., tuple[NextPiece, Any]], start: torch.Tensor) -> torch.Tensor:
        """The greedy drafts that follow `start`, `(batch, 1)`, padded after their end pieces.

        The decoder's dropout is off, so that drafts in training are no worse than at inference.
        """
        config, drafts, cache, was_training = self.config, start, None, self.training
        ended = torch.zeros_like(start, dtype=torch.bool)
        self.eval()
        while drafts.shape[1] <= config.max_draft_length and not ended.all():
            next_piece, decoded = decode(drafts[:, -1:], cache=cache, use_cache=True)
            best = next_piece.log_probs(config.decoder.vocab_size).argmax(-1)
            drafts, cache = torch.cat([drafts, best.masked_fill(ended, config.pad_token_id)], dim=1), decoded.cache
            ended |= best == config.eos_token_id
        self.train(was_training)
        return drafts
