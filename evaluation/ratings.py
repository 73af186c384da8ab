"""The BERT2Trans paper's human evaluation: blind items to rate, and what the ratings add up to."""

import json
import random
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import combinations
from statistics import fmean
from typing import Any, NamedTuple

from nltk.metrics import AnnotationTask, interval_distance

from ..rows import InputError, Row
from .intervals import mean_interval

QUESTION_CRITERIA = ("Grammaticality", "Answerability", "Interconnectedness")
CHAT_CRITERIA = ("Fluency", "Knowledge Relevance", "Context Coherence")
SCALE = (1, 2, 3)
# A bootstrap over fewer rows would look surer than it is.
MIN_ROWS = 8


class Item(NamedTuple):
    """A turn to rate, for the row at `place`. Systems that wrote the same turn share it."""

    id: str
    place: int
    turn: str
    systems: list[str]


class Rating(NamedTuple):
    rater: str
    item: Item
    criterion: str
    value: int


def context(row: Row) -> list[Any]:
    return [row.get("passage") or "", list(row.get("history") or []), row.get("answer")]


def blind_items(systems: Mapping[str, Sequence[Row]], count: int, seed: int = 0) -> list[Item]:
    """The `prediction`s for `count` random rows. Rows come in random order, and so do the turns of each."""
    (first, rows), *others = systems.items()
    for name, own in others:
        if list(map(context, own)) != list(map(context, rows)):
            raise InputError(f"{name} and {first} must have the same rows, in the same order")
    # Other turns give other ids, so a sheet cannot be read with another's key.
    draw = random.Random(json.dumps([seed, count, [[row["prediction"] for row in own] for own in systems.values()]]))
    items = []
    for place in random.Random(seed).sample(range(len(rows)), min(count, len(rows))):
        writers = defaultdict(list)
        for name, own in systems.items():
            writers[own[place]["prediction"]].append(name)
        for turn in draw.sample(list(writers), len(writers)):
            items.append(Item(f"turn-{draw.getrandbits(48):012x}", place, turn, writers[turn]))
    return items


def agreement(ratings: Sequence[Rating]) -> float | None:
    """Krippendorff's alpha on an interval scale. It needs turns that several people rated, and not all alike."""
    by_item = defaultdict(list)
    for rating in ratings:
        by_item[rating.item.id].append((rating.rater, rating.item.id, rating.value))
    shared = [entry for entries in by_item.values() if len(entries) > 1 for entry in entries]
    return AnnotationTask(shared, interval_distance).alpha() if len({value for *_, value in shared}) > 1 else None


def summary(values: Mapping[int, float]) -> dict[str, Any]:
    numbers = list(values.values())
    interval = mean_interval(numbers, list(values)) if len(values) >= MIN_ROWS else None
    return {"rows": len(values), "mean": fmean(numbers), "interval": interval}


def report(ratings: Sequence[Rating]) -> dict[str, Any]:
    """For each criterion: the systems' means, their paired differences, and the raters' agreement.

    A row counts once, however many people rated it. Intervals are 95%, from a bootstrap over rows.
    """
    results = {}
    for criterion in dict.fromkeys(rating.criterion for rating in ratings):
        own = [rating for rating in ratings if rating.criterion == criterion]
        values: dict[str, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
        for rating in own:
            for system in rating.item.systems:
                values[system][rating.item.place].append(rating.value)
        means = {name: {row: fmean(found) for row, found in sorted(values[name].items())} for name in sorted(values)}
        differences = {
            f"{one} - {other}": {
                row: mean - means[other][row] for row, mean in means[one].items() if row in means[other]
            }
            for one, other in combinations(means, 2)
        }
        results[criterion] = {
            "systems": {name: summary(rows) for name, rows in means.items()},
            "differences": {pair: summary(rows) for pair, rows in differences.items() if rows},
            "agreement": agreement(own),
        }
    return results
