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


def count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be a whole number, 1 or more, not {text!r}")
    return int(text)


def build_parsers() -> tuple[OneLineParser, dict[str, OneLineParser]]:
    parser = OneLineParser(prog="nextturn", description="Small models that write a conversation's next turn.")
    commands = parser.add_subparsers(dest="command", required=True)

    def command(name: str, text: str, model: str = "bert2trans-coqa-small") -> OneLineParser:
        added = commands.add_parser(name, help=text, description=text)
        added.add_argument("--model", metavar="M", help=MODEL_HELP.format(model))
        added.add_argument("--dtype", choices=["auto", "float32"], default="auto", help=DTYPE_HELP)
        return added

    ask = command("ask", "Turn documents into question-and-answer conversations.")
    ask.add_argument("files", nargs="+", metavar="FILE", help="a UTF-8 text file, or - for standard input")
    ask.add_argument(
        "--turns", type=count, metavar="N", help="turns for each document (default: one per 50 words, at least 5)"
    )
    ask.add_argument("--format", choices=["text", "jsonl"], default="text", help="(default: text)")
    ask.add_argument("--output", metavar="PATH", help="a new file to write to (default: standard output)")

    chat = command("chat", "Reply to each line of standard input.", "drlchat-dailydialog-small")
    chat.add_argument("--seed", type=int, metavar="N", help="makes the replies repeatable")

    predict = command("predict", "Write the next turn of each row, and print the rows as JSON lines.")
    predict.add_argument("rows", metavar="ROWS", help="a JSON Lines file, or - for standard input")
    predict.add_argument("--batch-size", type=count, metavar="N", help=BATCH_HELP)

    evaluate = command("evaluate", "Score a model's turns against the true ones, and print the scores as JSON.")
    evaluate.add_argument(
        "data",
        metavar="DATA",
        help="coqa, dailydialog, dailydialog-official, or a JSON Lines file of rows with a target; without --model, "
        "rows that have a prediction are scored as they are",
    )
    evaluate.add_argument("--split", choices=["validation", "test"], help="(default: validation)")
    evaluate.add_argument("--data-dir", metavar="DIR", help="folder with the corpus's files (default: download them)")
    evaluate.add_argument("--max-rows", type=count, metavar="N", help="use only the first rows")
    evaluate.add_argument("--batch-size", type=count, metavar="N", help=BATCH_HELP)
    return parser, {"ask": ask, "chat": chat, "predict": predict, "evaluate": evaluate}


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
