"""From a document's paragraphs, whatever its format, to the passages that conversations are about."""

import math
import warnings
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Literal, NamedTuple, Self

import regex

from .locating import PassageIndex
from .prose import BROKEN_WORD, LETTERS, ends_sentence, is_code, is_english, runs_on, tidy, unwrap
from .rows import InputError
from .segmentation import Span, split_sentences

MAX_DOCUMENT_CHARACTERS = 20_000_000
MAX_PASSAGE_WORDS = 800
# With no full stop, a paragraph says nothing below the first length, and may be a heading up to the last. From the
# second, one that is no heading is kept.
MIN_NOTE_WORDS, MIN_CLAUSE_WORDS, MAX_LABEL_WORDS = 4, 6, 12
UNTOLD_CHARACTERS = 150
RUN_OF_WORDS = regex.compile(r"\S+(?:\s+\S+){0,199}")


class Paragraph(NamedTuple):
    """What a reader finds. `text` may still be wrapped, and `first` and `last` are its lines or pages."""

    text: str
    kind: Literal["text", "heading", "item", "cell"] = "text"
    first: int = 0
    last: int = 0


Section = tuple[str | None, list[Paragraph]]


class Passage(NamedTuple):
    section: str | None
    text: str


@dataclass
class Document:
    """A document's English prose.

    Attributes:
        answers: For each passage, the spans to ask about, if the user chose them.
        sections: Where a short document with several headings is one passage, the text under each of them.
    """

    passages: list[Passage]
    answers: list[list[Span]] | None = None
    sections: list[Passage] | None = field(default=None, compare=False)

    def with_answers(self, answers: Sequence[str]) -> Self:
        """Place each answer where it first stands, whatever its case, accents, quotes and spacing."""
        if not isinstance(answers, list | tuple) or not all(isinstance(answer, str) for answer in answers):
            raise InputError("'answers' must be a list of strings")
        missing, places = list(answers), []
        for passage in self.passages:
            index = PassageIndex(passage.text if missing else "")
            found = {answer: matches[0].span for answer in missing if (matches := index.find_exact(answer))}
            missing = [answer for answer in missing if answer not in found]
            places.append(sorted(set(found.values())))
        if missing:
            raise InputError(f"not in the document's prose: {', '.join(map(repr, missing))}")
        return replace(self, answers=places)


def count_words(text: str) -> int:
    return len(text.split())


def check_length(characters: int) -> None:
    if characters > MAX_DOCUMENT_CHARACTERS:
        raise InputError(f"longer than the limit of {MAX_DOCUMENT_CHARACTERS:,} characters; split it up")


def rejoined(paragraphs: Iterable[Paragraph]) -> Iterator[Paragraph]:
    """Join what a page break, or a line break that was saved as a paragraph's end, cut in mid-sentence."""
    run: list[Paragraph] = []
    for paragraph in [*paragraphs, Paragraph("", "heading")]:
        if run and not (
            run[0].kind in ("text", "item") and paragraph.kind == "text" and runs_on(run[-1].text, paragraph.text)
        ):
            yield run[0]._replace(text="\n".join(part.text for part in run), last=run[-1].last)
            run = []
        run.append(paragraph)


def is_label(paragraph: Paragraph) -> bool:
    return not ends_sentence(paragraph.text) and count_words(paragraph.text) <= MAX_LABEL_WORDS


def with_words(paragraphs: Iterable[Paragraph], least: int) -> list[Paragraph]:
    return [paragraph for paragraph in paragraphs if count_words(paragraph.text) >= least]


def prose_and_headings(paragraphs: Sequence[Paragraph]) -> list[Paragraph]:
    """Leave out code, menus and cells that hold no sentence. Where no heading is marked, a short line is one."""
    finds_headings = all(paragraph.kind != "heading" for paragraph in paragraphs)
    wanted = [paragraph for paragraph in paragraphs if paragraph.kind == "heading" or not is_code(paragraph.text)]
    kept: list[Paragraph] = []
    for (kind, are_labels), group in groupby(wanted, lambda each: (each.kind, each.kind != "item" and is_label(each))):
        run = list(group)
        notes = with_words(run, MIN_NOTE_WORDS)
        if kind == "cell":
            kept += [] if are_labels else notes
        elif kind == "item":
            is_introduced = bool(kept) and kept[-1].text.endswith(":")
            kept += run if notes or is_introduced or not all(map(is_label, run)) else []
        elif kind == "heading" or not are_labels:
            kept += run
        elif len(notes) > 2 or len(run) == len(wanted):  # notes that were typed with no full stops
            kept += notes
        else:
            sentences = with_words(run, MIN_CLAUSE_WORDS)
            titles = [each for each in run if finds_headings and each.text[0].isalnum() and not each.text[0].islower()]
            kept += [each._replace(kind="heading") for each in titles] or sentences
    return kept


