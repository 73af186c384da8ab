"""How well chosen answers match the spans that people asked about, beside a baseline with no model."""

from collections.abc import Collection, Iterable, Sequence

import numpy as np
import regex

from ..locating import asked_spans
from ..pipeline_ask import AskPipeline
from ..planning import Conversation
from ..rows import Row
from ..segmentation import FUNCTION_WORDS, Span, content_keys, split_sentences, word_f1
from .intervals import ratio_interval

NAME_OR_NUMBER = regex.compile(r"\b\p{Lu}[\w-]+(?: \p{Lu}[\w-]*)*|\p{Sc}?\d+(?:[.,:]\d+)*%?")


def names_and_numbers(passage: str) -> list[Span]:
    """The baseline: the first mention of each capitalised phrase and number, in reading order.

    A single word that is capitalised only where it opens a sentence does not count.
    """
    openers = {sentence.start for sentence in split_sentences(passage)}
    matches = list(NAME_OR_NUMBER.finditer(passage))
    inside = {match[0] for match in matches if match.start() not in openers}
    found: dict[frozenset[str], Span] = {}
    for match in matches:
        first, _, rest = match[0].partition(" ")
        if (rest or not first.istitle() or first in inside) and (keys := content_keys(match[0])):
            skipped = len(first) + 1 if first.lower() in FUNCTION_WORDS else 0
            found.setdefault(keys, Span(match.start() + skipped, match.end()))
    return list(found.values())


def agreement(passage: str, chosen: Iterable[Span], asked: Collection[Span]) -> tuple[int, float]:
    """How many chosen spans have the words of an asked one, and the sum of their best word F1s."""
    best = [max(word_f1(span.of(passage), true.of(passage)) for true in asked) for span in chosen]
    return best.count(1), sum(best)


def score_selection(ask: AskPipeline, rows: Sequence[Row], batch_size: int | None = None) -> dict[str, object]:
    """Mean exact match and word F1, from 0 to 100, of the model's spans and of the baseline's.

    Both choose the same number in a passage: as many as people asked about, or as many as the poorer side can offer.
    The interval is a 95% paired bootstrap over passages.
    """
    asked = {passage: {span for _, span in found} for passage, found in asked_spans(rows).items()}
    table = []
    for (passage, spans), answers in zip(asked.items(), ask.find_answers(list(asked), batch_size), strict=True):
        baseline = names_and_numbers(passage)[: len(spans)]
        ours = [answer.span for answer in Conversation(passage, answers, len(baseline)).plan()]
        table.append([len(ours), *agreement(passage, ours, spans), *agreement(passage, baseline[: len(ours)], spans)])
    if not any(count for count, *_ in table):
        return {"spans": 0}
    counts, exact, f1, baseline_exact, baseline_f1 = np.array(table).T
    sums = {"exact": exact, "f1": f1, "baseline_exact": baseline_exact, "baseline_f1": baseline_f1}
    return {
        "spans": int(counts.sum()),
        **{name: float(100 * values.sum() / counts.sum()) for name, values in sums.items()},
        "f1_gain_interval": ratio_interval(100 * (f1 - baseline_f1), counts),
    }
