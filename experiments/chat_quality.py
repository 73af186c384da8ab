"""Score chatbots on DailyDialog's clean split: how long they can talk to themselves, and what that costs."""

import argparse
import json
import random
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tables import print_table
from transformers import set_seed

import nextturn
from nextturn.datasets_scripts.corpora import load_corpus
from nextturn.evaluation.comparison import conversation_of
from nextturn.evaluation.conversations import relevance, self_play_length
from nextturn.evaluation.metrics import Distinct, Length, corpus_bleu
from nextturn.rows import Row

DIALOGUES = 200


def five_references(path: Path, rows: Sequence[Row]) -> list[list[str]]:
    """The replies that Gupta et al. (2019) collected for each test turn."""
    dialogues = [json.loads(line)["dialogue"] for line in path.read_text(encoding="utf-8").splitlines()]
    places = (map(int, row["id"].split("-")[1:]) for row in rows)
    return [dialogues[number - 1][turn - 1]["responses"] for number, turn in places]


def measure(
    writer: Any, rows: Sequence[Row], references: list[list[str]], openings: list[str], **settings: Any
) -> dict[str, str]:
    def reply(histories: Sequence[Sequence[str]]) -> list[str]:
        return [row["prediction"] for row in writer([{"history": turns} for turns in histories], **settings)]

    set_seed(0)
    replies = reply([row["history"] for row in rows])
    return {
        "Self-play length": f"{self_play_length(reply, openings):.1f}",
        "Distinct-2": f"{Distinct().compute(predictions=replies)['distinct_2']:.3f}",
        "Relevance": f"{relevance([row['history'][-1] for row in rows], replies):.1%}",
        "BLEU-2": f"{corpus_bleu(replies, references)['bleu_2']:.2f}",
        "Words": f"{Length().compute(predictions=replies)['length']:.1f}",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", metavar="MODEL")
    parser.add_argument("--data-dir", help="folder with DailyDialog's zip files (default: download it)")
    parser.add_argument("--split", choices=["validation", "test"], default="validation")
    parser.add_argument("--references", type=Path, help="multireftest.json, for the test split (default: one target)")
    parser.add_argument("--pairs", type=int, default=1200, help="replies to score (default: 1200)")
    parser.add_argument("--temperatures", type=float, nargs="+", default=[0, 0.5, 0.7], help="0 is greedy")
    parser.add_argument("--ban", action="store_true", help="forbid any three pieces in a row from the turns read")
    options = parser.parse_args()
    if options.references and options.split != "test":
        parser.error("--references needs --split test")

    split = load_corpus("dailydialog", options.data_dir)[options.split].to_list()
    rows = random.Random(0).sample(split, options.pairs)
    references = five_references(options.references, rows) if options.references else [[row["target"]] for row in rows]
    first_turns = {conversation_of(row): row["history"][0] for row in split}
    openings = random.Random(0).sample(list(first_turns.values()), DIALOGUES)
    ban = {"encoder_no_repeat_ngram_size": 3} if options.ban else {}
    results = {}
    for model in options.models:
        writer = nextturn.pipeline("next-turn", model)
        for temperature in options.temperatures:
            settings = {"temperature": temperature} if temperature else {"do_sample": False}
            results[f"{Path(model).name}, {temperature or 'greedy'}"] = measure(
                writer, rows, references, openings, **settings, **ban
            )
    print_table(results)


if __name__ == "__main__":
    main()
