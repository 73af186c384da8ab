"""The fast search, against the library's."""

from unittest.mock import Mock

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from nextturn.search import best_continuations, fast_generate
from nextturn.stepping import BLOCK, Step

COMMON = [102, 1029, 2043, 2515, 1996, 2013, 2073, 2079, 2011, 2154, 1010, 2059]
MODELS = {
    "whole vocabulary": {},
    "shortlist": {"shortlist_size": 12},
    "deliberation": {"shortlist_size": 12, "deliberation": True, "max_draft_length": 3},
    "no copy": {"shortlist_size": 12, "use_copy": False},
}


@pytest.fixture(scope="module", params=MODELS)
def case(request, tiny):
    """A model that often ends its turn, and rows whose pieces repeat and are partly in its shortlist."""
    model, processor = tiny(**MODELS[request.param])
    model.extend_shortlist(COMMON)
    model.copy_head.output.bias.data[model.copy_head.shortlist == 102] += 1
    passages = ["The ferry, the ferry leaves.", "Owls?", "On Sundays a smaller boat serves the island by day, then."]
    return model, processor([{"passage": passage} for passage in passages])


def searched(model, inputs, **settings):
    """`fast_generate`, which must not have left the work to the library."""
    step = Mock(wraps=Step(model))
    sequences = fast_generate(model, inputs, step, **settings)
    step.assert_called()
    return sequences


SETTINGS = st.fixed_dictionaries(
    {
        "max_new_tokens": st.integers(2, 7),
        "min_new_tokens": st.sampled_from([None, 0, 1, 2]),
        "min_length": st.none(),
        "no_repeat_ngram_size": st.sampled_from([None, 0, 2, 3]),
        "suppress_tokens": st.sampled_from([None, [101], [101, 1996, 10877, 9, 40000]]),
    }
)
BEAMS = st.fixed_dictionaries(
    {
        "num_beams": st.integers(2, 4),
        "num_return_sequences": st.integers(1, 2),
        "length_penalty": st.sampled_from([-0.5, 0.0, 1.0, 2.0]),
        "early_stopping": st.sampled_from([False, True, "never"]),
    }
)


@given(SETTINGS, BEAMS | st.just({}))
def test_it_returns_what_generate_returns(case, settings, beams):
    model, inputs = case
    assert torch.equal(searched(model, inputs, **settings, **beams), model.generate(**inputs, **settings, **beams))


@given(SETTINGS, st.integers(0, 11))
def test_a_floor_drops_the_beams_below_it_and_no_others(case, settings, place):
    model, inputs = case
    settings |= {"num_beams": 4, "num_return_sequences": 4, "length_penalty": 0.0}
    every, kept = [], []
    fast_generate(model, inputs, on_beams=every.extend, **settings)
    floor = every[place] - 0.01
    fast_generate(model, inputs, on_beams=kept.extend, min_log_prob=floor, **settings)
    assert kept == pytest.approx([each if each >= floor else -torch.inf for each in every], abs=1e-3)


@pytest.mark.parametrize("warping", [{"top_k": 3}, {"top_k": 6, "top_p": 0.7, "temperature": 0.6}])
def test_samples_have_the_models_distribution(tiny, rows, warping):
    model, processor = tiny(shortlist_size=12)
    model.extend_shortlist(COMMON)
    inputs, counts = processor([{"passage": rows[0]["passage"]}] * 200), []
    for generate in (
        lambda **options: searched(model, inputs, **options),
        lambda **options: model.generate(**inputs, **options),
    ):
        torch.manual_seed(0)
        ids = generate(do_sample=True, num_return_sequences=10, max_new_tokens=2, **warping)
        counts.append(
            dict(
                zip(
                    *(part.tolist() for part in (ids[:, 1] * 10**5 + ids[:, 2]).unique(return_counts=True)), strict=True
                )
            )
        )
    fast, plain = counts
    assert len(plain) > 3
    assert fast.keys() == plain.keys()
    assert all(abs(fast[turn] - count) < 5 * count**0.5 for turn, count in plain.items())


def test_the_source_is_projected_once_and_finished_rows_leave(ask):
    rows = [{"passage": "Ilse Brandvold opened a bakery in Tromsø in 1998.", "answer": "1998"}]
    rows.append({**rows[0], "history": ["Who opened a bakery?", "Ilse Brandvold", "Where?", "Tromsø"]})
    attention, projected, stepped = ask.model.decoder.encoder.layer[0].crossattention.self, [], []
    with (
        attention.key.register_forward_pre_hook(lambda _, inputs: projected.append(len(inputs[0]))),
        attention.query.register_forward_pre_hook(lambda _, inputs: stepped.append(tuple(inputs[0].shape[:2]))),
    ):
        fast_generate(ask.model, ask.processor(rows))
    assert (projected, stepped[:2], stepped[-1]) == ([2], [(2, 1), (2, 5)], (1, 5))


def test_other_settings_go_to_the_library(case):
    model, inputs = case
    settings = {"max_new_tokens": 5, "num_beams": 2, "min_new_tokens": 1}
    banned = [[piece] for piece in fast_generate(model, inputs, **settings)[:, 1].unique().tolist()]
    written = fast_generate(model, inputs, **settings, bad_words_ids=banned)
    assert not torch.isin(written[:, 1:], torch.tensor(banned)).any()


def test_other_inputs_go_to_the_library(case):
    model, inputs = case
    for other in ({**inputs, "decoder_input_ids": torch.tensor([[101, 2073]] * 3)}, {"input_ids": inputs.input_ids}):
        assert torch.equal(fast_generate(model, other, max_new_tokens=3), model.generate(**other, max_new_tokens=3))


@given(st.integers(1, 5), st.integers(1, 12).map(lambda blocks: blocks * BLOCK), st.integers(1, 10))
def test_best_continuations_are_the_top_k(width, columns, count):
    torch.manual_seed(columns)
    probs, scores = torch.rand(2, width, columns), -torch.rand(2, width) / 50
    best, parents, chosen = best_continuations(probs, scores, count)
    totals = (probs.log() + scores[..., None]).flatten(1)
    torch.testing.assert_close(best, totals.topk(count).values)
    torch.testing.assert_close(best, totals.gather(1, parents * columns + chosen))
