"""Judge the conversations that `ask` writes, on CoQA's stories, CMU_DoG's film articles or your own files."""

import argparse
import json
import random
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from tables import print_table

import nextturn
from nextturn.apps.readers import read_document
from nextturn.chunking import chunk_with
from nextturn.datasets_scripts.corpora import load_corpus
from nextturn.datasets_scripts.records import all_rows
from nextturn.documents import Document, count_words
from nextturn.evaluation.comparison import drawn_places
from nextturn.evaluation.intervals import mean_interval
from nextturn.evaluation.questions import agrees, judge_replies, style
from nextturn.locating import asked_spans
from nextturn.plain_text import text_document
from nextturn.planning import Conversation
from nextturn.rows import Row
from nextturn.segmentation import Span, word_f1
from nextturn.trainers.cpu import tune_process

STORIES = 100


def film_article(path: Path) -> str:
    """The introduction and the three parts of the plot."""
    sections = json.loads(path.read_text(encoding="utf-8"))
    return "\n\n".join([sections["0"]["introduction"], sections["1"], sections["2"], sections["3"]])


def answered(row: Row, span: Span) -> Row:
    return {**row, "answer": span.of(row["passage"]), "answer_start": span.start}


def mismatched(ask: Any, rows: Sequence[Row]) -> list[Row]:
    """Each question with the answer of another from the same chunk, where there is one that says something else."""
    draw = random.Random(0)
    wrong: list[Row] = []
    for passage, asked in asked_spans(rows).items():
        chunks, together = list(ask.processor.chunks(passage)), defaultdict(list)
        for row, span in asked:
            if chunk := chunk_with(chunks, span):
                together[chunk.extent].append((row, span))
        for group in together.values():
            for row, own in group:
                if others := [span for _, span in group if word_f1(span.of(passage), own.of(passage)) < 0.5]:
                    wrong.append(answered(row, draw.choice(others)))
    return wrong


def measure(ask: Any, documents: list[Document], options: argparse.Namespace) -> tuple[dict[str, str], list[Row]]:
    results = ask(documents, min_score=options.min_score, standalone=options.standalone)
    rows = all_rows(conversation for conversations in results for conversation in conversations)
    rows = [{**row, "history": []} for row in rows] if options.standalone else rows
    words = sum(count_words(passage.text) for document in documents for passage in document.passages)
    judged = [rows[index] for index in drawn_places(len(rows), options.judged)]
    replies = judge_replies(judged)
    if options.save:
        lines = (json.dumps({**row, "reply": reply}) + "\n" for row, reply in zip(judged, replies, strict=True))
        options.save.write_text("".join(lines), encoding="utf-8")
    passed = [agrees(reply, row["answer"]) for row, reply in zip(judged, replies, strict=True)]
    low, high = mean_interval(passed, [row["passage"] for row in judged])
    return {
        "Turns": str(len(rows)),
        "For 300 words": f"{300 * len(rows) / words:.1f}",
        "Judged": str(len(judged)),
        "Pass": f"{fmean(passed):.1%} ({100 * low:.1f} to {100 * high:.1f})",
    }, rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, help="documents, or CMU_DoG's WikiData/*.json (default: CoQA)")
    parser.add_argument("--model", default="bert2trans-coqa-small")
    parser.add_argument("--data-dir", help="folder with CoQA's training file (default: download it)")
    parser.add_argument("--split", choices=["validation", "test"], default="validation")
    parser.add_argument("--min-score", type=float, help="0 turns the checker off")
    parser.add_argument("--standalone", action="store_true")
    parser.add_argument("--judged", type=int, metavar="N", help="judge a random sample of the turns (default: all)")
    parser.add_argument("--save", type=Path, help="a JSON Lines file for the judged turns")
    options = parser.parse_args()
    tune_process()

    ask = nextturn.pipeline("ask", options.model)
    if options.files:
        documents = [
            text_document(film_article(path), ask.vocabulary) if path.suffix == ".json" else read_document(path)
            for path in options.files
        ]
        print_table({"ask": measure(ask, documents, options)[0]})
        return

    split = load_corpus("coqa", options.data_dir)[options.split].to_list()
    stories = random.Random(0).sample(list(dict.fromkeys(row["passage"] for row in split)), STORIES)
    human = [row for row in split if row["passage"] in stories]
    scores, rows = measure(ask, [text_document(story, ask.vocabulary) for story in stories], options)
    print_table({"ask": scores})
    styles = {"ask": style(rows), "People": style(human)}
    print_table({who: {name: f"{share:.0%}" for name, share in shares.items()} for who, shares in styles.items()})
    if least := Conversation.default_min_score if options.min_score is None else options.min_score:
        own = [answered(row, span) for asked in asked_spans(human).values() for row, span in asked]
        for name, pairs in {"their own": own, "another": mismatched(ask, human)}.items():
            rejected = fmean(score < least for score in ask.check(pairs))
            print(f"People's questions with {name} answer: {rejected:.1%} of {len(pairs)} rejected")


if __name__ == "__main__":
    main()
