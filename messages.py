"""Conversations as `role`/`content` messages."""

from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from .rows import InputError

SPEAKERS = ("user", "assistant")
# The models follow no instructions and call no tools, so these messages are passed over.
OTHER_ROLES = ("system", "developer", "tool")


class Said(NamedTuple):
    role: str
    text: str


def read_messages(messages: Any) -> list[Said]:
    """The turns of the user and the assistant. Messages that one of them sends in a row are one turn."""
    if not isinstance(messages, Sequence) or not all(isinstance(message, Mapping) for message in messages):
        raise InputError("'messages' must be a list of objects, each with a 'role' and a 'content'")
    said = []
    for index, message in enumerate(messages):
        role, content = message.get("role"), message.get("content", ...)
        if role not in SPEAKERS + OTHER_ROLES:
            known = ", ".join(SPEAKERS + OTHER_ROLES)
            raise InputError(f"messages[{index}]: unknown role {role!r}; the roles are {known}")
        if role in SPEAKERS and content is not None:  # a tool call has none
            if isinstance(content, list) and all(isinstance(part, Mapping) for part in content):
                content = " ".join(str(part.get("text", "")) for part in content)
            if not isinstance(content, str):
                raise InputError(f"messages[{index}]: 'content' must be a string")
            if content.strip():
                said.append(Said(role, content.strip()))
    return [Said(role, " ".join(turn.text for turn in turns)) for role, turns in groupby(said, lambda turn: turn.role)]


def as_messages(turns: Sequence[str]) -> list[dict[str, str]]:
    """Turns that alternate, and end with the user's."""
    return [{"role": SPEAKERS[(len(turns) - 1 - place) % 2], "content": turn} for place, turn in enumerate(turns)]


def message_rows(messages: Any) -> list[dict[str, Any]]:
    """A row for each of the assistant's replies."""
    said = read_messages(messages)
    texts = [turn.text for turn in said]
    return [
        {"history": texts[:index], "target": turn.text}
        for index, turn in enumerate(said)
        if index and turn.role == "assistant"
    ]
