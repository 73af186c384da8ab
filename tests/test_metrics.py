import math

import pytest

from nextturn.evaluation.conversations import self_play_length
from nextturn.evaluation.intervals import mean_interval
from nextturn.evaluation.metrics import Bleu, Distinct, Entropy, Length, Perplexity, RougeL, corpus_bleu, tokenize
from nextturn.evaluation.replies import constant_reply, looked_up_replies, reply_scores
from nextturn.evaluation.selection import agreement, names_and_numbers
from nextturn.segmentation import Span


def test_tokens():
    assert tokenize("Didn’t Ann's dog, Rex, run?") == ("did", "n't", "ann", "'s", "dog", ",", "rex", ",", "run", "?")
    assert tokenize("Yes. It's Mr. Li.") == ("yes", ".", "it", "'s", "mr.", "li", ".")


def test_bleu():
    # 5 words against 6. Of the n-grams, 5/5, 3/4, 1/3 and 0/2 match.
    scores = Bleu().compute(predictions=["Who opened the bakery?"], references=["who opened the new bakery?"])
    brevity = 100 * math.exp(1 - 6 / 5)
    expected = [brevity, brevity * (3 / 4) ** (1 / 2), brevity * (1 / 4) ** (1 / 3), 0]
    assert list(scores.values()) == pytest.approx(expected, abs=1e-6)


def test_bleu_takes_each_word_from_any_reference():
    assert corpus_bleu(["a b c d"], [["a b x x", "x x c d"]])["bleu_2"] == pytest.approx(100 * (2 / 3) ** 0.5)


def test_the_papers_measures_and_baselines():
    assert reply_scores("a c", "a b c d")[5:] == pytest.approx([1, 1 / 2, 2 / 3])
    pairs = [("Tea or coffee?", "I would like tea."), ("Where to?", "I would go home."), ("Who?", "Bob")]
    train = [{"history": [asked], "target": reply} for asked, reply in pairs]
    assert looked_up_replies(train, [{"history": ["Hello!", "Where are we going to?"]}]) == ["I would go home."]
    assert constant_reply(train).startswith("I would")


def test_an_interval_draws_whole_groups():
    values = [0] * 50 + [1] * 50
    assert mean_interval(values, values) == [0, 1]
    assert mean_interval(values, range(100)) == pytest.approx([0.4, 0.6], abs=0.02)


def test_self_play_ends_at_an_echo_or_a_common_reply():
    def reply(conversations):
        """Ten conversations each say one word for ever. Of two more, one repeats itself in its fourth turn."""
        stuck = [turns[0] for turns in conversations[:10]]
        place = len(conversations[0])
        return [*stuck, f"a{place}", f"b{1 if place == 4 else place}"]

    assert self_play_length(reply, [f"w{number}" for number in range(12)]) == (12 + 3) / 12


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
