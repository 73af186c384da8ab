"""Measures of a chatbot that need no reference reply. No reward may use the judge of relevance."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import lru_cache
from statistics import fmean

import torch

from ..segmentation import closest_overlap, word_keys
from .embedding import embed

JUDGE = "sentence-transformers/all-mpnet-base-v2"
# A turn whose words overlap an earlier one's this much is an echo.
ECHO = 0.7
MAX_TURNS, COMMONEST = 12, 10

embed_prompts = lru_cache(maxsize=1)(embed)  # systems are compared on the same ones


def relevance(last_turns: Sequence[str], replies: Sequence[str]) -> float:
    """The share of replies that lie closer to their own last turn than to another row's. An echo is a miss.

    Each reply is compared with every other row, which gives the mean of comparing it with a random one.
    """
    cosines = embed(replies, JUDGE) @ embed_prompts(tuple(last_turns), JUDGE).T
    wins = (cosines.diagonal()[:, None] > cosines).sum(1) / (len(replies) - 1)
    fresh = [closest_overlap(reply, [turn]) < ECHO for turn, reply in zip(last_turns, replies, strict=True)]
    return (wins * torch.tensor(fresh)).mean().item()


def self_play_length(reply: Callable[[list[list[str]]], Sequence[str]], openings: Sequence[str]) -> float:
    """The mean number of turns, up to 12, before one that echoes an earlier one or is among the run's ten commonest."""
    conversations = [[opening] for opening in openings]
    for _ in range(MAX_TURNS):
        conversations = [[*turns, text] for turns, text in zip(conversations, reply(conversations), strict=True)]
    counts = Counter(tuple(word_keys(text)) for turns in conversations for text in turns[1:])
    common = dict(counts.most_common(COMMONEST))

    def length(turns: list[str]) -> int:
        for place, text in enumerate(turns[1:], 1):
            if tuple(word_keys(text)) in common or closest_overlap(text, turns[:place]) >= ECHO:
                return place - 1
        return MAX_TURNS

    return fmean(map(length, conversations))
