import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from nextturn.apps.journal import Journal
from nextturn_command import main

TOWNS = ["Leeds", "Oslo", "Lima", "Cairo", "Perth"]
TEXTS = [f"Maria Lopez opened a bakery in {town} in {1990 + number}." for number, town in enumerate(TOWNS)]
COMMAND = ["ask", "corpus.jsonl", "--turns", "2", "--output", "out.jsonl"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, ask):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("nextturn.apps.asking.pipeline", lambda *_: ask)
    write_corpus(TEXTS)


def write_corpus(texts):
    Path("corpus.jsonl").write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))


def output():
    return [json.loads(line) for line in Path("out.jsonl").read_text().splitlines()]


def interrupt(monkeypatch, after):
    """Runs the command until it has finished `after` documents, and leaves half a line as a kill would."""
    add, calls = Journal.add, iter(range(after))

    def dying(journal, key, **result):
        if next(calls, None) is None:
            with journal.own.open("a") as file:
                file.write('{"key": "ab')
            raise KeyboardInterrupt
        add(journal, key, **result)

    with monkeypatch.context() as patch, pytest.raises(SystemExit, match="130"):
        patch.setattr(Journal, "add", dying)
        main(COMMAND)


def test_a_run_continues_with_nothing_lost_or_doubled(monkeypatch):
    main(COMMAND)
    whole = output()
    assert [record["passage"] for record in whole] == TEXTS
    Path("out.jsonl").unlink()
    interrupt(monkeypatch, after=2)
    interrupt(monkeypatch, after=2)
    assert not Path("out.jsonl").exists()
    add, added = Journal.add, []
    monkeypatch.setattr(Journal, "add", lambda *args, **result: added.append(add(*args, **result)))
    main(COMMAND)
    assert len(added) == 1
    assert output() == whole
    assert sorted(path.name for path in Path().iterdir()) == ["corpus.jsonl", "out.jsonl"]


def test_a_document_that_changed_is_done_again_and_other_options_are_refused(monkeypatch, capsys):
    interrupt(monkeypatch, after=3)
    with pytest.raises(SystemExit, match="2"):
        main([*COMMAND, "--standalone"])
    assert "an unfinished run with another --standalone" in capsys.readouterr().err
    write_corpus(changed := [TEXTS[0].replace("Leeds", "York"), *TEXTS[1:]])
    main(COMMAND)
    assert [record["passage"] for record in output()] == changed


def test_lines_that_move_or_repeat_are_neither_redone_nor_lost(monkeypatch):
    interrupt(monkeypatch, after=4)
    write_corpus(moved := [*TEXTS[1:], TEXTS[1]])
    add, added = Journal.add, []
    monkeypatch.setattr(Journal, "add", lambda *args, **result: added.append(add(*args, **result)))
    main([*COMMAND, "--model", "bert2trans-coqa-small"])
    assert [(record["source"], record["passage"]) for record in output()] == [
        (f"corpus.jsonl:{number}", text) for number, text in enumerate(moved, 1)
    ]
    assert len(added) == 2


def test_bad_documents_are_reported_and_skipped(capsys):
    Path("docs/deep/.git").mkdir(parents=True)
    files = {"b.md": TEXTS[1], "deep/c.html": TEXTS[2], "a.txt": TEXTS[0], "broken.pdf": "x", "logo.svg": "x"}
    for name, text in {**files, "deep/.git/d.txt": TEXTS[3], "~$lock.docx": "x", "none.txt": "It is."}.items():
        Path("docs", name).write_text(text)
    lines = [b'{"id": 7, "Text": "Ann left Rome in May.", "answers": ["rome"]}', b"", b'{"text": "caf\xe9"}', b"{"]
    Path("corpus.jsonl").write_bytes(b"\xef\xbb\xbf" + b"\r\n".join(lines))
    with pytest.raises(SystemExit, match="2"):
        main(["ask", "docs", "./docs/a.txt", "absent.txt", "corpus.jsonl", "--output", "out.jsonl"])
    assert [record["id"] for record in output()] == ["docs/a.txt#1", "docs/b.md#1", "docs/deep/c.html#1", "7#1"]
    assert [turn["answer"] for turn in output()[-1]["turns"]] == ["Rome"]
    notes = capsys.readouterr().err
    for note in [
        "logo.svg",
        "broken.pdf: not a PDF",
        "none.txt: found nothing",
        "absent.txt: No such",
        ":3: not UTF-8",
    ]:
        assert note in notes
    assert notes.endswith("5 documents were skipped\n")


def test_two_processes_write_what_one_does():
    write_corpus([*TEXTS, "Das ist kein Englisch, sondern etwas anderes."])
    with pytest.raises(SystemExit, match="2"):
        main(COMMAND)
    alone = output()
    Path("out.jsonl").unlink()
    with socket.create_server(("127.0.0.1", 0)) as free:
        team = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free.getsockname()[1]), "WORLD_SIZE": "2"}
    processes = [
        subprocess.Popen(
            [sys.executable, "-m", "nextturn_command", *COMMAND],
            env=os.environ | team | {"RANK": rank, "LOCAL_RANK": rank, "OMP_NUM_THREADS": "1"},
        )
        for rank in "01"
    ]
    assert [process.wait(200) for process in processes] == [2, 0]
    assert output() == alone
