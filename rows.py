"""The row format that every task shares, and the error that bad input raises."""

import difflib
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

from huggingface_hub.errors import StrictDataclassError

from .locating import match_at

Row = Mapping[str, Any]
FIELDS = {
    "passage": "a string",
    "history": "a list of strings",
    "answer": "a string",
    "answer_start": "a whole number",
    "target": "a string",
}
MAX_CHARACTERS = 10_000_000
MAX_ANSWER_CHARACTERS = 2_000


class InputError(ValueError):
    """A mistake in what the user gave. The message is one line, fit to print without a traceback."""


def first_line(error: Exception) -> str:
    """The gist of a library's error. A failed config check keeps it in the error's cause."""
    cause = error.__cause__ if isinstance(error, StrictDataclassError) else None
    return str(cause or error).strip().partition("\n")[0]


def nearest(name: str, valid: Iterable[str], cutoff: float = 0.0) -> str | None:
    """The valid name that `name` is most likely a misspelling of."""
    return next(iter(difflib.get_close_matches(name.lower(), list(valid), n=1, cutoff=cutoff)), None)


def task_of_rows(rows: Sequence[Row]) -> str:
    """The pipeline whose turns such rows hold."""
    if not any(row.get("passage") for row in rows):
        return "chat"
    return "ask" if any(row.get("answer") for row in rows) else "document-chat"


@lru_cache(maxsize=256)
def misspelt(field: str, absent: tuple[str, ...]) -> str | None:
    return nearest(field, [name for name in absent if abs(len(name) - len(field)) <= 2], cutoff=0.8)


def has_type(field: str, value: Any) -> bool:
    if field == "history":
        return isinstance(value, list | tuple) and all(isinstance(turn, str) for turn in value)
    return type(value) is int if field == "answer_start" else isinstance(value, str)


def check_characters(text: str) -> None:
    try:
        text.encode()
    except UnicodeEncodeError:
        raise InputError("the text holds half of a surrogate pair, which is not a character") from None


def check_row(row: Any, required: Iterable[str] = ()) -> None:
    """Raise `InputError` unless `row` is usable. Null means absent, and columns of the user's own are allowed."""
    if not isinstance(row, Mapping):
        raise InputError(f"a row must be an object with fields such as 'passage', not {type(row).__name__}")
    for field, value in row.items():
        if field not in FIELDS:
            if meant := misspelt(field, tuple(name for name in FIELDS if name not in row)):
                raise InputError(f"unknown field {field!r}; did you mean {meant!r}?")
        elif value is not None and not has_type(field, value):
            raise InputError(f"{field!r} must be {FIELDS[field]}")
    for field in required:
        if not (row.get(field) or "").strip():
            raise InputError(f"{field!r} is missing or empty")

    passage, answer, start = row.get("passage") or "", row.get("answer"), row.get("answer_start")
    text = "".join([passage, *(row.get("history") or []), answer or "", row.get("target") or ""])
    if not passage.strip() and not row.get("history"):
        raise InputError("a row needs a 'passage' or a 'history'")
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"the row has {len(text):,} characters; the limit is {MAX_CHARACTERS:,}")
    check_characters(text)
    if answer is not None and not 0 < len(answer.strip()) <= MAX_ANSWER_CHARACTERS:
        raise InputError(f"'answer' must have 1 to {MAX_ANSWER_CHARACTERS:,} characters")
    if start is not None and (answer is None or start < 0 or not match_at(passage, answer, start)):
        raise InputError(f"'answer_start' is {start}, but the answer does not begin there in 'passage'")


def check_rows(rows: Iterable[Any], required: Iterable[str] = ()) -> None:
    for index, row in enumerate(rows):
        try:
            check_row(row, required)
        except InputError as error:
            raise InputError(f"rows[{index}]: {error}") from None
