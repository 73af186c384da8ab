"""The examples of each task that rows teach: writing a turn, selecting answers, answering and reviewing questions."""

import random
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from ..chunking import Chunk, Features, chunk_with
from ..configuration import Bert2TransConfig
from ..locating import asked_spans
from ..modeling_heads import IGNORE
from ..processing import NextTurnProcessor
from ..rows import InputError, Row
from ..segmentation import Span

TASKS = ("generation", "selection", "answering")
# This share of the questions is also put to a chunk that lacks the answer.
UNANSWERED_SHARE = 0.25
NO_TARGET = {"labels": np.array([IGNORE], dtype=np.int32)}

Asked = Mapping[str, Sequence[tuple[Row, Span]]]


def selection_examples(processor: NextTurnProcessor, asked: Asked) -> Iterator[Features]:
    for passage, questions in asked.items():
        answers = np.array([span for _, span in questions])
        for features, spans, _ in processor.chunks(passage):
            is_asked = (spans[:, :, None] == answers).all(-1).any(-1)
            labels = np.where(spans[..., 0] < 0, IGNORE, is_asked).astype(np.int8)
            yield {**features, **NO_TARGET, "span_labels": labels}


def answering_example(processor: NextTurnProcessor, chunk: Chunk, row: Row, answer: Span | None) -> Features:
    """An answer that is too long to be a candidate is taught as the candidate that is most like it."""
    posed = processor.pose(chunk, row.get("history") or [], row["target"])
    labels = np.where(posed.answer_candidates(), 0, IGNORE).astype(np.int8)
    labels.flat[posed.overlaps(answer).argmax() if answer else 0] = 1
    return {**posed.features, **NO_TARGET, "answer_labels": labels}


def answering_examples(processor: NextTurnProcessor, asked: Asked) -> Iterator[Features]:
    """The chunk without the answer is from the question's own passage or, for an opening question, the one before."""
    draw = random.Random(0)
    before: list[Chunk] = []
    for passage, questions in asked.items():
        chunks = list(processor.chunks(passage))
        for row, span in questions:
            if row.get("target") and (chunk := chunk_with(chunks, span)):
                yield answering_example(processor, chunk, row, span)
                others = [each for each in chunks if not each.extent.overlaps(span)] if row.get("history") else before
                if others and draw.random() < UNANSWERED_SHARE:
                    yield answering_example(processor, draw.choice(others), row, None)
        before = chunks


def reviewing_examples(processor: NextTurnProcessor, rows: Sequence[Row]) -> Iterator[Features]:
    """A fit question also teaches writing and answering."""
    for passage, questions in asked_spans(rows).items():
        chunks = list(processor.chunks(passage))
        for row, span in questions:
            if chunk := chunk_with(chunks, span):
                example = answering_example(processor, chunk, row, span)
                example["review_labels"] = np.where(example["answer_labels"] == 1, np.int8(row["is_fit"]), IGNORE)
                if row["is_fit"]:
                    yield processor.encode(row)
                else:
                    del example["answer_labels"]
                yield example


def task_examples(
    processor: NextTurnProcessor, rows: Sequence[Row], config: Bert2TransConfig
) -> dict[str, list[Features]]:
    """The examples that checked rows give for each of `TASKS`, and for reviewing."""
    reviewed = [row for row in rows if row.get("is_fit") is not None]
    rows = [row for row in rows if row.get("is_fit") is None]
    if reviewed and not (config.answers_questions and config.reviews_questions):
        raise InputError("rows that have 'is_fit' need a model with 'answers_questions' and 'reviews_questions'")
    if not all(isinstance(row["is_fit"], bool) and row.get("passage") and row.get("answer") for row in reviewed):
        raise InputError("'is_fit' must be JSON's true or false, in a row with a 'passage' and an 'answer'")
    asked = asked_spans(rows) if processor.max_answer_length else {}
    return {
        "generation": [processor.encode(row) for row in rows],
        "selection": list(selection_examples(processor, asked)),
        "answering": list(answering_examples(processor, asked)) if config.answers_questions else [],
        "reviewing": list(reviewing_examples(processor, reviewed)),
    }


def mix_tasks(examples: Mapping[str, Sequence[Features]], shares: Sequence[float], seed: int) -> list[Features]:
    """A share of each task's examples, drawn at random and kept in order, and all those of reviewing."""
    draw = random.Random(seed)
    drawn = (
        each for task, share in zip(TASKS, shares, strict=True) for each in examples[task] if draw.random() < share
    )
    return [*drawn, *examples["reviewing"]]


def rank_target_pieces(examples: Iterable[Features], processor: NextTurnProcessor) -> list[int]:
    """The targets' pieces: first those that most often cannot be copied, then the commonest."""
    uncopyable: Counter[int] = Counter()
    total: Counter[int] = Counter()
    for example in examples:
        pieces = set(example["labels"].tolist()) - processor.unspoken
        total.update(pieces)
        uncopyable.update(pieces.difference(example["input_ids"].tolist()))
    ranked = sorted(total, key=lambda piece: (-uncopyable[piece], -total[piece], piece))
    return [processor.tokenizer.sep_token_id, *ranked]
