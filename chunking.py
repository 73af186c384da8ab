"""A passage in chunks of whole sentences, with the spans in each that could be an answer."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from .pieces import Pieces
from .segmentation import Span, pack, split_sentences

Features = dict[str, np.ndarray]


class Chunk(NamedTuple):
    """Part of a passage as a span head reads it.

    Attributes:
        features: The encoder's inputs.
        spans: `(source, max_answer_length, 2)`, each span's character offsets, or -1 where it is no candidate.
        extent: The part of the passage that is read.
    """

    features: Features
    spans: np.ndarray
    extent: Span

    def overlaps(self, span: Span) -> np.ndarray:
        """Each candidate's F1 with `span`, in characters."""
        starts, ends = self.spans[..., 0], self.spans[..., 1]
        shared = (np.minimum(ends, span.end) - np.maximum(starts, span.start)).clip(min=0)
        return 2 * shared / (ends - starts + span.end - span.start)

    def answer_candidates(self) -> np.ndarray:
        """Marks what the answering head chooses from: the spans, and `[CLS]` for none of them."""
        candidates = self.spans[..., 0] >= 0
        candidates[0, 0] = True
        return candidates


def chunk_with(chunks: Iterable[Chunk], span: Span) -> Chunk | None:
    """The chunk that has the candidate most like `span`."""
    near = (chunk for chunk in chunks if chunk.extent.overlaps(span))
    return max(near, key=lambda chunk: chunk.overlaps(span).max(), default=None)


def candidate_spans(
    text: str, pieces: Pieces, limit: int, max_length: int
) -> Iterator[tuple[list[int], np.ndarray, Span]]:
    """Cut a text into chunks of whole sentences and at most `limit` pieces. Yield their ids, candidates and extents.

    A candidate is a run of whole words in one sentence. Entry `[i, n]` of the array holds the character offsets of the
    run from piece `i` to piece `i + n`, or -1 if that is no candidate.
    """
    # Counted in pieces, with overlong sentences cut.
    sentences = [
        Span(start, min(start + limit, end))
        for begin, end in map(pieces.covering, split_sentences(text))
        for start in range(begin, end, limit)
    ]
    # A sentence takes up its own pieces and the list marker before it.
    sizes = {this: this.end - previous.end for previous, this in pairwise([Span(0, 0), *sentences])}
    sentence_of = np.full(len(pieces.ids), np.nan)  # list markers are in no sentence, and NaN equals nothing
    for number, sentence in enumerate(sentences):
        sentence_of[sentence.start : sentence.end] = number
    starts, ends = np.array(pieces.starts), np.array(pieces.ends)
    begins = np.array([pieces.begins_word(index) for index in range(len(pieces.ids) + 1)])

    for low, high in pack(sentences, sizes.__getitem__, limit):
        first = np.arange(low, high)[:, None]
        reach = first + np.arange(max_length)
        last = reach.clip(max=high - 1)
        valid = (reach < high) & begins[first] & begins[last + 1] & (sentence_of[first] == sentence_of[last])
        spans = np.stack([np.where(valid, starts[first], -1), np.where(valid, ends[last], -1)], -1)
        yield pieces.ids[low:high], spans, Span(pieces.starts[low], pieces.ends[high - 1])
