import csv
import json
from pathlib import Path

import pytest

from nextturn import InputError
from nextturn.datasets_scripts.own_data import read_rows

PASSAGE = 'Zoë said "hi"; then, at noon,\nshe left.'
ROW = {"passage": PASSAGE, "answer": "at noon", "answer_start": 21, "target": "When?"}
SQUAD = {"question": "When?", "answers": [{"text": "at noon", "answer_start": 21}]}
COQA = {"input_text": "at noon", "span_start": 15, "span_end": 30}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", tmp_path / "cache")


def read(name, **options):
    return [{field: row[field] for field in ROW} for row in read_rows(name, ["target"], **options)]


@pytest.mark.parametrize(
    "record",
    [
        ROW,
        {**ROW, "answer_start": 21.0},
        {"title": "A", "paragraphs": [{"context": PASSAGE, "qas": [SQUAD, {"question": "Why?", "answers": []}]}]},
        {"context": PASSAGE, "question": "When?", "answers": {"text": ["at noon"], "answer_start": [21]}},
        {"story": PASSAGE, "questions": [{"input_text": "When?", "turn_id": 1}], "answers": [COQA]},
        {
            "story": PASSAGE,
            "questions": ["When?"],
            "answers": {"input_text": ["at noon"], "answer_start": [15], "answer_end": [30]},
        },
    ],
)
def test_each_kind_of_record_in_each_kind_of_file(record):
    Path("data").mkdir()
    Path("data/train.jsonl").write_text(f"{json.dumps(record)}\n" * 2)
    Path("lines.json").write_text(f"{json.dumps(record)}\n" * 2, encoding="utf-16")
    Path("whole.json").write_text(json.dumps({"data": [record] * 2}, indent=1), encoding="utf-8-sig")
    for name in ("data/train.jsonl", "lines.json", "whole.json", "data"):
        assert read(name) == [ROW] * 2


@pytest.mark.parametrize(("separator", "encoding"), [(",", "utf-8"), (";", "utf-8-sig"), ("\t", "utf-16")])
def test_a_table_as_spreadsheets_save_it(separator, encoding):
    table = [[], ["Passage", " ANSWER", "Answer Start", "Question", ""], [""] * 5, [*ROW.values(), ""], []]
    with Path("rows.csv").open("w", encoding=encoding, newline="") as file:
        csv.writer(file, delimiter=separator).writerows(table)
    assert read("rows.csv", columns={"target": "question"}) == [ROW]


@pytest.mark.parametrize(
    ("name", "text", "row"),
    [
        ("a.tsv", 'passage\tPrediction\n"Hi," said Tom.\tWho?', {"passage": '"Hi," said Tom.', "prediction": "Who?"}),
        ("a.csv", '"A, b, c";passage\r\n1;"Hi\r\nTom"', {"A, b, c": "1", "passage": "Hi\r\nTom"}),
        ("a.csv", "history\n[laughs] Hello", {"history": ["[laughs] Hello"]}),
    ],
)
def test_cells_are_kept_as_they_are(name, text, row):
    Path(name).write_bytes(text.encode())
    assert read_rows(name) == [row]


@pytest.mark.parametrize("cell", ['"[""Hi"", ""Yes?""]"', '"Hi\nYes?"'])
def test_a_history_in_a_cell(cell):
    Path("rows.csv").write_text(f"history,target\n{cell},No")
    assert read_rows("rows.csv") == [{"history": ["Hi", "Yes?"], "target": "No"}]


@pytest.mark.parametrize(
    ("name", "text", "columns", "message"),
    [
        ("a.csv", "text,target\nA,B", {}, r"row 2: no 'passage' or 'history' among \['text', 'target'\]"),
        ("a.csv", "pasage,target\nA,B", {}, "did you mean 'passage'"),
        ("a.csv", "text,target\nA,B", {"passage": "txt"}, "no column 'txt'; did you mean 'text'"),
        ("a.csv", "text,target\nA,B", {"pasage": "text"}, "did you mean 'passage'"),
        ("a.csv", "passage,target\nA, then B,C", {}, "row 2: more cells"),
        ("a.csv", 'passage,target\nA,"B\nC,D', {}, "stray quotation mark"),
        ("a.csv", "passage,target,Target\nA,B,C", {}, "two columns are named 'target'"),
        ("a.csv", "passage,target\n", {}, "no rows"),
        ("a.json", '{"data": [{"story": "A", "questions": []}]}', {}, "like a CoQA story, but lacks 'answers'"),
    ],
)
def test_a_mistake_is_named(name, text, columns, message):
    Path(name).write_text(text)
    with pytest.raises(InputError, match=message):
        read_rows(name, ["target"], columns)
