"""`nextturn chat`: a reply to each line of standard input, about documents or not."""

import sys
from argparse import Namespace
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any

from transformers import set_seed

from .. import Bert2TransModel, NextTurnPipeline, pipeline
from ..datasets_scripts.files import read_typed_lines
from ..documents import Document
from ..loading import DEFAULT_CHAT_MODEL, load_speaker
from ..messages import as_messages
from ..retrieval import TURN_WEIGHTS
from ..rows import InputError
from ..trainers.speakers import PLAIN_TURNS, Speaker
from .writers import as_json, as_line, printable

Replier = Callable[[list[str]], dict[str, Any]]


def notify(message: str) -> None:
    print(f"nextturn chat: {printable(message)}", file=sys.stderr)


def open_replier(args: Namespace) -> tuple[Replier, int]:
    """What replies to a conversation, and how many turns it reads. It can be any model that self-play can steer."""
    model, processor = load_speaker(args.model or DEFAULT_CHAT_MODEL)
    if isinstance(model, Bert2TransModel):
        writer = NextTurnPipeline(model=model, processor=processor, dtype=args.dtype)
        return lambda turns: {"content": writer({"history": turns})["prediction"]}, max(1, processor.history_turns)
    speaker = Speaker(model, processor)
    return lambda turns: {"content": speaker.reply([turns], temperature=0.7, max_new_tokens=48).texts[0]}, PLAIN_TURNS


def read_documents(names: Sequence[str]) -> tuple[dict[str, Document], int]:
    """The documents by name, and how many could not be read. Each of those is reported."""
    from .sources import find_sources, list_files  # only documents need the readers' libraries

    if "-" in names:
        raise InputError("standard input is for the messages, so a document must be a file")
    documents: dict[str, Document] = {}
    files, skipped = [], 0
    for given in names:
        try:
            files += list_files([given], notify)
        except InputError as error:
            notify(str(error))
            skipped += 1
    for source in find_sources(list_files(files, notify), None):
        try:
            name, document, notes = source.read_with_notes()
            if not document.passages:
                raise InputError("found no English prose")
        except InputError as error:
            notify(f"{source.place}: {error}")
            skipped += 1
            continue
        for note in notes:
            notify(note)
        documents[name if name and name not in documents else source.place] = document
    return documents, skipped


def document_replier(args: Namespace, documents: dict[str, Document]) -> tuple[Replier, int]:
    talk = pipeline("document-chat", args.model, args.dtype, documents=documents)
    return lambda turns: talk(as_messages(turns)), max(len(TURN_WEIGHTS), talk.processor.history_turns)


def chat(args: Namespace) -> None:
    documents, skipped = read_documents(args.document) if args.document else ({}, 0)
    if documents or not skipped:
        reply, remembered = document_replier(args, documents) if documents else open_replier(args)
        turns = deque[str](maxlen=remembered)
        if args.seed is not None:
            set_seed(args.seed % 2**32)
        for line in read_typed_lines(prompt="> "):
            turns.append(line)
            message = {"role": "assistant", **reply(list(turns))}
            turns.append(message["content"])
            print(as_json(message) if args.format == "jsonl" else as_line(message), flush=True)
    if skipped:
        sys.exit(2)
