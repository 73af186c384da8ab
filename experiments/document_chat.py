"""Score chat about documents: replies on CMU_DoG with the right and a wrong passage, or answers on CoQA."""

import argparse
import random
from collections.abc import Sequence
from itertools import groupby
from statistics import fmean
from typing import Any

from tables import print_table

import nextturn
from nextturn.datasets_scripts.corpora import load_corpus
from nextturn.evaluation.comparison import compare, conversation_of, drawn_places, with_margin
from nextturn.evaluation.intervals import mean_interval
from nextturn.evaluation.questions import answer_f1
from nextturn.messages import as_messages
from nextturn.rows import Row

PAGES = 100


def with_wrong_film(rows: Sequence[Row]) -> list[Row]:
    """Each row with the passage of a row about another film. The passages of one conversation are of one film."""
    films: dict[str, set[str]] = {}
    for _, talk in groupby(rows, conversation_of):
        film = set().union(*(films.get(row["passage"], {row["passage"]}) for row in talk))
        films |= dict.fromkeys(film, film)
    others = {own: [row["passage"] for row in rows if row["passage"] not in film] for own, film in films.items()}
    draw = random.Random(0)
    return [{**row, "passage": draw.choice(others[row["passage"]])} for row in rows]


def score_replies(rows: Sequence[Row], drawn: Sequence[int], model: str) -> None:
    writer = nextturn.pipeline("next-turn", model)
    cases = {"Its own passage": rows, "Another film's": with_wrong_film(rows)}
    _, measures = compare({name: (writer, [every[place] for place in drawn]) for name, every in cases.items()})
    right, wrong = measures.values()
    table = {name: {key: with_margin(values) for key, values in own.items()} for name, own in measures.items()}
    print_table({**table, "Difference": {key: with_margin(wrong[key] - right[key], "+") for key in right}})


def ask_all(chat: Any, rows: Sequence[Row], library: Any = None) -> list[dict[str, Any]]:
    """The reply to each row's question, from `library` or else from its own passage."""
    replies: dict[int, dict[str, Any]] = {}
    for passage in dict.fromkeys(row["passage"] for row in rows):
        own = {
            place: as_messages([*row["history"], row["target"]])
            for place, row in enumerate(rows)
            if row["passage"] == passage
        }
        replies.update(zip(own, chat(list(own.values()), documents=library or passage), strict=True))
    return [replies[place] for place in range(len(rows))]


def score_answers(rows: Sequence[Row], drawn: Sequence[int], model: str) -> None:
    chat, draw = nextturn.pipeline("document-chat", model), random.Random(0)
    openers = [row for row in rows if not row["history"]]
    stories = [row["passage"] for row in draw.sample(openers, PAGES)]
    own = [rows[place] for place in drawn]
    later = draw.sample([row for row in rows if row["history"]], len(openers))
    few = [row for row in own if row["passage"] in stories]

    def misplaced(asked: Sequence[Row], talks: Sequence[Row]) -> list[Row]:
        """Each question, put at a point of a conversation about another story."""
        pairs = zip(asked, [*talks[1:], talks[0]], strict=True)
        return [
            {**row, "passage": talk["passage"], "history": talk["history"]}
            for row, talk in pairs
            if row["passage"] != talk["passage"]
        ]

    cases: dict[str, tuple[Sequence[Row], Any]] = {
        "About the story": (own, None),
        f"Those on {PAGES} stories": (few, None),
        f"The same, with all {PAGES} to search": (few, chat.index(stories)),
        "Another story's opening question": (misplaced(openers, openers), None),
        "The same, in mid-conversation": (misplaced(openers, later), None),
        "Another story's later question": (misplaced(later, later), None),
    }
    table = {}
    for name, (asked, library) in cases.items():
        replies = ask_all(chat, asked, library)
        scores = [100 * answer_f1(reply["content"], row["answer"]) for reply, row in zip(replies, asked, strict=True)]
        low, high = mean_interval(scores, [row["passage"] for row in asked])
        table[name] = {"Questions": str(len(asked)), "Word F1": f"{fmean(scores):.1f} ({low:.1f} to {high:.1f})"}
        for kind in ("answer", "quote", "unanswered", "chat"):
            table[name][kind] = f"{fmean(reply['kind'] == kind for reply in replies):.1%}"
    print_table(table)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", choices=["cmudog", "cmudog-films", "coqa"])
    parser.add_argument("--model", default="bert2trans-cmudog-small")
    parser.add_argument("--data-dir", help="folder with the corpus's files (default: download them)")
    parser.add_argument("--split", choices=["validation", "test"], default="validation")
    parser.add_argument("--rows", type=int, help="score a random sample (default: all)")
    options = parser.parse_args()

    rows = load_corpus(options.corpus, options.data_dir)[options.split].to_list()
    drawn = drawn_places(len(rows), options.rows)
    (score_answers if options.corpus == "coqa" else score_replies)(rows, drawn, options.model)


if __name__ == "__main__":
    main()
