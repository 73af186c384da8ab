"""Finding an answer's place in its passage."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from .segmentation import FUNCTION_WORDS, Span, split_words, word_keys

# Answers that say nothing about where in the passage the conversation is.
PLACELESS = (["yes"], ["no"], ["unknown"])
# Conversations move forward, so going back a character counts as this many characters forward.
BACKWARD_COST = 4
REMEMBERED_ANSWERS = 20
# A paraphrase marks a span as asked about only if it is at least this close to it.
MIN_SELECTION_F1 = 0.5


class Match(NamedTuple):
    """A place in the passage and its word F1 with the answer, which is 1 only where the answer itself stands."""

    span: Span
    f1: float


class PassageIndex:
    """The words of a passage, for matching that ignores case, accents, quote style and spacing."""

    def __init__(self, passage: str) -> None:
        self.tokens = split_words(passage)
        self.places: dict[str, list[int]] = defaultdict(list)
        for place, token in enumerate(self.tokens):
            self.places[token.key].append(place)
        self.found: dict[str, list[Match]] = {}

    def find(self, answer: str) -> list[Match]:
        """The places that match `answer` best, all equally well, in reading order."""
        if answer not in self.found:
            self.found[answer] = self.find_exact(answer) or self.find_similar(answer)
        return self.found[answer]

    def find_exact(self, answer: str) -> list[Match]:
        keys = [token.key for token in split_words(answer)]
        runs = (self.tokens[first : first + len(keys)] for first in self.places.get(keys[0], [])) if keys else ()
        return [Match(Span(run[0].start, run[-1].end), 1.0) for run in runs if [token.key for token in run] == keys]

    def find_similar(self, answer: str) -> list[Match]:
        keys = word_keys(answer)
        wanted = Counter(keys)
        telling = (wanted.keys() - FUNCTION_WORDS) or wanted.keys()  # sharing "the" with the answer is no match
        best = 0.0
        matches: list[Match] = []
        for first in sorted(place for key in wanted for place in self.places.get(key, [])):
            words = [token for token in self.tokens[first : first + 2 * len(keys) + 2] if not token.is_mark]
            missing, shared, tells = dict(wanted), 0, False
            for length, word in enumerate(words, 1):
                if not missing.get(word.key):
                    continue
                missing[word.key] -= 1
                shared += 1
                tells = tells or word.key in telling
                f1 = 2 * shared / (length + len(keys))
                if f1 == 1 and [word.key for word in words[:length]] != keys:
                    f1 = 0.99  # the same words in another order
                if tells and f1 >= best:
                    if f1 > best:
                        best, matches = f1, []
                    matches.append(Match(Span(words[0].start, word.end), f1))
        return matches

    def find_next(self, answer: str, position: int) -> Match | None:
        """The best match that a conversation at `position` would come to first."""

        def distance(match: Match) -> int:
            ahead = match.span.start - position
            return max(ahead, -ahead * BACKWARD_COST)

        return min(self.find(answer), key=distance, default=None)


index_passage = lru_cache(maxsize=8)(PassageIndex)


def conversation_position(passage: str, history: Sequence[str]) -> int:
    """The offset that a history of questions and answers has reached: the end of its last answer that has a place."""
    position = 0
    for answer in reversed(history[::-2][:REMEMBERED_ANSWERS]):
        if word_keys(answer) not in PLACELESS and (match := index_passage(passage).find_next(answer, position)):
            position = match.span.end
    return position


def match_at(passage: str, answer: str, start: int) -> Match | None:
    """The match that begins at `start`, which may be a paraphrase's."""
    if passage.startswith(answer, start):
        return Match(Span(start, start + len(answer)), 1.0)
    nearby = passage[start : start + 4 * len(answer) + 100]
    match = PassageIndex(nearby).find_next(answer, 0)
    if match is None or not set(word_keys(nearby)[:1]) & set(word_keys(answer)):
        return None
    return Match(Span(start, start + min(match.span.end, 2 * len(answer) + 20)), match.f1)


def locate_answer(passage: str, answer: str, history: Sequence[str] = (), start: int | None = None) -> Match | None:
    """Where `answer` stands: at `start` if given, else at the best match that follows the conversation."""
    if start is not None:
        return match_at(passage, answer, start)
    matches = index_passage(passage).find(answer)
    position = conversation_position(passage, history) if len(matches) > 1 else 0
    return index_passage(passage).find_next(answer, position)


def asked_spans(rows: Iterable[Mapping[str, Any]]) -> dict[str, set[Span]]:
    """For each passage, the spans that its questions ask about."""
    spans = defaultdict(set)
    for row in rows:
        if row.get("passage") and row.get("answer"):
            match = locate_answer(row["passage"], row["answer"], row.get("history") or [], row.get("answer_start"))
            if match and match.f1 >= MIN_SELECTION_F1:
                spans[row["passage"]].add(match.span)
    return spans
