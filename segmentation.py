"""Words and sentences of English text, as character spans."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import regex

# One character for one, so that offsets into the original text stay valid.
PLAIN_PUNCTUATION = str.maketrans("‘’‚ʼ´`“”„‐‑−", "''''''\"\"\"---")

# Split as BERT does: each punctuation mark and each Chinese character stands alone. Invisible characters are skipped.
WORD = regex.compile(
    r"(?V1)[[\p{L}\p{N}]--[\p{Han}ʼ]][[\p{L}\p{N}\p{M}\p{Cf}]--[\p{Han}ʼ]]*|[^\s\p{Cc}\p{Cf}\p{M}]\p{M}*"
)
NUMBER = regex.compile(r"\d+(?:[.,]\d+)*")
UNSEEN = regex.compile(r"[\p{Mn}\p{Cf}]")
ABBREVIATION = r"""\b(?:(?<!°)\p{Lu}|Mrs?|Ms|Dr|Prof|St|Mt|Gen|Col|Lt|Sgt|Capt|Gov|Sen|Rep|Rev|No|Fig|vs|e\.g|i\.e
    |Jan|Feb|Aug|Sept?|Oct|Nov|Dec)"""
LAST_STOP = regex.compile(r"(?<=\b\d*\p{L}{1,2}\.\p{L}|\b(?:Jr|Sr|Inc|Ltd|Co|Corp))\.(?!\w)")
SENTENCE_GAP = regex.compile(
    r"""(?<=[.!?]["'”’)\]]{0,2})"""
    rf"(?<!{ABBREVIATION}\.)"
    r"""\s+(?=["'“‘(\[]?[^\p{Ll}\s])
      | \n[^\S\n]*\n
      | (?<=^[^\S\n]{0,8})(?:[-*•]|\d{1,2}[.)])[^\S\n]+""",
    regex.VERBOSE | regex.MULTILINE,
)
FUNCTION_WORDS = frozenset(
    """a about after an and are as at be been before but by can could did do does for from had has have he her him his
    how if in into is it its many much not of on or s she so t than that the their them then there these they this to
    was were what when where which who whom whose why with would you""".split()  # noqa: SIM905
)
GRAMMAR_WORDS = FUNCTION_WORDS | {"i"}
ARTICLES = frozenset(["a", "an", "the"])


class Span(NamedTuple):
    """The characters `text[start:end]`."""

    start: int
    end: int

    def of(self, text: str) -> str:
        return text[self.start : self.end]

    def overlaps(self, other: "Span") -> bool:
        return self.start < other.end and other.start < self.end


class Word(NamedTuple):
    """A word or a punctuation mark. `key` is the same however it is capitalised, accented or quoted."""

    key: str
    start: int
    end: int

    @property
    def is_mark(self) -> bool:
        return is_mark(self.key)


def is_mark(key: str) -> bool:
    return not key[:1].isalnum()


def fold_text(text: str) -> str:
    return UNSEEN.sub("", unicodedata.normalize("NFKD", text.translate(PLAIN_PUNCTUATION)).casefold())


fold = lru_cache(maxsize=65536)(fold_text)  # for words


def split_words(text: str) -> list[Word]:
    return [Word(fold(match[0]), *match.span()) for match in WORD.finditer(text)]


def split_keys(text: str) -> list[str]:
    return list(map(fold, WORD.findall(text)))


def word_keys(text: str) -> list[str]:
    """The keys of the words, without punctuation."""
    return [key for key in split_keys(text) if not is_mark(key)]


def content_keys(text: str) -> frozenset[str]:
    return frozenset(word_keys(text)) - FUNCTION_WORDS


@lru_cache(maxsize=4096)  # the checker weighs the same spans for one question after another
def word_counts(text: str) -> Counter[str]:
    return Counter(key for key in word_keys(text) if key not in ARTICLES)


def word_f1(text: str, other: str) -> float:
    words, others = word_counts(text), word_counts(other)
    return 2 * (words & others).total() / max(1, words.total() + others.total())


@lru_cache(maxsize=1024)
def word_set(text: str) -> frozenset[str]:
    return frozenset(word_keys(text))


def closest_overlap(text: str, others: Iterable[str]) -> float:
    """The highest Dice overlap of the text's set of words with another's. A text with no words has nothing new: 1."""
    words, sets = word_set(text), map(word_set, others)
    return max((2 * len(words & other) / (len(words) + len(other)) for other in sets), default=0) if words else 1


def is_well_formed(text: str) -> bool:
    """Whether every bracket and double quotation mark has its partner, and no word is doubled."""
    keys = split_keys(text)
    paired = keys.count('"') % 2 == 0 and all(
        keys.count(left) == keys.count(right) for left, right in zip("([", ")]", strict=True)
    )
    return paired and not any(key == following and key.isalpha() for key, following in pairwise(keys))


def with_stop(text: str, span: Span) -> Span:
    """A span that ends in "a.m" or "U.S" takes the full stop that belongs to it."""
    return Span(span.start, span.end + 1) if LAST_STOP.match(text, span.end) else span


def split_sentences(text: str) -> list[Span]:
    """Sentences end at a full stop that is no abbreviation's, a blank line or a list marker, not at a line break."""
    edges = [0, *(edge for gap in SENTENCE_GAP.finditer(text) for edge in gap.span()), len(text)]
    sentences = []
    for start, end in zip(edges[::2], edges[1::2], strict=True):
        if sentence := text[start:end].strip():
            start = text.index(sentence, start)
            sentences.append(Span(start, start + len(sentence)))
    return sentences


def pack(spans: Iterable[Span], size: Callable[[Span], int], limit: int) -> Iterator[Span]:
    """Join neighbouring spans while their sizes add up to `limit` or less. A larger span stays whole."""
    group, total = None, 0
    for span in spans:
        if group and total + size(span) > limit:
            yield group
            group, total = None, 0
        group = Span(group.start if group else span.start, span.end)
        total += size(span)
    if group:
        yield group
