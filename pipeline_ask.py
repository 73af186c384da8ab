"""The `ask` pipeline: a document in, question-and-answer conversations out."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from transformers import BatchFeature

from .pipeline_turn import RowPipeline
from .planning import MIN_ANSWER_SCORE, Answer, Conversation, count_words, default_turns, share_turns, split_passages
from .rows import InputError, check_row
from .segmentation import Span

# This many conversations advance together, which bounds memory however long the document is.
CONVERSATIONS_AT_ONCE = 32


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
        return [list(self.stream(document, turns, **kwargs)) for document in documents]

    def stream(
        self, document: str, turns: int | None = None, batch_size: int | None = None, **generate_kwargs: Any
    ) -> Iterator[dict[str, Any]]:
        """Yield a document's conversations as they are finished."""
        if self.model.span_head is None:
            raise InputError("this model cannot choose answers: it was trained without 'max_answer_length'")
        if not isinstance(document, str) or not document.strip():
            raise InputError("a document must be its text, as a string that is not empty")
        check_row({"passage": document})
        if turns is None:
            turns = self._forward_params.get("turns", default_turns(document))
        if type(turns) is not int or turns < 1:
            raise InputError(f"turns must be a whole number, 1 or more, not {turns!r}")

        spans = split_passages(document)
        sections = name_sections(document, spans) if len(spans) > 1 else [None]
        parts: list[dict[str, Any]] = [
            {"section": name, "passage": span.of(document)} for name, span in zip(sections, spans, strict=True)
        ]
        groups = [parts[start : start + CONVERSATIONS_AT_ONCE] for start in range(0, len(parts), CONVERSATIONS_AT_ONCE)]
        sizes = [sum(count_words(part["passage"]) for part in group) for group in groups]
        owed = 0
        for group, share in zip(groups, share_turns(turns, sizes), strict=True):
            owed += share
            for conversation in self.run(group, batch_size, **generate_kwargs, turns=owed) if owed else []:
                owed -= len(conversation["turns"])
                yield conversation

    def find_answers(self, passages: Sequence[str], batch_size: int | None = None) -> list[list[Answer]]:
        """The spans of each passage that are worth asking about. They may overlap."""

        def score(batch: BatchFeature) -> np.ndarray:
            return self.model.score_spans(**batch).cpu().numpy()

        chunks = [(number, chunk) for number, text in enumerate(passages) for chunk in self.processor.chunks(text)]
        scored = self.map_batches(score, [chunk.features for _, chunk in chunks], batch_size)
        answers: list[list[Answer]] = [[] for _ in passages]
        for (number, chunk), padded in zip(chunks, scored, strict=True):
            scores = padded[: len(chunk.spans)]
            keep = (chunk.spans[..., 0] >= 0) & (scores >= MIN_ANSWER_SCORE)
            answers[number] += map(Answer, map(Span._make, chunk.spans[keep].tolist()), scores[keep].tolist())
        return answers

    def preprocess(self, parts: list[dict[str, Any]]) -> dict[str, Any]:
        return {"parts": parts}

    def _forward(
        self, inputs: dict[str, Any], batch_size: int | None, turns: int, **generate_kwargs: Any
    ) -> dict[str, Any]:
        passages = [part["passage"] for part in inputs["parts"]]
        answers = self.find_answers(passages, batch_size)
        # A passage's scores add up to the number of questions that a person would be expected to ask about it.
        shares = share_turns(turns, [sum(answer.score for answer in found) for found in answers])
        talks = list(map(Conversation, passages, answers, shares))
        while steps := [(talk, plan[0]) for talk in talks if (plan := talk.plan())]:
            written = self.write_turns([talk.row(answer) for talk, answer in steps], batch_size, **generate_kwargs)
            for (talk, answer), turn in zip(steps, written, strict=True):
                talk.add(answer, turn.sound)
        return {**inputs, "turns": [talk.turns for talk in talks]}

    def postprocess(self, outputs: dict[str, Any]) -> list[dict[str, Any]]:
        return [
            {"section": part["section"], "passage": part["passage"], "turns": turns}
            for part, turns in zip(outputs["parts"], outputs["turns"], strict=True)
            if turns
        ]


def name_sections(document: str, spans: Sequence[Span]) -> list[str | None]:
    """Name each passage by the lines that it covers."""
    names: list[str | None] = []
    line, offset = 1, 0
    for span in spans:
        first = line + document.count("\n", offset, span.start)
        line, offset = first + document.count("\n", *span), span.end
        names.append(f"lines {first}-{line}" if line > first else f"line {first}")
    return names
