"""The paragraphs of a PDF file, rebuilt from where its lines stand and how they are set."""

import ctypes
import math
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
from statistics import median
from typing import NamedTuple

import pypdfium2 as pdfium
import regex

from ...documents import MAX_LABEL_WORDS, Paragraph, check_length, count_words
from ...plain_text import BULLET, FULL, as_paragraph
from ...prose import ends_sentence, runs_on
from ...rows import InputError, first_line

# PDFium joins two lines where a hyphen ends the first, and puts this in its place.
LINE, HYPHEN = regex.compile(r"[^\s\ufffe][^\r\n\ufffe]*\ufffe?"), "\ufffe"
CODE_FONT, BOLD_FONT = (
    regex.compile(r"(?i)mono(?!type)|courier|consol|menlo|tt\d"),
    regex.compile(r"(?i)bold|bx\d|medi"),
)
DIGITS = regex.compile(r"\d+")
PAGE_NUMBER = regex.compile(r"(?i)[-– ]*(?:page )?(?:0|[ivx]+)(?: ?(?:of|/) ?0)?[-– ]*")
# Headers and footers are among this many lines from a page's top or bottom, and within this share of its height.
EDGE_LINES, MARGIN = 2, 0.16
# As multiples of the body's: the size of a heading's type, and the distance between two paragraphs' lines.
HEADING_SIZE, PARAGRAPH_GAP = 1.12, 1.2
# A page with a picture and fewer characters than this is a scan, which may be stamped with a number.
MIN_PAGE_CHARACTERS = 30


class Style(NamedTuple):
    size: float
    is_bold: bool
    is_code: bool


class Line(NamedTuple):
    text: str
    page: int
    style: Style
    left: float
    right: float
    baseline: float
    is_in_margin: bool


def style_at(text: pdfium.PdfTextPage, index: int) -> tuple[Style, float, float]:
    """A character's style, and where it stands."""
    font, matrix = ctypes.create_string_buffer(256), pdfium.raw.FS_MATRIX()
    pdfium.raw.FPDFText_GetFontInfo(text, index, font, len(font), None)
    pdfium.raw.FPDFText_GetMatrix(text, index, matrix)
    x, y = ctypes.c_double(), ctypes.c_double()
    pdfium.raw.FPDFText_GetCharOrigin(text, index, x, y)
    size = pdfium.raw.FPDFText_GetFontSize(text, index) * math.hypot(matrix.c, matrix.d)
    name = font.value.decode("latin-1")
    return Style(round(size, 1), bool(BOLD_FONT.search(name)), bool(CODE_FONT.search(name))), x.value, y.value


