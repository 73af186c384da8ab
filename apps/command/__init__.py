"""The `nextturn` command's arguments. It is installed as `nextturn_command`, so that parsing does not import torch."""

import argparse
import gc
import os
import sys
from collections.abc import Sequence

from .parsing import OneLineParser, did_you_mean

MODEL_HELP = "a built-in name, a folder or a Hub id (default: {})"
DTYPE_HELP = "auto (the default) computes in int8 on a CPU; float32 starts sooner but runs slower"
BATCH_HELP = "rows in one pass through the model (default: 32, or fewer on many cores)"
FILE_HELP = "a .txt, .md, .html, .pdf or .docx file, a folder of them, a .jsonl corpus, or - for standard input"
COLUMNS_HELP = "your name for a row's field, as in --columns target=question; it can be given several times"
MIN_SCORE_HELP = "how sure the model must be of a question and its answer (default: 0.85, or 0.2 for --answers)"
DOCUMENT_HELP = "chat about these files or folders, of any kind that ask reads"
CHAT_MODELS = "drlchat-dailydialog-small or, with --document, bert2trans-cmudog-small"
BY_ROWS = "the built-in one for such rows"
ROWS_HELP = "a JSON Lines, JSON or CSV file, or - for standard input"
FORMATS = ["text", "jsonl", "coqa", "messages", "csv", "html"]
INPUT_FORMATS = ["txt", "md", "html", "pdf", "docx", "jsonl"]


def column(text: str) -> tuple[str, str]:
    field, _, name = text.partition("=")
    if not name:
        raise argparse.ArgumentTypeError(f"must be FIELD=COLUMN, not {text!r}")
    return field, name


def count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be a whole number, 1 or more, not {text!r}")
    return int(text)


def probability(text: str) -> float:
    try:
        if 0 <= float(text) <= 1:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"must be a number from 0 to 1, not {text!r}")


