import io
import json
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from nextturn_command import main

ROOT = Path(__file__).parents[1]
TEXT = "Søren Kvist opened a shop in Málaga in 1998.\nHe sells mugs to tourists.\n\nHis dog is called Biscuit.\n"
ROW = {"passage": TEXT, "answer": "biscuit", "target": "What is his dog called?"}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("shop.txt").write_text(TEXT, encoding="utf-8")


@pytest.fixture
def run(capsys):
    def run(*words):
        main(words)
        return capsys.readouterr()

    return run


def test_text_and_jsonl_agree(run):
    record = json.loads(run("ask", "shop.txt", "--turns", "3", "--format", "jsonl").out)
    assert list(record) == ["id", "source", "section", "passage", "turns"]
    assert [list(turn) for turn in record["turns"]] == [["question", "answer", "answer_start", "evidence", "score"]] * 3
    pairs = "".join(f"Q: {turn['question']}\nA: {turn['answer']}\n\n" for turn in record["turns"])
    assert run("ask", "--turns=3", "shop.txt") == (f"# shop.txt\n\n{pairs}", "")


def test_windows_text_on_standard_input_gives_the_same(run, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(TEXT.replace("\n", "\r\n").encode("utf-8-sig"))))
    assert run("ask", "-").out.replace("# -", "# shop.txt") == run("ask", "shop.txt").out


def test_too_few_turns_are_explained(run):
    out, err = run("ask", "shop.txt", "--turns", "25", "--output", "out.txt")
    made = Path("out.txt").read_text(encoding="utf-8").count("Q: ")
    assert (out, err.count("\n")) == ("", 1)
    assert f"shop.txt: {made} of 25 turns" in err


def test_a_given_answer_that_gets_no_question_is_named(run, monkeypatch):
    monkeypatch.setattr("nextturn.checking.confidence", lambda passage, _, answer, __: answer.of(passage) == "1998")
    Path("answers.txt").write_text("1998\nbiscuit\n")
    assert (
        "1 of 2 turns; the model found no good question for 'Biscuit'"
        in run("ask", "shop.txt", "--answers", "answers.txt").err
    )


def test_scores_are_strict_json(run):
    Path("rows.jsonl").write_text(json.dumps({**ROW, "target": "Which polynomials?"}))
    assert json.loads(run("evaluate", "rows.jsonl").out)["word_perplexity"] is None


def test_predict_then_evaluate(run):
    Path("rows.jsonl").write_text(f"{json.dumps(ROW)}\n\n" * 2)
    predicted = run("predict", "rows.jsonl").out
    assert [json.loads(line)["answer_start"] for line in predicted.splitlines()] == [TEXT.index("Biscuit")] * 2
    Path("predicted.jsonl").write_text(predicted, encoding="utf-8")
    saved, fresh = (json.loads(run("evaluate", path).out) for path in ("predicted.jsonl", "rows.jsonl"))
    assert saved.items() < fresh.items()
    assert saved["bleu_1"] > 30


@pytest.mark.parametrize(
    ("words", "content", "message"),
    [
        ("ask nowhere.txt", b"", "nowhere.txt: No such file"),
        ("ask bad", b" \n", "bad: the file is empty"),
        ("ask bad", "Søren".encode("cp1252"), "bad: not UTF-8 text"),
        ("ask bad", b"x" * 20_000_001, "longer than the limit"),
        ("ask bad --input-format pdf", b"Owls", "bad: not a PDF file"),
        ("ask bad --input-format docx", b"Owls", "bad: not a Word file"),
        ("ask bad --input-format jsonl", b'{"txt": "Owls hunt."}', "bad:1: a line must be an object with"),
        ("ask bad --input-format jsonl", b"[" * 100_000, "nested too deeply"),
        ("ask shop.txt --output quiz.docx", b"", ".docx files cannot be written"),
        ("ask notes.doc", b"", "save it as .docx"),
        ("ask shop.txt --answers bad", b"Madrid", "not in the document's prose: 'Madrid'"),
        ("ask shop.txt --output nowhere/new", b"", "nowhere/new: No such file"),
        ("ask shop.txt --output bad", b"precious", "bad: it already exists"),
        ("ask shop.txt --trns 3", b"", "unknown option --trns; did you mean --turns?"),
        ("ask shop.txt --turns 0", b"", "1 or more"),
        ("ask shop.txt --min-score 80", b"", "from 0 to 1"),
        ("ask shop.txt --format json", b"", "'jsonl'"),
        ("ask shop.txt --model bert2trans-small", b"", "the nearest built-in is 'bert2trans-coqa-small'"),
        ("ask shop.txt --model runs/mine", b"", "there is no such folder"),
        ("ask bad --output new", b"... --- !!!", "bad: found nothing to ask about"),
        ("ask shop.txt --model . --output new", b"", "cannot load model '.'"),
        ("aks shop.txt", b"", "did you mean ask?"),
        ("predict bad", b'{"passage": "x"}\n\n{"passage": }', "bad, line 3: not JSON"),
        ("predict bad", b'{"passage": "x", "anwser": "x"}', "line 1: unknown field 'anwser'; did you mean 'answer'?"),
        ("evaluate bad", b'{"passage": "x"}', "line 1: 'target' is missing"),
        ("evaluate bad", b'{"passage": "x", "target": "y", "prediction": null}', "row 1 has no 'prediction'"),
        ("evaluate cqoa", b"", "did you mean 'coqa'?"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_mistake_gets_one_line(capsys, words, content, message):
    Path("bad").write_bytes(content)
    with pytest.raises(SystemExit, match="2"):
        main(words.split())
    out, err = capsys.readouterr()
    assert (out, err.count("\n")) == ("", 1)
    assert message in err
    assert Path("bad").read_bytes() == content
    assert sorted(path.name for path in Path().iterdir()) == ["bad", "shop.txt"]


def test_arguments_are_parsed_without_torch():
    code = "import sys; sys.modules['torch'] = None; from nextturn_command import main; main(['ask', '--help'])"
    assert "--turns" in subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout


def test_the_wheel_runs_outside_the_checkout(run, tmp_path):
    shutil.copytree(ROOT, "source", ignore=shutil.ignore_patterns(".*", "runs", "build", "*.egg-info"))
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", ".", "source"]
    subprocess.run(build, check=True, capture_output=True)
    [wheel] = tmp_path.glob("*.whl")
    zipfile.ZipFile(wheel).extractall()  # `python -c` looks in the working folder first
    code = "import nextturn, nextturn_command as c; print(nextturn.__file__); c.main(['ask', 'shop.txt'])"
    output = subprocess.run([sys.executable, "-c", code], capture_output=True, encoding="utf-8", check=True).stdout
    assert output == f"{tmp_path / 'nextturn/__init__.py'}\n" + run("ask", "shop.txt").out
