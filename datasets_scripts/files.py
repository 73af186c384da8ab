"""The user's own files."""

import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from ..messages import message_rows
from ..rows import FIELDS, MAX_CHARACTERS, InputError, Row, check_row


def decode_text(data: bytes, path: str, max_bytes: int) -> str:
    if 0 <= max_bytes < len(data):
        raise InputError(f"{path}: larger than the limit of {max_bytes:,} bytes; split it into several files")
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise InputError(f"{path}: not UTF-8 text; save it as plain text with the UTF-8 encoding")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_text(path: str, max_bytes: int = -1) -> str:
    """The text of a UTF-8 file, or of standard input for `-`, with `\\n` line ends."""
    try:
        with sys.stdin.buffer if path == "-" else Path(path).open("rb") as file:
            text = decode_text(file.read(max_bytes + 1 if max_bytes >= 0 else -1), path, max_bytes)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    if not text.strip():
        raise InputError(f"{path}: the file is empty")
    return text


def read_typed_lines(prompt: str) -> Iterator[str]:
    """Each line of standard input that is not blank, as soon as it arrives. A terminal gets the prompt."""
    while True:
        if sys.stdin.isatty():
            print(prompt, end="", file=sys.stderr, flush=True)
        if not (data := sys.stdin.buffer.readline(MAX_CHARACTERS + 1)):
            return
        if line := decode_text(data, "-", MAX_CHARACTERS).strip():
            yield line


def read_rows(path: str, required: Iterable[str] = ()) -> list[Row]:
    """The checked rows of a JSON Lines file."""
    return [row for rows in read_lines(path, required) for row in rows]


def is_chat_log(line: Any) -> bool:
    return isinstance(line, dict) and "messages" in line and not line.keys() & FIELDS.keys()


def read_lines(path: str, required: Iterable[str] = ()) -> list[Sequence[Row]]:
    """The rows of each line that is not blank: the line itself, or the assistant's replies if it is a chat log."""
    lines: list[Sequence[Row]] = []
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if line.strip():
            try:
                value = json.loads(line)
                lines.append(message_rows(value["messages"]) if is_chat_log(value) else [value])
                for row in lines[-1]:
                    check_row(row, required)
            except json.JSONDecodeError as error:
                problem = f"not JSON ({error.msg}, column {error.colno}); write one row as one object on one line"
                raise InputError(f"{path}, line {number}: {problem}") from None
            except InputError as error:
                raise InputError(f"{path}, line {number}: {error}") from None
    if not any(lines):
        raise InputError(f"{path}: no conversation has a reply from the assistant")
    return lines