def build_parsers() -> tuple[OneLineParser, dict[str, OneLineParser]]:
    parser = OneLineParser(prog="nextturn", description="Small models that write a conversation's next turn.")
    commands = parser.add_subparsers(dest="command", required=True)

    def command(name: str, text: str, model: str | None = "bert2trans-coqa-small", int8: bool = True) -> OneLineParser:
        added = commands.add_parser(name, help=text, description=text)
        if model:
            added.add_argument("--model", metavar="M", help=MODEL_HELP.format(model))
        if int8:
            added.add_argument("--dtype", choices=["auto", "float32"], default="auto", help=DTYPE_HELP)
        return added

    ask = command("ask", "Turn documents into question-and-answer conversations.")
    ask.add_argument("files", nargs="+", metavar="FILE", help=FILE_HELP)
    ask.add_argument(
        "--turns", type=count, metavar="N", help="for each document (default: one per 25 words, at least 5)"
    )
    ask.add_argument("--min-score", type=probability, metavar="P", help=MIN_SCORE_HELP)
    ask.add_argument("--answers", metavar="FILE", help="ask for these answers, one on each line, and no others")
    ask.add_argument("--standalone", action="store_true", help="no question leans on an earlier one, for flash cards")
    ask.add_argument("--format", choices=FORMATS, help="(default: by the output's extension, or else text)")
    ask.add_argument(
        "--output",
        metavar="PATH",
        help="a new file to write to; if the run is cut short, the same command continues it",
    )
    ask.add_argument("--input-format", choices=INPUT_FORMATS, help="(default: by each file's extension, or else txt)")

    chat = command("chat", "Reply to each line of standard input.", CHAT_MODELS)
    chat.add_argument("--document", nargs="+", action="extend", metavar="FILE", help=DOCUMENT_HELP)
    chat.add_argument(
        "--format", choices=["text", "jsonl"], default="text", help="jsonl has the passages that were used"
    )
    chat.add_argument("--seed", type=int, metavar="N", help="makes the replies repeatable")

    predict = command("predict", "Write the next turn of each row, and print the rows as JSON lines.", BY_ROWS)
    predict.add_argument("rows", metavar="ROWS", help=ROWS_HELP)

    evaluate = command(
        "evaluate", "Score a model's turns against the true ones, and print the scores as JSON.", BY_ROWS
    )
    evaluate.add_argument(
        "data",
        metavar="DATA",
        help="coqa, cmudog, cmudog-films, dailydialog, dailydialog-official, or a file or Hub id of rows with a "
        "target; without --model, rows that have a prediction are scored as they are",
    )
    evaluate.add_argument("--split", choices=["validation", "test"], help="(default: validation)")
    evaluate.add_argument("--data-dir", metavar="DIR", help="folder with the corpus's files (default: download them)")
    evaluate.add_argument("--max-rows", type=count, metavar="N", help="use only the first rows")
    for each in (predict, evaluate):
        each.add_argument("--batch-size", type=count, metavar="N", help=BATCH_HELP)

    plot = command("plot", "Draw the encoder's attention, or where a turn's words were copied from.", BY_ROWS, False)
    plot.add_argument("kind", choices=["attention", "copy"])
    plot.add_argument("rows", metavar="ROWS", help=ROWS_HELP)
    plot.add_argument("--output", required=True, metavar="PATH", help="a new .png, .svg or .pdf file")
    plot.add_argument("--row", type=count, default=1, metavar="N", help="(default: 1, the first)")
    plot.add_argument("--layer", type=count, metavar="N", help="the encoder's layer, from 1 (default: the last)")
    plot.add_argument("--head", type=count, action="append", metavar="N", help="it can be repeated (default: all)")
    for each in (predict, evaluate, plot):
        each.add_argument("--columns", type=column, action="append", default=[], metavar="F=C", help=COLUMNS_HELP)

    sheet = command("sheet", "Write a blind, shuffled sheet on which people rate two or more systems.", None, False)
    sheet.add_argument("files", nargs="+", metavar="FILE", help="a system's rows, as predict prints them")
    sheet.add_argument("--output", required=True, metavar="PATH", help="a new .csv file; its key is written beside it")
    sheet.add_argument("--rows", type=count, default=100, metavar="N", help="how many to draw (default: 100)")
    sheet.add_argument("--targets", action="store_true", help="add the true turns as one more system")
    sheet.add_argument("--seed", type=int, default=0, metavar="N", help="draws other rows")

    ratings = command("ratings", "Print the means, intervals and agreement of filled sheets as JSON.", None, False)
    ratings.add_argument("key", metavar="KEY", help="the .key.json file that sheet wrote")
    ratings.add_argument("sheets", nargs="+", metavar="SHEET", help="a filled CSV file for each rater")

    push = command("push", "Upload a checkpoint, a corpus or the demo to the Hugging Face Hub.", None, False)
    push.add_argument("what", metavar="WHAT", help="a checkpoint's name or folder, a corpus such as coqa, or demo")
    push.add_argument("repo", metavar="REPO", help="USER/NAME; it is created if it does not exist")
    push.add_argument("--public", action="store_true", help="let the repo be public (default: private)")
    push.add_argument("--data-dir", metavar="DIR", help="folder with the corpus's files (default: download them)")

    demo = command("demo", "Try the models in a browser.", int8=False)
    demo.add_argument("--host", default="127.0.0.1", help="(default: 127.0.0.1, which only this machine can reach)")
    demo.add_argument("--port", type=count, metavar="N", help="(default: the first free one from 7860)")
    return parser, commands.choices


def main(words: Sequence[str] | None = None) -> None:
    words = sys.argv[1:] if words is None else words
    parser, commands = build_parsers()
    if not words or words[0].startswith("-"):
        parser.check_options(words[:1])
        parser.parse_args(words[:1] or ["--help"])
    if words[0] not in commands:
        parser.error(f"unknown command {words[0]}; {did_you_mean(words[0], commands)}")
    parser = commands[words[0]]
    parser.check_options(words[1:])
    args = parser.parse_intermixed_args(words[1:])

    try:
        # The libraries make a million objects that live to the end, and the collector would keep going over them.
        gc.disable()
        from nextturn import InputError
        from nextturn.apps.commands import run

        gc.freeze()
        gc.enable()
        try:
            run(words[0], args)
        except InputError as error:
            parser.error(str(error))
    except KeyboardInterrupt:
        sys.exit(130)
    except BrokenPipeError:  # the reader has had enough, as `head` does
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
