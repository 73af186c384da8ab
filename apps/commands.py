"""What the `nextturn` commands do, once their arguments are parsed."""

import io
import json
import sys
from argparse import Namespace
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from tqdm import tqdm
from transformers import set_seed
from transformers.utils import logging

from .. import AskPipeline, pipeline
from ..datasets_scripts.files import read_rows, read_text, read_typed_lines
from ..loading import DEFAULT_CHAT_MODEL, DEFAULT_MODEL
from ..planning import default_turns
from ..rows import MAX_CHARACTERS, InputError
from .writers import WRITERS, as_json

ROWS_AT_ONCE = 1024


def progress(total: int, unit: str, results: TextIO) -> tqdm:
    """A bar for long jobs, shown on a terminal unless the results are going there too."""
    return tqdm(total=total, unit=unit, delay=3, leave=False, disable=results.isatty() or None)


@contextmanager
def open_output(path: str | None) -> Iterator[TextIO]:
    """Standard output, or a new file. A file that is left empty is removed, so that it does not block a retry."""
    if path is None or path == "-":
        yield sys.stdout
        return
    try:
        file = Path(path).open("x", encoding="utf-8")  # noqa: SIM115
    except FileExistsError:
        raise InputError(f"{path} already exists; remove it or choose another name") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    try:
        with file:
            yield file
    finally:
        if not Path(path).stat().st_size:
            Path(path).unlink()


def ask(args: Namespace) -> None:
    documents = {path: read_text(path, MAX_CHARACTERS) for path in dict.fromkeys(args.files)}
    wanted = sum(args.turns or default_turns(text) for text in documents.values())
    paths = list(documents)
    conversations: Counter[str] = Counter()
    turns: Counter[str] = Counter()
    with open_output(args.output) as output, progress(wanted, "turn", output) as bar:
        asker = pipeline("ask", args.model, args.dtype)
        for index, conversation in asker.stream_all(documents.values(), args.turns):
            path = paths[index]
            conversations[path] += 1
            turns[path] += len(conversation["turns"])
            record = {"id": f"{path}#{conversations[path]}", "source": path, **conversation}
            print(WRITERS[args.format](record), file=output, flush=True)
            bar.update(len(conversation["turns"]))
    for path, made in turns.items():
        if made < (args.turns or 0):
            note = f"{path}: {made} of {args.turns} turns; the model found no more new questions worth asking"
            print(f"nextturn ask: {note}", file=sys.stderr)
    if barren := [path for path in paths if path not in turns]:
        raise InputError(f"{', '.join(barren)}: found nothing to ask about; the model needs English prose")


def chat(args: Namespace) -> None:
    replier, messages = pipeline("chat", args.model, args.dtype), []
    if args.seed is not None:
        set_seed(args.seed % 2**32)
    for line in read_typed_lines(prompt="> "):
        messages.append({"role": "user", "content": line})
        messages.append(replier(messages))
        print(messages[-1]["content"], flush=True)
        del messages[: -replier.processor.history_turns]


def predict(args: Namespace) -> None:
    rows = read_rows(args.rows)
    writer = pipeline("next-turn", args.model, args.dtype)
    with progress(len(rows), "row", sys.stdout) as bar:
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

    if is_corpus(args.data):
        splits = load_corpus(args.data, args.data_dir)
        rows, corpus = splits[args.split or "validation"].to_list()[: args.max_rows], splits["train"]["target"][:]
        scored = CORPORA[args.data].scored_rows(rows)
    elif args.split or args.data_dir:
        raise InputError("--split and --data-dir are for a corpus, not for a file of rows")
    else:
        rows = scored = read_rows(args.data, required=["target"])[: args.max_rows]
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
        scores["model"] = args.model or (
            DEFAULT_CHAT_MODEL if args.data.startswith("dailydialog") and corpus else DEFAULT_MODEL
        )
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
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    {"ask": ask, "chat": chat, "predict": predict, "evaluate": evaluate}[command](args)
