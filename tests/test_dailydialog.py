import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nextturn import InputError
from nextturn.datasets_scripts.corpora import load_corpus
from nextturn.datasets_scripts.dailydialog import restore
from nextturn.datasets_scripts.overlap import OverlapIndex


@pytest.mark.parametrize(
    ("tokenised", "typed"),
    [
        (" I ’ m fine , thanks . ", "I'm fine, thanks."),
        ("You ' ll pay $ 1 , 200 , or 5 % more .", "You'll pay $1,200, or 5% more."),
        ("Ask Mr . Ode at 9 : 30 a . m . ( if he ’ S in ) .", "Ask Mr. Ode at 9:30 a.m. (if he's in)."),
        ("She said “ go on ” .That's my parents ’ rule !", "She said \"go on\". That's my parents' rule!"),
    ],
)
def test_text_is_restored(tokenised, typed):
    assert restore(tokenised) == typed


def test_the_clean_split_drops_what_training_holds(tmp_path, monkeypatch):
    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", tmp_path / "cache")
    seen = "Is the pool open today ? __eou__ Only until noon . __eou__ What a pity ! __eou__"
    partly = seen.replace("What a pity !", "Then we shall all go cycling instead , with Ann")
    for split, lines in {"train": [seen], "validation": [partly], "test": [seen, partly]}.items():
        with zipfile.ZipFile(tmp_path / f"{split}.zip", "w") as archive:
            archive.writestr(f"{split}/dialogues_{split}.txt", "\n".join(lines) + "\n")
    official, clean = (load_corpus(name, tmp_path) for name in ("dailydialog-official", "dailydialog"))
    assert (len(official["test"]), clean["train"].to_list()) == (4, official["train"].to_list())
    history = ["Is the pool open today?", "Only until noon."]
    assert clean["test"].to_list() == [
        {"id": "test-2-2", "history": history, "target": "Then we shall all go cycling instead, with Ann"}
    ]
    with pytest.raises(InputError, match=r"train\.zip: missing"):
        load_corpus("dailydialog", tmp_path / "cache")


WORDS = st.sets(st.sampled_from("abcdefg"), min_size=1)


@given(st.lists(WORDS, min_size=1), WORDS)
def test_the_nearest_text_has_the_highest_overlap(texts, words):
    overlaps = [2 * len(words & text) / (len(words) + len(text)) for text in texts]
    index, overlap = OverlapIndex([" ".join(text) for text in texts]).nearest(" ".join(words))
    assert overlaps[index] == overlap == max(overlaps)
