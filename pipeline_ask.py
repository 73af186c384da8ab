"""The `ask` pipeline: a document in, question-and-answer conversations out."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np
from transformers import BatchFeature

from .pipeline_base import RowPipeline
from .planning import MIN_ANSWER_SCORE, Answer, Conversation, count_words, default_turns, share_turns, split_passages
from .rows import InputError, check_row
from .segmentation import Span

# About this many conversations advance together, which bounds memory however much text there is.
CONVERSATIONS_AT_ONCE = 64
# Scoring every span takes much memory, and on a CPU a larger batch is no quicker.
SELECTION_BATCH_SIZE = 4


@dataclass
class Block:
    """Neighbouring passages of one document, with their names, and the turns that they share."""

    document: int
    sections: list[str | None]
    passages: list[str]
    turns: int


class AskPipeline(RowPipeline):
    """Turns a document into conversations: one if it is short, else one for each run of paragraphs.

    A conversation is `{"section", "passage", "turns": [{"question", "answer", "answer_start", "evidence", "score"}]}`.
    `turns` counts per document, and defaults to one for each 50 words. There are fewer if the text has too little to
    ask about. A list of documents gives a list of results. Other keyword arguments go to `generate()`.

    Example:
        >>> ask = nextturn.pipeline("ask")
        >>> [conversation] = ask("Ilse Brandvold opened a bakery in Tromsø in 1998.", turns=2)
    """

    def __call__(self, documents: str | Iterable[str], turns: int | None = None, **kwargs: Any) -> Any:
        if isinstance(documents, str) or not isinstance(documents, Iterable):
            return list(self.stream(documents, turns, **kwargs))
        documents = list(documents)
        results: list[list[dict[str, Any]]] = [[] for _ in documents]
        for index, conversation in self.stream_all(documents, turns, **kwargs):
            results[index].append(conversation)
        return results

    def stream(
        self, document: str, turns: int | None = None, batch_size: int | None = None, **kwargs: Any
    ) -> Iterator[dict[str, Any]]:
        """Yield a document's conversations as they are finished."""
        return (conversation for _, conversation in self.stream_all([document], turns, batch_size, **kwargs))

    def stream_all(
        self, documents: Iterable[str], turns: int | None = None, batch_size: int | None = None, **generate_kwargs: Any
    ) -> Iterator[tuple[int, dict[str, Any]]]:
        """Yield each conversation, in order, with its document's index. Short documents advance together."""
        if self.model.span_head is None:
            raise InputError("this model cannot choose answers: it was trained without 'max_answer_length'")
        turns = self._forward_params.get("turns") if turns is None else turns
        if turns is not None and (type(turns) is not int or turns < 1):
            raise InputError(f"turns must be a whole number, 1 or more, not {turns!r}")

        owed: Counter[int] = Counter()  # what a block cannot use passes to the document's next

        def finish(blocks: list[Block]) -> Iterator[tuple[int, dict[str, Any]]]:
            for index, conversation in self.run(blocks, batch_size, **generate_kwargs):
                owed[index] -= len(conversation["turns"])
                yield index, conversation

        waiting: list[Block] = []
        for index, document in enumerate(documents):
            for block in split_blocks(index, document, turns):
                owed[index] += block.turns
                if owed[index]:
                    waiting.append(replace(block, turns=owed[index]))
                if sum(len(block.passages) for block in waiting) >= CONVERSATIONS_AT_ONCE:
                    yield from finish(waiting)
                    waiting = []
        yield from finish(waiting)

    def find_answers(self, passages: Sequence[str], batch_size: int | None = None) -> list[list[Answer]]:
        """The spans of each passage that are worth asking about. They may overlap."""

        size = SELECTION_BATCH_SIZE if batch_size is None and self.device.type == "cpu" else batch_size

        def score(batch: BatchFeature) -> np.ndarray:
            return self.model.score_spans(self.engine.encode(batch)).float().cpu().numpy()

        def find(texts: Sequence[str]) -> list[list[Answer]]:
            chunks = [(number, chunk) for number, text in enumerate(texts) for chunk in self.processor.chunks(text)]
            scored = self.map_batches(score, [chunk.features for _, chunk in chunks], size)
            answers: list[list[Answer]] = [[] for _ in texts]
            for (number, chunk), padded in zip(chunks, scored, strict=True):
                scores = padded[: len(chunk.spans)]
                keep = (chunk.spans[..., 0] >= 0) & (scores >= MIN_ANSWER_SCORE)
                answers[number] += map(Answer, map(Span._make, chunk.spans[keep].tolist()), scores[keep].tolist())
            return answers

        return self.share_out(find, passages)

    def preprocess(self, blocks: list[Block]) -> dict[str, Any]:
        return {"blocks": blocks}

    def _forward(self, inputs: dict[str, Any], batch_size: int | None, **generate_kwargs: Any) -> dict[str, Any]:
        generate_kwargs.pop("turns", None)  # the blocks have it
        found = iter(self.find_answers([text for block in inputs["blocks"] for text in block.passages], batch_size))
        talks: list[Conversation] = []
        for block in inputs["blocks"]:
            answers = list(islice(found, len(block.passages)))
            # A passage's scores add up to the number of questions that a person would be expected to ask about it.
            shares = share_turns(block.turns, [sum(answer.score for answer in spans) for spans in answers])
            talks += map(Conversation, block.passages, answers, shares)

        def hold(talks: Sequence[Conversation]) -> Sequence[Conversation]:
            while steps := [(talk, plan[0]) for talk in talks if (plan := talk.plan())]:
                written = self.write_turns([talk.row(answer) for talk, answer in steps], batch_size, **generate_kwargs)
                for (talk, answer), candidates in zip(steps, written, strict=True):
                    talk.add(answer, candidates.sound())
            return talks

        return {**inputs, "talks": self.share_out(hold, talks, **generate_kwargs)}

    def postprocess(self, outputs: dict[str, Any]) -> list[tuple[int, dict[str, Any]]]:
        places = [(block.document, section) for block in outputs["blocks"] for section in block.sections]
        return [
            (document, {"section": section, "passage": talk.passage, "turns": talk.turns})
            for (document, section), talk in zip(places, outputs["talks"], strict=True)
            if talk.turns
        ]


def split_blocks(index: int, document: str, turns: int | None) -> Iterator[Block]:
    """Check a document and cut it up. Its turns are shared out by length."""
    if not isinstance(document, str) or not document.strip():
        raise InputError("a document must be its text, as a string that is not empty")
    check_row({"passage": document})
    spans = split_passages(document)
    sections: list[str | None] = name_sections(document, spans) if len(spans) > 1 else [None]
    passages = [span.of(document) for span in spans]
    cuts = [slice(start, start + CONVERSATIONS_AT_ONCE) for start in range(0, len(spans), CONVERSATIONS_AT_ONCE)]
    sizes = [sum(map(count_words, passages[cut])) for cut in cuts]
    for cut, share in zip(cuts, share_turns(turns or default_turns(document), sizes), strict=True):
        yield Block(index, sections[cut], passages[cut], share)


def name_sections(document: str, spans: Sequence[Span]) -> list[str | None]:
    """Name each passage by the lines that it covers."""
    names: list[str | None] = []
    line, offset = 1, 0
    for span in spans:
        first = line + document.count("\n", offset, span.start)
        line, offset = first + document.count("\n", *span), span.end
        names.append(f"lines {first}-{line}" if line > first else f"line {first}")
    return names
