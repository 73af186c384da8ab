"""The user's own files."""

import json
import sys
from collections.abc import Iterable
from pathlib import Path

from ..rows import InputError, Row, check_row


def read_text(path: str, max_bytes: int = -1) -> str:
    """The text of a UTF-8 file, or of standard input for `-`, with `\\n` line ends."""
    try:
        with sys.stdin.buffer if path == "-" else Path(path).open("rb") as file:
            data = file.read(max_bytes + 1 if max_bytes >= 0 else -1)
        if 0 <= max_bytes < len(data):
            raise InputError(f"{path}: larger than the limit of {max_bytes:,} bytes; split it into several files")
        text = data.decode("utf-8-sig")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise InputError(f"{path}: not UTF-8 text; save it as plain text with the UTF-8 encoding")
    if not text.strip():
        raise InputError(f"{path}: the file is empty")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_rows(path: str, required: Iterable[str] = ()) -> list[Row]:
    """The checked rows of a JSON Lines file. Blank lines are skipped."""
    rows = []
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if line.strip():
            try:
                rows.append(json.loads(line))
                check_row(rows[-1], required)
            except json.JSONDecodeError as error:
                problem = f"not JSON ({error.msg}, column {error.colno}); write one row as one object on one line"
                raise InputError(f"{path}, line {number}: {problem}") from None
            except InputError as error:
                raise InputError(f"{path}, line {number}: {error}") from None
    return rows
