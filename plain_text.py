"""The paragraphs of plain text."""

from collections.abc import Container, Iterator, Sequence
from itertools import groupby

import regex

from .documents import Document, Paragraph, check_length, make_document
from .prose import ends_sentence, is_code, runs_on
from .rows import InputError

BULLET = regex.compile(r"\s*(?:[-*+•◦▪‣–\uf0b7]|\d{1,2}[.)])\s+(?=\S)")
HASHES = regex.compile(r"#{1,6} +")
FENCED = regex.compile(r"^```[^`\n]*+\n(?:(?!```).*+\n)*+```$", regex.MULTILINE)
RULE = regex.compile(r"[\s\p{Cf}]*|[ =~*_#+-]{3,}")
# Text is wrapped at a width between these. A line is full if the next word would have taken it past this share of it.
MIN_WIDTH, MAX_WIDTH, FULL = 30, 160, 0.85


def as_paragraph(lines: Sequence[str], first: int, last: int) -> Paragraph:
    text = "\n".join(lines)
    marker = BULLET.match(text) or HASHES.match(text)
    if not marker:
        return Paragraph(text, "text", first, last)
    return Paragraph(text[marker.end() :], "item" if marker.re is BULLET else "heading", first, last)


def is_indented_code(lines: Sequence[str]) -> bool:
    indented = all(line.startswith(("    ", "\t")) and not BULLET.match(line) for line in lines)
    return indented and not any(line.endswith((".", "?", "!", '"', "”")) for line in lines)


def text_paragraphs(text: str) -> Iterator[Paragraph]:
    """A paragraph ends at a blank line, before a list item, and at a line break that no wrapping explains."""
    text = FENCED.sub(lambda match: "\n" * match[0].count("\n"), regex.sub(r"\r\n?", "\n", text))
    lines = [line.rstrip() for line in text.split("\n")]
    lengths = sorted(map(len, filter(None, lines))) or [0]
    width = lengths[len(lengths) * 9 // 10]
    has_margin = all(line[0].isspace() for line in lines if ends_sentence(line))

    def wraps(line: str, following: str) -> bool:
        if BULLET.match(following) or HASHES.match(line) or HASHES.match(following):
            return False
        is_full = MIN_WIDTH <= width <= MAX_WIDTH and len(line) + 1 + len(following.split()[0]) > FULL * width
        return is_full or runs_on(line, following)

    for is_gap, group in groupby(range(len(lines)), lambda number: bool(RULE.fullmatch(lines[number]))):
        numbers = list(group)
        start, end = numbers[0], numbers[-1] + 1
        block = lines[start:end]
        if is_gap or (is_indented_code(block) and not has_margin) or (is_code("\n".join(block)) and len(block) < 100):
            continue
        for number in range(start + 1, end + 1):
            if number == end or not wraps(lines[number - 1], lines[number]):
                yield as_paragraph(lines[start:number], start + 1, number)
                start = number


def text_document(text: str, vocabulary: Container[str]) -> Document:
    if not isinstance(text, str) or not text.strip():
        raise InputError("a document must be its text, as a string that is not empty")
    check_length(len(text))
    if regex.search(r"\p{Cs}", text):
        raise InputError("the text holds half of a surrogate pair, which is not a character")
    return make_document(text_paragraphs(text), vocabulary, "line")
