"""Rewards for self-play. A reward is a callable that takes conversations and scores the last turn of each.

Example:
    >>> def short(conversations):
    ...     return [len(turns[-1].split()) < 10 for turns in conversations]
"""

import math
import runpy
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from operator import ne
from pathlib import Path
from typing import Any, SupportsFloat

import torch

from ..evaluation.embedding import embed, frozen_encoder
from ..rows import InputError, nearest
from ..segmentation import GRAMMAR_WORDS, closest_overlap, word_keys, word_set
from .speakers import Conversation

Reward = Callable[[Sequence[Conversation]], Iterable[float]]
Rewards = Reward | str | Sequence[Reward | str] | Mapping[Any, float]
# It is frozen: a policy that supplied its own representations could raise its reward by collapsing them.
ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
DULL_REPLIES = (
    "I don't know.",
    "I don't think so.",
    "I see.",
    "I'm not sure.",
    "I think it's a good idea.",
    "OK.",
    "Thank you.",
    "That sounds good.",
    "That's a good idea.",
    "That's right.",
    "What do you mean?",
    "Yes, I do.",
    "You're welcome.",
)


def coherence(conversations: Sequence[Conversation], encoder: str = ENCODER) -> list[float]:
    """The paper's r1 (eq. 6): the cosine of the last two turns' mean states. From -1 to 1, and highest for an echo."""
    before, after = embed([turns[place] for place in (-2, -1) for turns in conversations], encoder).chunk(2)
    return (before * after).sum(1).tolist()


def least_over_words(
    conversations: Sequence[Conversation], encoder: str, measure: Callable[[torch.Tensor], torch.Tensor]
) -> list[float]:
    """The mean, over the previous turn's pieces, of the least `measure` of the cosine with a piece of the last turn."""
    tokenizer, model = frozen_encoder(encoder)
    scores = []
    for turns in conversations:
        pieces = tokenizer(list(turns[-2:]), add_special_tokens=False, verbose=False).input_ids
        before, after = (torch.nn.functional.normalize(model.get_input_embeddings().weight[ids]) for ids in pieces)
        scores.append(measure(before @ after.T).amin(1).mean().item() if all(pieces) else 0.0)
    return scores


def new_information(conversations: Sequence[Conversation], encoder: str = ENCODER) -> list[float]:
    """The paper's r2 (eq. 7) as its text describes it, a distance: 1 - cosine. From 0, for an echo, to about 1."""
    return least_over_words(conversations, encoder, lambda cosine: 1 - cosine)


def least_similarity(conversations: Sequence[Conversation], encoder: str = ENCODER) -> list[float]:
    """The paper's r2 as it is printed, with the cosine itself. It is near 0, and falls as a reply gets longer."""
    return least_over_words(conversations, encoder, lambda cosine: cosine)


def no_repetition(conversations: Sequence[Conversation]) -> list[float]:
    """1 minus the last turn's closest overlap with an earlier one. From 0, for a repeat, to 1."""
    return [1 - closest_overlap(turns[-1], turns[:-1]) for turns in conversations]


def not_dull(conversations: Sequence[Conversation], dull: Sequence[str] = DULL_REPLIES) -> list[float]:
    """1 minus the last turn's closest overlap with a stock reply (after Li et al. 2016). From 0 to 1."""
    return [1 - closest_overlap(turns[-1], dull) for turns in conversations]


def no_echo(conversations: Sequence[Conversation]) -> list[float]:
    """`no_repetition` with the overlap squared, so that a repeat costs as much but a few shared words cost little."""
    return [1 - (1 - score) ** 2 for score in no_repetition(conversations)]


def variety(conversations: Sequence[Conversation]) -> list[float]:
    """1 minus the square of the last turn's closest overlap with that of an unrelated conversation in the batch.

    It finds the stock replies that the policy has now, where `not_dull` knows only a fixed list.
    """

    def score(turns: Conversation) -> float:
        others = (other for other in conversations if any(map(ne, turns[:-1], other[:-1])))
        return 1 - closest_overlap(turns[-1], (other[-1] for other in others)) ** 2

    return list(map(score, conversations))


def no_stutter(conversations: Sequence[Conversation]) -> list[float]:
    """The share of the last turn's content words that it has not already used. From 0 to 1."""
    contents = ([key for key in word_keys(turns[-1]) if key not in GRAMMAR_WORDS] for turns in conversations)
    return [len(set(words)) / len(words) if words else 1 for words in contents]


def substance(conversations: Sequence[Conversation], enough: int = 10) -> list[float]:
    """The last turn's different words, as a share of `enough`. From 0 to 1."""
    return [min(1, len(word_set(turns[-1])) / enough) for turns in conversations]


REWARDS: dict[str, Reward] = {
    reward.__name__: reward
    for reward in (
        coherence,
        new_information,
        least_similarity,
        no_repetition,
        not_dull,
        no_echo,
        variety,
        no_stutter,
        substance,
    )
}


def find_reward(name: str) -> Reward:
    """A built-in reward, or the user's own as `FILE.py:FUNCTION`."""
    path, _, function = name.rpartition(":")
    if not path:
        if name not in REWARDS:
            raise InputError(f"unknown reward {name!r}; did you mean {nearest(name, REWARDS)!r}, or FILE.py:FUNCTION?")
        return REWARDS[name]
    if not Path(path).is_file():
        raise InputError(f"reward {name!r}: no such file")
    sys.path.append(str(Path(path).resolve().parent))  # it may import the files beside it
    if not callable(reward := runpy.run_path(path).get(function)):
        raise InputError(f"reward {name!r}: {path} has no function {function!r}")
    return reward


def name_rewards(rewards: Rewards) -> dict[str, tuple[Reward, float]]:
    """Each reward and its weight, under a name of its own. Those of a list are weighted equally."""
    listed = [rewards] if isinstance(rewards, str) or callable(rewards) else list(rewards)
    if not listed:
        raise InputError("self-play needs at least one reward")
    named: dict[str, tuple[Reward, float]] = {}
    for given in listed:
        reward = find_reward(given) if isinstance(given, str) else given
        name = getattr(getattr(reward, "func", reward), "__name__", type(reward).__name__)
        weight = rewards[given] if isinstance(rewards, Mapping) else 1 / len(listed)
        named[f"{name}_{len(named) + 1}" if name in named else name] = reward, weight
    return named


def checked_scores(name: str, reward: Reward, conversations: Sequence[Conversation]) -> list[float]:
    found = reward([list(turns) for turns in conversations])
    scores = found if isinstance(found, Iterable) and getattr(found, "ndim", None) != 0 else []
    values = [float(score) if isinstance(score, SupportsFloat) else math.nan for score in scores]
    if len(values) != len(conversations) or not all(map(math.isfinite, values)):
        raise InputError(f"reward {name} must return one finite number for each conversation in its list")
    return values
