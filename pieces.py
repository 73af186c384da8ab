"""Text as the tokenizer's word pieces, each tied to its characters."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

from transformers import PreTrainedTokenizerBase

from .segmentation import PLAIN_PUNCTUATION, Span


class Pieces(NamedTuple):
    """A text's piece ids, where each starts and ends in the text, and the word that each belongs to."""

    ids: list[int]
    starts: list[int]
    ends: list[int]
    words: list[int]

    def covering(self, span: Span) -> tuple[int, int]:
        """The first piece in `span` and the one after its last."""
        first = bisect_right(self.ends, span.start)
        return first, max(first, bisect_left(self.starts, span.end))

    def begins_word(self, index: int) -> bool:
        return index in (0, len(self.ids)) or self.words[index] != self.words[index - 1]

    def long_words(self) -> list[tuple[int, ...]]:
        """The ids of each word that has several pieces."""
        if len(set(self.words)) == len(self.words):
            return []
        groups = groupby(zip(self.words, self.ids, strict=True), key=lambda pair: pair[0])
        return [word for _, group in groups if len(word := tuple(piece for _, piece in group)) > 1]


@lru_cache(maxsize=512)  # the rows of one conversation share a passage and most turns
def split_pieces(tokenizer: PreTrainedTokenizerBase, text: str) -> Pieces:
    encoded = tokenizer(
        text.translate(PLAIN_PUNCTUATION),
        add_special_tokens=False,
        split_special_tokens=True,  # a "[SEP]" that the user wrote is ordinary text
        return_offsets_mapping=True,
        verbose=False,
    )
    offsets = encoded["offset_mapping"]
    return Pieces(
        encoded["input_ids"], [start for start, _ in offsets], [end for _, end in offsets], encoded.word_ids()
    )


def join_pieces(tokenizer: PreTrainedTokenizerBase, ids: Sequence[int], sources: Sequence[str]) -> str:
    """The tokenizer's text for `ids`, with each unknown piece replaced by the characters it was copied from."""
    unknown = tokenizer.unk_token_id
    text = tokenizer.decode(ids, clean_up_tokenization_spaces=False).removeprefix("##")
    originals = [
        (pieces.ids[index - 1 : index], source[pieces.starts[index] : pieces.ends[index]])
        for source in (sources if unknown in ids else [])
        for pieces in [split_pieces(tokenizer, source)]
        for index, piece in enumerate(pieces.ids)
        if piece == unknown
    ]
    for index in (index for index, piece in enumerate(ids) if piece == unknown):
        # The first unused one that follows the same piece, else the first unused one.
        original = min(originals, key=lambda found: found[0] != ids[index - 1 : index], default=([], ""))
        if len(originals) > 1:
            originals.remove(original)
        text = text.replace(tokenizer.unk_token, original[1], 1)
    return text
