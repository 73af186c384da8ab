"""Planning a conversation: which answer comes next, and which question for it."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from heapq import heappop, heappush
from typing import Any, NamedTuple

from .segmentation import Span, content_keys, is_well_formed, split_sentences, word_keys
from .wording import has_referent, stands_alone, stutters

WORDS_PER_TURN = 25
MIN_DEFAULT_TURNS = 5
# Below this probability a span is not worth a question, however many turns are wanted.
MIN_ANSWER_SCORE = 0.01
# Each answer taken from a stretch multiplies the score of the stretch's other spans by this.
SAME_STRETCH_DISCOUNT = 0.3
# How many answers may be given up: so many for each turn that is wanted, and a few more.
FAILURES_PER_TURN, SPARE_FAILURES = 3, 4


class Answer(NamedTuple):
    """A span that could be asked about, with the selection head's probability."""

    span: Span
    score: float


def default_turns(words: int) -> int:
    return max(MIN_DEFAULT_TURNS, round(words / WORDS_PER_TURN))


def share_turns(turns: int, sizes: Sequence[float]) -> list[int]:
    """Divide turns between passages in proportion to their sizes."""
    shares, seen, given, total = [], 0.0, 0, sum(sizes) or 1
    for size in sizes:
        seen += size
        shares.append(round(turns * seen / total) - given)
        given += shares[-1]
    return shares


@lru_cache(maxsize=4096)
def answer_keys(text: str) -> frozenset[str]:
    """What an answer says, which is nothing if it is malformed."""
    return content_keys(text) if is_well_formed(text) else frozenset()


class Conversation:
    """A conversation about one passage, as it grows turn by turn. If it is `standalone`, each turn is like a first.

    The passage is divided into one stretch for each turn, so that the turns cover it and failures take bounded time.
    """

    default_min_score = 0.85

    def __init__(self, passage: str, answers: Iterable[Answer], length: int, standalone: bool = False) -> None:
        self.passage, self.length, self.standalone = passage, length, standalone
        self.sentences = split_sentences(passage)
        self.open = list(answers)
        self.asked: list[Answer] = []
        self.planned: list[Answer] = []
        self.failures = 0
        self.questions: list[list[str]] = []
        self.turns: list[dict[str, Any]] = []

    def least_score(self, min_score: float | None) -> float:
        return self.default_min_score if min_score is None else min_score

    def sentence_number(self, offset: int) -> int:
        return bisect_right(self.sentences, offset, key=lambda sentence: sentence.start) - 1

    def stretch(self, answer: Answer) -> int:
        return answer.span.start * self.length // len(self.passage)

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
        taken = Counter(map(self.stretch, self.asked))
        chosen: list[Answer] = []
        # Discounts only grow, so an answer's is brought up to date when it comes to the top.
        queue = sorted((-answer.score, 0, answer) for answer in self.open)
        while queue and len(self.asked) + len(chosen) < self.length:
            _, counted, answer = heappop(queue)
            stretch = self.stretch(answer)
            if counted < taken[stretch]:
                heappush(queue, (-answer.score * SAME_STRETCH_DISCOUNT ** taken[stretch], taken[stretch], answer))
            elif self.fits(answer, self.asked + chosen):
                chosen.append(answer)
                taken[stretch] += 1
        return sorted(chosen)

    def history(self) -> list[str]:
        return [] if self.standalone else [turn[key] for turn in self.turns for key in ("question", "answer")]

    def evidence(self, answer: Answer) -> str:
        first, last = (self.sentences[self.sentence_number(at)] for at in (answer.span.start, answer.span.end - 1))
        return self.passage[first.start : last.end]

    def row(self, answer: Answer) -> dict[str, Any]:
        return {
            "passage": self.passage,
            "history": self.history(),
            "answer": answer.span.of(self.passage),
            "answer_start": answer.span.start,
        }

    def is_new(self, answer: Answer, question: str) -> bool:
        """Whether the question has not been asked, and does not hold its answer."""
        said = self.content(answer)
        return word_keys(question) not in self.questions and not (said and said <= content_keys(question))

    def is_clear(self, answer: Answer, question: str) -> bool:
        if stutters(question):
            return False
        if self.standalone:
            return stands_alone(question, 2)
        if stands_alone(question, 1):
            return True
        if not self.asked or set(word_keys(question)) <= set(self.questions[-1]):  # "Where?" after "Where is it?"
            return False
        distance = self.sentence_number(answer.span.start) - self.sentence_number(self.asked[-1].span.start)
        return has_referent(question, self.history(), self.evidence(answer), distance)

    def suitable(self, answer: Answer, questions: Iterable[str]) -> Iterator[str]:
        """Those of `questions` that could come next."""
        return (each for each in questions if self.is_new(answer, each) and self.is_clear(answer, each))

    def add(self, answer: Answer, question: str, score: float) -> None:
        self.asked.append(answer)
        self.questions.append(word_keys(question))
        self.turns.append(
            {
                "question": question,
                "answer": answer.span.of(self.passage),
                "answer_start": answer.span.start,
                "evidence": self.evidence(answer),
                "score": round(score, 4),
            }
        )
        self.open = [other for other in self.open if other.span > answer.span and not self.is_told(other, question)]
        later = [other for other in self.planned if other.span > answer.span]
        self.planned = [] if any(self.is_told(other, question) for other in later) else later

    def is_told(self, answer: Answer, question: str) -> bool:
        """Whether the newest question has given away another answer in its sentence."""
        is_near = self.sentence_number(answer.span.start) == self.sentence_number(self.asked[-1].span.start)
        return is_near and not self.standalone and self.content(answer) <= content_keys(question)

    def skip(self, answer: Answer) -> None:
        """Give an answer up and plan anew. Once the failures allowed so far are spent, move on to a later stretch."""
        self.failures += 1
        first = (self.failures - SPARE_FAILURES) // FAILURES_PER_TURN
        self.open = [each for each in self.open if not each.span.overlaps(answer.span) and self.stretch(each) >= first]
        self.planned = []


class GivenConversation(Conversation):
    """A conversation whose answers the user chose. No other can stand in for one, so weaker questions are accepted."""

    default_min_score = 0.2

    def choose(self) -> list[Answer]:
        return sorted(self.open)

    def suitable(self, answer: Answer, questions: Iterable[str]) -> Iterator[str]:
        new = [each for each in questions if self.is_new(answer, each)]
        return iter(list(super().suitable(answer, new)) or ([] if self.standalone else new))

    def is_told(self, answer: Answer, question: str) -> bool:
        return False

    def skip(self, answer: Answer) -> None:
        self.open.remove(answer)
        self.planned = []
