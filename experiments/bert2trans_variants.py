"""Train and score the BERT2Trans paper's variants at the small size. Runs that are finished are not repeated."""

import argparse
from pathlib import Path

from tables import print_table

import nextturn
from nextturn.apps import training
from nextturn.datasets_scripts.corpora import CORPORA, load_corpus
from nextturn.evaluation.comparison import compare, drawn_places, with_margin
from nextturn.evaluation.metrics import score_texts

RECIPES = Path(__file__).parent.parent / "recipes" / "bert2trans-variants"
# Each is a change to `detect`, the paper's model.
VARIANTS = {
    "nosep": ["--history_mode", "nosep"],
    "sep": ["--history_mode", "sep"],
    "detect": [],
    "roles": ["--history_mode", "roles"],
    "no-copy": ["--use_copy", "false"],
    "deliberation": ["--deliberation", "true"],
}
PAIRS = [("sep", "nosep"), ("detect", "nosep"), ("detect", "sep"), *((name, "detect") for name in list(VARIANTS)[3:])]
DIVERSITY = {"distinct_1": 3, "distinct_2": 3, "word_entropy": 2, "utterance_entropy": 1, "length": 2}
EXAMPLES = 4


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", choices=["coqa", "cmudog"])
    parser.add_argument("--data-dir", help="folder with the corpus's files (default: download them)")
    parser.add_argument("--rows", type=int, help="score a random sample of the test split (default: all)")
    options = parser.parse_args()

    corpus = load_corpus(options.corpus, options.data_dir)
    rows = CORPORA[options.corpus].scored_rows(corpus["test"].to_list())
    rows = [rows[place] for place in drawn_places(len(rows), options.rows)]
    folders = {}
    for name, changes in VARIANTS.items():
        if name != "deliberation" or options.corpus == "cmudog":  # as in the paper
            folders[name] = f"runs/bert2trans-variants/{options.corpus}-{name}"
            data = ["--data_dir", options.data_dir] if options.data_dir else []
            training.main([str(RECIPES / f"{options.corpus}.yaml"), "--output_dir", folders[name], *changes, *data])

    texts, measures = compare({name: (nextturn.pipeline("next-turn", path), rows) for name, path in folders.items()})
    print_table({name: {key: with_margin(values) for key, values in own.items()} for name, own in measures.items()})
    print_table(
        {
            f"{name} over {base}": {
                key: with_margin(measures[name][key] - measures[base][key], "+")
                for key in ("BLEU-4", "ROUGE-L", "Unigram F1", "Perplexity per piece")
            }
            for name, base in PAIRS
            if name in measures
        }
    )
    texts["People"], taught = [row["target"] for row in rows], corpus["train"]["target"][:]
    scores = {name: score_texts(own, texts["People"], taught) for name, own in texts.items()}
    print_table(
        {name: {key: f"{own[key]:.{digits}f}" for key, digits in DIVERSITY.items()} for name, own in scores.items()}
    )
    drawn = drawn_places(len(rows), EXAMPLES)
    texts = {
        "Before": [" / ".join(row["history"][-2:]) for row in rows],
        **({"Answer": [row["answer"] for row in rows]} if options.corpus == "coqa" else {}),
        **texts,
    }
    print_table(
        {name: {str(number): own[place] for number, place in enumerate(drawn, 1)} for name, own in texts.items()}
    )


if __name__ == "__main__":
    main()
