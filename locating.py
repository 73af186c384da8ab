"""Finding an answer's place in its passage."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from itertools import accumulate, count
from typing import Any, NamedTuple

import regex

from .segmentation import FUNCTION_WORDS, WORD, Span, fold, is_mark, split_keys, word_keys

# Answers that say nothing about where in the passage the conversation is.
PLACELESS = (["yes"], ["no"], ["unknown"])
# Conversations move forward, so going back a character counts as this many characters forward.
BACKWARD_COST = 4
# A conversation's position is worked out from this many of its last answers, and this many characters of each.
REMEMBERED_ANSWERS, REMEMBERED_CHARACTERS = 20, 200
# A paraphrase is looked for near this many of its rarest words.
ANCHORS = 4
# A paraphrase marks a span as asked about only if it is at least this close to it.
MIN_SELECTION_F1 = 0.5
# The F1 of a span that has all of the answer's words, but in another order or without a sign such as $.
ALMOST = 0.99

INSIDE_NUMBER = regex.compile(r"(?<=\d[.,:])\d|(?<=\d)[.,:]\d")
SIGN = regex.compile(r"[\p{Sc}\p{Sm}%#]")


class Match(NamedTuple):
    """A place in the passage and its word F1 with the answer, which is 1 only where the answer itself stands."""

    span: Span
    f1: float


class Wanted:
    """An answer that is being looked for."""

    def __init__(self, answer: str) -> None:
        self.keys = word_keys(answer)
        self.counts = Counter(self.keys)
        self.telling = (self.counts.keys() - FUNCTION_WORDS) or set(self.keys)  # sharing only "the" is no match
        self.signs = set(SIGN.findall(answer))
        self.reach = 2 * len(self.keys) + 2  # the most tokens that a match may cover


class PassageIndex:
    """The words of a passage, for matching that ignores case, accents, quote style and spacing."""

    def __init__(self, passage: str) -> None:
        self.passage, self.tokens = passage, list(WORD.finditer(passage))
        self.keys = [fold(token[0]) for token in self.tokens]
        # The keys with no spaces between them, and the place of the token that begins at each offset.
        self.joined = "".join(self.keys)
        self.place_at = dict(zip(accumulate(map(len, self.keys), initial=0), count()))
        self.found: dict[str, list[Match]] = {}

    @cached_property
    def places(self) -> dict[str, list[int]]:
        places = defaultdict(list)
        for place, key in enumerate(self.keys):
            places[key].append(place)
        return places

    def find(self, answer: str) -> list[Match]:
        """The places that match `answer` best, all equally well, in reading order."""
        if answer not in self.found:
            self.found[answer] = self.find_exact(answer) or self.find_similar(Wanted(answer))
        return self.found[answer]

    def cuts_number(self, span: Span) -> bool:
        return any(INSIDE_NUMBER.match(self.passage, edge) for edge in span)

    def runs_spelling(self, joined: str) -> Iterator[tuple[int, int]]:
        offset = -1
        while joined and (offset := self.joined.find(joined, offset + 1)) >= 0:
            if offset in self.place_at and offset + len(joined) in self.place_at:
                yield self.place_at[offset], self.place_at[offset + len(joined)]

    def find_exact(self, answer: str) -> list[Match]:
        keys = split_keys(answer)
        runs = {
            Span(self.tokens[first].start(), self.tokens[last - 1].end()): (first, last)
            for first, last in self.runs_spelling("".join(keys))
        }
        spans = [span for span in runs if not self.cuts_number(span)]
        # The number of words tells "a way" from "away", and a capital inside a sentence tells "May" from "may".
        spans = [span for span in spans if len(range(*runs[span])) == len(keys)] or spans
        inside = (span for span in spans if runs[span][0] and not is_mark(self.keys[runs[span][0] - 1]))
        if answer[:1].isupper() and any(span.of(self.passage) == answer for span in inside):
            spans = [span for span in spans if self.passage[span.start].isupper()]
        return [Match(span, 1.0) for span in spans]

    def find_similar(self, wanted: Wanted) -> list[Match]:
        present = sorted(wanted.telling & self.places.keys(), key=lambda key: (len(self.places[key]), key))
        anchors = (place for key in present[:ANCHORS] for place in self.places[key])
        firsts = {first for anchor in anchors for first in range(max(0, anchor - wanted.reach), anchor + 1)}
        matches = [match for first in sorted(firsts) if (match := self.match_from(first, wanted))]
        best = max((match.f1 for match in matches), default=0)
        return [match for match in matches if match.f1 == best]

    def match_from(self, first: int, wanted: Wanted) -> Match | None:
        """The span with the best word F1 among those that begin at token `first` with one of the answer's words."""
        if self.keys[first] not in wanted.counts:
            return None
        words = [place for place, key in enumerate(self.keys[first : first + wanted.reach], first) if not is_mark(key)]
        keys = [self.keys[place] for place in words]
        missing, shared, tells, best = dict(wanted.counts), 0, False, None
        for length, (place, key) in enumerate(zip(words, keys, strict=True), 1):
            if not missing.get(key):
                continue
            missing[key] -= 1
            shared += 1
            tells = tells or key in wanted.telling
            span = Span(self.tokens[first].start(), self.tokens[place].end())
            f1 = 2 * shared / (length + len(wanted.keys))
            if f1 == 1 and not (keys[:length] == wanted.keys and wanted.signs <= set(span.of(self.passage))):
                f1 = ALMOST
            if tells and (best is None or f1 > best.f1) and not self.cuts_number(span):
                best = Match(span, f1)
        return best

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
    for turn in reversed(history[::-2][:REMEMBERED_ANSWERS]):
        answer = turn[:REMEMBERED_CHARACTERS]
        if word_keys(answer) not in PLACELESS and (match := index_passage(passage).find_next(answer, position)):
            position = match.span.end
    return position


def match_at(passage: str, answer: str, start: int) -> Match | None:
    """The match that begins at `start`. It may be a paraphrase's, unless the answer itself begins a little later."""
    if passage.startswith(answer, start):
        return Match(Span(start, start + len(answer)), 1.0)
    nearby = PassageIndex(passage[start : start + 4 * len(answer) + 100])
    if not nearby.tokens:
        return None
    exact = next(iter(nearby.find_exact(answer)), None)
    match = exact if exact and exact.span.start == nearby.tokens[0].start() else nearby.match_from(0, Wanted(answer))
    if match is None or (exact and match.f1 < 1 and exact.span.overlaps(match.span)):
        return None
    return Match(Span(start + match.span.start, start + match.span.end), match.f1)


def locate_answer(passage: str, answer: str, history: Sequence[str] = (), start: int | None = None) -> Match | None:
    """Where `answer` stands: at `start` if given, else at the best match that follows the conversation."""
    if start is not None:
        return match_at(passage, answer, start)
    matches = index_passage(passage).find(answer)
    position = conversation_position(passage, history) if len(matches) > 1 else 0
    return index_passage(passage).find_next(answer, position)


def asked_spans(rows: Iterable[Mapping[str, Any]]) -> dict[str, list[tuple[Mapping[str, Any], Span]]]:
    """For each passage, its rows that ask about a span of it, each with that span."""
    asked = defaultdict(list)
    for row in rows:
        if row.get("passage") and row.get("answer"):
            match = locate_answer(row["passage"], row["answer"], row.get("history") or [], row.get("answer_start"))
            if match and match.f1 >= MIN_SELECTION_F1:
                asked[row["passage"]].append((row, match.span))
    return asked
