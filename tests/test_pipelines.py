"""The built-in checkpoint, through the pipelines."""

from pathlib import Path

import pytest
import transformers

import nextturn
from nextturn.documents import Document, Passage
from nextturn.planning import stands_alone

EXAMPLE = (Path(__file__).parents[1] / "examples/lighthouse.txt").read_text(encoding="utf-8")
SHOP = "Søren Kvist runs a shop in Málaga. A hand-made mug costs €7.50 there.\nHe opens at nine and\nshuts at nine."


@pytest.mark.parametrize(
    ("fields", "start"),
    [
        ({"answer": "søren  kvist"}, 0),
        ({"answer": "nine and shuts"}, 82),
        ({"answer": "forty-two"}, None),
        ({"answer": "a big shop"}, None),
        ({"answer": "at nine"}, 79),
        ({"answer": "at nine", "history": ["What does he do last?", "shuts"]}, 97),
        ({"answer": "at nine", "history": ["What does he do last?", "shuts"], "answer_start": 79}, 79),
        ({"answer": "€7.50", "history": ["Who runs it?", "Søren Kvist"] * 500}, 57),
    ],
)
def test_a_question_and_its_answers_place(write, fields, start):
    result = write({"passage": SHOP, "id": 7, "target_id": 1, "answer_text": "", **fields})
    assert (result["answer_start"], result["id"]) == (start, 7)
    assert result["prediction"][0].isupper()
    assert result["prediction"].endswith("?")


def test_the_question_fits_the_answer(write):
    results = write([{"passage": SHOP, "answer": answer} for answer in ["Søren Kvist", "in Málaga", "at nine"]])
    for result, opening in zip(results, ["Who", "Where", ("When", "What time")], strict=True):
        assert result["prediction"].startswith(opening)
    assert "Søren" in results[1]["prediction"]


def test_the_last_page_of_a_long_document(write):
    row = {"passage": EXAMPLE, "answer": "James Douglass"}
    long = write({**row, "passage": "Nothing happened on this page. " * 5000 + EXAMPLE})
    assert long["prediction"] == write(row)["prediction"]
    assert long["answer_start"] == 155_000 + EXAMPLE.index("James Douglass")


def test_an_answer_on_the_last_page_is_asked_for_as_on_that_page_alone(ask):
    page = Passage(None, EXAMPLE)
    long = Document([Passage(None, "Nothing happened on this page. " * 100)] * 200 + [page])
    assert ask(long, answers=["James Douglass"]) == ask(Document([page]), answers=["James Douglass"]) != []


def test_special_tokens_and_markup_in_a_document_are_text(ask):
    text = "Søren Kvist wrote [SEP] on the <b>blackboard</b> in 1998. He then drew [CLS] on a mug in Málaga."
    [conversation] = ask(text, answers=["1998", "malaga"], min_score=0)
    assert conversation["passage"] == text
    assert [turn["answer"] for turn in conversation["turns"]] == ["1998", "Málaga"]


def test_batch_size_and_order_change_nothing(write):
    rows = [{"passage": EXAMPLE, "answer": answer} for answer in ["Cornwall", "1696", "silk", "an oak tree", "Leeds"]]
    assert write(rows, batch_size=1) == write(rows[::-1], batch_size=4)[::-1]
    assert write([]) == []


def test_the_librarys_factory_builds_the_same_pipeline(write):
    path, row = nextturn.checkpoint_path("bert2trans-coqa-small"), {"passage": SHOP, "answer": "Málaga"}
    assert transformers.pipeline("next-turn", model=path, device="cpu")(row) == write(row)


def test_a_saved_pipeline_keeps_its_processor(write, tmp_path):
    write.save_pretrained(tmp_path)
    assert transformers.AutoProcessor.from_pretrained(tmp_path).to_dict() == write.processor.to_dict()


def test_a_passage_with_nothing_to_ask_gives_its_turns_away(ask):
    conversations = ask(Document([Passage("A table", "| - | - |\n" * 150), Passage("Prose", EXAMPLE)]), 10, min_score=0)
    assert [len(conversation["turns"]) for conversation in conversations] == [10]


@pytest.mark.parametrize(("turns", "expected"), [(None, 20), (25, 25)])
def test_a_conversation(ask, turns, expected):
    [conversation] = ask(EXAMPLE, turns, min_score=0)
    made = conversation["turns"]
    assert len({turn["question"] for turn in made}) == len({turn["answer"] for turn in made}) == expected
    assert [turn["answer_start"] for turn in made] == sorted(turn["answer_start"] for turn in made)
    for turn in made:
        assert conversation["passage"][turn["answer_start"] :].startswith(turn["answer"])
        assert turn["answer"] in turn["evidence"]
        assert turn["evidence"].endswith(".")
        assert 0 < turn["score"] <= 1


def test_a_long_document_is_covered_to_its_end(ask):
    conversations = ask("\n".join([EXAMPLE] * 3), turns=6, min_score=0)
    assert [conversation["section"] for conversation in conversations] == ["lines 1-17", "lines 19-35"]
    assert [len(conversation["turns"]) for conversation in conversations] == [3, 3]


@pytest.mark.parametrize("flawed", ["Who is Kvistist?", "Who is is Søren?", "Who is (Søren?"])
def test_a_flawed_beam_is_passed_over(write, monkeypatch, flawed):
    sound = "Why doesn't Kvist sell zucchini?"
    beams = write.processor([{"passage": SHOP, "target": text} for text in (flawed, sound)]).labels
    monkeypatch.setattr(write.model, "generate", lambda **_: beams)
    assert write({"passage": SHOP, "answer": "mug"}, num_beams=2)["prediction"] == sound


def test_list_markers_are_in_no_answer(ask):
    text = "Schedule\n1. Fly to Reykjavik on Monday\n2. Drive to Vik with Anna\n- Tom Hill\n- Maria Lopez"
    [answers] = ask.find_answers([text])
    lines = ["Schedule", "Fly to Reykjavik on Monday", "Drive to Vik with Anna", "Tom Hill", "Maria Lopez"]
    assert answers
    assert all(any(answer.span.of(text) in line for line in lines) for answer in answers)


def test_nothing_to_ask_about(ask):
    assert ask(["?!", "\u200b"]) == [[], []]


def test_flash_cards_lean_on_nothing(ask):
    [conversation] = ask(EXAMPLE, 10, standalone=True, min_score=0.5)
    assert len(conversation["turns"]) == 10
    assert all(stands_alone(turn["question"], 2) for turn in conversation["turns"])


def test_the_users_own_answers(ask):
    [conversation] = ask(EXAMPLE, answers=["1882", "henry  winstanley", "tallow candles"])
    assert [turn["answer"] for turn in conversation["turns"]] == ["Henry Winstanley", "tallow candles", "1882"]
    with pytest.raises(nextturn.InputError, match="not in the document's prose: '1883'"):
        ask(EXAMPLE, answers=["1883"])


@pytest.mark.parametrize("short", ["3 a.m", "5p.m", "the U.S", "Washington, D.C", "a Ph.D", "Acme Inc", "Sam Lee Jr"])
def test_an_answer_keeps_the_stop_of_its_abbreviation(ask, short):
    text = f"Owls wrote to me about {short}. and then they left Oslo."
    answers = [answer.span.of(text) for answer in ask.find_answers([text])[0]]
    assert any(answer.endswith(f"{short[-3:]}.") for answer in answers)
    assert not any(answer.endswith(short[-3:]) for answer in answers)
    assert "Oslo" in answers
