"""The int8 engine and the workers, against the model as it is."""

import os
import pickle
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch
import transformers
from conftest import ENCODERS
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

import nextturn
from nextturn import engines, exporting
from nextturn.engines import Engine, Int8Engine
from nextturn.workers import spread

EXAMPLE = (Path(__file__).parents[1] / "examples/lighthouse.txt").read_text(encoding="utf-8")
ROWS = [{"passage": EXAMPLE, "answer": word} for word in dict.fromkeys(EXAMPLE.split()) if len(word) > 6][:60]


def predictions(results):
    return [result["prediction"] for result in results]


@pytest.mark.parametrize("per_vector", [False, True])
def test_an_int8_product_is_close_on_any_shape(per_vector):
    linear, states = nn.Linear(64, 48), torch.randn(3, 9, 64)
    linear.weight.data[0], states[0, 0], states[0, 1] = 1, 3, 0  # the largest sum there can be, and no scale at all
    [product] = exporting.Graph(exporting.Int8Linear(linear, per_vector), [torch.ones(1, 2, 64)])(states)
    torch.testing.assert_close(product, linear(states), atol=0.3, rtol=0.02)
    assert (product - linear(states))[..., 1:].abs().mean() < 0.02


@pytest.mark.parametrize("name", ["bert", *ENCODERS])
def test_the_graphs_are_the_model(tiny, rows, name):
    """These layers are too small for int8, so any difference is the trace's."""
    model, processor = tiny(ENCODERS.get(name), history_mode="roles")
    inputs = processor([{**row, "target": None} for row in rows])
    for search in ({}, {"num_beams": 3}):
        written = Int8Engine(model).generate(inputs, max_new_tokens=5, **search)
        assert torch.equal(written, model.generate(**inputs, max_new_tokens=5, **search))


def test_int8_is_the_default_and_mostly_writes_what_float32_does(write):
    exact = transformers.pipeline(
        "next-turn", nextturn.checkpoint_path("bert2trans-coqa-small"), dtype="float32", device="cpu"
    )
    same = [a == b for a, b in zip(predictions(write(ROWS)), predictions(exact(ROWS)), strict=True)]
    assert (type(write.engine), type(exact.engine), write.model.dtype) == (Int8Engine, Engine, torch.float32)
    assert sum(same) > 0.6 * len(ROWS)


def test_a_rows_batch_does_not_change_its_beams(write):
    alone = [write(row, num_return_sequences=5) for row in ROWS[:20]]
    assert write(ROWS[::-1], num_return_sequences=5)[::-1][:20] == alone


def test_a_documents_neighbours_do_not_change_its_conversation(ask, monkeypatch):
    monkeypatch.setattr("nextturn.pipeline_ask.CONVERSATIONS_AT_ONCE", 2)
    documents = [EXAMPLE[:400], "?!", "\n".join([EXAMPLE] * 4), EXAMPLE[900:1500], EXAMPLE[1500:]]
    together = ask(documents, turns=4, min_score=0.3)
    assert together == [ask(document, turns=4, min_score=0.3) for document in documents]
    assert [sum(len(talk["turns"]) for talk in talks) for talks in together] == [4, 0, 4, 4, 4]


def test_a_seed_decides_the_samples(write):
    def sample(seed):
        torch.manual_seed(seed)
        return write(ROWS[:12], do_sample=True, num_beams=1, batch_size=2)

    assert sample(0) == sample(0) != sample(1)


def test_the_graphs_follow_the_models_training(tiny, rows):
    model, processor = tiny()
    write = nextturn.NextTurnPipeline(model=model, processor=processor, device="cpu", max_new_tokens=5)
    before = write(rows)
    model.train()(**processor(rows)).loss.backward()
    torch.optim.AdamW(model.parameters(), 0.5).step()
    assert write(rows) == write(rows)
    assert model.decoder.training
    assert (
        before
        != write(rows)
        == nextturn.NextTurnPipeline(model=model, processor=processor, dtype="float32")(rows, max_new_tokens=5)
    )


@pytest.mark.parametrize(
    "edit",
    [
        lambda model: model.copy_head.output.weight.data[7].zero_(),
        lambda model: model.copy_head.output.bias.data[7].add_(1),
        lambda model: model.copy_head.query.weight.detach()[3, 4].add_(1),
    ],
)
def test_an_edit_changes_the_fingerprint(tiny, edit):
    model, _ = tiny()
    before = engines.fingerprint(model)
    assert engines.fingerprint(model) == before
    edit(model)
    assert engines.fingerprint(model) != before


def test_a_pipeline_serves_several_threads_and_survives_pickling(tiny, rows):
    model, processor = tiny()
    write = nextturn.NextTurnPipeline(model=model, processor=processor, device="cpu", max_new_tokens=5)
    with ThreadPoolExecutor(3) as threads:
        first, *others = threads.map(write, [rows] * 3)
    assert type(write.engine) is Int8Engine
    assert [*others, pickle.loads(pickle.dumps(write))(rows)] == [first] * 3


def test_the_runtime_keeps_no_record_of_its_use(tmp_path):
    env = {name: value for name, value in os.environ.items() if not name.startswith(("ORT_", "XDG_", "CI"))}
    code = "import nextturn; nextturn.pipeline('ask', device='cpu')('Owls hunt mice at night.')"
    subprocess.run([sys.executable, "-c", code], env=env | {"HOME": str(tmp_path)}, check=True)
    assert list(tmp_path.rglob("*onnxruntime*")) == []


@pytest.mark.parametrize("fault", [lambda *_: 1 / 0, lambda self, words, *_: -words])
def test_an_encoder_that_cannot_be_traced_runs_as_it_is(tiny, rows, monkeypatch, fault):
    model, processor = tiny()
    monkeypatch.setattr(engines.RowEncoder, "forward", fault)
    with pytest.warns(UserWarning, match="runs in float32"):
        assert type(engines.fastest_engine(model, processor(rows))) is Engine


@given(st.integers(0, 1100), st.booleans())
def test_work_comes_back_whole_and_in_order(count, parallel):
    assert spread(lambda share: [-item for item in share], range(count), parallel) == [-item for item in range(count)]


def test_the_workers_leave_torchs_threads_as_they_were():
    before, later = torch.get_num_threads(), []
    assert set(spread(lambda share: [torch.get_num_threads()], range(8), True)) == {before // min(before, 8)}
    thread = threading.Thread(target=lambda: later.append(torch.get_num_threads()))
    thread.start()
    thread.join()
    assert [torch.get_num_threads(), *later] == [before, before]
