"""Rows to tensors and ids to text, for training and inference alike."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from transformers import BatchFeature, PreTrainedTokenizerBase, ProcessorMixin

from .casing import Prose, taught_forms, usual_forms
from .chunking import Chunk, Features, candidate_spans
from .configuration import Bert2TransConfig
from .locating import Match, conversation_position, locate_answer
from .modeling_heads import IGNORE
from .pieces import Pieces, join_pieces, split_pieces
from .rows import Row, check_row
from .segmentation import FUNCTION_WORDS, NUMBER, Span, fold, is_well_formed
from .sharing import Shared, remote_name
from .spelling import Speller

NO_ROLE, SPAN_ROLE, ANSWER_ROLE, NEWEST_TURN_ROLE = range(4)
MAX_TURN_LENGTH = 128
# The span heads read whole sentences, in chunks about as long as an input for a question.
CHUNK_LENGTH = 112
# A question is answered with this many turns before it.
ANSWERING_TURNS = 4
# How far around the window, in characters, the passage is consulted on whether a word is a name.
SPELLING_REACH = 1500


class Source(NamedTuple):
    """One row as the encoder reads it.

    Attributes:
        features: The encoder's inputs.
        boundaries: Labels for eq. 3.
        window: The part of the passage that is read.
        match: The answer's place in the passage.
    """

    features: Features
    boundaries: np.ndarray
    window: Span
    match: Match | None


class NextTurnProcessor(Shared, ProcessorMixin):
    """Lays a row out as `[CLS] passage [SEP] history answer [SEP]`, and spells generated ids as the row does.

    The settings are those of `Bert2TransConfig`; `from_config` copies them. `casing` holds, separated by spaces, the
    form that vocabulary words usually have inside a sentence, which an uncased tokenizer loses.

    Example:
        >>> inputs = processor(rows)
        >>> processor.batch_decode(model.generate(**inputs), rows)
    """

    SETTINGS = ("history_mode", "history_turns", "answer_window", "max_source_length", "max_answer_length")

    def __init__(
        self,
        tokenizer: PreTrainedTokenizerBase,
        history_mode: str = "detect",
        history_turns: int = 6,
        answer_window: Sequence[int] | None = None,
        max_source_length: int = 512,
        max_answer_length: int | None = None,
        casing: str = "",
        **kwargs: Any,
    ) -> None:
        super().__init__(tokenizer, **kwargs)
        self.history_mode = history_mode
        self.history_turns = history_turns
        self.answer_window = answer_window
        self.max_source_length = max_source_length
        self.max_answer_length = max_answer_length
        self.casing = casing
        self.auto_map = {"AutoProcessor": remote_name(NextTurnProcessor)}

    @classmethod
    def from_config(cls, config: Bert2TransConfig, tokenizer: PreTrainedTokenizerBase, casing: str = "") -> Self:
        ids = (tokenizer.cls_token_id, tokenizer.sep_token_id, tokenizer.pad_token_id)
        if ids != (config.decoder_start_token_id, config.eos_token_id, config.pad_token_id):
            raise ValueError(f"for this tokenizer, set decoder_start_token_id, eos_token_id and pad_token_id to {ids}")
        return cls(tokenizer, casing=casing, **{name: getattr(config, name) for name in cls.SETTINGS})

    @property
    def model_input_names(self) -> list[str]:
        return ["input_ids", "attention_mask", "token_type_ids", *(["role_ids"] * (self.history_mode == "roles"))]

    def __call__(self, rows: Row | Iterable[Row], return_tensors: str = "pt") -> BatchFeature:
        """Padded tensors for one row or several. Rows with a `target` get labels."""
        if return_tensors != "pt":
            raise ValueError('return_tensors must be "pt"')
        rows = as_rows(rows)
        for row in rows:
            check_row(row)
        return self.collate([self.encode(row) for row in rows])

    def pieces(self, text: str) -> Pieces:
        return split_pieces(self.tokenizer, text)

    def encode(self, row: Row) -> Features:
        """A checked row's unpadded inputs, and its labels if it has a `target`."""
        source = self.read(row)
        features = dict(source.features)
        if row.get("target") is not None:
            # An overlong target loses its end piece too, or the model would learn to stop in mid-sentence.
            target = [*self.pieces(row["target"]).ids, self.tokenizer.sep_token_id]
            features["labels"] = np.array(target[:MAX_TURN_LENGTH], dtype=np.int32)
            if self.history_mode == "detect":
                features["boundary_labels"] = source.boundaries
        return features

    def read(self, row: Row) -> Source:
        """Find a checked row's answer, and choose what the encoder sees."""
        text, history, answer = row.get("passage") or "", row.get("history") or [], row.get("answer")
        dialogue, dialogue_roles, boundaries = self.lay_out_dialogue(history, answer, self.max_source_length // 2)

        passage, room = self.pieces(text), self.max_source_length - len(dialogue) - 3
        match = None if answer is None else locate_answer(text, answer, history, row.get("answer_start"))
        if answer is None:
            first, last, low, high = 0, 0, 0, min(room, len(passage.ids))
        else:
            focus = match.span if match else Span(*[conversation_position(text, history)] * 2)
            first, last = passage.covering(focus)
            last = min(last, first + room)
            low, high = self.choose_window(passage, first, last, room)
        passage_roles = [SPAN_ROLE if first <= index < last else NO_ROLE for index in range(low, high)]

        return Source(
            self.assemble(passage.ids[low:high], passage_roles, dialogue, dialogue_roles),
            np.array([IGNORE] * (high - low + 2) + boundaries + [IGNORE], dtype=np.int8),
            Span(passage.starts[low], passage.ends[high - 1]) if high > low else Span(0, 0),
            match,
        )

    def lay_out_dialogue(
        self, history: Sequence[str], answer: str | None, limit: int
    ) -> tuple[list[int], list[int], list[int]]:
        """Ids, roles and boundary labels of the newest turns and the answer, in at most `limit` pieces."""
        newest_first = list(enumerate(self.newest_turns(history), NEWEST_TURN_ROLE))
        ids: list[int] = []
        roles: list[int] = []
        boundaries: list[int] = []
        for role, turn in newest_first if answer is None else [(ANSWER_ROLE, answer), *newest_first]:
            separator = [self.tokenizer.sep_token_id] if ids and self.history_mode == "sep" else []
            room = limit - len(ids) - len(separator)
            if pieces := self.pieces(turn).ids[: max(0, min(room, MAX_TURN_LENGTH))]:
                pieces += separator
                ids[:0] = pieces
                roles[:0] = [role] * len(pieces)
                boundaries[:0] = [1] + [0] * (len(pieces) - 1)
        return ids, roles, boundaries

    def choose_window(self, passage: Pieces, first: int, last: int, room: int) -> tuple[int, int]:
        """The pieces to keep around `first:last`: whole words, `room` at most."""
        before, after = self.answer_window or (room, room)
        before, after = min(before, first), min(after, len(passage.ids) - last)
        spare = room - (last - first)
        # Where both sides cannot fit, what leads up to the answer gets two thirds.
        before = min(before, max(spare - after, 2 * spare // 3))
        low, high = first - before, last + min(after, spare - before)
        while low < first and not passage.begins_word(low):
            low += 1
        while high > last and not passage.begins_word(high):
            high -= 1
        return low, high

    def assemble(
        self, passage: list[int], passage_roles: list[int], dialogue: list[int], dialogue_roles: list[int]
    ) -> Features:
        start, end = self.tokenizer.cls_token_id, self.tokenizer.sep_token_id
        ids = [start, *passage, end, *dialogue, end]
        features = {
            "input_ids": ids,
            "attention_mask": [1] * len(ids),
            "token_type_ids": [0] * (len(passage) + 2) + [1] * (len(dialogue) + 1),
            "role_ids": [NO_ROLE, *passage_roles, NO_ROLE, *dialogue_roles, NO_ROLE],
        }
        return {name: np.array(features[name], dtype=np.int32) for name in self.model_input_names}

    def chunks(self, text: str) -> Iterator[Chunk]:
        """Cut a passage for the span heads. The cuts depend on nothing but the text, so they give no answer away."""
        if self.max_answer_length is None:
            raise ValueError("answer selection needs `max_answer_length`")
        limit = min(CHUNK_LENGTH, 2 * (self.max_source_length - 3) // 3)
        for ids, spans, extent in candidate_spans(text, self.pieces(text), limit, self.max_answer_length):
            features = self.assemble(ids, [NO_ROLE] * len(ids), [], [])
            yield Chunk(features, np.pad(spans, [(1, 2), (0, 0), (0, 0)], constant_values=-1), extent)

    def pose(self, chunk: Chunk, history: Sequence[str], question: str) -> Chunk:
        """A chunk with a question for the answering head, which stands where the answer does when one is written.

        A piece of the chunk that a turn has too gets that turn's role, so the encoder need not learn to match them.
        """
        passage = chunk.features["input_ids"][1:-2].tolist()
        room = self.max_source_length - len(passage) - 3
        dialogue, roles, _ = self.lay_out_dialogue(history[-ANSWERING_TURNS:], question, room)
        role_of = {piece: role for piece, role in zip(dialogue, roles, strict=True) if piece not in self.commonplace}
        features = self.assemble(passage, [role_of.get(piece, NO_ROLE) for piece in passage], dialogue, roles)
        spans = np.pad(chunk.spans, [(0, len(dialogue)), (0, 0), (0, 0)], constant_values=-1)
        return Chunk(features, spans, chunk.extent)

    def collate(self, batch: Sequence[Features], pad_to_multiple_of: int = 1) -> BatchFeature:
        """Pad examples into tensors. Labels that only some examples have are ignored for the others."""

        def padded(name: str, limit: int) -> int:
            longest = max(len(features.get(name, ())) for features in batch)
            return max(longest, min(longest + -longest % pad_to_multiple_of, limit))

        widths = {"input_ids": padded("input_ids", self.max_source_length), "labels": padded("labels", MAX_TURN_LENGTH)}
        tensors = {}
        for name, like in {name: values for features in batch for name, values in features.items()}.items():
            padding = IGNORE if name.endswith("labels") else self.tokenizer.pad_token_id if name == "input_ids" else 0
            array = np.full((len(batch), widths.get(name, widths["input_ids"]), *like.shape[1:]), padding, np.int64)
            for row, features in zip(array, batch, strict=True):
                if name in features:
                    row[: len(features[name])] = features[name]
            tensors[name] = torch.from_numpy(array)
        return BatchFeature(tensors)

    def learn_casing(self, rows: Sequence[Row]) -> None:
        """Add the usual forms of the rows' words to `casing`.

        Other words than the vocabulary's may be private, so they join only if the model is taught to write them.
        """
        vocabulary = self.tokenizer.get_vocab()
        texts = dict.fromkeys(row.get("passage") or row["target"] for row in rows)
        usual = usual_forms(word for text in texts for word in Prose(text).words())
        taught = taught_forms(
            (" ".join([row.get("passage") or "", *self.turns_read(row)]), row["target"]) for row in rows
        )
        learnt = {key: form for key, form in usual.items() if key in vocabulary}
        learnt |= {key: form for key, form in taught.items() if key not in vocabulary}
        self.casing = " ".join(sorted((learnt | read_casing(self.casing)).values()))

    def decode(self, ids: Sequence[int] | torch.Tensor, row: Row | None = None, **kwargs: Any) -> str:
        """The text of generated ids or labels. Give the row that they answer, so that its words keep their spelling."""
        if row:
            check_row(row)
        return next(self.spell([ids], row or {}, self.read(row).window if row else Span(0, 0)))

    def batch_decode(self, sequences: Any, rows: Row | Iterable[Row] | None = None, **kwargs: Any) -> list[str]:
        """`decode` for each sequence. With `num_return_sequences`, each row serves its own run of sequences."""
        rows = as_rows(rows or {})
        each, extra = divmod(len(sequences), len(rows))
        if extra:
            raise ValueError(f"{len(sequences)} sequences cannot come from {len(rows)} rows")
        return [self.decode(ids, rows[index // each]) for index, ids in enumerate(sequences)]

    def spell(self, sequences: Iterable[Any], row: Row, window: Span) -> Iterator[str]:
        """The text of several outputs for one row, of whose passage the model read `window`."""
        passage = row.get("passage") or ""
        turns = self.turns_read(row)
        nearby = Span(max(0, window.start - SPELLING_REACH), window.end + SPELLING_REACH)
        speller = Speller(passage, window, nearby, turns, read_casing(self.casing))
        is_question = row.get("answer") is not None
        is_cased = self.pieces("A").ids != self.pieces("a").ids
        silent = self.unspoken - {self.tokenizer.unk_token_id}
        for ids in sequences:
            spoken = [piece for piece in map(int, ids) if piece not in silent]
            yield speller.write(
                join_pieces(self.tokenizer, spoken, [window.of(passage), *turns]), is_question, is_cased
            )

    def is_sound(self, text: str, row: Row, window: Span) -> bool:
        """Whether a text is well formed, with no half-copied word: a new one with pieces of a word in the input.

        A reply about a passage must not make up a number either.
        """
        sources = [window.of(row.get("passage") or ""), *self.turns_read(row)]
        is_reply = row.get("passage") and row.get("answer") is None
        if is_reply and not set(NUMBER.findall(text)).issubset(NUMBER.findall(" ".join(sources))):
            return False
        if words := self.pieces(text).long_words():
            known = {word for source in sources for word in self.pieces(source).long_words()}
            parts = {piece for word in known for piece in word}
            if not all(word in known or parts.isdisjoint(word) for word in words):
                return False
        return is_well_formed(text)

    def newest_turns(self, history: Sequence[str]) -> Sequence[str]:
        return history[::-1][: self.history_turns]

    def turns_read(self, row: Row) -> list[str]:
        return [row.get("answer") or "", *self.newest_turns(row.get("history") or [])]

    @cached_property
    def commonplace(self) -> frozenset[int]:
        return frozenset(self.pieces(" ".join(["", *sorted(FUNCTION_WORDS), *"?.,'\"-"])).ids)

    @cached_property
    def unspoken(self) -> frozenset[int]:
        return frozenset([IGNORE, *self.tokenizer.all_special_ids])


@lru_cache(maxsize=4)
def read_casing(casing: str) -> dict[str, str]:
    return {fold(form): form for form in casing.split()}


def as_rows(rows: Row | Iterable[Row]) -> list[Row]:
    return [rows] if isinstance(rows, Mapping | str) else list(rows)
