"""The bytes and text of the user's own files."""

import codecs
import io
import json
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

from ..rows import MAX_CHARACTERS, InputError

NOT_TEXT = "not UTF-8 text; save it as plain text with the UTF-8 encoding"
MAX_LINE_CHARACTERS = 100_000_000
codecs.register_error("nextturn.nul", lambda error: ("\0", error.end))


@contextmanager
def naming(place: str) -> Iterator[None]:
    """Put the place before the message of any mistake, or of any failure to read or write."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None
    except OSError as error:
        raise InputError(f"{place}: {error.strerror}") from None


def open_bytes(path: str) -> Any:
    return nullcontext(sys.stdin.buffer) if path == "-" else Path(path).open("rb")


def read_bytes(path: str, limit: int = -1) -> bytes:
    """A file, or standard input for `-`."""
    with open_bytes(path) as file:
        is_too_large = path != "-" and 0 <= limit < Path(path).stat().st_size
        if is_too_large or len(data := file.read(limit + 1 if limit >= 0 else -1)) > limit >= 0:
            raise InputError(f"larger than the limit of {limit:,} bytes; split it into several files")
    return data


def decode_text(data: bytes, newline: str | None = None) -> str:
    """UTF-8 or UTF-16, with `\\n` line ends by default. The older encodings cannot be told apart."""
    try:
        text = io.TextIOWrapper(io.BytesIO(data), json.detect_encoding(data), newline=newline).read()
    except UnicodeError:
        raise InputError(NOT_TEXT) from None
    if "\0" in text:
        raise InputError(NOT_TEXT)
    return text


def read_text(path: str, newline: str | None = None) -> str:
    with naming(path):
        if not (text := decode_text(read_bytes(path), newline)).strip():
            raise InputError("the file is empty")
    return text


def write_new(files: Mapping[Path, bytes]) -> None:
    """Write files that belong together, unless one of them exists."""
    for path in filter(Path.exists, files):
        raise InputError(f"{path}: it already exists; choose another --output")
    for path, data in files.items():
        with naming(str(path)), path.open("xb") as file:
            file.write(data)


def stream_lines(path: str) -> Iterator[tuple[int, str]]:
    """The numbered lines of a file of any size, but for the blank ones. A byte that is no text becomes NUL."""
    with open_bytes(path) as file:
        buffered = io.BufferedReader(file)
        text = io.TextIOWrapper(buffered, json.detect_encoding(buffered.peek(4)), errors="nextturn.nul")
        for number, line in enumerate(iter(lambda: text.readline(MAX_LINE_CHARACTERS), ""), 1):
            if len(line) == MAX_LINE_CHARACTERS:
                raise InputError(f"line {number} is longer than the limit of {MAX_LINE_CHARACTERS:,} characters")
            if line.strip():
                yield number, line


def parse_json(text: str) -> Any:
    """A fault in the syntax is left to the caller, which knows how to name its place."""
    try:
        return json.loads(text)
    except json.JSONDecodeError:
        raise
    except (RecursionError, ValueError):
        raise InputError("the JSON is nested too deeply, or has a number that is too long") from None


def parse_line(line: str) -> Any:
    if "\0" in line:
        raise InputError(NOT_TEXT)
    try:
        return parse_json(line.lstrip("\ufeff"))  # files that were joined keep their byte order marks
    except json.JSONDecodeError as error:
        raise InputError(f"not JSON ({error.msg}, column {error.colno}); write one object on each line") from None


def read_typed_lines(prompt: str) -> Iterator[str]:
    """Each line of standard input that is not blank, as soon as it arrives. A terminal gets the prompt."""
    while True:
        if sys.stdin.isatty():
            print(prompt, end="", file=sys.stderr, flush=True)
        if not (data := sys.stdin.buffer.readline(MAX_CHARACTERS + 1)):
            return
        if len(data) > MAX_CHARACTERS:
            raise InputError(f"a message is larger than the limit of {MAX_CHARACTERS:,} bytes")
        if line := decode_text(data).strip():
            yield line
