"""Planning a conversation: which part of a document, which answer next, and which question for it."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from heapq import heappop, heappush
from typing import Any, NamedTuple

import regex

from .segmentation import FUNCTION_WORDS, Span, is_well_formed, pack, split_sentences, word_keys

MAX_PASSAGE_WORDS = 800
WORDS_PER_TURN = 50
MIN_DEFAULT_TURNS = 5
# Below this probability a span is not worth a question, however many turns are wanted.
MIN_ANSWER_SCORE = 0.01
# Each answer taken from a sentence multiplies the score of the sentence's other spans by this.
SAME_SENTENCE_DISCOUNT = 0.5
POINTING_WORDS = frozenset(["he", "her", "him", "his", "it", "its", "she", "their", "them", "they", "else", "other"])

PARAGRAPH = regex.compile(r"\S(?:[^\n]++|\n(?![^\S\n]*\n))*+")
RUN_OF_WORDS = regex.compile(r"\S+(?:\s+\S+){0,199}")


class Answer(NamedTuple):
    """A span that could be asked about, with the selection head's probability."""

    span: Span
    score: float


def count_words(text: str) -> int:
    return len(text.split())


def default_turns(text: str) -> int:
    return max(MIN_DEFAULT_TURNS, round(count_words(text) / WORDS_PER_TURN))


def split_passages(text: str) -> list[Span]:
    """Cut a document into passages of one conversation each: between paragraphs, or else between sentences."""

    def size(span: Span) -> int:
        return count_words(span.of(text))

    def units() -> Iterator[Span]:
        for match in PARAGRAPH.finditer(text):
            paragraph = match[0].rstrip()
            if count_words(paragraph) <= MAX_PASSAGE_WORDS:
                yield Span(match.start(), match.start() + len(paragraph))
                continue
            for start, end in split_sentences(paragraph):
                runs = RUN_OF_WORDS.finditer(text, match.start() + start, match.start() + end)
                yield from (Span(*run.span()) for run in runs)

    return list(pack(units(), size, MAX_PASSAGE_WORDS))


def share_turns(turns: int, sizes: Sequence[float]) -> list[int]:
    """Divide turns between passages in proportion to their sizes."""
    shares, seen, given, total = [], 0.0, 0, sum(sizes) or 1
    for size in sizes:
        seen += size
        shares.append(round(turns * seen / total) - given)
        given += shares[-1]
    return shares


def content_keys(text: str) -> frozenset[str]:
    return frozenset(word_keys(text)) - FUNCTION_WORDS


@lru_cache(maxsize=4096)
def answer_keys(text: str) -> frozenset[str]:
    """What an answer says, which is nothing if it is malformed."""
    return content_keys(text) if is_well_formed(text) else frozenset()


class Conversation:
    """A conversation about one passage, as it grows turn by turn."""

    def __init__(self, passage: str, answers: Iterable[Answer], length: int) -> None:
        self.passage, self.length = passage, length
        self.sentences = split_sentences(passage)
        self.open = list(answers)
        self.asked: list[Answer] = []
        self.planned: list[Answer] = []
        self.questions: list[list[str]] = []
        self.turns: list[dict[str, Any]] = []

    def sentence_at(self, offset: int) -> Span:
        return self.sentences[bisect_right(self.sentences, offset, key=lambda sentence: sentence.start) - 1]

    def content(self, answer: Answer) -> frozenset[str]:
        return answer_keys(answer.span.of(self.passage))

    def fits(self, answer: Answer, others: Iterable[Answer]) -> bool:
        """Whether the answer says something, and neither overlaps nor repeats any of `others`."""
        words = self.content(answer)
        return bool(words) and not any(
            answer.span.overlaps(other.span) or words <= self.content(other) or words >= self.content(other)
            for other in others
        )

    def plan(self) -> list[Answer]:
        """The best answers for the remaining turns, in reading order."""
        if not self.planned:
            self.planned = self.choose()
        return self.planned

    def choose(self) -> list[Answer]:
        taken = Counter(self.sentence_at(answer.span.start) for answer in self.asked)
        chosen: list[Answer] = []
        # Discounts only grow, so an answer's is brought up to date when it comes to the top.
        queue = sorted((-answer.score, 0, answer) for answer in self.open)
        while queue and len(self.asked) + len(chosen) < self.length:
            _, counted, answer = heappop(queue)
            sentence = self.sentence_at(answer.span.start)
            if counted < taken[sentence]:
                heappush(queue, (-answer.score * SAME_SENTENCE_DISCOUNT ** taken[sentence], taken[sentence], answer))
            elif self.fits(answer, self.asked + chosen):
                chosen.append(answer)
                taken[sentence] += 1
        return sorted(chosen)

    def row(self, answer: Answer) -> dict[str, Any]:
        return {
            "passage": self.passage,
            "history": [text for turn in self.turns for text in (turn["question"], turn["answer"])],
            "answer": answer.span.of(self.passage),
            "answer_start": answer.span.start,
        }

    def add(self, answer: Answer, questions: Iterable[str]) -> None:
        """Add a turn with the best of `questions` that is new and does not hold its answer. If none is, plan anew."""
        usable: Iterator[str] = (
            q for q in questions if word_keys(q) not in self.questions and not self.content(answer) <= content_keys(q)
        )
        if not self.turns:  # there is nothing yet for "it" or a bare "Where?" to lean on
            usable = iter(
                sorted(usable, key=lambda q: not content_keys(q) or not POINTING_WORDS.isdisjoint(word_keys(q)))
            )
        if (question := next(usable, None)) is None:
            self.open, self.planned = [other for other in self.open if not other.span.overlaps(answer.span)], []
            return
        self.asked.append(answer)
        self.questions.append(word_keys(question))
        self.turns.append(
            {
                "question": question,
                "answer": answer.span.of(self.passage),
                "answer_start": answer.span.start,
                "evidence": self.sentence_at(answer.span.start).of(self.passage),
                "score": round(answer.score, 4),
            }
        )
        self.open = [other for other in self.open if other.span > answer.span]
        self.planned = [other for other in self.planned if other.span > answer.span]
