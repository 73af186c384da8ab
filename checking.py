"""The checker: whether a question leads the answering head back to its answer."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import cache

import numpy as np
import torch

from .chunking import Chunk, chunk_with
from .locating import locate_answer
from .pipeline_base import RowPipeline
from .rows import Row
from .segmentation import Span, word_f1

# A span with this word F1 is the same answer, cut a little differently.
SAME_ANSWER_F1 = 0.5
# Spans less likely than this are not compared with the answer.
NEGLIGIBLE = 0.002


def candidate_logits(chunk: Chunk, logits: torch.Tensor) -> tuple[torch.Tensor, np.ndarray]:
    """The head's logits for no answer and then for each of a chunk's spans, and those spans."""
    candidates = chunk.answer_candidates()
    return logits[: len(candidates)][candidates], chunk.spans[candidates][1:]


def readings(chunk: Chunk, logits: torch.Tensor) -> Iterable[tuple[Span, float]]:
    """The likely answers to a chunk's question, each with its probability. What is left is that of no answer."""
    found, spans = candidate_logits(chunk, logits)
    probabilities = found.softmax(0).numpy()[1:]
    likely = np.flatnonzero(probabilities > NEGLIGIBLE)
    return zip(map(Span._make, spans[likely].tolist()), probabilities[likely].tolist(), strict=True)


def confidence(passage: str, chunk: Chunk, answer: Span, logits: torch.Tensor) -> float:
    """The probability of the spans that say what `answer` does. If it is too long to be one, its parts do."""
    is_candidate = chunk.overlaps(answer).max() == 1

    def is_same(span: Span) -> bool:
        is_part = answer.start <= span.start and span.end <= answer.end
        if span == answer or (is_part and not is_candidate):
            return True
        return word_f1(span.of(passage), answer.of(passage)) >= SAME_ANSWER_F1

    return min(1.0, math.fsum(probability for span, probability in readings(chunk, logits) if is_same(span)))


class Checker:
    """Scores questions in a pipeline's engine. It keeps the chunks of the passages that it has seen."""

    def __init__(self, pipeline: RowPipeline, batch_size: int | None) -> None:
        self.pipeline, self.batch_size = pipeline, batch_size
        self.chunks: Callable[[str], list[Chunk]] = cache(lambda passage: list(pipeline.processor.chunks(passage)))

    def pose(self, row: Row) -> tuple[Chunk, Span] | None:
        """The question with its answer's chunk, and the answer's place, if the passage has it."""
        passage, history = row["passage"], row.get("history") or []
        match = locate_answer(passage, row["answer"], history, row.get("answer_start"))
        if match and match.f1 == 1 and (chunk := chunk_with(self.chunks(passage), match.span)):
            return self.pipeline.processor.pose(chunk, history, row["target"]), match.span
        return None

    def __call__(self, rows: Sequence[Row]) -> list[float]:
        """For each row, the probability that the question in `target` is answered with `answer`."""
        posed = [(number, *found) for number, row in enumerate(rows) if (found := self.pose(row))]
        features = [chunk.features for _, chunk, _ in posed]
        scored = self.pipeline.map_batches(self.pipeline.answer_logits, features, self.batch_size)
        scores = [0.0] * len(rows)
        for (number, chunk, answer), logits in zip(posed, scored, strict=True):
            scores[number] = confidence(rows[number]["passage"], chunk, answer, logits)
        return scores
