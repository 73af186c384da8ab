import csv
import io
import json

import lxml.html

from nextturn.apps.writers import WRITERS
from nextturn.datasets_scripts.records import record_rows

PASSAGE = 'Ann ran. Ann typed =1+1; and <script>"x"</script> [SEP] & left.'
EVIDENCE = PASSAGE[9:]
TURNS = [("Who?", "Ann", 9), ("<b>What</b>?", "=1+1;", 19), ("@And?", '<script>"x"</script>', 29)]
CONVERSATION = {
    "id": "<i>.txt#1",
    "source": "<i>.txt",
    "section": "-2\x1b[2J</title>",
    "passage": PASSAGE,
    "turns": [
        {"question": q, "answer": a, "answer_start": at, "evidence": EVIDENCE, "score": 0.5} for q, a, at in TURNS
    ],
}


def written(kind):
    return "".join(WRITERS[kind](iter([CONVERSATION] * 2)))


def test_text_sends_no_command_to_the_terminal():
    assert written("text").startswith("# <i>.txt, -2 [2J</title>\n\nQ: Who?\nA: Ann\n")


def test_no_cell_is_a_formula():
    rows = list(csv.DictReader(io.StringIO(written("csv").removeprefix("\ufeff"))))
    assert [(row["question"], row["answer"], row["turn"]) for row in rows[3:]] == [
        ("Who?", "Ann", "1"),
        ("<b>What</b>?", "'=1+1;", "2"),
        ("'@And?", '<script>"x"</script>', "3"),
    ]
    assert rows[0]["section"].startswith("'-2")


def test_the_page_marks_each_answer_and_holds_no_markup_of_the_users():
    page = lxml.html.fromstring(written("html"))
    assert not page.xpath("//script|//b|//i|//link|//*[@src]")
    answers = [answer for _, answer, _ in TURNS] * 2
    assert page.xpath("//mark/text()") == page.xpath("//*[@id='key']//li/text()") == answers
    assert [page.get_element_by_id(link[1:]).text for link in page.xpath("//@href")] == answers
    assert "".join(page.xpath("(//*[@class='passage'])[1]//text()[not(parent::sup)]")) == PASSAGE


def test_coqa_and_jsonl_read_back_as_the_same_rows():
    story = json.loads(written("coqa"))["data"][1]
    assert {story["story"][each["span_start"] : each["span_end"]] for each in story["answers"]} == {EVIDENCE}
    for record in (story, json.loads(written("jsonl").splitlines()[1])):
        rows = record_rows(record)
        assert [(row["target"], row["answer"]) for row in rows] == [turn[:2] for turn in TURNS]
        assert (rows[0]["answer_start"], rows[1]["history"]) == (9, ["Who?", "Ann"])


def test_messages():
    messages = json.loads(written("messages").splitlines()[0])["messages"]
    assert [message["role"] for message in messages] == ["system", *["user", "assistant"] * 3]
    assert [message["content"] for message in messages[:3]] == [PASSAGE, "Who?", "Ann"]
