"""Writing a model's lower-case, space-separated words as a person would."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from .segmentation import FUNCTION_WORDS, WORD, Span, Word, fold, split_sentences, split_words

CLITICS = frozenset(["s", "t", "d", "m", "ll", "re", "ve"])
HUGS_PREVIOUS = frozenset("?!.,;:%)]}-/°")
HUGS_NEXT = frozenset("([{$£€¥#@-/")
SENTENCE_MARKS = frozenset("?!,;")
OPENING_MARKS = frozenset('"“‘:')


class Written(NamedTuple):
    """A word as a text has it. An `opener` begins a sentence or a quotation, so its capital proves nothing."""

    key: str
    form: str
    spaced: bool
    opener: bool

    @property
    def is_mark(self) -> bool:
        return not self.key[:1].isalnum()


def read_words(text: str) -> Iterator[tuple[Word, Written]]:
    for sentence in split_sentences(text):
        opener, previous_end = True, -1
        for match in WORD.finditer(text, *sentence):
            word = Word(fold(match[0]), *match.span())
            spaced = word.start != previous_end
            if word.key in FUNCTION_WORDS and "\n" in text[previous_end : word.start]:
                opener = True  # a heading has no full stop
            yield word, Written(word.key, match[0], spaced, opener)
            opener = word.is_mark and (opener or match[0] in OPENING_MARKS or (word.key == "'" and spaced))
            previous_end = word.end


def commonest_forms(words: Iterable[Written]) -> dict[str, str]:
    counts = Counter((word.key, word.form) for word in words if not word.opener and word.key.isalpha())
    return {key: form for (key, form), _ in reversed(counts.most_common())}


def usual_forms(texts: Iterable[str]) -> dict[str, str]:
    """How each word is most often written inside a sentence."""
    return commonest_forms(written for text in texts for _, written in read_words(text))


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
        around = list(read_words(nearby.of(passage)))
        seen = [written for word, written in around if window.start <= nearby.start + word.start < window.end]
        self.texts = [seen, *([written for _, written in read_words(turn)] for turn in turns)]
        self.local = commonest_forms(written for _, written in around)
        self.usual = usual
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
                if offset == 0 or keys[index] in SENTENCE_MARKS:
                    spaced = needs_space(keys, index)
                if is_cased and not words[index].is_mark:
                    form = plain[words[index].start : words[index].end]
                opens = not any(map(str.isalnum, text)) or (text[-1] in "?!" and spaced)
                text += " " * spaced + (form[0].upper() + form[1:] if opens and form.islower() else form)
                index += 1
        if is_question and not text.endswith(("?", ".", '?"', "?”")):
            text = text.rstrip(",;:! ") + "?"
        return text

    def guess(self, word: Word, plain: str) -> tuple[str, bool]:
        form = plain[word.start : word.end]
        if form.islower() and word.key not in FUNCTION_WORDS:
            form = "I" if form == "i" else self.local.get(word.key) or self.usual.get(word.key, form)
        return form, True

    def copy(self, keys: list[str]) -> list[tuple[str, bool]]:
        """The forms and spacing of the longest run in the input that `keys` begins with."""
        best: list[Written] = []
        best_rank, from_passage = (0, False, False), False
        for number, index in self.places.get(keys[0], []):
            text = self.texts[number][index:]
            length = next((n for n, (a, b) in enumerate(zip(keys, text, strict=False)) if a != b.key), None)
            run = text[: length or len(keys)]
            # Neither "of the" nor the "’s" of another word says anything about the words at hand.
            if (run[0].is_mark and not run[0].spaced) or all(w.is_mark or w.key in FUNCTION_WORDS for w in run):
                continue
            rank = (len(run), number == 0, run[0].form == self.local.get(keys[0]))
            if rank > best_rank:
                best, best_rank, from_passage = run, rank, number == 0
        return [(self.mid_sentence(best, index, from_passage), word.spaced) for index, word in enumerate(best)]

    def mid_sentence(self, run: list[Written], index: int, from_passage: bool) -> str:
        """The form that a word of a copied run has inside a sentence."""
        word = run[index]
        if word.key in FUNCTION_WORDS:
            return word.form.lower() if word.opener and word.form.istitle() else word.form
        if not from_passage and word.key in self.local:
            return self.local[word.key]  # people type names carelessly; the passage has them right
        if not word.opener or not word.form.istitle():
            return word.form
        if run[index + 1 :] and run[index + 1].form.istitle() and not run[index + 1].opener:
            return word.form  # the start of a name such as "New York"
        is_common = (self.local.get(word.key) or self.usual.get(word.key, word.form)).islower()
        return word.form.lower() if is_common else word.form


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
        if is_number or (previous == "." and len(before) == len(key) == 1):  # 4.56, 1,000, U.S.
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
