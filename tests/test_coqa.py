import json

import pytest

from nextturn import InputError
from nextturn.datasets_scripts.coqa import CoQA, reviewed_rows, split_of
from nextturn.datasets_scripts.corpora import load_corpus
from nextturn.datasets_scripts.records import story_rows
from nextturn_command import main

TEXT = "Ann saw a fox. Bob saw a fox in the garden."


def story(text):
    turns = [("Who saw it first?", "Ann", 0, 13), ("Alone?", "Yes.", 0, 3), ("And Bob?", "a fox", 17, 27)]
    turns.append(("How many?", "two", -1, -1))
    return {
        "id": text,
        "source": "made up",
        "story": text,
        "questions": [{"input_text": turn[0], "turn_id": number} for number, turn in enumerate(turns, 1)],
        "answers": [{"input_text": answer, "span_start": start, "span_end": end} for _, answer, start, end in turns],
    }


@pytest.fixture
def corpus_folder(tmp_path, monkeypatch):
    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", tmp_path / "cache")
    stories = [story(f"{TEXT} It was day {number}.") for number in range(30)]
    (tmp_path / "coqa-train-v1.0.json").write_text(json.dumps({"data": stories}))
    return str(tmp_path)


def test_rows():
    rows = list(story_rows(story(TEXT)))
    assert [(row["answer"], row["answer_start"]) for row in rows] == [("Ann", 0), ("a fox", 23), ("two", None)]
    assert rows[1]["history"] == ["Who saw it first?", "Ann", "Alone?", "Yes."]
    scored = CoQA.scored_rows(rows)
    assert [(row["target"], row["answer_start"]) for row in scored] == [("And Bob?", None), ("How many?", None)]


def test_split_key():
    # Their SHA-1 hashes, as decimal numbers, end in 0, 1 and 2.
    assert [split_of(text) for text in "bea"] == ["test", "validation", "train"]


def test_splits_share_no_story(corpus_folder):
    splits = load_corpus("coqa", corpus_folder)
    assert sum(map(len, splits.values())) == 90
    assert {name: {split_of(text) for text in rows["passage"]} for name, rows in splits.items()} == {
        name: {name} for name in ("train", "validation", "test")
    }


def test_evaluate_on_the_corpus(corpus_folder, capsys):
    main(["evaluate", "coqa", "--data-dir", corpus_folder, "--split", "test"])
    scores = json.loads(capsys.readouterr().out)
    assert scores["rows"] == len(load_corpus("coqa", corpus_folder)["test"]) * 2 // 3
    assert scores["perplexity"] > 1
    assert scores["answer_selection"]["spans"] > 0


def test_missing_corpus(tmp_path):
    with pytest.raises(InputError, match="no such file"):
        load_corpus("coqa", str(tmp_path))


def test_reviewed_rows_follow_the_first_question_of_each_turn():
    rows = list(reviewed_rows(story(TEXT), [[0, 3, {"Who fox?": 0, "Who saw a fox?": 1}], [15, 18, {"Who else?": 1}]]))
    assert [(row["answer"], row["is_fit"]) for row in rows] == [("Ann", False), ("Ann", True), ("Bob", True)]
    assert rows[2]["history"] == ["Who fox?", "Ann"] and not CoQA.scored_rows(rows)
