"""Several systems' measures on the same targets, with a paired bootstrap over conversations."""

import random
from collections.abc import Mapping, Sequence

import numpy as np
from transformers import set_seed

from ..pipeline_turn import NextTurnPipeline
from ..rows import Row
from ..segmentation import word_f1
from .intervals import resampled_sums
from .metrics import bleu_counts, bleu_of, rouge_l, tokenize
from .scoring import boundary_counts, target_log_probs

# Each measure on all the rows, then on each resample. Subtracting two systems' gives a paired difference.
Measures = dict[str, np.ndarray]


def conversation_of(row: Row) -> str:
    """A corpus's row has its conversation's id, then its turn's number."""
    return row["id"].rpartition("-")[0]


def drawn_places(total: int, count: int | None) -> list[int]:
    return sorted(random.Random(0).sample(range(total), min(total, count or total)))


def measure(
    writer: NextTurnPipeline, rows: Sequence[Row], texts: list[str], log_probs: list[np.ndarray], kept: list[np.ndarray]
) -> Measures:
    """`kept` marks the pieces of each target that count for perplexity."""
    groups, targets = list(map(conversation_of, rows)), [row["target"] for row in rows]

    def ratio(parts: Sequence[float], wholes: Sequence[float] = (1,) * len(rows)) -> np.ndarray:
        part, whole = resampled_sums(np.column_stack([parts, wholes]), groups).T
        return part / whole.clip(min=1)

    counts = resampled_sums(np.array(list(map(bleu_counts, texts, zip(targets)))), groups)
    totals = [turn[marks].sum() for turn, marks in zip(log_probs, kept, strict=True)]
    measures = {
        **{f"BLEU-{order}": np.array([bleu_of(each, order) for each in counts]) for order in (1, 4)},
        "ROUGE-L": 100 * ratio(list(map(rouge_l, texts, targets))),
        "Unigram F1": 100 * ratio(list(map(word_f1, texts, targets))),
        "Perplexity per piece": np.exp(-ratio(totals, [marks.sum() for marks in kept])),
        "Unproducible %": 100 * ratio([np.isinf(turn).sum() for turn in log_probs], list(map(len, log_probs))),
        "Length": ratio([len(tokenize(text)) for text in texts]),
    }
    if writer.model.boundary_head is not None:
        measures["Boundary F1"] = 100 * ratio(*zip(*boundary_counts(writer, rows, None), strict=True))
    return measures


def compare(
    systems: Mapping[str, tuple[NextTurnPipeline, Sequence[Row]]],
) -> tuple[dict[str, list[str]], dict[str, Measures]]:
    """What each system writes for its rows, and its measures. The systems must share a tokenizer.

    Perplexity is over the pieces that all of them can produce, or one would gain by being unable to write a hard one.
    """
    texts, log_probs = {}, {}
    for name, (writer, rows) in systems.items():
        set_seed(0)
        texts[name] = [row["prediction"] for row in writer(rows)]
        log_probs[name] = list(map(np.array, target_log_probs(writer, rows, None)))
    kept = [np.isfinite(turns).all(0) for turns in zip(*log_probs.values(), strict=True)]
    return texts, {name: measure(*systems[name], texts[name], log_probs[name], kept) for name in systems}


def with_margin(resampled: np.ndarray, sign: str = "") -> str:
    """A measure, and half the width of its 95% interval."""
    low, high = np.percentile(resampled[1:], [2.5, 97.5])
    return f"{resampled[0]:{sign}.2f} ±{(high - low) / 2:.2f}"
