from pathlib import Path

import numpy as np
import pytest

from nextturn import InputError
from nextturn.evaluation.plots import plot_attention, plot_copying
from nextturn_command import main

ROW = {
    "passage": "It is quiet in the town. In 1998 Ilse Brandvold opened a bakery that sells rye for $4 or $5.",
    "history": ["Is it quiet?", "yes"],
    "answer": "1998",
}


def labels(axis):
    return [label.get_text() for label in axis.get_ticklabels()]


def test_attention_shows_the_history_and_all_of_its_weight(ask):
    before = ask.model.config._attn_implementation
    figure = plot_attention(ask.model, ask.processor, ROW, layer=2, heads=[1, 12])
    assert [axes.get_title() for axes in figure.axes[:2]] == ["Layer 2, head 1", "Layer 2, head 12"]
    axes = figure.axes[0]
    assert labels(axes.yaxis) == ["is", "it", "quiet", "?", "yes", "1998", "[SEP]"]
    assert labels(axes.xaxis) == ["[CLS]", "(passage)", "[SEP]", *labels(axes.yaxis)]
    assert np.allclose(axes.images[0].get_array().sum(1), 1, atol=1e-5)
    assert ask.model.config._attn_implementation == before


def test_a_rare_name_is_shown_as_copied_from_its_place(ask):
    axes = plot_copying(ask.model, ask.processor, {**ROW, "history": []}).axes[0]
    shares, columns, written = axes.images[0].get_array(), labels(axes.xaxis), labels(axes.yaxis)
    assert np.allclose(shares.sum(1), 1, atol=1e-4)
    assert columns[shares[written.index("##se")].argmax()] == "##se"
    assert columns[shares[0].argmax()] == "(generated)"


def test_a_draft_can_be_copied_from(tiny):
    model, processor = tiny(deliberation=True, max_draft_length=3)
    shares = plot_copying(model, processor, ROW, max_new_tokens=4).axes[0].images[0].get_array()
    assert np.allclose(shares.sum(1), 1, atol=1e-4)


def test_what_cannot_be_drawn(tiny):
    with pytest.raises(InputError, match="does not copy"):
        plot_copying(*tiny(use_copy=False), ROW)
    with pytest.raises(InputError, match="heads 1 to 2, and no head 3"):
        plot_attention(*tiny(), ROW, heads=[3])


def test_the_command_writes_a_picture_and_overwrites_none(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("rows.csv").write_text("passage,answer\nIt costs $\\frac or $5 in 東京 today.,today\n", encoding="utf-8")
    main(["plot", "copy", "rows.csv", "--output", "copy.png"])
    picture = Path("copy.png").read_bytes()
    assert picture.startswith(b"\x89PNG")
    with pytest.raises(SystemExit, match="2"):
        main(["plot", "attention", "rows.csv", "--head", "1", "--output", "copy.png"])
    assert "already exists" in capsys.readouterr().err
    assert Path("copy.png").read_bytes() == picture
