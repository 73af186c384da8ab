"""Rating sheets. The ratings here are made up by rule, to check the sums."""

import csv
import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nextturn.evaluation.ratings import Item, Rating, agreement, blind_items
from nextturn_command import main

ROWS = [
    {"passage": f"Story {number}.", "history": ["=1+1"], "answer": "Story", "target": "Who?"} for number in range(9)
]


@pytest.fixture(autouse=True)
def sheet(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, word in {"alpha": "good", "beta": "poor"}.items():
        lines = (json.dumps({**row, "prediction": f"{word} {number}?"}) for number, row in enumerate(ROWS))
        Path(f"{name}.jsonl").write_text("\n".join(lines))
    main(["sheet", "alpha.jsonl", "beta.jsonl", "--rows", "8", "--output", "sheet.csv"])
    with Path("sheet.csv").open(encoding="utf-8-sig") as file:
        return list(csv.reader(file))


def fill(name, sheet, good="3", poor="1", header=str, encoding="utf-8", **dialect):
    lines = [[*line[:5], *[good if "good" in line[3] else poor] * 2, ""] for line in sorted(sheet[1:])]
    with Path(name).open("w", encoding=encoding, newline="") as file:
        csv.writer(file, **dialect).writerows([list(map(header, sheet[0])), [], *lines])


def read_back(capsys, *names):
    main(["ratings", "sheet.key.json", *names])
    return json.loads(capsys.readouterr().out)["criteria"]


def test_the_sheet_is_blind_shuffled_and_empty(sheet):
    assert sheet[0][5:] == ["Grammaticality (1-3)", "Answerability (1-3)", "Interconnectedness (1-3)"]
    assert "alpha" not in str(sheet)
    assert {line[3][:4] for line in sheet[1::2]} == {"good", "poor"}
    assert [line[1] for line in sheet[1:]] != sorted(line[1] for line in sheet[1:])
    assert {(line[2], *line[5:]) for line in sheet[1:]} == {("'=1+1", "", "", "")}


def test_means_differences_and_agreement(sheet, capsys):
    fill("ann.csv", sheet)
    fill("bob.csv", sheet, poor="2")
    found = read_back(capsys, "ann.csv", "bob.csv")
    assert list(found) == ["Grammaticality", "Answerability"]
    assert found["Answerability"]["systems"]["beta.jsonl"] == {"rows": 8, "mean": 1.5, "interval": [1.5, 1.5]}
    assert found["Answerability"]["differences"]["alpha.jsonl - beta.jsonl"]["mean"] == 1.5
    assert 0 < found["Answerability"]["agreement"] < 1


def test_a_sheet_as_a_spreadsheet_saves_it_gives_the_same(sheet, capsys):
    fill("clean.csv", sheet)
    fill("saved.csv", sheet, "3,0", " 1", str.upper, "utf-16", delimiter=";")
    assert read_back(capsys, "saved.csv") == read_back(capsys, "clean.csv")


def test_alpha_of_a_well_known_example():
    """Krippendorff's four raters and twelve units, with gaps."""
    table = ["123321412   ", "1233224125 3", " 3332342251 ", "12332441251 "]
    ratings = [
        Rating(str(rater), Item(str(unit), unit, "", []), "", int(value))
        for rater, values in enumerate(table)
        for unit, value in enumerate(values)
        if value != " "
    ]
    assert agreement(ratings) == pytest.approx(0.849, abs=0.001)


@given(st.lists(st.tuples(*[st.sampled_from("abc")] * 3), min_size=1, max_size=9), st.integers(1, 9))
def test_each_system_has_its_own_turn_once_in_each_drawn_row(turns, count):
    systems = {name: [{"passage": "x", "prediction": own[place]} for own in turns] for place, name in enumerate("xyz")}
    items = blind_items(systems, count)
    for name, rows in systems.items():
        own = [item for item in items if name in item.systems]
        assert len({item.place for item in own}) == len(own) == min(count, len(turns))
        assert all(item.turn == rows[item.place]["prediction"] for item in own)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("ratings sheet.key.json sheet.csv", "no rating is filled in"),
        ("ratings sheet.key.json four.csv", "Grammaticality must be 1, 2 or 3, not '4'"),
        ("ratings sheet.key.json four.csv ./four.csv", "given twice"),
        ("ratings sheet.key.json renamed.csv", "no column 'Interconnectedness'"),
        ("ratings other.key.json four.csv", "'id' is not in the key"),
        ("ratings four.csv sheet.key.json", "not a sheet's key"),
        ("sheet alpha.jsonl --output new.csv", "two or more systems"),
        ("sheet alpha.jsonl short.jsonl --output new.csv", "must have the same rows"),
        ("sheet alpha.jsonl --targets --output sheet.csv", "already exists"),
    ],
)
def test_a_mistake_is_named(sheet, capsys, words, message):
    fill("four.csv", sheet, good="4")
    fill("renamed.csv", sheet, header=lambda name: name.replace("edness", "ed"))
    Path("short.jsonl").write_text(json.dumps({**ROWS[0], "prediction": "Why?"}))
    main(["sheet", "alpha.jsonl", "--targets", "--output", "other.csv"])
    with pytest.raises(SystemExit, match="2"):
        main(words.split())
    assert message in capsys.readouterr().err
