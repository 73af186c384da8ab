"""Output heads: the next piece, by generating or copying, and the spans that are worth a question or answer one."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import nn

IGNORE = -100
# The probability of a piece that can be neither generated nor copied. It keeps the loss and its gradient finite.
FLOOR = 1e-20
# The logit of one span in 200, as are asked about. Starting there spares the shared encoder a violent first few steps.
RARE = -5.0
SPAN_SIZE = 128


def producible(log_probs: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
    """Marks the labels that are no padding and that the model could have generated or copied."""
    return (labels != IGNORE) & (log_probs > math.log(2 * FLOOR))


@dataclass
class NextPiece:
    """A distribution over the next piece, as a list of candidates. An id that stands twice has the sum of its shares.

    Attributes:
        ids: `(batch, candidates)`, the shortlist followed by the source.
        probs: `(batch, steps, candidates)`.
        copy_attention: `(batch, steps, source)`, W of eq. 7.
    """

    ids: torch.Tensor
    probs: torch.Tensor
    copy_attention: torch.Tensor | None

    def log_probs(self, vocab_size: int) -> torch.Tensor:
        """Log-probabilities of the whole vocabulary, `(batch, steps, vocab_size)`."""
        floor = self.probs.new_full((*self.probs.shape[:2], vocab_size), FLOOR)
        return floor.scatter_add_(2, self.ids[:, None].expand_as(self.probs), self.probs).log()

    def copy_gate(self, listed: int) -> torch.Tensor:
        """The probability of copying, `(batch, steps)`, where the shortlist has `listed` pieces."""
        return self.probs[..., listed:].sum(-1)

    def log_probs_of(self, pieces: torch.Tensor, temperature: float = 1.0) -> torch.Tensor:
        """Log-probabilities of one piece a step, `(batch, steps)`, with no vocabulary-sized work."""
        log_probs = ((self.probs * (self.ids[:, None] == pieces[..., None])).sum(-1) + FLOOR).log()
        if temperature == 1:
            return log_probs
        # A piece's shares are added up before they are tempered, in as many columns as the batch has different pieces.
        present, columns = self.ids.unique(return_inverse=True)
        merged = self.probs.new_full((*pieces.shape, len(present)), FLOOR)
        merged = merged.scatter_add(2, columns[:, None].expand_as(self.probs), self.probs)
        return log_probs / temperature - (merged.log() / temperature).logsumexp(-1)


class CopyHead(nn.Module):
    """The copy mechanism, eq. 7-10. Row `i` of `output` scores the piece `shortlist[i]`."""

    def __init__(self, hidden_size: int, embedding_size: int, size: int, use_copy: bool, reads: Sequence[str]) -> None:
        super().__init__()
        self.reads = reads
        self.query = nn.Linear(hidden_size, hidden_size) if "attended" in reads else None
        self.transform = nn.Sequential(
            nn.Linear(hidden_size * len(reads), embedding_size), nn.GELU(), nn.LayerNorm(embedding_size)
        )
        self.output = nn.Linear(embedding_size, size)
        self.gate = nn.Linear(2 * hidden_size, 1) if use_copy else None
        self.shortlist = nn.Buffer(torch.arange(size))

    def forward(
        self, states: torch.Tensor, source: torch.Tensor, source_ids: torch.Tensor, source_mask: torch.Tensor
    ) -> NextPiece:
        """`states` is `(batch, steps, hidden)` and `source` is `(batch, source, hidden)`."""
        shortlist = self.shortlist.expand(len(states), -1)
        if self.query is None:
            return NextPiece(shortlist, self.generate(states), None)
        scores = (self.query(states) @ source.transpose(1, 2)).float() * source.shape[-1] ** -0.5
        attention = scores.masked_fill(source_mask[:, None] == 0, -torch.inf).softmax(-1)  # W, eq. 7
        attended = attention.to(source.dtype) @ source  # F', eq. 7
        both = torch.cat([attended, states], dim=-1)
        generated = self.generate(both if "state" in self.reads else attended)
        if self.gate is None:
            return NextPiece(shortlist, generated, attention)
        gate = self.gate(both).float()  # P_gen is its sigmoid, eq. 9
        probs = torch.cat([gate.sigmoid() * generated, (-gate).sigmoid() * attention], dim=-1)  # eq. 10
        return NextPiece(torch.cat([shortlist, source_ids], dim=-1), probs, attention)

    def generate(self, states: torch.Tensor) -> torch.Tensor:
        return self.output(self.transform(states)).float().softmax(-1)  # M, eq. 8

    @torch.no_grad()
    def set_shortlist(self, ids: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor) -> None:
        self.shortlist = nn.Buffer(ids)
        self.output.weight, self.output.bias = nn.Parameter(weight), nn.Parameter(bias)
        self.output.out_features = len(ids)


class SpanHead(nn.Module):
    """Scores each span of up to `max_length` pieces by its first piece, its last piece and its length."""

    def __init__(self, hidden_size: int, max_length: int, prior: float = RARE) -> None:
        super().__init__()
        self.prior = prior
        self.first = nn.Linear(hidden_size, SPAN_SIZE)
        self.last = nn.Linear(hidden_size, SPAN_SIZE)
        self.length = nn.Embedding(max_length, SPAN_SIZE)
        self.score = nn.Linear(SPAN_SIZE, 1)

    def forward(self, source: torch.Tensor) -> torch.Tensor:
        """Logits `(batch, source, max_length)`: entry `[b, i, n]` is the span from piece `i` to piece `i + n`."""
        max_length = self.length.num_embeddings
        last = nn.functional.pad(self.last(source), (0, 0, 0, max_length - 1)).unfold(1, max_length, 1).mT
        spans = self.first(source)[:, :, None] + last + self.length.weight.to(last.dtype)
        return self.score(spans.relu()).squeeze(-1).float() + self.prior


def binary_loss(logits: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
    """Each span has its label or not, whatever the others have."""
    return nn.functional.binary_cross_entropy_with_logits(
        logits, labels.float().clamp(min=0), weight=labels != IGNORE, reduction="sum"
    )


def answering_loss(logits: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
    """A row's candidates compete, and one is the answer."""
    log_probs = logits.masked_fill(labels == IGNORE, -torch.inf).flatten(1).log_softmax(1)
    return -log_probs[labels.flatten(1) == 1].sum()
