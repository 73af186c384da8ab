"""Planning a conversation: which part of a document, which answer next, and which question for it."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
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


class Conversation:
    """A conversation about one passage, as it grows turn by turn."""

    def __init__(self, passage: str, answers: Iterable[Answer], length: int) -> None:
        self.passage, self.length = passage, length
        self.sentences = split_sentences(passage)
        texts = {answer: answer.span.of(passage) for answer in answers}
        self.content = {
            answer: keys for answer, text in texts.items() if (keys := content_keys(text)) and is_well_formed(text)
        }
        self.open = list(self.content)
        self.turns: list[dict[str, Any]] = []

    def sentence_at(self, offset: int) -> Span:
        return self.sentences[bisect_right(self.sentences, offset, key=lambda sentence: sentence.start) - 1]

    def compatible(self, answer: Answer, other: Answer) -> bool:
        words, others = self.content[answer], self.content[other]
        return not (answer.span.overlaps(other.span) or words <= others or others <= words)

    def plan(self) -> list[Answer]:
        """The best answers for the remaining turns, in reading order. No two overlap or say the same."""
        taken = Counter(self.sentence_at(turn["answer_start"]) for turn in self.turns)
        sentence = {answer: self.sentence_at(answer.span.start) for answer in self.open}
        left = self.open
        chosen: list[Answer] = []
        while left and len(self.turns) + len(chosen) < self.length:
            best = max(left, key=lambda answer: answer.score * SAME_SENTENCE_DISCOUNT ** taken[sentence[answer]])
            chosen.append(best)
            taken[sentence[best]] += 1
            left = [answer for answer in left if self.compatible(answer, best)]
        return sorted(chosen)

    def row(self, answer: Answer) -> dict[str, Any]:
        return {
            "passage": self.passage,
            "history": [text for turn in self.turns for text in (turn["question"], turn["answer"])],
            "answer": answer.span.of(self.passage),
            "answer_start": answer.span.start,
        }

    def add(self, answer: Answer, questions: Sequence[str]) -> None:
        """Add a turn with the best of `questions` that is new and does not hold its answer, if any is."""
        asked = [word_keys(turn["question"]) for turn in self.turns]
        usable = [q for q in questions if word_keys(q) not in asked and not self.content[answer] <= content_keys(q)]
        if not usable:
            self.open = [other for other in self.open if not other.span.overlaps(answer.span)]
            return
        if not self.turns:  # there is nothing yet for "it" or a bare "Where?" to lean on
            usable.sort(key=lambda q: not content_keys(q) or not POINTING_WORDS.isdisjoint(word_keys(q)))
        self.turns.append(
            {
                "question": usable[0],
                "answer": answer.span.of(self.passage),
                "answer_start": answer.span.start,
                "evidence": self.sentence_at(answer.span.start).of(self.passage),
                "score": round(answer.score, 4),
            }
        )
        self.open = [other for other in self.open if other.span > answer.span and self.compatible(other, answer)]
