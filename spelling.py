"""Writing a model's lower-case, space-separated words as a person would."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache
from itertools import takewhile

import regex

from .casing import Written, read_prose
from .segmentation import ABBREVIATION, FUNCTION_WORDS, Span, Word, is_mark, split_words

SENTENCE_END = regex.compile(rf"(?:[?!]|\b(?:I|No)\.|(?<!\.|{ABBREVIATION}|\.\p{{L}}|\betc)\.)$", regex.VERBOSE)
CLITICS = frozenset(["s", "t", "d", "m", "ll", "re", "ve"])
HUGS_PREVIOUS = frozenset("?!.,;:%)]}-/°")
HUGS_NEXT = frozenset("([{$£€¥#@-/")
SENTENCE_MARKS = frozenset("?!,;")


class Speller:
    """Gives words that come from the input the spelling, case and spacing that they have there.

    Args:
        passage: The row's passage.
        window: The part of it that the model read, and could copy from.
        nearby: A wider part, which shows whether a word that opens a sentence is a name.
        turns: The other texts that the model read.
        usual: The usual form of words, by key, for those that the input does not settle.
    """

    def __init__(
        self, passage: str, window: Span, nearby: Span, turns: Sequence[str], usual: Mapping[str, str]
    ) -> None:
        around = read_prose(nearby.of(passage))
        seen = around.words(Span(window.start - nearby.start, window.end - nearby.start))
        self.texts = [seen, *(read_prose(turn).words() for turn in turns)]
        self.local, self.usual = cache(around.usual_form), usual
        self.places: dict[str, list[tuple[int, int]]] = defaultdict(list)
        for number, text in enumerate(self.texts):
            for index, written in enumerate(text):
                self.places[written.key].append((number, index))

    def write(self, plain: str, is_question: bool, is_cased: bool) -> str:
        """Spell the tokenizer's text. If that `is_cased`, the model has chosen the capitals itself."""
        words = split_words(plain)
        keys = [word.key for word in words]
        text, index = "", 0
        while index < len(words):
            run = self.copy(keys[index:]) or [self.guess(words[index], plain)]
            for offset, (form, spaced) in enumerate(run):
                is_prefix = offset == 0 and words[index].is_mark and len(run) > 1 and not run[1][1]  # -5, .NET
                if (offset == 0 and not is_prefix) or keys[index] in SENTENCE_MARKS or not text:
                    spaced = needs_space(keys, index)
                if is_cased and not words[index].is_mark:
                    form = plain[words[index].start : words[index].end]
                opens = not any(map(str.isalnum, text)) or (spaced and bool(SENTENCE_END.search(text)))
                text += " " * spaced + (form[0].upper() + form[1:] if opens and form.islower() else form)
                index += 1
        if is_question and not text.endswith(("?", ".", '?"', "?”")):
            text = text.rstrip(",;:! ") + "?"
        return text

    def guess(self, word: Word, plain: str) -> tuple[str, bool]:
        form = plain[word.start : word.end]
        if form.islower() and word.key not in FUNCTION_WORDS:
            form = "I" if form == "i" else self.local(word.key) or self.usual.get(word.key, form)
        return form, True

    def copy(self, keys: list[str]) -> list[tuple[str, bool]]:
        """The forms and spacing of the longest run in the input that `keys` begins with."""
        best: list[Written] = []
        best_rank, from_passage = (0, False, False), False
        for number, index in self.places.get(keys[0], []):
            pairs = zip(keys, self.texts[number][index : index + len(keys)], strict=False)
            run = [written for _, written in takewhile(lambda pair: pair[0] == pair[1].key, pairs)]
            if is_telling(run) and (rank := (len(run), number == 0, run[0].form == self.local(keys[0]))) > best_rank:
                best, best_rank, from_passage = run, rank, number == 0
        return [(self.mid_sentence(best, index, from_passage), written.spaced) for index, written in enumerate(best)]

    def mid_sentence(self, run: list[Written], index: int, from_passage: bool) -> str:
        """The form that a word of a copied run has inside a sentence."""
        key, form, _, _, opener, heading = run[index]
        if key in FUNCTION_WORDS:
            return form.lower() if heading or (opener and form.istitle()) else form
        if (heading or not from_passage) and (local := self.local(key)):  # people type names carelessly
            return local
        if not heading and not (opener and form.istitle()):
            return form
        if not heading and any(after.form.istitle() and not after.opener for after in run[index + 1 : index + 2]):
            return form  # the start of a name such as "New York"
        return form.lower() if (self.local(key) or self.usual.get(key, form)).islower() else form


def is_telling(run: list[Written]) -> bool:
    """Whether a run shows how to spell the words at hand. "Of the" and another word's "’s" do not; "the WHO" does."""
    if is_mark(run[0].key) and not run[0].spaced:
        return False
    words = [written for written in run if not is_mark(written.key)]
    has_acronym = len(run) > 1 and any(len(written.form) > 1 and written.form.isupper() for written in words)
    return has_acronym or any(written.key not in FUNCTION_WORDS for written in words)


def needs_space(keys: list[str], index: int) -> bool:
    """Whether English puts a space before `keys[index]`."""
    if index == 0:
        return False
    previous, key = keys[index - 1], keys[index]
    if key in ("'", '"'):
        return opens_quote(keys, index)
    if previous in ("'", '"'):
        return key not in HUGS_PREVIOUS and not (opens_quote(keys, index - 1) or is_apostrophe(keys, index - 1))
    if previous in (".", ",", ":") and index >= 2:
        before = keys[index - 2]
        is_number = before.isdigit() and key.isdigit() and (previous != "," or len(key) == 3)
        if is_number or (
            previous == "." and len(before) == len(key) == 1 and "i" not in (before, key)
        ):  # 4.56, 1,000, U.S.
            return False
    return key not in HUGS_PREVIOUS and previous not in HUGS_NEXT


def is_apostrophe(keys: list[str], index: int) -> bool:
    """Whether the mark stands inside a word, as in "didn't" and "o'clock"."""
    inside = keys[index] == "'" and 0 < index < len(keys) - 1
    return inside and (keys[index + 1] in CLITICS or keys[index - 1] in ("o", "d", "l"))


def opens_quote(keys: list[str], index: int) -> bool:
    """Quotation marks pair up from the left. A single mark that is left over is a possessive's, as in "parents'"."""
    marks = [place for place, key in enumerate(keys) if key == keys[index] and not is_apostrophe(keys, place)]
    if index not in marks or marks.index(index) % 2:
        return False
    return index != marks[-1] or keys[index] == '"'
