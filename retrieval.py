"""Finding the parts of many documents that matter to a turn, by BM25."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, lru_cache
from importlib import import_module
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from .documents import Document
from .rows import InputError
from .segmentation import FUNCTION_WORDS, Span, word_keys

# The weights of the newest turns' words in a search, newest first. A follow-up such as "When?" has none of its own.
TURN_WEIGHTS = (1.0, 0.7, 0.7, 0.3, 0.3, 0.3, 0.3)
# An excerpt gains this many times the best score in its passage, because a conversation tends to stay in one.
PASSAGE_WEIGHT = 2.0
# Questions are full of these, and their answers' sentences seldom repeat them.
EMPTY_WORDS = FUNCTION_WORDS | frozenset(
    """all also am another any anyone anything called else ever get got happen happened happens hows i kind long me
    must my name named next old one other our should some someone something sort type us we whats wheres whos will
    your""".split()  # noqa: SIM905
)


@cache
def stemmer() -> Any:
    """Only chat about documents needs it, and bm25s. In remote code, import statements would demand them."""
    return import_module("Stemmer").Stemmer("english")


@lru_cache(maxsize=65536)
def stem(key: str) -> str:
    return stemmer().stemWord(key)


def terms(text: str) -> list[str]:
    """The stems of a text's content words."""
    return [stem(key) for key in word_keys(text) if key not in EMPTY_WORDS]


class Excerpt(NamedTuple):
    """A few whole sentences, at `extent` in a document's `passage`."""

    source: Any
    section: str | None
    passage: str
    extent: Span

    @property
    def text(self) -> str:
        return self.extent.of(self.passage)

    @property
    def title(self) -> str:
        return " ".join(part for part in (self.source, self.section) if isinstance(part, str))

    def citation(self) -> dict[str, Any]:
        return {"source": self.source, "section": self.section, "passage": self.text}


class Library:
    """Documents that are ready to be searched. `cut` divides a passage into excerpts."""

    def __init__(self, documents: Mapping[Any, Document], cut: Callable[[str], Iterable[Span]]) -> None:
        self.excerpts = [
            Excerpt(source, section, text, extent)
            for source, document in documents.items()
            for section, text in document.sections or document.passages
            for extent in cut(text)
        ]
        corpus = [terms(f"{excerpt.title} {excerpt.text}") for excerpt in self.excerpts]
        if not any(corpus):
            raise InputError(
                "found no English prose in the documents; give their text, or what `read_document` returns"
            )
        self.index = import_module("bm25s").BM25()
        self.index.index(corpus, show_progress=False)
        self.known = frozenset(self.index.vocab_dict)
        changes = [one.passage is not other.passage for one, other in pairwise(self.excerpts)]
        self.passage_of = np.cumsum([0, *changes])

    def scores(self, text: str) -> np.ndarray:
        query = list(dict.fromkeys(terms(text)))
        return self.index.get_scores(query) if query else np.zeros(len(self.excerpts))

    def search(self, turns: Sequence[str], count: int) -> list[Excerpt]:
        """The `count` best excerpts for a conversation, best first. Among equals, the earlier comes first.

        Up to half are chosen by the newest turn alone, in case it changes the subject.
        """
        by_turn = [self.scores(turn) for turn in [*turns[::-1], ""][: len(TURN_WEIGHTS)]]
        scores = np.dot(TURN_WEIGHTS[: len(by_turn)], by_turn)
        best_in_passage = np.zeros(len(scores))
        np.maximum.at(best_in_passage, self.passage_of, scores)
        scores += PASSAGE_WEIGHT * best_in_passage[self.passage_of]
        fresh = [place for place in np.lexsort([-scores, -by_turn[0]])[: count // 2] if by_turn[0][place]]
        places = dict.fromkeys([*fresh, *np.argsort(-scores, kind="stable")[:count]])
        return [self.excerpts[place] for place in places][:count]
