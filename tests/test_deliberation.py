"""The deliberation decoder: what each pass reads, and that neither sees the target."""

import pytest
import torch
from conftest import ENCODERS

import nextturn
from nextturn import Bert2TransModel
from nextturn.engines import Int8Engine

ROW = {"passage": "The ferry leaves at noon.", "history": ["When does it go?"], "target": "At noon, I think."}
SEARCH = {"num_beams": 2, "min_new_tokens": 3, "max_new_tokens": 5}


@pytest.fixture
def pair(tiny):
    model, processor = tiny(deliberation=True, max_draft_length=4)
    model.copy_head.gate.bias.data += 12  # or it would copy a separator, and so end its draft at once
    return model, processor


def test_the_second_pass_depends_on_the_draft(pair, monkeypatch):
    model, processor = pair
    before = model(**processor(ROW))
    monkeypatch.setattr(model.drafter, "forward", lambda *_: before.draft_ids.flip(1))
    assert not torch.allclose(model(**processor(ROW)).label_log_probs, before.label_log_probs, atol=1e-3)


def test_neither_the_draft_nor_an_earlier_step_sees_the_target(pair):
    model, processor = pair
    one, other = (model(**processor({**ROW, "target": target})) for target in ("At noon today", "At noon never"))
    assert torch.equal(one.draft_ids, other.draft_ids)
    assert torch.equal(one.logits[:, :3], other.logits[:, :3])


def test_the_first_pass_reads_the_history_and_the_second_the_passage_and_the_draft(pair):
    model, processor = pair
    inputs = processor({**ROW, "passage": "The [SEP] ferry leaves."})
    in_history, source = inputs.token_type_ids[0] == 1, model.encoder(inputs.input_ids)
    drafted, _ = model.first_pass(source, inputs.attention_mask, inputs.labels)
    assert torch.equal(drafted.copy_attention[0, 0] > 0, in_history)
    attended = model(**inputs, output_attentions=True).copy_attention[0, 0] > 0
    assert attended.tolist() == [*(~in_history).tolist(), *[True] * 5]


def test_the_draft_is_greedy_and_has_no_dropout(pair):
    model, processor = pair
    inputs = processor(ROW)
    source = model.encoder(inputs.input_ids)
    draft = model.train().deliberate(source).draft_ids
    assert model.drafter.decoder.training
    whole, _ = model.eval().first_pass(source, inputs.attention_mask, draft[:, :-1])
    assert torch.equal(whole.log_probs(30522).argmax(-1), draft[:, 1:])


def test_one_call_to_generate_drafts_once_and_agrees_with_scoring(pair):
    model, processor = pair
    inputs, calls = processor({**ROW, "target": None}), []
    model.drafter.register_forward_hook(lambda *_: calls.append(1))
    written = model.generate(**inputs, max_new_tokens=5)
    assert len(calls) == 1
    assert torch.equal(model(**inputs, labels=written[:, 1:]).logits.argmax(-1), written[:, 1:])
    assert torch.equal(model.generate(inputs.pop("input_ids"), **inputs, max_new_tokens=5), written)


def test_a_batch_does_not_change_a_row(pair, rows):
    model, processor = pair
    first = model(**processor(rows)).draft_ids[:, 1]
    assert first[0] != first[2]
    outputs = model.copy_head.output
    outputs.weight.data[102], outputs.bias.data[102] = outputs.weight[first[0]], outputs.bias[first[0]] + 0.01
    together = model(**processor(rows))
    assert len(set((together.draft_ids == 0).sum(1).tolist())) > 1  # the drafts end at different steps
    alone = [model(**processor(row)).label_log_probs.sum().item() for row in rows]
    assert together.label_log_probs.sum(1).tolist() == pytest.approx(alone, rel=1e-4)


@pytest.mark.parametrize("mode", ["plain", "bf16", "checkpointing"])
def test_both_passes_learn(pair, mode):
    model, processor = pair
    if mode == "checkpointing":
        model.activation_checkpointing_enable()
    with torch.autocast("cpu", enabled=mode == "bf16"):
        outputs = model.train()(**processor(ROW))
    outputs.loss.backward()
    total = 0.9 * (outputs.generation_loss + outputs.draft_loss) + 0.1 * outputs.boundary_loss
    assert outputs.loss.item() == pytest.approx(total.item())
    assert [name for name, weight in model.named_parameters() if weight.grad is None] == []


@pytest.mark.parametrize("encoder", [None, ENCODERS["electra"]], ids=["bert", "electra"])
def test_it_saves_loads_and_runs_in_a_pipeline(tiny, tmp_path, encoder):
    model, processor = tiny(encoder, deliberation=True, max_draft_length=4)
    model.save_pretrained(tmp_path)
    processor.save_pretrained(tmp_path)
    inputs = processor({**ROW, "target": None})
    expected = model.generate(**inputs, **SEARCH)
    assert torch.equal(Bert2TransModel.from_pretrained(tmp_path).generate(**inputs, **SEARCH), expected)
    write = nextturn.pipeline("next-turn", tmp_path, device="cpu")
    write(ROW, **SEARCH)
    assert isinstance(write.engine, Int8Engine)
    assert write.engine.generate(inputs, **SEARCH).shape[1] > 3