def cut(paragraphs: Sequence[Paragraph]) -> Iterator[list[Paragraph]]:
    """Parts of about equal length, cut between paragraphs or, inside an overlong one, between sentences."""

    def units(paragraph: Paragraph) -> list[str]:
        text = paragraph.text
        if count_words(text) <= MAX_PASSAGE_WORDS:
            return [text]
        return [run for sentence in split_sentences(text) for run in RUN_OF_WORDS.findall(text, *sentence)]

    def joined(part: list[tuple[int, str]]) -> list[Paragraph]:
        groups = groupby(part, lambda unit: unit[0])
        return [paragraphs[place]._replace(text=" ".join(text for _, text in group)) for place, group in groups]

    total = sum(count_words(paragraph.text) for paragraph in paragraphs)
    aim = total / math.ceil(total / MAX_PASSAGE_WORDS)
    part: list[tuple[int, str]] = []
    size = 0
    for place, paragraph in enumerate(paragraphs):
        for text in units(paragraph):
            words = count_words(text)
            if part and (size >= aim or size + words > MAX_PASSAGE_WORDS):
                yield joined(part)
                part, size = [], 0
            part.append((place, text))
            size += words
    yield joined(part)


def name_section(heading: str | None, part: Sequence[Paragraph], unit: str | None) -> str | None:
    first, last = part[0].first, part[-1].last
    place = f"{unit}s {first}-{last}" if last > first else f"{unit} {first}"
    if unit == "page" and heading:
        return f"{heading}, {place}"
    return heading or (place if unit else None)


def as_passages(sections: Iterable[Section], unit: str | None) -> list[Passage]:
    return [
        Passage(name_section(heading, part, unit), "\n\n".join(paragraph.text for paragraph in part))
        for heading, section in sections
        for part in (cut(section) if section else [])
    ]


def english_passages(passages: list[Passage], vocabulary: Container[str]) -> list[Passage]:
    """A passage that is too short to tell goes with the rest."""
    foreign = [passage for passage in passages if not is_english(passage.text, vocabulary)]
    if foreign and len(foreign) == len(passages):
        raise InputError("the text is not English, which is all that the model reads")
    if len(foreign) <= len(passages) / 2:
        foreign = [passage for passage in foreign if len(passage.text) > UNTOLD_CHARACTERS]
    if dropped := set(foreign):
        example = foreign[0].section or foreign[0].text[:40]
        warnings.warn(f"passages that are not English prose are left out, such as {example!r}", stacklevel=2)
    return [passage for passage in passages if passage not in dropped]


def make_document(
    paragraphs: Iterable[Paragraph], vocabulary: Container[str], unit: Literal["line", "page"] | None = None
) -> Document:
    """A short document is one passage. A long one has at least one for each heading.

    `vocabulary` holds common English words in lower case, and `unit` is what the paragraphs' places count.
    """
    found = [each._replace(text=text) for each in paragraphs if (text := tidy(each.text))]
    check_length(sum(len(paragraph.text) for paragraph in found))
    found = prose_and_headings(list(rejoined(found)))
    own_words: set[str] = set()
    if any("\n" in each.text and BROKEN_WORD.search(each.text) for each in found):
        own_words = {word for each in found for word in LETTERS.findall(BROKEN_WORD.sub(" ", each.text).lower())}
    found = [each._replace(text=unwrap(each.text, vocabulary, own_words)) for each in found]

    sections: list[Section] = [(None, [])]
    for paragraph in found:
        if paragraph.kind == "heading":
            sections.append((paragraph.text, []))
        else:
            sections[-1][1].append(paragraph)

    prose = [paragraph for _, section in sections for paragraph in section]
    if sum(count_words(paragraph.text) for paragraph in prose) > MAX_PASSAGE_WORDS:
        return Document(english_passages(as_passages(sections, unit), vocabulary))
    title, unit = found[0].text if prose and found[0].kind == "heading" else None, None if unit == "line" else unit
    parts = as_passages(sections, unit)
    whole = english_passages(as_passages([(title, prose)], unit), vocabulary)
    return Document(whole, sections=parts if len(parts) > 1 else None)
