import math

import pytest

from nextturn import NextTurnPipeline
from nextturn.evaluation.comparison import compare, with_margin
from nextturn.evaluation.metrics import UnigramF1
from nextturn.evaluation.scoring import score_model, target_log_probs

NAMES = {
    "BLEU-1": "bleu_1",
    "ROUGE-L": "rouge_l",
    "Unigram F1": "unigram_f1",
    "Perplexity per piece": "perplexity",
    "Length": "length",
}


def test_the_measures_are_those_of_evaluate_and_their_resamples_pair(write, rows):
    rows = [{**row, "id": name} for row, name in zip(rows, ["a-1", "a-2", "b-1"], strict=True)]
    scores, (one, other) = score_model(write, rows), compare(dict.fromkeys("xy", (write, rows)))[1].values()
    assert {name: one[name][0] for name in NAMES} == pytest.approx({name: scores[NAMES[name]] for name in NAMES})
    assert len(set(one["ROUGE-L"].round(6))) == 3  # two groups can be drawn in three ways
    assert with_margin(one["ROUGE-L"] - other["ROUGE-L"], "+") == "+0.00 ±0.00"


def test_a_piece_that_one_system_cannot_write_counts_for_neither(write):
    row = {"id": "a-1", "passage": "He sells polynomials.", "answer": "He", "target": "Who sells polynomials?"}
    blind = {**row, "passage": "He sells mugs."}
    can, cannot = compare({"can": (write, [row]), "cannot": (write, [blind])})[1].values()
    assert (can["Unproducible %"][0], cannot["Unproducible %"][0]) == (0, 20)
    [log_probs] = target_log_probs(write, [row], None)
    assert can["Perplexity per piece"][0] == pytest.approx(math.exp(-(sum(log_probs) - log_probs[2]) / 4))


def test_unigram_f1_by_hand():
    assert UnigramF1().compute(predictions=["The film is long!"], references=["a long, long film"]) == pytest.approx(
        {"unigram_f1": 100 * 2 / 3}
    )


def test_boundary_f1_of_a_head_that_marks_every_piece(tiny):
    model, processor = tiny()
    model.boundary_head.forward = lambda states: states.new_tensor([0, 1]).expand(*states.shape[:2], 2)
    row = {"passage": "Owls hunt.", "history": ["who hunts at night", "owls do"], "target": "Yes."}
    scores = score_model(NextTurnPipeline(model=model, processor=processor, dtype="float32", max_new_tokens=2), [row])
    assert scores["boundary_f1"] == pytest.approx(100 * 2 * 2 / (6 + 2))
