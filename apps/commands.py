"""What the `nextturn` commands do, once their arguments are parsed."""

import io
import json
import sys
from argparse import Namespace
from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tqdm import tqdm
from transformers import set_seed
from transformers.utils import logging

from .. import AskPipeline, Bert2TransModel, NextTurnPipeline, pipeline
from ..datasets_scripts.files import read_typed_lines
from ..datasets_scripts.own_data import read_rows
from ..loading import DEFAULT_CHAT_MODEL, DEFAULT_MODEL, load_speaker
from ..rows import InputError
from ..trainers.speakers import PLAIN_TURNS, Speaker
from .writers import as_json, printable

ROWS_AT_ONCE = 1024


def ask(args: Namespace) -> None:
    from . import asking  # only this command needs the readers' libraries

    asking.ask(args)


def replier(name: str, dtype: str) -> tuple[Callable[[list[str]], str], int]:
    """What replies to a conversation, and how many turns it reads. It can be any model that self-play can steer."""
    model, processor = load_speaker(name)
    if isinstance(model, Bert2TransModel):
        writer = NextTurnPipeline(model=model, processor=processor, dtype=dtype)
        return lambda turns: writer({"history": turns})["prediction"], max(1, processor.history_turns)
    speaker = Speaker(model, processor)
    return lambda turns: speaker.reply([turns], temperature=0.7, max_new_tokens=48).texts[0], PLAIN_TURNS


def chat(args: Namespace) -> None:
    reply, remembered = replier(args.model or DEFAULT_CHAT_MODEL, args.dtype)
    turns = deque[str](maxlen=remembered)
    if args.seed is not None:
        set_seed(args.seed % 2**32)
    for line in read_typed_lines(prompt="> "):
        turns.append(line)
        turns.append(reply(list(turns)))
        print(printable(turns[-1]), flush=True)


def predict(args: Namespace) -> None:
    rows = read_rows(args.rows, columns=dict(args.columns), split="test")
    writer = pipeline("next-turn", args.model, args.dtype)
    with tqdm(total=len(rows), unit="row", delay=3, leave=False, disable=sys.stdout.isatty() or None) as bar:
        for start in range(0, len(rows), ROWS_AT_ONCE):
            results = writer(rows[start : start + ROWS_AT_ONCE], args.batch_size)
            print(*map(as_json, results), sep="\n", flush=True)
            bar.update(len(results))


def evaluate(args: Namespace) -> None:
    # These take seconds to import, and only this command needs them.
    from ..datasets_scripts.corpora import CORPORA, is_corpus, load_corpus
    from ..evaluation.metrics import score_texts
    from ..evaluation.scoring import score_model
    from ..evaluation.selection import score_selection

    split = args.split or "validation"
    if is_corpus(args.data):
        splits = load_corpus(args.data, args.data_dir)
        rows, corpus = splits[split].to_list()[: args.max_rows], splits["train"]["target"][:]
        scored = CORPORA[args.data].scored_rows(rows)
    elif args.data_dir or (args.split and Path(args.data).is_file()):
        raise InputError("--split and --data-dir are for a corpus, not for a file of rows")
    else:
        rows = scored = read_rows(args.data, ["target"], dict(args.columns), split)[: args.max_rows]
        corpus = []
    if not scored:
        raise InputError(f"{args.data}: no rows to score")

    scores: dict[str, Any] = {"rows": len(scored)}
    if args.model is None and any("prediction" in row for row in scored):
        for number, row in enumerate(scored, 1):
            if not isinstance(row.get("prediction"), str):
                raise InputError(f"{args.data}: row {number} has no 'prediction'; add it, or give --model")
        scores |= score_texts([row["prediction"] for row in scored], [row["target"] for row in scored])
    else:
        is_chat = not any(row.get("passage") for row in scored)
        scores["model"] = args.model or (DEFAULT_CHAT_MODEL if is_chat else DEFAULT_MODEL)
        set_seed(0)
        writer = pipeline("next-turn", scores["model"], args.dtype)
        scores |= score_model(writer, scored, corpus, args.batch_size)
        if writer.model.span_head is not None:
            asker = AskPipeline(model=writer.model, processor=writer.processor, dtype=args.dtype)
            scores["answer_selection"] = score_selection(asker, rows, args.batch_size)
    # Reading the scores back rounds them at any depth, and turns an infinite perplexity into null.
    tidy = json.loads(json.dumps(scores), parse_float=lambda text: round(float(text), 4), parse_constant=lambda _: None)
    print(json.dumps(tidy, indent=2))


def run(command: str, args: Namespace) -> None:
    logging.disable_progress_bar()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace", newline="")
    {"ask": ask, "chat": chat, "predict": predict, "evaluate": evaluate}[command](args)
