import math

import pytest

from nextturn.evaluation.metrics import Bleu, Distinct, Entropy, Length, Perplexity, RougeL, tokenize
from nextturn.evaluation.selection import agreement, names_and_numbers
from nextturn.segmentation import Span


def test_tokens():
    assert tokenize("Didn’t Ann's dog, Rex, run?") == ("did", "n't", "ann", "'s", "dog", ",", "rex", ",", "run", "?")


def test_bleu():
    # 5 words against 6. Of the n-grams, 5/5, 3/4, 1/3 and 0/2 match.
    scores = Bleu().compute(predictions=["Who opened the bakery?"], references=["who opened the new bakery?"])
    brevity = 100 * math.exp(1 - 6 / 5)
    expected = [brevity, brevity * (3 / 4) ** (1 / 2), brevity * (1 / 4) ** (1 / 3), 0]
    assert list(scores.values()) == pytest.approx(expected, abs=1e-6)


def test_rouge_l():
    # Precision 1 and recall 1/2, then an empty prediction.
    scores = RougeL().compute(predictions=["a c", ""], references=["a b c d", "a"])
    assert scores == pytest.approx({"rouge_l": 100 * (2.44 * 0.5 / (0.5 + 1.44)) / 2})


def test_distinct_and_length():
    predictions = ["a b a", "a b"]
    assert Distinct().compute(predictions=predictions) == {"distinct_1": 2 / 5, "distinct_2": 2 / 5}
    assert Length().compute(predictions=predictions) == {"length": 2.5}


def test_entropy():
    # a: 1 bit. b, and the unseen z: 2 bits.
    scores = Entropy().compute(predictions=["a b", "z"], references=["", ""], corpus=["a a b c"])
    assert scores == pytest.approx({"word_entropy": 5 / 3, "utterance_entropy": 5 / 2})


def test_perplexity():
    log_probs = [[math.log(1 / 2), math.log(1 / 8), math.log(1 / 4)], [-math.inf]]
    scores = Perplexity().compute(predictions=log_probs, references=["word", ""])
    assert scores == pytest.approx({"perplexity": 4, "word_perplexity": 8, "unproducible_share": 1 / 4})


def test_selection_baseline_and_agreement():
    passage = "Visitors like New York. The Danube froze in 1963. Ann paid $4.50, and Ann left New York."
    spans = names_and_numbers(passage)
    assert [span.of(passage) for span in spans] == ["New York", "Danube", "1963", "Ann", "$4.50"]
    asked = [Span(24, 34), Span(41, 48)]  # "The Danube" and "in 1963"
    assert agreement(passage, spans[:3], asked) == (1, pytest.approx(0 + 1 + 2 / 3))
