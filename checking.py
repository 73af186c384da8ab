"""The checker: whether a question leads the answering head back to its answer, and whether it is fit to use."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import cache

import numpy as np
import torch
from transformers import BatchFeature

from .chunking import Chunk, chunk_with
from .locating import locate_answer
from .pipeline_base import RowPipeline
from .rows import Row
from .segmentation import Span, word_f1

# A span with this word F1 is the same answer, cut a little differently.
SAME_ANSWER_F1 = 0.5
# Spans less likely than this are not compared with the answer.
NEGLIGIBLE = 0.002
# The log-odds that a generated question is fit, from the reviewing head's logit and the question's log-probability.
# They are a logistic regression on the validation split of `coqa-reviews`, where the logit is seldom higher than this.
REVIEW_WEIGHT, LIKELIHOOD_WEIGHT, BIAS, BEST_REVIEW = 0.75, 0.5, 1.2, 1.5
# With this root of that probability, a sure answer reaches the default score if its question is probably fit.
FITNESS_POWER = 0.25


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


def fitness(review: float, likelihood: float) -> float:
    """The factor by which doubt about a question lowers its score."""
    odds = math.exp(REVIEW_WEIGHT * min(review, BEST_REVIEW) + LIKELIHOOD_WEIGHT * likelihood + BIAS)
    return (odds / (1 + odds)) ** FITNESS_POWER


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

    def read(self, rows: Sequence[Row]) -> list[tuple[float, float]]:
        """For each row, the probability that `target` is answered with `answer`, and any reviewing head's logit."""
        model = self.pipeline.model

        def heads(batch: BatchFeature) -> Iterable[tuple[torch.Tensor, torch.Tensor]]:
            source = self.pipeline.engine.encode(batch)
            answers = model.score_answers(source).cpu()
            reviews = torch.zeros_like(answers) if model.review_head is None else model.review_head(source[0]).cpu()
            return zip(answers, reviews, strict=True)

        posed = [(number, *found) for number, row in enumerate(rows) if (found := self.pose(row))]
        scored = self.pipeline.map_batches(heads, [chunk.features for _, chunk, _ in posed], self.batch_size)
        results = [(0.0, 0.0)] * len(rows)
        for (number, chunk, answer), (answers, reviews) in zip(posed, scored, strict=True):
            review = reviews.flatten()[chunk.overlaps(answer).argmax()].item()
            results[number] = confidence(rows[number]["passage"], chunk, answer, answers), review
        return results

    def __call__(self, rows: Sequence[Row]) -> list[float]:
        """The scores of anyone's questions. What the model would not have written itself may be as good."""
        return [sure for sure, _ in self.read(rows)]

    def least_likelihood(self, min_score: float) -> float:
        """The log-probability below which no review lifts a question to `min_score`."""
        if self.pipeline.model.review_head is None:
            return -math.inf
        log_odds = torch.tensor(min_score ** (1 / FITNESS_POWER), dtype=torch.float64).logit().item()
        return (log_odds - BIAS - REVIEW_WEIGHT * BEST_REVIEW) / LIKELIHOOD_WEIGHT

    def score_own(self, rows: Sequence[Row], likelihoods: Sequence[float | None]) -> list[float]:
        """The scores of the model's own questions, given their log-probabilities where the search has told them."""
        pipeline = self.pipeline
        if pipeline.model.review_head is None:
            return self(rows)
        known = [each for each in likelihoods if each is not None]
        if len(known) < len(rows):
            examples = list(map(pipeline.processor.encode, rows))
            known = list(map(sum, pipeline.map_batches(pipeline.target_log_probs, examples, self.batch_size)))
        return [sure * fitness(review, each) for (sure, review), each in zip(self.read(rows), known, strict=True)]
