"""The output formats of `nextturn ask`."""

import json
from collections.abc import Mapping
from typing import Any

import regex

# Control characters in a document would be commands to the terminal.
BLANKS = regex.compile(r"[\s\p{Cc}]+")


def as_text(conversation: Mapping[str, Any]) -> str:
    lines = ["# " + ", ".join(filter(None, [conversation["source"], conversation["section"]])), ""]
    for turn in conversation["turns"]:
        lines += [f"Q: {turn['question']}", f"A: {turn['answer']}", ""]
    return "\n".join(BLANKS.sub(" ", line) for line in lines)


def as_json(record: Mapping[str, Any]) -> str:
    return json.dumps(record, ensure_ascii=False)


WRITERS = {"text": as_text, "jsonl": as_json}