def page_lines(page: pdfium.PdfPage, number: int) -> Iterator[Line]:
    text, (_, bottom, _, top) = page.get_textpage(), page.get_bbox()
    height = top - bottom
    content, offset, units = text.get_text_range(errors="replace"), 0, 0
    for match in LINE.finditer(content):
        words = match[0].rstrip()
        units += len(content[offset : match.start()].encode("utf-16-le")) // 2  # PDFium counts UTF-16 units
        offset, last = match.start(), len(words.encode("utf-16-le")) // 2 - 1
        places = (pdfium.raw.FPDFText_GetCharIndexFromTextIndex(text, units + step) for step in (0, last // 2, last))
        styles, lefts, baselines = zip(*(style_at(text, place) for place in places), strict=True)
        sizes, bold, code = zip(*styles, strict=True)
        style = Style(median(sizes), all(bold), all(code))
        is_in_margin = not MARGIN * height < (baseline := median(baselines)) - bottom < (1 - MARGIN) * height
        yield Line(words.replace(HYPHEN, "-"), number, style, lefts[0], lefts[-1], baseline, is_in_margin)


def edge_lines(lines: Sequence[Line], body: Style) -> Iterator[Line]:
    """The lines at a page's top and bottom that stand apart from its text."""
    heights = sorted({round(line.baseline) for line in lines})
    usual = median([high - low for low, high in pairwise(heights[1:-1])] or [1.5 * body.size])
    for side in (heights, heights[::-1]):
        gaps = [abs(one - other) > PARAGRAPH_GAP * usual for one, other in pairwise(side[: EDGE_LINES + 1])]
        apart = side[: max((place for place, is_gap in enumerate(gaps, 1) if is_gap), default=0)]
        yield from (line for line in lines if line.is_in_margin and round(line.baseline) in apart)


def without_headers(pages: Sequence[list[Line]], body: Style) -> list[Line]:
    """Leave out page numbers, and what stands at the edge of several pages with the same words or of many with any."""

    def is_large(line: Line) -> bool:
        return line.style.size >= HEADING_SIZE * body.size

    def shape(line: Line) -> tuple[str, int]:
        """A header's page number changes, but "Chapter 1" and "Chapter 2" in large type are two headings."""
        return line.text if is_large(line) else DIGITS.sub("0", line.text).strip("0 "), round(line.baseline)

    edges = {line for lines in pages for line in edge_lines(lines, body)}
    titles = {line for line in edges if not is_large(line) and not ends_sentence(line.text)}
    shapes = Counter(map(shape, edges))
    heights = Counter(height for _, height in {(line.page, round(line.baseline)) for line in titles})
    headers = {line for line in edges if shapes[shape(line)] > 1 or PAGE_NUMBER.fullmatch(DIGITS.sub("0", line.text))}
    headers |= {line for line in titles if heights[round(line.baseline)] > max(2, len(pages) / 4)}
    return [line for lines in pages for line in lines if line not in headers]


def join_lines(lines: Sequence[Line], body: Style) -> Iterator[Paragraph]:
    pairs = [(line, below) for line, below in pairwise(lines) if line.style == below.style == body]
    steps = sorted(step for line, below in pairs if (step := line.baseline - below.baseline) > body.size / 2)
    leading = (steps[len(steps) // 4] if steps else 1.2 * body.size) / body.size
    widths = sorted(line.right - line.left for line in lines if line.style == body) or [0]
    width = widths[len(widths) * 3 // 4]

    def wraps(line: Line, following: Line, third: Line | None = None) -> bool:
        size, step = line.style.size, line.baseline - following.baseline
        if line.style != following.style or BULLET.match(following.text) or step > PARAGRAPH_GAP * leading * size:
            return False
        if size >= HEADING_SIZE * body.size:
            return step > 0
        margin = line.left if step > 0 else (third or following).left  # the next page or column has its own
        is_indented = following.left > margin + size / 2 and ends_sentence(line.text)
        is_full = line.right - line.left + size / 2 * len(following.text.split()[0]) > FULL * width
        return (is_full and not is_indented) or runs_on(line.text, following.text)

    start = 0
    for end in range(1, len(lines) + 1):
        if end == len(lines) or not wraps(*lines[end - 1 : end + 2]):
            texts, style = [line.text for line in lines[start:end]], lines[start].style
            paragraph = as_paragraph(texts, lines[start].page, lines[end - 1].page)
            stands_out = style.size >= HEADING_SIZE * body.size or style.is_bold > body.is_bold
            is_title = count_words(paragraph.text) <= 2 * MAX_LABEL_WORDS and not texts[-1].endswith((".", "!"))
            if stands_out and is_title and not style.is_code:
                paragraph = paragraph._replace(text="\n".join(texts), kind="heading")
            if style.is_code <= body.is_code:
                yield paragraph
            start = end


def pdf_paragraphs(data: bytes) -> Iterator[Paragraph]:
    pages, scanned, length = [], [], 0
    try:
        with pdfium.PdfDocument(data) as pdf:
            for number, page in enumerate(pdf, 1):
                pages.append(list(page_lines(page, number)))
                characters = sum(len(line.text) for line in pages[-1])
                check_length(length := length + characters)
                if characters < MIN_PAGE_CHARACTERS and any(page.get_objects([pdfium.raw.FPDF_PAGEOBJ_IMAGE])):
                    scanned.append(number)
                page.close()
    except pdfium.PdfiumError as error:
        raise InputError(f"not a PDF file that can be read: {first_line(error)}") from None
    if not length or len(scanned) == len(pages):
        raise InputError("the PDF has no text, so it is probably a scan; run it through OCR first")
    if scanned:
        warnings.warn(f"pages with a picture and no text are left out, such as page {scanned[0]}", stacklevel=2)
    styles: Counter[Style] = Counter()
    for line in (line for lines in pages for line in lines):
        styles[line.style] += len(line.text) * (1 if line.style.is_code else 4)  # a manual can be mostly code
    body = max(styles, key=styles.__getitem__)
    body = body._replace(size=body.size or 1)
    return join_lines(without_headers(pages, body), body)
