"""What a question's words alone tell: whether it is garbled, and what it needs from the conversation."""

from collections.abc import Sequence

from .segmentation import GRAMMAR_WORDS, content_keys, split_words, word_keys

PERSONAL_PRONOUNS = frozenset(["he", "her", "him", "his", "she"])
PRONOUNS = PERSONAL_PRONOUNS | {"it", "its", "their", "them", "they"}
POSSESSIVES = frozenset(["her", "his", "its", "their"])
POINTING_WORDS = frozenset(["also", "another", "else", "other", "these", "this", "those", "then", "too"])


def stutters(question: str) -> bool:
    """Whether a content word that is no name stands twice, as in "What did he use to use?"."""
    plain = set(content_keys(question)).difference(names_in(question, True))
    keys = [key for key in word_keys(question) if key in plain and len(key) > 2 and key.isalpha()]
    return len(set(keys)) < len(keys)


def names_in(text: str, is_question: bool) -> list[str]:
    """The keys of the capitalised words. A question's first word is so anyway."""
    words = [word for word in split_words(text) if not word.is_mark][is_question:]
    return [word.key for word in words if text[word.start].isupper() and word.key not in GRAMMAR_WORDS]


def open_pronouns(question: str) -> frozenset[str]:
    """The pronouns that point out of the question. A possessive after a name does not."""
    keys, names = word_keys(question), names_in(question, True)
    named = keys.index(names[0]) if names else len(keys)
    owning = {place for place in range(named, len(keys) - 1) if keys[place] in POSSESSIVES}
    return PRONOUNS.intersection(key for place, key in enumerate(keys) if place not in owning)


def stands_alone(question: str, least_content: int) -> bool:
    """Whether a question names its subject. A name is content enough."""
    keys = word_keys(question)
    if open_pronouns(question) or POINTING_WORDS.intersection(keys) or keys[-1:] == ["that"]:
        return False
    return bool(names_in(question, True)) or len(content_keys(question)) >= least_content


def has_referent(question: str, history: Sequence[str], evidence: str, distance: int) -> bool:
    """Whether what a question leans on is in the last turns, and is what its evidence is about.

    `history` alternates questions and answers, and the evidence stands `distance` sentences after the last one's.
    """
    said = set(word_keys(evidence))
    if open_pronouns(question) & PERSONAL_PRONOUNS:
        recent = history[-4:]
        names = {name for place, turn in enumerate(recent) for name in names_in(turn, place % 2 == 0)}
        has_person = bool(names or (PERSONAL_PRONOUNS | {"who"}).intersection(word_keys(" ".join(recent))))
        goes_on = distance == 0 or (distance <= 2 and bool(said & PERSONAL_PRONOUNS))
        return bool(names & said) or (has_person and goes_on)
    return distance <= 1 or bool(content_keys(question) and content_keys(" ".join(history[-2:])) & said)
