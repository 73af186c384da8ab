"""Each system runs in a process of its own, so that it has its own threads and its own peak of memory.

A child's peak starts from its parent's, so the benchmark's modules import large libraries only where they use them.
"""

import multiprocessing
import os
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import Any

RSS_PER_MEGABYTE = 1e6 if sys.platform == "darwin" else 1e6 / 1024
held: list[Any] = []


def hold(make: Callable[..., Any], *args: Any) -> None:
    held.append(make(*args))


def timed_call(method: str, *args: Any) -> tuple[float, Any]:
    start = time.perf_counter()
    result = getattr(held[0], method)(*args)
    return time.perf_counter() - start, result


class Remote(ProcessPoolExecutor):
    """The object `make(*args)`, in another process."""

    def __init__(self, make: Callable[..., Any], *args: Any) -> None:
        super().__init__(1, multiprocessing.get_context("spawn"))
        self.submit(hold, make, *args).result()

    def timed(self, method: str, *args: Any) -> tuple[float, Any]:
        return self.submit(timed_call, method, *args).result()

    def call(self, method: str, *args: Any) -> Any:
        return self.timed(method, *args)[1]

    def seconds(self, method: str, *args: Any) -> float:
        return self.timed(method, *args)[0]

    def peak_megabytes(self) -> float:
        return self.submit(resource.getrusage, resource.RUSAGE_SELF).result().ru_maxrss / RSS_PER_MEGABYTE


def run_command(words: Sequence[Any], status: int = 0, typed: str = "") -> tuple[float, float]:
    """The seconds and the peak megabytes that a command takes. It must end with `status`."""
    start = time.perf_counter()
    pipes: Any = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with subprocess.Popen(list(map(str, words)), text=True, **pipes) as child:
        assert child.stdin and child.stderr
        with child.stdin:
            child.stdin.write(typed)
        errors = child.stderr.read()
        _, ended, usage = os.wait4(child.pid, 0)
    if os.waitstatus_to_exitcode(ended) != status:
        raise RuntimeError(f"{words[0]} failed: {errors}")
    return time.perf_counter() - start, usage.ru_maxrss / RSS_PER_MEGABYTE


def print_table(header: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    lines = [f"| {' | '.join(map(str, cells))} |" for cells in (header, *rows)]
    print(lines[0], "|---" * len(header) + "|", *lines[1:], "", sep="\n", flush=True)
