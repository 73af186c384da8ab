"""Running the decoder a step at a time, for several hypotheses of each row.

A row's hypotheses are not copies of the row, as in `generate()`. They stand side by side in the decoder's time axis,
and a mask lets each see only its own ancestors. So they share the source's keys and values, and no cache is reordered.

Pieces are named by their column in the row's `NextPiece`, which lists the shortlist and the source, not the vocabulary.
"""

from collections.abc import Callable, Sequence

import torch
from torch import nn
from transformers import Cache, DynamicLayer, EncoderDecoderCache, GenerationConfig

from .modeling_bert2trans import Bert2TransModel
from .modeling_encoder import SourceOutput

# The number of columns is a multiple of this, so that the search can take them in blocks.
BLOCK = 64


class GivenLayer(DynamicLayer):
    """A cache layer that starts from keys and values without copying them."""

    def __init__(self, *states: torch.Tensor) -> None:
        super().__init__()
        if states:
            self.lazy_initialization(*states)
            self.keys, self.values = states


class Step(nn.Module):
    """One step of the decoder and the copy head, with nothing but tensors in and out, so that it can be traced."""

    def __init__(self, model: Bert2TransModel) -> None:
        super().__init__()
        self.model = model

    def forward(
        self,
        words: torch.Tensor,
        positions: torch.Tensor,
        mask: torch.Tensor,
        source: torch.Tensor,
        source_ids: torch.Tensor,
        source_mask: torch.Tensor,
        *cached: torch.Tensor,
    ) -> tuple[torch.Tensor, ...]:
        """`NextPiece.probs`, then as many of `cached` as have changed.

        `cached` is empty at the first step. Later it has each layer's own keys and values, then those of the source.
        """
        count = self.model.config.decoder.num_hidden_layers
        layers = [GivenLayer(*cached[2 * index : 2 * index + 2]) for index in range(2 * count)]
        next_piece, _ = self.model.decode(
            words,
            source,
            source_ids,
            source_mask,
            attention_mask=mask,
            encoder_attention_mask=additive(source_mask[:, None] == 1, source.dtype),
            position_ids=positions,
            cache=EncoderDecoderCache(Cache(layers[:count]), Cache(layers[count:])),
            use_cache=True,
        )
        changed = layers[:count] if cached else layers
        return next_piece.probs, *(states for layer in changed for states in (layer.keys, layer.values))


