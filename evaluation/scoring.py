"""Scoring a model on rows."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from transformers import BatchFeature

from ..modeling_heads import IGNORE
from ..pipeline_turn import NextTurnPipeline
from ..rows import Row
from .metrics import Perplexity, ratio, score_texts


def map_rows(writer: NextTurnPipeline, step: Callable, rows: Sequence[Row], batch_size: int | None) -> list[Any]:
    return writer.share_out(
        lambda part: writer.map_batches(step, list(map(writer.processor.encode, part)), batch_size), rows
    )


def target_log_probs(writer: NextTurnPipeline, rows: Sequence[Row], batch_size: int | None) -> list[list[float]]:
    return map_rows(writer, writer.target_log_probs, rows, batch_size)


def boundary_counts(writer: NextTurnPipeline, rows: Sequence[Row], batch_size: int | None) -> list[tuple[int, int]]:
    """For each row, the two parts of the boundary head's F1: twice those found, and the predicted and true ones."""

    def step(batch: BatchFeature) -> Iterator[tuple[int, int]]:
        logits = writer.model.boundary_head(writer.engine.encode(batch).last_hidden_state)
        predicted, true = (logits.argmax(-1) == 1) & (batch.boundary_labels != IGNORE), batch.boundary_labels == 1
        return zip((2 * (predicted & true).sum(1)).tolist(), (predicted.sum(1) + true.sum(1)).tolist(), strict=True)

    return map_rows(writer, step, rows, batch_size)


def score_model(
    writer: NextTurnPipeline, rows: Sequence[Row], corpus: Iterable[str] = (), batch_size: int | None = None
) -> dict[str, float]:
    """All metrics, on the text that users get. `corpus` is for `Entropy`."""
    targets = [row["target"] for row in rows]
    predictions = [row["prediction"] for row in writer(rows, batch_size)]
    log_probs = target_log_probs(writer, rows, batch_size)
    perplexity = Perplexity(keep_in_memory=True).compute(predictions=log_probs, references=targets)
    scores = score_texts(predictions, targets, corpus) | perplexity
    if writer.model.boundary_head is not None:
        scores["boundary_f1"] = 100 * ratio(*map(sum, zip(*boundary_counts(writer, rows, batch_size), strict=True)))
    return scores
