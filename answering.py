"""Answering a question from the best excerpts of a library, with the answering head."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch

from .checking import candidate_logits
from .chunking import Chunk
from .pipeline_base import RowPipeline
from .retrieval import Excerpt, Library, terms
from .segmentation import Span, split_sentences, with_stop, word_f1
from .wording import names_in

# This many excerpts are read for a question, and this many spans are weighed against each other.
EXCERPTS, CANDIDATES = 5, 12
# The next two were chosen on CoQA's validation split. Below these log-odds of an answer, the document does not say.
MIN_ODDS = -2.0
# What the odds lose if the passage has none of a question's words.
UNKNOWN_WORDS_WEIGHT = 3.25
# A heading with this word F1 asks the same question, as in an FAQ, so its first sentence is the answer.
SAME_QUESTION_F1 = 0.8
# To a sentence that may be quoted, the head's certainty is worth this many of the question's words.
HEAD_WEIGHT = 3.0


class Question(NamedTuple):
    """The fields of an `Intent`, and the turns before it."""

    text: str
    wants: str
    may_be_chat: bool
    history: Sequence[str]


class Found(NamedTuple):
    """A span of an excerpt's passage."""

    excerpt: Excerpt
    span: Span

    @property
    def text(self) -> str:
        return self.span.of(self.excerpt.passage)

    @property
    def sentence(self) -> str:
        passage = self.excerpt.passage
        return next(sentence for sentence in split_sentences(passage) if sentence.overlaps(self.span)).of(passage)


class Reading(NamedTuple):
    """An excerpt's best spans, each with its log-odds against no answer, and the log-odds of any answer."""

    excerpt: Excerpt
    spans: dict[Span, float]
    odds: float


def read(excerpt: Excerpt, chunk: Chunk, logits: torch.Tensor) -> Reading:
    found, spans = candidate_logits(chunk, logits)
    odds, spans = (found[1:] - found[0]).numpy(), spans + excerpt.extent.start
    best = {Span(*spans[place].tolist()): odds[place] for place in np.argsort(-odds)[:CANDIDATES]}
    return Reading(excerpt, best, np.logaddexp.reduce(odds))


def read_excerpts(
    reader: RowPipeline, library: Library, questions: Sequence[Question], batch_size: int | None
) -> list[list[Reading]]:
    """What the head of `reader`'s model makes of each question's best excerpts. The cores share out the excerpts."""
    processor = reader.processor

    def read_all(share: Sequence[tuple[int, Excerpt]]) -> Iterator[tuple[int, Reading]]:
        posed = [
            (number, excerpt, processor.pose(chunk, questions[number].history, questions[number].text))
            for number, excerpt in share
            for chunk in processor.chunks(excerpt.text)
        ]
        scored = reader.map_batches(reader.answer_logits, [chunk.features for *_, chunk in posed], batch_size)
        return (
            (number, read(excerpt, chunk, logits))
            for (number, excerpt, chunk), logits in zip(posed, scored, strict=True)
        )

    wanted = [
        (number, excerpt)
        for number, question in enumerate(questions)
        if question.wants != "topic"
        for excerpt in library.search([*question.history, question.text], EXCERPTS)
    ]
    readings: list[list[Reading]] = [[] for _ in questions]
    for number, reading in reader.share_out(read_all, wanted):
        readings[number].append(reading)
    return readings


def likely_spans(readings: Sequence[Reading]) -> dict[Found, float]:
    """The best spans of all the excerpts, with probabilities that add up to 1."""
    scores = {Found(excerpt, span): odds for excerpt, spans, _ in readings for span, odds in spans.items()}
    best = sorted(scores, key=lambda found: -scores[found])[:CANDIDATES]
    return dict(zip(best, torch.tensor([scores[found] for found in best]).softmax(0).tolist(), strict=True))


def sentences_of(excerpt: Excerpt) -> list[Found]:
    return [Found(excerpt, span) for span in split_sentences(excerpt.passage) if span.overlaps(excerpt.extent)]


def best_sentence(question: Question, readings: Sequence[Reading], likely: dict[Found, float]) -> Found:
    asked = set(terms(question.text))

    def score(sentence: Found) -> float:
        inside = (each for each in likely if each.excerpt == sentence.excerpt and each.span.overlaps(sentence.span))
        return len(asked.intersection(terms(sentence.text))) + HEAD_WEIGHT * sum(map(likely.__getitem__, inside))

    return max((sentence for reading in readings for sentence in sentences_of(reading.excerpt)), key=score)


def introduce(question: Question, library: Library) -> Found | None:
    """The first sentence under a title that names the topic, else the one with most of its words."""
    asked = set(terms(question.text))
    if not asked:
        [nearest] = library.search(question.history, 1)
        first = next(each for each in library.excerpts if each.source == nearest.source)
        return None if question.may_be_chat else sentences_of(first)[0]
    excerpts = library.search([question.text], EXCERPTS)
    for excerpt in excerpts:
        if asked.issubset(terms(excerpt.section or "")):
            return Found(excerpt, split_sentences(excerpt.passage)[0])
    shared = {each: len(asked.intersection(terms(each.text))) for excerpt in excerpts for each in sentences_of(excerpt)}
    best = max(shared, key=shared.__getitem__)
    if shared[best] == len(asked) or (2 * shared[best] > len(asked) and not question.may_be_chat):
        return best
    named = (each for each in library.excerpts if isinstance(each.source, str) and asked.issubset(terms(each.source)))
    return next((sentences_of(each)[0] for each in named), None) if asked <= library.known else None


def is_covered(question: Question, library: Library, found: Found, odds: float) -> bool:
    """The head finds a date for any "When?", so the documents must also have what the question is about."""
    if not (question.text.istitle() or question.text.isupper()):
        names = [name for name in names_in(question.text, True) if name.upper() not in question.text]  # no acronyms
        if not library.known.issuperset(terms(" ".join(names))):
            return False
    asked, nearby = set(terms(question.text)), set(terms(f"{found.excerpt.title} {found.excerpt.text}"))
    if question.may_be_chat and not asked & nearby:
        return False
    if question.wants == "sentence" and asked and asked.issubset(terms(found.text)):
        return True
    unknown = asked.difference(nearby, terms(found.excerpt.passage))
    return odds - UNKNOWN_WORDS_WEIGHT * len(unknown) / max(1, len(asked)) >= MIN_ODDS


def decide(question: Question, library: Library, readings: Sequence[Reading]) -> Found | None:
    """The span that agrees most with the likely ones, or a sentence to quote, unless the documents do not say."""
    if question.wants == "topic":
        return introduce(question, library)
    for excerpt, *_ in readings:
        heading, is_question, _ = (excerpt.section or "").partition("?")
        if is_question and word_f1(heading, question.text) >= SAME_QUESTION_F1:
            return Found(excerpt, split_sentences(excerpt.passage)[0])
    if not (likely := likely_spans(readings)):
        return None
    if question.wants == "sentence":
        found = best_sentence(question, readings, likely)
    else:
        found = max(likely, key=lambda one: sum(p * word_f1(one.text, each.text) for each, p in likely.items()))
        found = found._replace(span=with_stop(found.excerpt.passage, found.span))
    return found if is_covered(question, library, found, max(reading.odds for reading in readings)) else None
