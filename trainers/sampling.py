"""The order of training examples."""

from collections.abc import Iterator, Sequence

import numpy as np
from torch.utils.data import Sampler

# Lengths are blurred by up to this many pieces, so that a batch is not all of one kind and changes between epochs.
LENGTH_NOISE = 6
# Among this many batches of similar sources, examples can be sorted again by the length of their targets.
NEIGHBOURS = 16


class SimilarLengthSampler(Sampler[int]):
    """Yields runs of `batch_size` examples of similar length, in an order that the seed and the epoch decide.

    The library's length-grouped sampler draws from the global generator, so a resumed run would see another order.
    """

    def __init__(
        self, lengths: Sequence[int], batch_size: int, seed: int, target_lengths: Sequence[int] = (), pad_to: int = 1
    ) -> None:
        """An epoch is padded to a multiple of `pad_to` with the index after the last."""
        self.padding = [len(lengths)] * (-len(lengths) % pad_to)
        self.target_lengths = np.array(target_lengths)
        self.lengths, self.batch_size, self.seed, self.epoch = np.array(lengths), batch_size, seed, 0

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch

    def __len__(self) -> int:
        return len(self.lengths) + len(self.padding)

    def __iter__(self) -> Iterator[int]:
        random = np.random.default_rng([self.seed, self.epoch])
        # The odd examples that end the epoch are drawn at random, or `drop_last` would always drop the longest.
        rest, order = np.split(random.permutation(len(self.lengths)), [len(self.lengths) % self.batch_size])
        order = order[np.argsort(self.lengths[order] + random.uniform(0, LENGTH_NOISE, len(order)))]
        if len(self.target_lengths):
            targets = self.target_lengths[order] + random.uniform(0, LENGTH_NOISE, len(order))
            order = order[np.lexsort([targets, np.arange(len(order)) // (NEIGHBOURS * self.batch_size)])]
        batches = random.permutation(order.reshape(-1, self.batch_size))
        return iter([*batches.ravel().tolist(), *rest.tolist(), *self.padding])
