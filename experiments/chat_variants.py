"""Train and score the DRL-Chat paper's variants at the small size. Runs that are finished are not repeated."""

import argparse
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from tables import print_table

import nextturn
from nextturn.apps import training
from nextturn.datasets_scripts.corpora import load_corpus
from nextturn.evaluation.comparison import conversation_of
from nextturn.evaluation.intervals import mean_interval
from nextturn.evaluation.replies import MEASURES, constant_reply, looked_up_replies, reply_scores

ROOT = Path(__file__).parent.parent
LENGTHS = (1, 3, 5, 7)
VARIANTS = ("baseline", "left", "right", *(f"full-k{k}" for k in LENGTHS))
HEADLINES = ("Mean BLEU", "ROUGE-L F")

Scores = dict[str, np.ndarray]  # for each system, (rows, measures)


def with_interval(values: np.ndarray, dialogues: list[str], sign: str = "") -> str:
    low, high = mean_interval(values, dialogues)
    return f"{values.mean():{sign}.3f} ±{(high - low) / 2:.3f}"


def report(scores: Scores, dialogues: list[str]) -> None:
    """Each measure, then the paired gains of the headline ones."""
    print_table(
        {
            name: {measure: with_interval(table[:, place], dialogues) for place, measure in enumerate(MEASURES)}
            for name, table in scores.items()
        }
    )
    pairs = [("left", "baseline"), ("right", "baseline"), ("full-k5", "baseline")]
    pairs += [(f"full-k{k}", "left") for k in LENGTHS]
    print_table(
        {
            f"{name} over {base}": {
                measure: with_interval((scores[name] - scores[base])[:, MEASURES.index(measure)], dialogues, "+")
                for measure in HEADLINES
            }
            for name, base in pairs
        }
    )


def draw(splits: dict[str, tuple[Scores, list[str]]], path: Path) -> None:
    """The paper's Figures 6 and 7. At k = 0 there is no self-play."""
    figure = Figure(figsize=(8, 3.2), layout="constrained")
    names = ["left", *(f"full-k{k}" for k in LENGTHS)]
    for axes, measure in zip(figure.subplots(1, len(HEADLINES)), HEADLINES, strict=True):
        for split, (scores, dialogues) in splits.items():
            columns = [scores[name][:, MEASURES.index(measure)] for name in names]
            [line] = axes.plot([0, *LENGTHS], np.mean(columns, axis=1), marker="o", label=f"{split} split")
            bounds = np.transpose([mean_interval(column, dialogues) for column in columns])
            axes.fill_between([0, *LENGTHS], *bounds, color=line.get_color(), alpha=0.15, linewidth=0)
        axes.set(title=measure, xlabel="Turns of self-play, k", xticks=[0, *LENGTHS])
    axes.legend()
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data-dir", help="folder with DailyDialog's zip files (default: download it)")
    parser.add_argument("--chart", type=Path, default=Path("runs/drlchat-variants/score-against-k.png"))
    options = parser.parse_args()

    official = load_corpus("dailydialog-official", options.data_dir)
    train, rows = official["train"].to_list(), official["test"].to_list()
    replies = {"lookup": looked_up_replies(train, rows), "constant": [constant_reply(train)] * len(rows)}
    for name in VARIANTS:
        data = ["--data_dir", options.data_dir] if options.data_dir else []
        training.main([str(ROOT / "recipes" / "drlchat-variants" / f"{name}.yaml"), *data])
        writer = nextturn.pipeline("next-turn", f"runs/drlchat-variants/{name}", do_sample=False)
        replies[name] = [row["prediction"] for row in writer(rows)]
    targets = [row["target"] for row in rows]
    scores = {name: np.array(list(map(reply_scores, texts, targets))) for name, texts in replies.items()}

    clean = set(load_corpus("dailydialog", options.data_dir)["test"]["id"])
    splits = {}
    for split, ids in {"official": {row["id"] for row in rows}, "clean": clean}.items():
        kept = [place for place, row in enumerate(rows) if row["id"] in ids]
        dialogues = [conversation_of(rows[place]) for place in kept]
        splits[split] = {name: table[kept] for name, table in scores.items()}, dialogues
        print(f"## The {split} test split: {len(kept):,} pairs\n")
        report(*splits[split])
    print(f"The constant reply is {replies['constant'][0]!r}.")
    draw(splits, options.chart)


if __name__ == "__main__":
    main()
