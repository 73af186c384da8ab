import pytest
from hypothesis import given
from hypothesis import strategies as st
from transformers import RobertaTokenizer

from nextturn import InputError, NextTurnProcessor
from nextturn.configuration import HISTORY_MODES

ROW = {"passage": "Owls hunt at night.", "history": ["Who hunts?", "Owls"], "answer": "at night", "target": "When?"}


def shown(processor, features):
    return " ".join(processor.tokenizer.convert_ids_to_tokens(features["input_ids"].tolist()))


@pytest.mark.parametrize("mode", HISTORY_MODES)
def test_layout(processor, mode):
    features = NextTurnProcessor(processor.tokenizer, history_mode=mode).encode(ROW)
    between = " [SEP] " if mode == "sep" else " "
    dialogue = between.join(["who hunts ?", "owls", "at night"])
    assert shown(processor, features) == f"[CLS] owls hunt at night . [SEP] {dialogue} [SEP]"
    assert features["token_type_ids"].tolist() == [0] * 7 + [1] * (len(dialogue.split()) + 1)
    assert ("boundary_labels" in features, "role_ids" in features) == (mode == "detect", mode == "roles")
    if mode == "detect":
        assert features["boundary_labels"].tolist() == [-100] * 7 + [1, 0, 0, 1, 1, 0, -100]
    if mode == "roles":
        assert features["role_ids"].tolist() == [0, 0, 0, 1, 1, 0, 0, 4, 4, 4, 3, 2, 2, 0]


def test_window_and_newest_turns(processor):
    narrow = NextTurnProcessor(processor.tokenizer, history_turns=2, answer_window=[2, 1])
    row = {"passage": "one two three four five six", "history": ["a", "b", "c", "d"], "answer": "four"}
    assert shown(narrow, narrow.encode(row)) == "[CLS] two three four five [SEP] c d four [SEP]"


def test_whole_passage_mode_never_cuts_the_answer_off(processor):
    whole = NextTurnProcessor(processor.tokenizer, max_source_length=16)
    row = {"passage": "so " * 900 + "owls hunt", "answer": "hunt"}
    assert shown(whole, whole.encode(row)) == "[CLS] " + "so " * 10 + "owls hunt [SEP] hunt [SEP]"


TEXT = st.lists(st.text(max_size=9) | st.sampled_from(["[SEP]", "[CLS]", "[PAD]", "Owls.", "\n\n"]), max_size=40).map(
    " ".join
)


@given(TEXT, st.lists(TEXT, max_size=9), TEXT, st.sampled_from(HISTORY_MODES))
def test_any_text_fits_and_stays_text(processor, passage, history, answer, mode):
    small = NextTurnProcessor(processor.tokenizer, history_mode=mode, max_source_length=40)
    row = {"passage": passage + "x", "history": history, "answer": answer + "x", "target": answer}
    features = small.encode(row)
    ids = features["input_ids"].tolist()
    assert len(ids) <= 40
    assert {len(values) for name, values in features.items() if name != "labels"} == {len(ids)}
    assert (ids.count(101), ids.count(0)) == (1, 0)
    assert mode == "sep" or ids.count(102) == 2
    assert small.decode(features["labels"], row).endswith(("?", ".", '"', "”"))


def test_selection_candidates_are_whole_words_of_one_sentence(processor):
    text = "Brandvold bakes. Owls hunt"
    [chunk] = processor.chunks(text)
    found = {text[start:end] for start, end in chunk.spans.reshape(-1, 2).tolist() if start >= 0}
    first = {"Brandvold", "Brandvold bakes", "Brandvold bakes.", "bakes", "bakes.", "."}
    assert found == first | {"Owls", "Owls hunt", "hunt"}


def test_batch_decode_pairs_sequences_with_their_rows(processor):
    rows = [{"passage": "We met McAdam."}, {"passage": "We met MCADAM."}]
    ids = processor.pieces("mcadam").ids
    assert processor.batch_decode([[*ids, -100]] * 4, rows) == ["McAdam", "McAdam", "MCADAM", "MCADAM"]


def test_byte_level_tokenizer():
    tokenizer = RobertaTokenizer().train_new_from_iterator([ROW["passage"]], vocab_size=270)
    processor = NextTurnProcessor(tokenizer)
    row = {**ROW, "target": "When don't owls hunt in Tromsø?"}
    assert processor.decode(processor(row).labels[0], row) == row["target"]


def test_casing_keeps_only_vocabulary_words_and_those_that_are_taught(processor):
    fresh = NextTurnProcessor(processor.tokenizer)
    fresh.learn_casing([{"passage": "Secrets of Zorblatt sell in Paris", "target": "Ask Zorblatt on XQ9"}] * 5)
    fresh.learn_casing([{"history": ["Hi"], "target": "Yevgenia, Quorrin"}] * 4)
    assert fresh.casing == "Paris XQ9 in of sell"


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"pasage": "x"}, "unknown field 'pasage'; did you mean 'passage'"),
        ({"passage": "x", "Answer": "x"}, "did you mean 'answer'"),
        ({"passage": "x", "history": "hi"}, "'history' must be a list of strings"),
        ({"passage": "x", "answer": 4}, "'answer' must be a string"),
        ({"passage": "x", "answer": " "}, "'answer' must have 1 to"),
        ({"passage": "a cat, a dog", "answer": "dog", "answer_start": 2}, "does not begin there"),
        ({"passage": "The cat saw the red barn", "answer": "the red barn", "answer_start": 0}, "does not begin there"),
        ({"passage": "a dog", "answer": "dog", "answer_start": 90}, "does not begin there"),
        ({"passage": "\ud83d"}, "surrogate"),
        ({"passage": "x" * 10_000_001}, "the limit is 10,000,000"),
        ({}, "needs a 'passage' or a 'history'"),
        ("text", "must be an object"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_rows(processor, row, message):
    with pytest.raises(InputError, match=message):
        processor(row)


@pytest.mark.parametrize(("reply", "is_sound"), [("It got 7.9 in 2002.", True), ("It got 7.8.", False), ("9", False)])
def test_a_reply_about_a_passage_makes_up_no_number(processor, reply, is_sound):
    row = {"passage": "Its score is 7.9.", "history": ["I saw it in 2002."]}
    assert processor.is_sound(reply, row, processor.read(row).window) is is_sound
