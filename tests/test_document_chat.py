import io
import json
import pickle
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import nextturn
from nextturn import InputError
from nextturn.apps.readers import parse_document
from nextturn.engines import Int8Engine
from nextturn.intents import find_intent
from nextturn.pipeline_document import DOES_NOT_SAY
from nextturn.stepping import Step
from nextturn_command import main

BAKERY = "Ilse Brandvold opened a bakery in Tromsø in 1998. She sells rye bread and cinnamon buns."
FERRY = "The ferry to the island leaves at noon from Pier 4. A ticket costs $12. Bicycles are allowed on the ferry."
FILLER = [f"Shed {number} holds {number + 3} barrels of tar. It was painted in the spring." for number in range(40)]


@pytest.fixture(scope="module")
def chat():
    documents = {**{f"shed {number}": text for number, text in enumerate(FILLER)}, "bakery": BAKERY, "ferry": FERRY}
    return nextturn.pipeline("document-chat", documents=documents, device="cpu")


def conversation(*turns):
    return [{"role": ("user", "assistant")[place % 2], "content": turn} for place, turn in enumerate(turns)]


def test_an_abbreviation_keeps_its_stop(chat):
    assert chat("When did the fire start?", documents="The fire started at 3 a.m. in a shed.")["content"].endswith(
        "3 a.m."
    )


def test_the_answerers_decoder_is_not_traced(chat):
    chat("Who opened a bakery?")
    assert (type(chat.reader.engine), type(chat.reader.engine.step)) == (Int8Engine, Step)


def test_a_fact_comes_with_its_sentence_and_its_source(chat):
    assert chat("Who opened a bakery?") == {
        "role": "assistant",
        "content": "Ilse Brandvold",
        "kind": "answer",
        "evidence": "Ilse Brandvold opened a bakery in Tromsø in 1998.",
        "sources": [{"source": "bakery", "section": None, "passage": BAKERY}],
    }


def test_a_follow_up_stays_with_its_subject_and_a_new_question_leaves_it(chat):
    before = ["Who opened a bakery?", "Ilse Brandvold"]
    assert "1998" in chat(conversation(*before, "When?"))["content"]
    assert "$12" in chat(conversation(*before * 3, "How much does a ticket cost?"))["content"]


@pytest.mark.parametrize("before", [[], ["Who opened a bakery?", "Ilse Brandvold"], ["Hi!", "Hello."]])
@pytest.mark.parametrize("question", ["When did Napoleon open a bakery?", "what is the boiling point of mercury"])
def test_what_the_documents_do_not_say(chat, before, question):
    reply = chat(conversation(*before, question))
    assert (reply["content"], reply["kind"], reply["sources"]) == (DOES_NOT_SAY, "unanswered", [])


def test_a_yes_or_no_question_gets_the_sentence_and_an_overview_the_opening(chat):
    reply = chat("Are bicycles allowed?")
    assert (reply["kind"], reply["content"]) == ("quote", "Bicycles are allowed on the ferry.")
    assert chat("What is this about?", documents=FERRY)["content"].startswith("The ferry to the island")


def test_small_talk_shows_the_passage_that_it_read(chat):
    reply = chat("I love cinnamon buns.")
    assert (reply["kind"], reply["evidence"], reply["sources"][0]["source"]) == ("chat", None, "bakery")
    assert reply["content"]


def test_a_batch_a_stream_and_a_copy_give_the_single_replies(chat):
    messages = ["I love ferries.", "Who opened a bakery?", "Hello!", "When does the ferry leave?"]
    alone = [chat(message, do_sample=False) for message in messages]
    assert chat(messages, do_sample=False) == alone
    assert ["".join(chat.stream(each, do_sample=False)) for each in messages] == [each["content"] for each in alone]
    assert pickle.loads(pickle.dumps(chat))(messages[1]) == alone[1]


def test_a_calls_documents_are_its_own(chat):
    assert chat("Who opened a bakery?", documents=[FERRY, "Ann Lee opened a bakery."])["sources"][0]["source"] == 1
    assert chat("Who opened a bakery?")["content"] == "Ilse Brandvold"


@pytest.mark.parametrize("documents", ["", [], {}, [7], b"text", "... ---"])
def test_bad_documents(chat, documents):
    with pytest.raises(InputError):
        chat("Hello!", documents=documents)


@given(st.lists(st.text(), max_size=9), st.integers(1, 50))
def test_a_search_gives_as_many_different_excerpts_as_it_can(chat, turns, count):
    found = chat.library.search(turns, count)
    assert len(set(found)) == len(found) == min(count, len(chat.library.excerpts))


