"""Planning a conversation, with no model."""

from itertools import cycle

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nextturn.planning import FAILURES_PER_TURN, SPARE_FAILURES, Answer, Conversation, share_turns
from nextturn.segmentation import Span
from nextturn.wording import has_referent, stands_alone

# A hundred sentences of ten characters, each with one answer.
NUMBERED = "".join(f"Item {number:03}. " for number in range(100))


def numbered_answers(scores):
    return [Answer(Span(10 * number + 5, 10 * number + 8), score) for number, score in enumerate(scores)]


def test_a_question_that_repeats_or_gives_its_answer_away_is_passed_over():
    answers = [Answer(Span(0, 3), 0.9), Answer(Span(8, 11), 0.8), Answer(Span(15, 19), 0.7)]
    conversation = Conversation("Ann met Bob in Rome.", answers, length=3)
    assert list(conversation.suitable(answers[0], ["Who met him?", "Who met Bob and met?", "Who met Bob?"])) == [
        "Who met Bob?"
    ]
    conversation.add(answers[0], "Who met Bob?", 1)
    assert not list(conversation.suitable(answers[1], ["Who met Bob?", "Who is Bob?"]))
    assert conversation.plan() == answers[2:]
    assert list(conversation.suitable(answers[2], ["Where?"])) == ["Where?"]


def test_a_question_is_not_followed_by_what_it_has_just_told_or_asked():
    answers = [Answer(Span(0, 3), 0.9), Answer(Span(8, 11), 0.8), Answer(Span(15, 19), 0.7)]
    conversation = Conversation("Ann met Bob in Rome.", answers, length=3)
    conversation.add(conversation.plan()[0], "Who met Bob?", 1)
    assert conversation.plan() == answers[2:]
    assert list(conversation.suitable(answers[2], ["Who?", "Where?"])) == ["Where?"]


def test_the_turns_cover_a_passage_whose_start_scores_best():
    conversation = Conversation(NUMBERED, numbered_answers([0.9] * 20 + [0.4] * 80), length=5)
    assert [answer.span.start // 200 for answer in conversation.plan()] == [0, 1, 2, 3, 4]


def test_a_hopeless_start_does_not_cost_the_end_its_turns():
    conversation = Conversation(NUMBERED, numbered_answers([0.5] * 100), length=5)
    while plan := conversation.plan():
        if plan[0].span.start < 600:
            conversation.skip(plan[0])
        else:
            conversation.add(plan[0], "Which?", 1)
    assert {turn["answer_start"] // 200 for turn in conversation.turns} == {3, 4}


@given(
    st.lists(st.floats(0.01, 1), min_size=100, max_size=100), st.integers(1, 30), st.lists(st.booleans(), min_size=1)
)
def test_whatever_passes_the_turns_are_in_order_and_the_work_is_bounded(scores, length, verdicts):
    conversation, verdicts = Conversation(NUMBERED, numbered_answers(scores), length), cycle(verdicts)
    while plan := conversation.plan():
        if next(verdicts):
            conversation.add(plan[0], "Which?", 1)
        else:
            conversation.skip(plan[0])
    starts = [turn["answer_start"] for turn in conversation.turns]
    assert starts == sorted(set(starts))
    assert len(starts) <= length
    assert conversation.failures <= SPARE_FAILURES + FAILURES_PER_TURN * length


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("Who built the first tower?", True),
        ("What did Smeaton model his tower on?", True),
        ("Who is Smeaton?", True),
        ("Where?", False),
        ("When did Tomas join her?", False),
        ("Why did Tomas drive it?", False),
        ("How tall?", False),
        ("When did he leave Leeds?", False),
        ("Who else built a tower?", False),
        ("Which ship's captain said that?", False),
    ],
)
def test_which_questions_stand_alone(question, expected):
    assert stands_alone(question, 2) is expected


@pytest.mark.parametrize(
    ("question", "history", "evidence", "distance", "expected"),
    [
        ("What does he sell?", ["Who runs it?", "Kvist"], "He sells mugs.", 1, True),
        ("What does he sell?", ["Who runs it?", "Kvist"], "Kvist sells mugs.", 6, True),
        ("What does he sell?", ["Who runs it?", "Kvist"], "Aalto sells mugs.", 1, False),
        ("What does he sell?", ["Who runs it?", "Kvist"], "He sells mugs.", 6, False),
        ("What does he sell?", ["When did the shop open?", "1998"], "He sells mugs.", 1, False),
        ("How tall is it?", ["What was built?", "a tower"], "The tower is 9 metres tall.", 4, True),
        ("How tall is it?", ["What was built?", "a tower"], "The mast is 9 metres tall.", 4, False),
        ("Where?", ["What was built?", "a tower"], "A tower was built in Leeds.", 0, True),
        ("Where?", ["What was built?", "a tower"], "The tower was sold in Leeds.", 4, False),
    ],
)
def test_which_questions_have_something_to_lean_on(question, history, evidence, distance, expected):
    assert has_referent(question, history, evidence, distance) is expected


@given(st.integers(1, 500), st.lists(st.integers(1, 800), min_size=1))
def test_shares_add_up(turns, sizes):
    shares = share_turns(turns, sizes)
    assert sum(shares) == turns
    assert all(abs(share - turns * size / sum(sizes)) <= 1 for share, size in zip(shares, sizes, strict=True))
