"""Sharing work between cores. A small model's steps are too short for several cores to share one."""

import math
import os
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import pairwise
from threading import Barrier, main_thread
from typing import TypeVar

import torch

# Beyond this many, they would mostly wait for Python's lock.
MAX_WORKERS = 8
# Enough rows to sort into batches of similar length, and few enough for their text to stay in the caches.
MAX_SHARE = 256
Item = TypeVar("Item")
Result = TypeVar("Result")


def count_workers() -> int:
    return min(MAX_WORKERS, torch.get_num_threads())


@cache
def worker_pool(workers: int, threads: int, process: int) -> ThreadPoolExecutor:
    """Workers that divide torch's `threads` between them. A forked `process` needs its own."""

    def start(_: int) -> None:
        torch.get_num_threads()  # or torch would set this thread's count at its first operation
        torch.set_num_threads(threads // workers)
        all_started.wait()

    all_started, pool = Barrier(workers), ThreadPoolExecutor(workers, "nextturn")
    list(pool.map(start, range(workers)))
    torch.set_num_threads(threads)  # the last call sets the count of threads that start later
    return pool


def spread(work: Callable[[Sequence[Item]], Iterable[Result]], items: Sequence[Item], parallel: bool) -> list[Result]:
    """`work`'s result for each item, in order. Each call gets a run of neighbouring items."""
    if not items:
        return []
    threads = torch.get_num_threads()
    workers = count_workers() if parallel and main_thread().is_alive() else 1  # pools end with it
    count = min(len(items), workers * math.ceil(len(items) / MAX_SHARE / workers))
    shares = [items[start:end] for start, end in pairwise(len(items) * index // count for index in range(count + 1))]
    run = worker_pool(workers, threads, os.getpid()).map if min(workers, count) > 1 else map
    return [result for results in run(lambda share: list(work(share)), shares) for result in results]
