"""The `ask` pipeline: a document in, question-and-answer conversations out."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice, repeat
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from transformers import BatchFeature

from .checking import Checker
from .documents import Document, Passage, count_words
from .pipeline_base import RowPipeline
from .plain_text import text_document
from .planning import MIN_ANSWER_SCORE, Answer, Conversation, GivenConversation, default_turns, share_turns
from .processing import as_rows
from .rows import InputError, Row, check_rows
from .search import generation_settings
from .segmentation import Span, with_stop

# About this many conversations advance together, which bounds memory however much text there is.
CONVERSATIONS_AT_ONCE = 64
# Scoring every span takes much memory, and on a CPU a larger batch is no quicker.
SELECTION_BATCH_SIZE = 4
# At most this many of an answer's questions are checked.
CHECKS_PER_ANSWER = 2
# Rewarding length brings questions closer to people's, by BLEU, but garbles more of them.
LENGTH_PENALTY = 0.0
CANNOT_CHECK = "this model cannot check questions: it was trained without 'answers_questions'"

Text = str | Document


@dataclass
class Block:
    """Neighbouring passages of one document, the turns that they share, and any answers that the user gave."""

    document: int
    passages: list[Passage]
    turns: int
    given: list[list[Span]] | None = None


class Trial(NamedTuple):
    """A conversation's next answer, and the questions for it that have not been checked, best first."""

    talk: Conversation
    answer: Answer
    questions: Iterator[str]
    likelihoods: Mapping[str, float | None]


class AskPipeline(RowPipeline):
    """Turns a document into conversations: one if it is short, else one or more for each section.

    A conversation is `{"section", "passage", "turns": [{"question", "answer", "answer_start", "evidence", "score"}]}`.
    `turns` counts per document, and defaults to one for each 25 words. There are fewer if too few questions reach
    `min_score`, the checker's confidence in them. `answers` are asked for instead, if they are
    given. With `standalone`, no question leans on another. A document is plain text or what `read_document` returns,
    and a list of them gives a list of results. Other keyword arguments go to `generate()`.

    Example:
        >>> ask = nextturn.pipeline("ask")
        >>> [conversation] = ask("Ilse Brandvold opened a bakery in Tromsø in 1998.", turns=2)
    """

    TASK = "ask"

    def __call__(self, documents: Text | Iterable[Text], turns: int | None = None, **kwargs: Any) -> Any:
        if isinstance(documents, str) or not isinstance(documents, Iterable):
            return list(self.stream(documents, turns, **kwargs))
        documents = list(documents)
        results: list[list[dict[str, Any]]] = [[] for _ in documents]
        for index, conversation in self.stream_all(documents, turns, **kwargs):
            results[index].append(conversation)
        return results

    def stream(
        self, document: Text, turns: int | None = None, batch_size: int | None = None, **kwargs: Any
    ) -> Iterator[dict[str, Any]]:
        """Yield a document's conversations as they are finished."""
        return (conversation for _, conversation in self.stream_all([document], turns, batch_size, **kwargs))

    def stream_all(
        self,
        documents: Iterable[Text],
        turns: int | None = None,
        batch_size: int | None = None,
        answers: Sequence[str] | None = None,
        **kwargs: Any,
    ) -> Iterator[tuple[int, dict[str, Any]]]:
        """Yield each conversation, in order, with its document's index. Short documents advance together."""
        turns = self._forward_params.get("turns") if turns is None else turns
        if turns is not None and (type(turns) is not int or turns < 1):
            raise InputError(f"turns must be a whole number, 1 or more, not {turns!r}")
        self.check_min_score(kwargs.get("min_score", self._forward_params.get("min_score")))

        owed: Counter[int] = Counter()  # what a block cannot use passes to the document's next

        def finish(blocks: list[Block]) -> Iterator[tuple[int, dict[str, Any]]]:
            for index, conversation in self.run(blocks, batch_size, **kwargs):
                owed[index] -= len(conversation["turns"])
                yield index, conversation

        waiting: list[Block] = []
        for index, document in enumerate(documents):
            if not isinstance(document, Document):
                document = text_document(document, self.vocabulary)
            for block in split_blocks(index, document if answers is None else document.with_answers(answers), turns):
                owed[index] += block.turns
                if owed[index]:
                    waiting.append(replace(block, turns=owed[index]))
                if sum(len(block.passages) for block in waiting) >= CONVERSATIONS_AT_ONCE:
                    yield from finish(waiting)
                    waiting = []
        yield from finish(waiting)

    def check_min_score(self, min_score: Any) -> None:
        if min_score is None:
            return
        if isinstance(min_score, bool) or not isinstance(min_score, Real) or not 0 <= float(min_score) <= 1:
            raise InputError(f"min_score must be a number from 0 to 1, not {min_score!r}")
        if min_score and self.model.answer_head is None:
            raise InputError(CANNOT_CHECK)

    def check(self, rows: Row | Iterable[Row], batch_size: int | None = None) -> list[float]:
        """For each row, the probability that the question in `target` leads back to `answer`."""
        if self.model.answer_head is None:
            raise InputError(CANNOT_CHECK)
        rows = as_rows(rows)
        check_rows(rows, ["passage", "answer", "target"])
        return self.share_out(lambda share: Checker(self, batch_size)(share), rows)

    def find_answers(self, passages: Sequence[str], batch_size: int | None = None) -> list[list[Answer]]:
        """The spans of each passage that are worth asking about. They may overlap."""

        if passages and self.model.span_head is None:
            raise InputError("this model cannot choose answers: it was trained without 'max_answer_length'")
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
                spans = (with_stop(texts[number], Span(*span)) for span in chunk.spans[keep].tolist())
                answers[number] += map(Answer, spans, scores[keep].tolist())
            return answers

        return self.share_out(find, passages)

    def preprocess(self, blocks: list[Block]) -> dict[str, Any]:
        return {"blocks": blocks}

    def _forward(
        self,
        inputs: dict[str, Any],
        batch_size: int | None,
        standalone: bool = False,
        min_score: float | None = None,
        **generate_kwargs: Any,
    ) -> dict[str, Any]:
        generate_kwargs.pop("turns", None)  # the blocks have it
        if generation_settings(self.model, generate_kwargs).get("num_beams", 1) > 1:
            given = getattr(generate_kwargs.get("generation_config"), "length_penalty", None)
            generate_kwargs.setdefault("length_penalty", LENGTH_PENALTY if given is None else given)
        texts = [passage.text for block in inputs["blocks"] if block.given is None for passage in block.passages]
        found = iter(self.find_answers(texts, batch_size))
        talks: list[Conversation] = []
        for block in inputs["blocks"]:
            texts = [passage.text for passage in block.passages]
            if block.given is None:
                answers = list(islice(found, len(texts)))
                # A passage's scores add up to the number of questions that a person would be expected to ask about it.
                shares = share_turns(block.turns, [sum(answer.score for answer in spans) for spans in answers])
                talks += map(Conversation, texts, answers, shares, repeat(standalone))
            else:
                answers = [[Answer(span, 1.0) for span in spans] for spans in block.given]
                talks += map(GivenConversation, texts, answers, map(len, answers), repeat(standalone))

        def hold(talks: Sequence[Conversation]) -> Sequence[Conversation]:
            checker = None if self.model.answer_head is None else Checker(self, batch_size)
            while steps := [(talk, plan[0]) for talk in talks if (plan := talk.plan())]:
                least = min(talk.least_score(min_score) for talk, _ in steps)
                floor = checker.least_likelihood(least) if checker else -math.inf
                rows = [talk.row(answer) for talk, answer in steps]
                written = self.write_turns(rows, batch_size, floor, **generate_kwargs)
                trials = [
                    Trial(talk, answer, islice(talk.suitable(answer, own.sound()), CHECKS_PER_ANSWER), own.likelihoods)
                    for (talk, answer), own in zip(steps, written, strict=True)
                ]
                settle(trials, checker, min_score)
            return talks

        return {**inputs, "talks": self.share_out(hold, talks, **generate_kwargs)}

    def postprocess(self, outputs: dict[str, Any]) -> list[tuple[int, dict[str, Any]]]:
        places = [(block.document, section) for block in outputs["blocks"] for section, _ in block.passages]
        return [
            (document, {"section": section, "passage": talk.passage, "turns": talk.turns})
            for (document, section), talk in zip(places, outputs["talks"], strict=True)
            if talk.turns
        ]


