"""What a text shows about how its words are usually written."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

import regex

from .segmentation import FUNCTION_WORDS, WORD, Span, fold, fold_text, is_mark, split_sentences

OPENING_MARKS = frozenset('"“‘:')
SHORT_LINE = regex.compile(r"^[^\n]{1,80}(?<![.,;!?\"”\s])[^\S\n]*(?=\n)", regex.MULTILINE)
# A word is a common one, not a name, if it is in lower case at least this often.
COMMON_WORD_SHARE = 0.75
# A model learns to write a word by heart only if about this many targets need it.
TAUGHT = 5


class Written(NamedTuple):
    """A word as a text has it.

    Its capitals prove nothing if it is an `opener`, which begins a sentence or a quotation, or is in a `heading`.
    """

    key: str
    form: str
    start: int
    spaced: bool
    opener: bool
    heading: bool


def find_headings(text: str) -> Iterator[Span]:
    """Short lines with no closing punctuation, in capitals or title case."""
    for line in SHORT_LINE.finditer(text):
        if all(not word[0].islower() or word in FUNCTION_WORDS for word in line[0].split()):
            yield Span(*line.span())


class Prose:
    """A text's words. A sentence is read only once something in it is wanted."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.in_heading = {offset for heading in find_headings(text) for offset in range(*heading)}
        self.folded = {sentence: fold_text(sentence.of(text)) for sentence in split_sentences(text)}
        self.read: dict[Span, list[Written]] = {}

    def words_of(self, sentence: Span) -> list[Written]:
        if sentence in self.read:
            return self.read[sentence]
        words, opener, previous_end = [], True, -1
        for match in WORD.finditer(self.text, *sentence):
            form, (start, end) = match[0], match.span()
            key, spaced = fold(form), start != previous_end
            if key in FUNCTION_WORDS and previous_end >= 0 and "\n" in self.text[previous_end:start]:
                opener = True  # list items have no full stops
            follows_heading = previous_end - 1 in self.in_heading
            words.append(Written(key, form, start, spaced, opener or follows_heading, start in self.in_heading))
            opener = is_mark(key) and (opener or form in OPENING_MARKS or (key == "'" and spaced))
            previous_end = end
        return self.read.setdefault(sentence, words)

    def words(self, span: Span | None = None) -> list[Written]:
        """The words that begin in `span`, or all of them."""
        span = span or Span(0, len(self.text))
        sentences = filter(span.overlaps, self.folded)
        return [
            word for sentence in sentences for word in self.words_of(sentence) if span.start <= word.start < span.end
        ]

    def usual_form(self, key: str) -> str | None:
        """The entry for `key` in the text's `usual_forms`."""
        sentences = (sentence for sentence, folded in self.folded.items() if key in folded)
        return usual_forms(word for sentence in sentences for word in self.words_of(sentence) if word.key == key).get(
            key
        )


read_prose = lru_cache(maxsize=512)(Prose)  # the rows of one conversation share a passage and most turns


def usual_forms(words: Iterable[Written]) -> dict[str, str]:
    """How words are most often written inside a sentence. Those that are often names too, like "rose", are left out."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for word in words:
        if not word.opener and not word.heading and word.key.isalpha():
            counts[word.key][word.form] += 1
    commonest = {key: forms.most_common(1)[0] for key, forms in counts.items()}
    return {
        key: form
        for key, (form, count) in commonest.items()
        if not form.islower() or count >= COMMON_WORD_SHARE * counts[key].total()
    }


def taught_forms(pairs: Iterable[tuple[str, str]]) -> dict[str, str]:
    """The forms of words that many targets hold without their inputs doing so, such as a product's name."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    fold_input = lru_cache(maxsize=1)(fold_text)
    for given, target in pairs:
        telling = (
            word for word in Prose(target).words() if not (word.opener and word.form.istitle() and word.key.isalpha())
        )
        for key, form in {word.key: word.form for word in telling if not is_mark(word.key)}.items():
            if form == key or key not in fold_input(given):
                counts[key][form] += 1
    commonest = {key: forms.most_common(1)[0] for key, forms in counts.items()}
    return {key: form for key, (form, count) in commonest.items() if count >= TAUGHT and form != key}
