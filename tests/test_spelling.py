import pytest
from hypothesis import given
from hypothesis import strategies as st

PASSAGE = (
    "Visitors love New York. Bill paid $1,250.75 for an iPhone at Müller’s café, using the U.S. rate. "
    "His sister gave Bill a 🦉 and a 🦊 from 北京. Yevgenia read The Lord Of The Flies. The Danube froze."
)


def round_trip(processor, target, **fields):
    row = {"passage": PASSAGE, "target": target, **fields}
    return processor.decode(processor.encode(row)["labels"], row)


@pytest.mark.parametrize(
    "text",
    [
        "Who paid $1,250.75 for an iPhone?",
        "What was sold at Müller’s café?",
        "What was Bill's job?",
        "Why didn't his sister use the U.S. rate?",
        "What do visitors think of New York?",
        "Who gave Bill a 🦉?",
        "What came from 北京?",
        "What is the name of the book that Yevgenia read?",
        "When did the Danube freeze?",
        'Who said "good morning" at 9:30 on Monday?',
        "Who wrote 'good morning' on it?",
        "Where is the parents' well-known house (the old one)?",
        "Did I pay 4.5% or 1,000, as they do in France?",
        "Why? Who knows?",
    ],
)
def test_text_comes_back_as_written(processor, text):
    assert round_trip(processor, text) == text


@pytest.mark.parametrize(
    ("passage", "text"),
    [
        ("She joined AT&T last year.", "When did she join AT&T?"),
        ("Last year the WHO warned us.", "Who did the WHO warn?"),
        ("THE HISTORY OF TEA\n\nTea came from China.", "What is the history of tea?"),
        ("How To Install The Printer\nPlug it in.", "How do you install the printer?"),
        ("Mark went home. Mark was tired.", "Where did Mark go?"),
        ("It fell to -5 degrees.", "When was it -5 degrees?"),
        ("He knows C++ and .NET well.", "Did he learn .NET or C++?"),
    ],
)
def test_headings_acronyms_and_signs(processor, passage, text):
    assert round_trip(processor, text, passage=passage) == text


def test_the_passage_corrects_a_carelessly_typed_name(processor):
    assert round_trip(processor, "why did bill buy it", history=["what did bill buy?"]) == "Why did Bill buy it"


def test_a_question_ends_in_a_question_mark(processor):
    assert round_trip(processor, "who paid", answer="Bill") == "Who paid?"


def test_no_piece_leaks(processor):
    ids = processor.tokenizer.convert_tokens_to_ids(["[CLS]", "##ing", "[UNK]", "what", "[SEP]", "[PAD]"])
    assert processor.decode(ids) == "Ing what"


@given(st.from_regex(r"[A-ZÅÉØ][a-zäçñß]{3,7}([-.’][A-Za-z]{2}[a-zé0-9]{4})?", fullmatch=True))
def test_any_name_keeps_its_spelling(processor, name):
    name = f"Zq{name}"
    assert round_trip(processor, f"Who met {name}?", passage=f"Today {name} came.") == f"Who met {name}?"
