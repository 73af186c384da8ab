"""The documents that a command line names: files, folders, JSON Lines corpora and standard input."""

import hashlib
import os
import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple, NoReturn

from ..datasets_scripts.files import naming, parse_line, read_bytes, stream_lines
from ..documents import Document
from ..plain_text import text_document
from ..rows import InputError
from .readers import KINDS, MAX_BYTES, english_vocabulary, kind_of, parse_document

CORPUS_SUFFIXES = (".jsonl", ".ndjson")
TEXT_FIELDS = ("text", "passage", "content", "page_content", "context")


class Source(NamedTuple):
    """A document that has been found, but not parsed.

    Attributes:
        place: Its file and, in a corpus, its line.
        key: Changes if the document does, but not if it moves to another line.
        size: About how many bytes it takes.
        read: Gives its own id, if it has one, and the document. It may raise `InputError`.
    """

    place: str
    key: str
    size: int
    read: Callable[[], tuple[str | None, Document]]

    def read_with_notes(self) -> tuple[str | None, Document, list[str]]:
        """`read`, and the reader's warnings, each with the place before it."""
        with warnings.catch_warnings(record=True, action="always", category=UserWarning) as notes:
            name, document = self.read()
        return name, document, [f"{self.place}: {note.message}" for note in notes]


def digest(path: str, content: bytes) -> str:
    return hashlib.sha256(os.fsencode(path) + b"\0" + content).hexdigest()[:24]


def list_folder(name: str) -> Iterator[Path]:
    """The files at any depth, in order of name, but for hidden ones and Word's locks."""
    with naming(name):
        paths = sorted(path for path in Path(name).iterdir() if not path.name.startswith((".", "~$")))
    for path in paths:
        yield from list_folder(str(path)) if path.is_dir() and not path.is_symlink() else [path]


def list_files(names: Sequence[str], notify: Callable[[str], object]) -> list[str]:
    """Each file once. A folder stands for the documents in it."""
    files: dict[str, str] = {}
    for name in names:
        found = [name]
        if name != "-" and Path(name).is_dir():
            paths = list(list_folder(name))
            if not (found := [str(path) for path in paths if path.suffix.lower() in KINDS]):
                raise InputError(f"{name}: the folder has no .txt, .md, .html, .pdf or .docx file")
            if others := [path for path in paths if path.suffix.lower() not in KINDS]:
                notify(f"{name}: passed over {len(others):,} of another kind, such as {others[0]}")
        for path in found:
            files.setdefault(os.path.realpath(path), path)
    return list(files.values())


def read_record(line: str) -> tuple[str | None, Document]:
    record = parse_line(line)
    fields = {name.lower(): value for name, value in record.items()} if isinstance(record, dict) else {}
    if not (texts := [fields[name] for name in TEXT_FIELDS if fields.get(name) is not None]):
        raise InputError("a line must be an object with the document's 'text'")
    document = text_document(texts[0], english_vocabulary())
    if fields.get("answers") is not None:
        document = document.with_answers(fields["answers"])
    return None if fields.get("id") is None else str(fields["id"]), document


def fail(problem: str) -> NoReturn:
    raise InputError(problem)


def file_sources(path: str, kind: str) -> Iterator[Source]:
    if kind != "jsonl":
        data = read_bytes(path, MAX_BYTES[kind])
        yield Source(path, digest(path, data), len(data), lambda: (None, parse_document(data, kind)))
        return
    seen: Counter[str] = Counter()
    for number, line in stream_lines(path):
        key = digest(path, line.strip().encode(errors="replace"))
        seen[key] += 1
        yield Source(f"{path}:{number}", f"{key}-{seen[key]}", len(line), partial(read_record, line))
    if not seen:
        raise InputError("the file is empty")


def is_corpus(path: str, kind: str | None) -> bool:
    return kind == "jsonl" if kind else Path(path).suffix.lower() in CORPUS_SUFFIXES


def find_sources(files: Sequence[str], kind: str | None) -> Iterator[Source]:
    """`kind` overrides the files' extensions. A file that cannot be opened is a source too, which fails when read."""
    for path in files:
        try:
            yield from file_sources(path, "jsonl" if is_corpus(path, kind) else kind or kind_of(path))
        except (InputError, OSError) as error:
            yield Source(path, digest(path, b""), 0, partial(fail, getattr(error, "strerror", None) or str(error)))
