"""What the `nextturn` commands do, once their arguments are parsed."""

import io
import sys
import warnings
from argparse import Namespace
from collections.abc import Sequence
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from tqdm import tqdm
from transformers import set_seed
from transformers.utils import logging

from .. import AskPipeline, pipeline
from ..datasets_scripts.files import write_new
from ..datasets_scripts.own_data import check_predictions, read_rows
from ..loading import BUILT_IN, load
from ..rows import InputError, Row, task_of_rows
from .writers import as_json, as_scores

ROWS_AT_ONCE = 1024
PICTURES = ("png", "svg", "pdf")
# These commands have modules of their own, whose libraries the others need not import.
MODULES = {"ask": "asking", "chat": "chatting", "sheet": "rating", "ratings": "rating", "push": "pushing"}


def model_for(rows: Sequence[Row]) -> str:
    """The built-in checkpoint that was trained on such rows."""
    return BUILT_IN[task_of_rows(rows)]


def predict(args: Namespace) -> None:
    rows = read_rows(args.rows, columns=dict(args.columns), split="test")
    writer = pipeline("next-turn", args.model or model_for(rows), args.dtype)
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
        splits = load_corpus(args.data.removesuffix("-reviews"), args.data_dir)  # only people's turns are references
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
        check_predictions(args.data, scored, "add it, or give --model")
        scores |= score_texts([row["prediction"] for row in scored], [row["target"] for row in scored])
    else:
        scores["model"] = args.model or model_for(scored)
        set_seed(0)
        writer = pipeline("next-turn", scores["model"], args.dtype)
        scores |= score_model(writer, scored, corpus, args.batch_size)
        if writer.model.span_head is not None:
            asker = AskPipeline(model=writer.model, processor=writer.processor, dtype=args.dtype)
            scores["answer_selection"] = score_selection(asker, rows, args.batch_size)
    print(as_scores(scores))


def plot(args: Namespace) -> None:
    from ..evaluation.plots import plot_attention, plot_copying  # matplotlib takes half a second to import

    output = Path(args.output)
    if (kind := output.suffix.lower()[1:]) not in PICTURES:
        raise InputError(f"--output must end in one of .{', .'.join(PICTURES)}")
    if args.kind == "copy" and (args.layer or args.head):
        raise InputError("--layer and --head are for a plot of attention")
    rows = read_rows(args.rows, columns=dict(args.columns), split="test")
    if args.row > len(rows):
        raise InputError(f"{args.rows}: there is no row {args.row}; the last is {len(rows)}")
    row = rows[args.row - 1]
    model, processor = load(args.model or model_for([row]))
    set_seed(0)
    if args.kind == "copy":
        figure = plot_copying(model, processor, row)
    else:
        figure = plot_attention(model, processor, row, args.layer, args.head)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # of each character that the font lacks
        figure.savefig(picture := io.BytesIO(), format=kind)
    write_new({output: picture.getvalue()})


def require_gradio() -> None:
    if find_spec("gradio") is None:
        raise InputError("the demo needs Gradio; run `pip install gradio`")


def demo(args: Namespace) -> None:
    require_gradio()
    from .demo import launch

    launch(args.model, args.host, args.port)


def run(command: str, args: Namespace) -> None:
    logging.disable_progress_bar()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace", newline="")
    getattr(import_module(f".{MODULES.get(command, 'commands')}", __package__), command)(args)
