import json

import pytest

from nextturn import InputError
from nextturn.datasets_scripts.cmudog import conversation_rows
from nextturn.datasets_scripts.corpora import load_corpus


def messages(*said):
    return [{"uid": speaker, "text": text, "docIdx": section} for speaker, text, section in said]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    def save(path, value):
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(json.dumps(value))

    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", tmp_path / "cache")
    for film in range(3):
        facts = {"movieName": f"Film {film}", "year": "1999", "director": "Ann", "genre": "drama", "introduction": "Hi"}
        facts |= {"cast": ["Bob as Tom"], "rating": ["8/10"], "critical_response": ["Dull."]}
        save(f"WikiData/{film}.json", {"0": facts, "1": "a", "2": "b", "3": "c", "wikiDocumentIdx": film})
        talk = {"history": messages(("x", "Seen it?", 0), ("y", "Yes.", 0)), "wikiDocumentIdx": film}
        for part in ("train", "valid", "test"):
            save(f"Conversations/{part}/{part}{film}.json", talk)
        save(f"Conversations/test/train{film}.json", talk)
    return str(tmp_path)


def test_rows():
    said = messages(("x", "Hi", 0), ("x", "there\n!", 0), ("y", "A", 0), ("x", "B", 1), ("y", "C", 1), ("x", "D", 1))
    rows = list(conversation_rows("talk", said, ["facts", "plot"]))
    assert rows[0] == {"id": "talk-1", "passage": "facts", "history": ["Hi there !"], "target": "A"}
    assert rows[-1] == {"id": "talk-4", "passage": "plot", "history": ["A", "B", "C"], "target": "D"}


def test_a_training_conversation_is_not_tested_on(folder):
    assert load_corpus("cmudog", folder)["test"]["id"][:] == ["test0-1", "test1-1", "test2-1"]


def test_the_split_by_film_shares_no_film(folder):
    films = {name: [text[:6] for text in rows["passage"]] for name, rows in load_corpus("cmudog-films", folder).items()}
    assert films == {"test": ["Film 0"] * 2, "validation": ["Film 1"] * 2, "train": ["Film 2"]}


def test_the_split_by_film_trains_on_nothing_that_the_papers_split_holds_out(folder):
    films = load_corpus("cmudog-films", folder)
    assert films["train"]["id"][:] == ["train2-1"]
    assert films["test"]["id"][:] == ["train0-1", "test0-1"]


def test_a_wrong_folder(folder):
    with pytest.raises(InputError, match="missing or damaged"):
        load_corpus("cmudog", f"{folder}/WikiData")
