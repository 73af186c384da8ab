"""The paragraphs of plain text."""

from collections.abc import Container, Iterator, Sequence
from itertools import groupby

import regex

from .documents import Document, Paragraph, check_length, make_document
from .prose import ends_sentence, is_code, runs_on
from .rows import InputError, check_characters

BULLET = regex.compile(r"\s*(?:[-*+•◦▪‣–\uf0b7]|\d{1,2}[.)])\s+(?=\S)")
COLOUR = regex.compile(r"\x1b\[[\d;]*m")  # in text that was saved from a terminal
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


def is_sentence(line: str) -> bool:
    return ends_sentence(line) and not line.endswith((":", ";", "...")) and not is_code(line)


def blocks(lines: Sequence[str]) -> Iterator[range]:
    """The runs of lines between blank lines and rules. Of one that is code, only the lines that are sentences."""
    has_margin = all(line[0].isspace() for line in lines if ends_sentence(line))
    for is_gap, group in groupby(range(len(lines)), lambda number: bool(RULE.fullmatch(lines[number]))):
        numbers = list(group)
        block = lines[numbers[0] : numbers[-1] + 1]
        is_indented = all(line.startswith(("    ", "\t")) and not BULLET.match(line) for line in block)
        if is_gap or (is_indented and not has_margin and not any(map(is_sentence, block))):
            continue
        if is_code("\n".join(block)):
            yield from (range(number, number + 1) for number in numbers if is_sentence(lines[number]))
        else:
            yield range(numbers[0], numbers[-1] + 1)


def text_paragraphs(text: str) -> Iterator[Paragraph]:
    """A paragraph ends at a blank line, before a list item, and at a line break that no wrapping explains."""
    text = FENCED.sub(lambda match: "\n" * match[0].count("\n"), regex.sub(r"\r\n?", "\n", COLOUR.sub("", text)))
    lines = [line.rstrip() for line in text.split("\n")]
    lengths = sorted(map(len, filter(None, lines))) or [0]
    width = lengths[len(lengths) * 9 // 10]

    def wraps(first: str, line: str, following: str) -> bool:
        is_full = MIN_WIDTH <= width <= MAX_WIDTH and len(line) + 1 + len(following.split()[0]) > FULL * width
        if BULLET.match(following):  # unless a sentence's number or dash has come to stand first
            return is_full and not ends_sentence(line) and not BULLET.match(first)
        return not (HASHES.match(line) or HASHES.match(following)) and (is_full or runs_on(line, following))

    found = []
    for block in blocks(lines):
        start = block.start
        for number in range(start + 1, block.stop + 1):
            if number == block.stop or not wraps(lines[start], lines[number - 1], lines[number]):
                found.append(as_paragraph(lines[start:number], start + 1, number))
                start = number
    for kind, group in groupby(found, lambda paragraph: paragraph.kind):
        first, *others = group
        is_title = kind == "item" and not others and lines[first.first - 1].lstrip()[0].isdigit()  # "1. Introduction"
        yield from [first._replace(kind="text") if is_title else first, *others]


def text_document(text: str, vocabulary: Container[str]) -> Document:
    if not isinstance(text, str) or not text.strip():
        raise InputError("a document must be its text, as a string that is not empty")
    check_length(len(text))
    check_characters(text)
    return make_document(text_paragraphs(text), vocabulary, "line")
