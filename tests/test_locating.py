import pytest
from hypothesis import given
from hypothesis import strategies as st

from nextturn.locating import locate_answer
from nextturn.segmentation import split_sentences

PASSAGE = "Ann has no cat. The red kite flew over the old mill. Later Bob found the red kite in “Elm  Wood”."


@pytest.mark.parametrize(
    ("answer", "history", "text", "start", "exact"),
    [
        ("THE RED KITE", [], "The red kite", 16, True),
        ("the red kite", ["Who found it?", "Bob"], "the red kite", 69, True),
        ("the red kite", ["Who found it?", "Bob", "Was he sad?", "No."], "the red kite", 69, True),
        ('"elm wood"', [], "“Elm  Wood”", 85, True),
        ("the old mill!", [], "the old mill", 39, True),
        ("over a mill", [], "over the old mill", 34, False),
        ("mill old", [], "old mill", 43, False),
    ],
)
def test_finds(answer, history, text, start, exact):
    match = locate_answer(PASSAGE, answer, history)
    assert (match.span.of(PASSAGE), match.span.start, match.f1 == 1) == (text, start, exact)


@pytest.mark.parametrize(
    ("passage", "answer", "start"),
    [
        ("You may visit in May.", "May", 17),
        ("It cost 4.5 million and took 5 years.", "5", 29),
        ("It is 3km long.", "3 km", 6),
        ("He went away to find a way.", "a way", 21),
        ("Take vitamin C.", "C++", None),
        ("It rose 5%.", "$5", None),
    ],
)
def test_lookalikes_are_not_the_answer(passage, answer, start):
    match = locate_answer(passage, answer)
    assert (match.span.start if match.f1 == 1 else None) == start


@pytest.mark.parametrize("answer", ["the dog", "kit", "???"])
def test_does_not_find(answer):
    assert locate_answer(PASSAGE, answer) is None


@given(st.lists(st.sampled_from(["a", "Zoë", "mill", "4.5", "it's"]), min_size=1, max_size=12), st.data())
def test_any_run_of_words_is_found_whatever_its_case_and_spacing(words, data):
    first = data.draw(st.integers(0, len(words) - 1))
    passage, answer = "\n ".join(words), " ".join(words[first : first + 3]).upper()
    match = locate_answer(passage, answer)
    assert match.f1 == 1
    assert match.span.of(passage).upper().split() == answer.split()


def test_sentences():
    sentences = [
        "A Title",
        "Dr. J. Hall paid $4.50, e.g. Monday.",
        "He said, “Go!”",
        "It was\nlate.",
        "It was 20 °C.",
        "3 left.",
    ]
    text = "\n \n".join([sentences[0], " ".join(sentences[1:])])
    assert [span.of(text) for span in split_sentences(text)] == sentences


@given(st.text(st.sampled_from("aB.?”\n "), max_size=60))
def test_sentences_lose_no_text(text):
    assert "".join("".join(span.of(text) for span in split_sentences(text)).split()) == "".join(text.split())