def settle(trials: list[Trial], checker: Checker | None, min_score: float | None) -> None:
    """Give each conversation its first question that passes, or skip its answer. With no checker, all pass."""
    while trials:
        asked = []
        for trial in trials:
            if (question := next(trial.questions, None)) is None:
                trial.talk.skip(trial.answer)
            else:
                asked.append((trial, question))
        rows = [{**trial.talk.row(trial.answer), "target": question} for trial, question in asked]
        likelihoods = [trial.likelihoods[question] for trial, question in asked]
        scores = checker.score_own(rows, likelihoods) if checker else [trial.answer.score for trial, _ in asked]
        trials = []
        for (trial, question), score in zip(asked, scores, strict=True):
            if checker and score < trial.talk.least_score(min_score):
                trials.append(trial)
            else:
                trial.talk.add(trial.answer, question, score)


def split_blocks(index: int, document: Document, turns: int | None) -> Iterator[Block]:
    """A document's turns are shared out by length."""
    passages, given = document.passages, document.answers
    cuts = [slice(start, start + CONVERSATIONS_AT_ONCE) for start in range(0, len(passages), CONVERSATIONS_AT_ONCE)]
    sizes = [sum(count_words(passage.text) for passage in passages[cut]) for cut in cuts]
    for cut, share in zip(cuts, share_turns(turns or default_turns(sum(sizes)), sizes), strict=True):
        if given is None:
            yield Block(index, passages[cut], share)
        else:
            yield Block(index, passages[cut], sum(map(len, given[cut])), given[cut])
