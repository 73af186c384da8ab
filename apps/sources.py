"""The documents that a command line names: files, folders, JSON Lines corpora and standard input."""

import hashlib
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ..datasets_scripts.files import naming, parse_line, read_bytes, stream_lines
from ..documents import Document
from ..plain_text import text_document
from ..rows import InputError
from .readers import KINDS, MAX_BYTES, english_vocabulary, kind_of, parse_document

CORPUS_SUFFIXES = (".jsonl", ".ndjson")
TEXT_FIELDS = ("text", "passage", "content", "page_content", "context")


@dataclass
class Source:
    """A document that has been found, but not parsed.

    Attributes:
        place: Its file and, in a corpus, its line.
        content: What is stored there.
        read: Gives the document, and the name that its conversations carry. It may raise `InputError`.
    """

    place: str
    content: bytes
    read: Callable[[], tuple[str, Document]]

    @property
    def key(self) -> str:
        """Changes if the document does."""
        return hashlib.sha256(os.fsencode(self.place) + b"\0" + self.content).hexdigest()[:24]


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


def read_file(path: str, data: bytes, kind: str) -> tuple[str, Document]:
    return path, parse_document(data, kind)


def read_record(place: str, line: str) -> tuple[str, Document]:
    record = parse_line(line)
    fields = {name.lower(): value for name, value in record.items()} if isinstance(record, dict) else {}
    if not (texts := [fields[name] for name in TEXT_FIELDS if fields.get(name) is not None]):
        raise InputError("a line must be an object with the document's 'text'")
    document = text_document(texts[0], english_vocabulary())
    if fields.get("answers") is not None:
        document = document.with_answers(fields["answers"])
    return place if fields.get("id") in (None, "") else str(fields["id"]), document


def fail(problem: str) -> tuple[str, Document]:
    raise InputError(problem)


def file_sources(path: str, kind: str) -> Iterator[Source]:
    if kind != "jsonl":
        data = read_bytes(path, MAX_BYTES[kind])
        yield Source(path, data, partial(read_file, path, data, kind))
        return
    number = 0
    for number, line in stream_lines(path):
        place = f"{path}:{number}"
        yield Source(place, line.encode(errors="replace"), partial(read_record, place, line))
    if not number:
        raise InputError("the file is empty")


def find_sources(files: Sequence[str], kind: str | None) -> Iterator[Source]:
    """`kind` overrides the files' extensions. A file that cannot be opened is a source too, which fails when read."""
    for path in files:
        try:
            is_corpus = Path(path).suffix.lower() in CORPUS_SUFFIXES
            yield from file_sources(path, kind or ("jsonl" if is_corpus else kind_of(path)))
        except (InputError, OSError) as error:
            yield Source(path, b"", partial(fail, getattr(error, "strerror", None) or str(error)))
