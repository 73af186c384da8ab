"""Telling English prose from what else a document holds, and tidying it."""

import unicodedata
from collections.abc import Container

import regex

from .segmentation import FUNCTION_WORDS

SENTENCE_END = regex.compile(r"""[.!?…:;—。！？।؟]["'”’»)\]]*\Z""", regex.REVERSE)
LETTERS = regex.compile(r"\p{L}+")
# What programs, menus and tables are full of, and sentences are not.
CODE_MARK = regex.compile(r"[{}=<>|\\_\[\]]+|\w\(|\w\.\w+\.\w|(?<!\S)--?\w|\. ?\. ?\. ?\.+|[•·»] ")
MAX_MARKS_PER_WORD = 0.3
PROMPT = regex.compile(r"\s*(?:\$|>>>) \D")
INVISIBLE = regex.compile(r"[\xad\u200b\ufeff]\n?|(?<=[.,;:\"”])(?:\[(?:\d+|citation needed)\])+")
LIGATURE = regex.compile("[\ufb00-\ufb06]")
BROKEN_WORD = regex.compile(r"\b(\w++)[-‐]\n(\w+)")
# Other languages seldom have these. They are a fifth of an English text.
ENGLISH_WORDS = frozenset(
    """the and to that with it he she they from by are were this which has have his you not its their or can
    when""".split()  # noqa: SIM905
)
MIN_ENGLISH_SHARE, MIN_KNOWN_SHARE = 0.06, 0.75


def ends_sentence(text: str) -> bool:
    return bool(SENTENCE_END.match(text))


def runs_on(text: str, following: str) -> bool:
    """Whether a sentence goes on from one line or paragraph into the next."""
    last = text.rsplit(maxsplit=1)[-1]
    if ends_sentence(last) or is_code(following):
        return False
    if last in FUNCTION_WORDS or last.endswith((",", "-")):
        return True
    is_title = text[:1].isupper() and len(text.split(maxsplit=3)) < 4
    return following.split(maxsplit=1)[0].islower() and not is_title


def is_code(text: str) -> bool:
    """Whether a text is a program, a menu or a table by the look of it. A sentence may have twice as many marks."""
    words, allowed = len(LETTERS.findall(text)), MAX_MARKS_PER_WORD * (2 if text.endswith((".", "?")) else 1)
    return len(CODE_MARK.findall(text)) >= allowed * min(words, len(text.split())) or bool(PROMPT.match(text))


def is_english(text: str, vocabulary: Container[str]) -> bool:
    """By its commonest words or, for notes and single sentences that lack those, by the share of known ones."""
    words = LETTERS.findall(text)
    if sum(word.lower() in ENGLISH_WORDS for word in words) >= MIN_ENGLISH_SHARE * len(words):
        return True
    plain = [word for word in words if not word.istitle()]  # a name can be in any language
    known = sum(word.isascii() and word.lower() in vocabulary for word in plain)
    return known >= MIN_KNOWN_SHARE * len(plain) or 0 < known == len(plain) - 1  # one rare word decides nothing


def tidy(text: str) -> str:
    """Drop invisible characters and citation marks, and keep no space but single ones and line breaks."""
    text = LIGATURE.sub(lambda match: unicodedata.normalize("NFKC", match[0]), INVISIBLE.sub("", text))
    return "\n".join(" ".join(words) for line in text.splitlines() if (words := line.split()))


def unwrap(text: str, vocabulary: Container[str], own_words: Container[str]) -> str:
    """Join the lines of a `tidy` paragraph. A hyphen at a line's end stays only where it joins two words."""

    def mend(match: regex.Match) -> str:
        left, right = match.groups()
        whole, *parts = (
            word.lower() in vocabulary or word.lower() in own_words for word in (left + right, left, right)
        )
        if right in ("and", "or") and not whole:  # as in "two- or three-storey"
            return match[0]
        is_compound = not (left.isalpha() and right.islower()) or (not whole and all(parts))
        return f"{left}-{right}" if is_compound else left + right

    return unicodedata.normalize("NFC", BROKEN_WORD.sub(mend, text) if "\n" in text else text).replace("\n", " ")
