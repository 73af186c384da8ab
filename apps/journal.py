"""The record of a run's finished documents, from which it can continue and its output is written."""

import json
import os
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from ..rows import InputError

FORMAT = 1


class Journal:
    """The folder `.NAME.partial` beside the output `NAME`, with one JSON Lines file for each process that has run.

    A file's first line holds the settings. Each other line holds a document's key with its conversations or its error.
    Only its own run writes to a file, so a kill can spoil only a last line, and runs that overlap lose nothing.
    """

    def __init__(self, output: Path, settings: dict[str, Any]) -> None:
        self.output, self.folder = output, output.with_name(f".{output.name}.partial")
        self.settings = {"format": FORMAT, **settings}
        self.own = self.folder / f"{os.urandom(8).hex()}.jsonl"
        if os.path.lexists(output):
            raise InputError("it already exists; remove it or choose another name")
        self.folder.mkdir(exist_ok=True)
        self.done: dict[str, tuple[Path, int]] = {}
        self.errors: dict[str, str] = {}
        self.scan()

    def scan(self) -> None:
        """Find what all processes have done so far."""
        for path in self.folder.glob("*.jsonl"):
            for offset, entry in whole_lines(path):
                if not offset:
                    if changed := [name for name, value in entry.items() if self.settings.get(name) != value]:
                        advice = f"repeat it with the same options, or remove {self.folder} to start again"
                        raise InputError(f"an unfinished run with another {changed[0]} was writing it; {advice}")
                elif "error" in entry:
                    self.errors[entry["key"]] = entry["error"]
                else:
                    self.done[entry["key"]] = path, offset

    def add(self, key: str, **result: Any) -> None:
        with self.own.open("a", encoding="ascii") as file:
            entries = [*([] if file.tell() else [self.settings]), {"key": key, **result}]
            file.write("".join(json.dumps(entry) + "\n" for entry in entries))

    def conversations(self, key: str) -> list[dict[str, Any]]:
        path, offset = self.done[key]
        with path.open("rb") as file:
            file.seek(offset)
            return json.loads(file.readline())["conversations"]

    def publish(self, text: Iterable[str]) -> None:
        """The output appears whole or not at all."""
        draft = self.own.with_suffix(".draft")
        with draft.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
            file.writelines(text)
            file.flush()
            os.fsync(file.fileno())
        if os.path.lexists(self.output):
            raise InputError("it appeared during the run; move it, and repeat the command to get the results")
        draft.rename(self.output)
        shutil.rmtree(self.folder)

    def remove_if_empty(self) -> None:
        if not self.done and self.folder.is_dir():
            self.scan()
            if not self.done:
                shutil.rmtree(self.folder)


def whole_lines(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each line with its offset, up to one that a kill or a power cut has spoilt."""
    offset = 0
    with path.open("rb") as file:
        for line in file:
            try:
                yield offset, json.loads(line)
            except ValueError:
                return
            offset += len(line)
