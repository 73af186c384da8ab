"""Finding the text that shares the most words with another."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from ..segmentation import split_keys


class OverlapIndex:
    """Texts, looked up by the Dice overlap of their sets of words and punctuation marks."""

    def __init__(self, texts: Sequence[str]) -> None:
        holders = defaultdict(list)
        self.sizes = np.zeros(len(texts))
        for index, text in enumerate(texts):
            keys = set(split_keys(text))
            self.sizes[index] = len(keys)
            for key in keys:
                holders[key].append(index)
        self.holders = {key: np.array(indices) for key, indices in holders.items()}

    def nearest(self, text: str) -> tuple[int, float]:
        """The index of the closest text, and its overlap."""
        keys = set(split_keys(text))
        found = [self.holders[key] for key in keys & self.holders.keys()]
        if not found:
            return 0, 0.0
        overlaps = 2 * np.bincount(np.concatenate(found), minlength=len(self.sizes)) / (self.sizes + len(keys))
        return int(overlaps.argmax()), float(overlaps.max())
