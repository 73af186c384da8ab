"""The checker of the built-in checkpoint, and the measures of its conversations."""

from pathlib import Path

import pytest
import torch
from transformers import GenerationConfig

import nextturn
from nextturn.checking import BEST_REVIEW, Checker, fitness
from nextturn.evaluation.questions import agrees, judge_prompt, style

EXAMPLE = (Path(__file__).parents[1] / "examples/lighthouse.txt").read_text(encoding="utf-8")
SHOP = "Søren Kvist opened a shop in Málaga in 1998. He sells mugs to tourists. His dog is called Biscuit."
TURNS = {
    "Who opened a shop?": "Søren Kvist",
    "When did the shop open?": "1998",
    "What does Kvist sell?": "mugs",
    "What is the dog's name?": "Biscuit",
}


@pytest.fixture(scope="module")
def unchecked():
    """A model as it was saved before it had an answering head."""
    model, processor = nextturn.load(answers_questions=False)
    return nextturn.AskPipeline(model=model, processor=processor, device="cpu", dtype="float32")


def rows_of(conversation):
    history = []
    for turn in conversation["turns"]:
        yield {**turn, "passage": conversation["passage"], "history": history, "target": turn["question"]}
        history = [*history, turn["question"], turn["answer"]]


@pytest.mark.parametrize("question", TURNS)
def test_only_a_questions_own_answer_passes(ask, question):
    scores = ask.check([{"passage": SHOP, "target": question, "answer": answer} for answer in TURNS.values()])
    assert [score > 0.5 for score in scores] == [each == question for each in TURNS]


def test_a_question_about_something_else_fails(ask):
    row = {"passage": SHOP, "target": "In which year did the volcano erupt on Iceland?", "answer": "1998"}
    assert ask.check([row])[0] < 0.5
    assert ask.check([{**row, "answer": "1783"}]) == [0]


def test_an_answer_that_the_passage_only_nearly_has_scores_nothing(ask):
    rows = ({"passage": SHOP, "target": "Who opened a shop?", "answer": name} for name in ("Lars Kvist", "not Søren"))
    assert ask.check(rows) == [0, 0]


def test_an_answer_that_is_longer_than_any_candidate_can_pass(ask):
    why = (
        "because the river flooded the cellar and ruined the ovens, the flour and all of the wooden shelves in the shop"
    )
    row = {"passage": f"The bakery closed in 2008 {why}.", "answer": why}
    right, wrong = ask.check([{**row, "target": each} for each in ("Why did the bakery close?", "When did it close?")])
    assert right > 0.5 > wrong


def test_a_turns_score_is_the_checkers_whether_or_not_the_search_tells_its_likelihood(ask):
    [conversation] = ask(EXAMPLE)
    scores, rows = [turn["score"] for turn in conversation["turns"]], list(rows_of(conversation))
    assert scores == pytest.approx(Checker(ask, None).score_own(rows, [None] * len(rows)), abs=0.01)
    assert all(score < sure for score, sure in zip(scores, ask.check(rows), strict=True))
    assert min(scores) >= nextturn.planning.Conversation.default_min_score


def test_a_garbled_question_scores_less_although_it_leads_to_its_answer(ask):
    row = {"passage": SHOP, "history": [], "answer": "1998"}
    rows = [{**row, "target": each} for each in ("When did Kvist open a shop?", "When was Kvist open shop a?")]
    assert min(ask.check(rows)) > 0.85
    good, garbled = Checker(ask, None).score_own(rows, [None, None])
    assert good > 0.75 > garbled


def test_passing_over_unlikely_questions_changes_no_result(ask, monkeypatch):
    quick = ask(EXAMPLE, 5)
    monkeypatch.setattr(Checker, "least_likelihood", lambda *_: -torch.inf)
    assert ask(EXAMPLE, 5) == quick


@pytest.mark.parametrize("least", [0, 0.2, 0.85, 1])
def test_the_least_likelihood_is_just_enough_with_the_best_review(ask, least):
    likelihood = min(Checker(ask, None).least_likelihood(least), 1000)
    assert fitness(BEST_REVIEW, likelihood) == pytest.approx(least)


def test_no_question_is_certain(ask):
    assert ask(SHOP, min_score=1) == []


def test_a_model_with_no_reviewing_head_scores_by_its_answers_alone():
    model, processor = nextturn.load(reviews_questions=False)
    ask = nextturn.AskPipeline(model=model, processor=processor, device="cpu", dtype="float32")
    [conversation] = ask(SHOP)
    scores = [turn["score"] for turn in conversation["turns"]]
    assert scores == pytest.approx(ask.check(list(rows_of(conversation))), abs=1e-3)


def test_min_score_trades_count_for_certainty(ask):
    loose, strict = (ask(EXAMPLE, 20, min_score=least)[0]["turns"] for least in (0, 0.93))
    assert len(strict) < len(loose) == 20
    assert min(turn["score"] for turn in loose) < 0.93 <= min(turn["score"] for turn in strict)


@pytest.mark.parametrize("least", [-0.1, 80, "0.5", True, float("nan")])
def test_a_bad_min_score(ask, least):
    with pytest.raises(nextturn.InputError, match="from 0 to 1"):
        ask(SHOP, min_score=least)


def test_a_generation_config_decides_the_length_penalty(ask):
    long = ask(SHOP, min_score=0, generation_config=GenerationConfig(length_penalty=3.0))
    assert long == ask(SHOP, min_score=0, length_penalty=3.0) != ask(SHOP, min_score=0)


def test_a_model_with_no_checker_still_asks(unchecked):
    assert len(unchecked(EXAMPLE, 5)[0]["turns"]) == 5
    with pytest.raises(nextturn.InputError, match="cannot check"):
        unchecked(EXAMPLE, min_score=0.5)


def test_a_new_answering_head_starts_from_the_selection_head(unchecked, tmp_path):
    unchecked.save_pretrained(tmp_path)
    model, _ = nextturn.load(tmp_path, answers_questions=True)
    torch.testing.assert_close(model.answer_head.state_dict(), model.span_head.state_dict())


def test_the_judge_sees_the_last_two_pairs():
    row = {"passage": "P", "history": ["q1", "a1", "q2", "a2", "q3", "a3"], "target": "q4"}
    assert judge_prompt(row) == "P\n\nQ: q2\nA: a2\nQ: q3\nA: a3\nQ: q4\nA:"


@pytest.mark.parametrize(
    ("reply", "expected"), [("The red barn.", True), ("barn", True), ("barn by old mill", False), ("", False)]
)
def test_which_replies_agree(reply, expected):
    assert agrees(reply, "a red barn") is expected


def test_style_by_hand():
    rows = [
        {"passage": SHOP, "history": [], "answer": "mugs", "target": target}
        for target in ("To whom?", "What is it he sells?", "Did Kvist buy?", "Tourists buy what?")
    ]
    shares = {name: share for name, share in style(rows).items() if share}
    copied = (1 / 2 + 2 / 5 + 0 + 1 / 3) / 4
    assert shares == pytest.approx({"what": 0.5, "who": 0.25, "other": 0.25, "leaning": 0.5, "copied": copied})