def additive(visible: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    """An attention mask for every head, from `(rows, queries, keys)`."""
    return torch.where(visible[:, None], 0.0, -torch.inf).to(dtype)


class Hypotheses:
    """The unfinished hypotheses of a batch. Each row starts with one, which is empty.

    Attributes:
        rows: The place in the batch of each row that is left.
        columns: `(rows, hypotheses, length)`, what each has written.
        end: `(rows, 1)`, the column of the end piece.
    """

    def __init__(
        self,
        model: Bert2TransModel,
        step: Callable[..., Sequence[torch.Tensor]],
        source: SourceOutput,
        source_mask: torch.Tensor,
        config: GenerationConfig,
    ) -> None:
        self.model, self.step, self.config = model, step, config
        self.source, self.source_ids, self.source_mask = source["last_hidden_state"], source["source_ids"], source_mask
        self.cached: list[torch.Tensor] = []
        self.rows = list(range(len(source_mask)))

        shortlist = model.copy_head.shortlist
        copyable = self.source_ids if model.config.use_copy else self.source_ids[:, :0]
        ids = torch.cat([shortlist.expand(len(copyable), -1), copyable], dim=1)
        # The last column, which is padding and so never chosen, stands for every piece that the row cannot produce.
        self.ids = nn.functional.pad(ids, (0, BLOCK - ids.shape[1] % BLOCK), value=config.pad_token_id)
        self.listed = shortlist.new_full([model.config.decoder.vocab_size], self.ids.shape[1] - 1)
        self.listed[shortlist] = torch.arange(len(shortlist), device=shortlist.device)
        self.source_columns = self.columns_of(copyable)
        self.end = self.columns_of([config.eos_token_id])
        self.suppressed = self.columns_of(
            [piece for piece in config.suppress_tokens or [] if 0 <= piece < len(self.listed)]
        )
        self.start = self.columns_of([config.decoder_start_token_id])

        self.columns = self.ids.new_zeros(len(self.rows), 1, 0)
        self.ancestors = self.columns.bool()

    def columns_of(self, pieces: torch.Tensor | Sequence[int]) -> torch.Tensor:
        """The column that collects each piece's probability: its place in the shortlist, or its first in the source."""
        pieces = torch.as_tensor(pieces, dtype=torch.long, device=self.ids.device).expand(len(self.ids), -1)
        listed = len(self.model.copy_head.shortlist)
        found, first = (pieces[:, :, None] == self.ids[:, None, listed:]).max(-1)
        return self.listed[pieces].minimum(torch.where(found, listed + first, self.ids.shape[1]))

    @property
    def length(self) -> int:
        return self.columns.shape[-1]

    def next_probs(self) -> torch.Tensor:
        """The next piece's probabilities, `(rows, hypotheses, columns)`, with 0 for the pieces that are ruled out."""
        rows, width, length = self.columns.shape
        start = self.config.decoder_start_token_id
        newest = self.ids.gather(1, self.columns[..., -1]) if length else self.ids.new_full((rows, 1), start)
        itself = torch.eye(width, dtype=torch.bool, device=self.ids.device).expand(rows, -1, -1)
        self.ancestors = torch.cat([self.ancestors, itself], dim=-1)
        probs, *changed = self.step(
            self.model.get_input_embeddings()(newest),
            torch.full_like(newest, length),
            additive(self.ancestors, self.source.dtype),
            self.source,
            self.source_ids,
            self.source_mask,
            *self.cached,
        )
        self.cached[: len(changed)] = changed
        listed = len(self.model.copy_head.shortlist)
        merged = nn.functional.pad(probs[..., :listed], (0, self.ids.shape[1] - listed))
        merged.scatter_add_(2, self.source_columns[:, None].expand(-1, width, -1), probs[..., listed:])
        return merged.scatter_(2, self.ruled_out(), 0)

    def ruled_out(self) -> torch.Tensor:
        """The columns that `suppress_tokens`, `min_length` and `no_repeat_ngram_size` forbid each hypothesis."""
        width, size = self.columns.shape[1], self.config.no_repeat_ngram_size or 0
        always = [self.suppressed, self.end] if 1 + self.length < (self.config.min_length or 0) else [self.suppressed]
        banned = [columns[:, None].expand(-1, width, -1) for columns in always]
        written = torch.cat([self.start[:, None].expand(-1, width, -1), self.columns], dim=-1)
        if 0 < size <= written.shape[-1]:
            grams = written.unfold(-1, size, 1)
            repeats = (grams[..., :-1] == grams[..., -1:, 1:]).all(-1)
            banned.append(grams[..., -1].where(repeats, self.ids.shape[1] - 1))
        return torch.cat(banned, dim=-1)

    def select(self, indices: torch.Tensor) -> None:
        """Go on with the hypotheses at `indices`, `(rows, hypotheses)`. One may be named several times."""
        rows = torch.arange(len(indices), device=indices.device)[:, None]
        self.columns, self.ancestors = self.columns[rows, indices], self.ancestors[rows, indices]

    def extend(self, parents: torch.Tensor, columns: torch.Tensor) -> None:
        """Go on with the hypotheses at `parents`, each followed by one of `columns`."""
        self.select(parents)
        self.columns = torch.cat([self.columns, columns[..., None]], dim=-1)

    def pieces(self) -> torch.Tensor:
        """What each hypothesis has written, as ids."""
        return self.ids.gather(1, self.columns.flatten(1)).view_as(self.columns)

    def keep(self, indices: list[int]) -> None:
        """Let the other rows leave."""
        if len(indices) < len(self.rows):
            self.rows = [self.rows[index] for index in indices]
            kept = self.ids.new_tensor(indices)
            self.cached = [states.index_select(0, kept) for states in self.cached]
            for name, value in vars(self).items():
                if isinstance(value, torch.Tensor) and name != "listed":
                    setattr(self, name, value.index_select(0, kept))
