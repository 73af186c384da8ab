"""Planning a conversation: which answer comes next, and which question for it."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from heapq import heappop, heappush
from typing import Any, NamedTuple

from .segmentation import FUNCTION_WORDS, Span, is_well_formed, split_sentences, split_words, word_keys

WORDS_PER_TURN = 50
MIN_DEFAULT_TURNS = 5
# Below this probability a span is not worth a question, however many turns are wanted.
MIN_ANSWER_SCORE = 0.01
# Each answer taken from a sentence multiplies the score of the sentence's other spans by this.
SAME_SENTENCE_DISCOUNT = 0.5
PRONOUNS = frozenset(["he", "her", "him", "his", "it", "its", "she", "their", "them", "they"])
POINTING_WORDS = frozenset(["also", "another", "else", "other", "these", "this", "those", "then", "too"])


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


def content_keys(text: str) -> frozenset[str]:
    return frozenset(word_keys(text)) - FUNCTION_WORDS


@lru_cache(maxsize=4096)
def answer_keys(text: str) -> frozenset[str]:
    """What an answer says, which is nothing if it is malformed."""
    return content_keys(text) if is_well_formed(text) else frozenset()


def stands_alone(question: str, least_content: int) -> bool:
    """Whether a question names its subject. A pronoun may only follow a name, and a name is content enough."""
    words = [word for word in split_words(question) if not word.is_mark]
    keys = [word.key for word in words]
    names = [place for place, word in enumerate(words) if place and question[word.start].isupper() and word.key != "i"]
    points_back = PRONOUNS.intersection(keys[: names[0]] if names else keys) or POINTING_WORDS.intersection(keys)
    return not points_back and keys[-1:] != ["that"] and (bool(names) or len(content_keys(question)) >= least_content)


class Conversation:
    """A conversation about one passage, as it grows turn by turn. If it is `standalone`, each turn is like a first."""

    def __init__(self, passage: str, answers: Iterable[Answer], length: int, standalone: bool = False) -> None:
        self.passage, self.length, self.standalone = passage, length, standalone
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
            "history": [] if self.standalone else [turn[key] for turn in self.turns for key in ("question", "answer")],
            "answer": answer.span.of(self.passage),
            "answer_start": answer.span.start,
        }

    def is_new(self, answer: Answer, question: str) -> bool:
        """Whether the question has not been asked, and does not hold its answer."""
        said = self.content(answer)
        return word_keys(question) not in self.questions and not (said and said <= content_keys(question))

    def is_clear(self, question: str) -> bool:
        return stands_alone(question, 2) if self.standalone else bool(self.turns) or stands_alone(question, 1)

    def pick(self, answer: Answer, questions: Iterable[str]) -> str | None:
        return next((each for each in questions if self.is_new(answer, each) and self.is_clear(each)), None)

    def add(self, answer: Answer, questions: Iterable[str]) -> None:
        """Add a turn with the best of `questions` that will do. If none will, plan anew."""
        if (question := self.pick(answer, questions)) is None:
            self.open, self.planned = [other for other in self.open if not other.span.overlaps(answer.span)], []
            return
        first, last = self.sentence_at(answer.span.start), self.sentence_at(answer.span.end - 1)
        self.asked.append(answer)
        self.questions.append(word_keys(question))
        self.turns.append(
            {
                "question": question,
                "answer": answer.span.of(self.passage),
                "answer_start": answer.span.start,
                "evidence": self.passage[first.start : last.end],
                "score": round(answer.score, 4),
            }
        )
        self.open = [other for other in self.open if other.span > answer.span]
        self.planned = [other for other in self.planned if other.span > answer.span]


class GivenConversation(Conversation):
    """A conversation whose answers the user chose. No other can stand in for one, so a weaker opening is accepted."""

    def choose(self) -> list[Answer]:
        return sorted(self.open)

    def pick(self, answer: Answer, questions: Iterable[str]) -> str | None:
        new = [each for each in questions if self.is_new(answer, each)]
        return super().pick(answer, new) or (new[0] if new and not self.standalone else None)