@pytest.mark.parametrize(
    ("message", "question", "wants"),
    [
        ("whats the price", "whats the price", "span"),
        ("Nice. Hey, can you tell me who directed it? Thanks.", "who directed it?", "span"),
        ("I was wondering how long it is", "how long it is", "span"),
        ("Cool down time?", "Cool down time?", "span"),
        ("Name one.", "Name one.", "span"),
        ("And?", "And?", "span"),
        ("Is it red or blue?", "Is it red or blue?", "span"),
        ("How do you reset your password?", "How do you reset your password?", "sentence"),
        ("how do i reset it thank you", "how do i reset it", "sentence"),
        ("Isn’t it long?", "Isn’t it long?", "sentence"),
        ("Do you know if it is long?", "if it is long?", "sentence"),
        ("Tell me more about the ferry.", "the ferry", "topic"),
        ("What's this document about?", "this", "topic"),
        ("Give me a summary", "", "topic"),
    ],
)
def test_what_a_question_wants(message, question, wants):
    assert find_intent(message) == (question, wants, False)


@pytest.mark.parametrize(
    "message",
    [
        *["How are you?", "What do you think?", "Have you seen it?", "Do you like ferries?", "Tell me about yourself"],
        *["What a film", "Really?", "When I was young I saw it.", "Have a good one", "Will do", "How interesting"],
        *["ok", "?", "Hello", "Thanks!", "nice one"],
    ],
)
def test_small_talk_is_no_question(chat, message):
    assert chat(message, max_new_tokens=9)["kind"] == "chat"


MANUAL = """# The K2 kettle

Thank you for buying the K2. It boils a litre in three minutes.

## Cleaning

Wipe the outside with a damp cloth. Never put it in a dishwasher.

## Warranty

The warranty lasts two years from the date of purchase. It does not cover damage from limescale.

## Can I return it?

Yes, within 30 days of delivery.

## Support

The opening hours of our help line are 9 to 5.
"""


@pytest.fixture(scope="module")
def manual(chat):
    return chat.index({"ferry.txt": FERRY, "kettle.md": parse_document(MANUAL.encode(), "md")})


@pytest.mark.parametrize(
    ("message", "said", "section"),
    [
        ("How Long Is The Warranty?", "two years", "Warranty"),
        ("Tell me about cleaning", "Wipe the outside", "Cleaning"),
        ("What is the warranty about?", "The warranty lasts", "Warranty"),
        ("Summarize kettle.md", "Thank you for buying", "The K2 kettle"),
        ("Can I return it?", "Yes, within 30 days", "Can I return it?"),
        ("What are your opening hours?", "9 to 5", "Support"),
        ("limescale damage", "It does not cover", "Warranty"),
    ],
)
def test_a_short_documents_headings_are_searched_and_cited(chat, manual, message, said, section):
    reply = chat(message, documents=manual)
    assert said in reply["content"]
    assert [(each["source"], each["section"]) for each in reply["sources"]] == [("kettle.md", section)]


@pytest.mark.parametrize("question", ["Does it have wifi?", "Who invented it?", "Tell me about volcanoes"])
def test_a_follow_up_can_go_unanswered_too(chat, manual, question):
    talk = conversation("How long is the warranty?", "two years", question)
    assert chat(talk, documents=manual)["content"] == DOES_NOT_SAY


def test_a_misspelt_argument_does_not_answer_from_other_documents(chat):
    with pytest.raises(InputError, match="did you mean 'documents'"):
        chat("Who opened a bakery?", document=FERRY)


@pytest.fixture
def talk(tmp_path, monkeypatch, capsys):
    def talk(lines, *words):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(lines.encode())))
        main(["chat", *words])
        return capsys.readouterr().out.splitlines()

    monkeypatch.chdir(tmp_path)
    Path("bakery.md").write_text(f"# The bakery\n\n{BAKERY}", encoding="utf-8")
    Path("ferry.txt").write_text(FERRY, encoding="utf-16")
    return talk


def test_the_command_gives_one_line_for_each_message(talk):
    lines = talk("Who opened a bakery?\n\nI like ferries.\nWho was Napoleon?\n", "--document", "bakery.md", "ferry.txt")
    assert lines[0] == 'Ilse Brandvold  ["Ilse Brandvold opened a bakery in Tromsø in 1998." bakery.md, The bakery]'
    assert "  [small talk, prompted by ferry.txt" in lines[1]
    assert lines[2:] == [DOES_NOT_SAY]


def test_a_bad_file_is_reported_and_the_others_are_used(talk, capsys):
    with pytest.raises(SystemExit, match="2"):
        Path("empty").mkdir()
        talk("Who opened a bakery?\n", "--document", "lost.txt", "empty", "--document", ".", "--format", "jsonl")
    out, err = capsys.readouterr()
    assert json.loads(out)["sources"][0]["source"] == "bakery.md"
    assert "lost.txt: No such file" in err
