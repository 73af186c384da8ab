import pytest
import torch
import transformers
from conftest import ENCODERS, TINY
from transformers import AutoModel, AutoModelForSeq2SeqLM, AutoProcessor

from nextturn import Bert2TransConfig, Bert2TransModel, checkpoint_path
from nextturn.configuration import HISTORY_MODES

SMALL = {"history_mode": "roles", "answer_window": [6, 4], "output_reads_state": True, "max_answer_length": 4}
SEARCHES = {"greedy": {}, "beam": {"num_beams": 3}, "sampling": {"do_sample": True}}


def generate(model, inputs, **options):
    torch.manual_seed(0)
    return model.generate(**inputs, max_new_tokens=6, **options)


@pytest.mark.parametrize("options", [{}, {"use_copy": False}, {"shortlist_size": 3}, SMALL])
def test_output_sums_to_one(tiny, rows, options):
    model, processor = tiny(**options)
    model.extend_shortlist([102, 2054, 1029])
    total = model(**processor(rows)).logits.double().exp().sum(-1)
    torch.testing.assert_close(total, torch.ones_like(total), atol=1e-4, rtol=0)


@pytest.mark.parametrize("search", SEARCHES)
def test_cached_equals_uncached(tiny, rows, search):
    model, processor = tiny()
    options = {**SEARCHES[search], "return_dict_in_generate": True, "output_logits": True}
    cached, uncached = (generate(model, processor(rows), use_cache=cache, **options) for cache in (True, False))
    assert cached.cache.get_seq_length() > 1
    assert torch.equal(cached.sequences, uncached.sequences)
    torch.testing.assert_close(cached.logits, uncached.logits, atol=1e-4, rtol=0)


@pytest.mark.parametrize("mode", HISTORY_MODES)
def test_padding_and_batch_size_change_nothing(tiny, rows, mode):
    model, processor = tiny(history_mode=mode)
    together, written = model(**processor(rows)), generate(model, processor(rows), num_beams=3)
    alone = [model(**processor(row)) for row in rows]
    for index, row in enumerate(rows):
        logits = alone[index].logits[0]
        torch.testing.assert_close(together.logits[index, : len(logits)], logits, atol=1e-4, rtol=0)
        assert processor.decode(generate(model, processor(row), num_beams=3)[0]) == processor.decode(written[index])
    assert together.loss.item() == pytest.approx(sum(output.loss.item() for output in alone) / 3, rel=1e-5)


def test_detect_gets_no_boundaries_at_inference(tiny, rows):
    model, processor = tiny(history_mode="detect")
    one, other = ({"passage": "Owls hunt.", "history": turns} for turns in (["a b", "c"], ["a", "b c"]))
    assert list(processor(one)) == ["input_ids", "attention_mask", "token_type_ids"]
    assert all(torch.equal(processor(one)[name], processor(other)[name]) for name in processor(one))

    inputs = processor(rows)
    labelled = model(**inputs).logits
    del inputs["boundary_labels"]
    assert torch.equal(model(**inputs).logits, labelled)


@pytest.mark.parametrize("auto_class", [AutoModel, AutoModelForSeq2SeqLM])
@pytest.mark.parametrize("options", [{}, {**SMALL, "shortlist_size": 50}])
def test_save_and_load(tiny, rows, tmp_path, auto_class, options):
    model, processor = tiny(**options)
    model.extend_shortlist(range(2000, 2030))
    model.save_pretrained(tmp_path)
    processor.save_pretrained(tmp_path)
    loaded, inputs = auto_class.from_pretrained(tmp_path), AutoProcessor.from_pretrained(tmp_path)(rows)
    torch.testing.assert_close(loaded(**inputs).logits, model(**processor(rows)).logits, atol=1e-5, rtol=0)
    assert torch.equal(generate(loaded, inputs), generate(model, inputs))
    assert loaded.get_decoder().get_input_embeddings().weight is loaded.get_input_embeddings().weight


@pytest.mark.parametrize("name", ENCODERS)
def test_any_bert_like_encoder(tiny, rows, tmp_path, name):
    pretrained = AutoModel.from_config(ENCODERS[name])
    pretrained.save_pretrained(tmp_path / "encoder")
    config = Bert2TransConfig(encoder=ENCODERS[name])
    model = Bert2TransModel.from_encoder_pretrained(tmp_path / "encoder", config).eval()
    assert torch.equal(model.decoder.get_input_embeddings().weight, pretrained.get_input_embeddings().weight)

    inputs = tiny()[1](rows)
    model(**inputs).loss.backward()
    assert [key for key, weight in model.named_parameters() if weight.grad is None] == []
    one_segment = {**inputs, "token_type_ids": inputs.token_type_ids * 0}
    assert not torch.equal(model(**inputs).logits, model(**one_segment).logits)
    model.save_pretrained(tmp_path)
    assert torch.equal(generate(AutoModel.from_pretrained(tmp_path), inputs), generate(model, inputs))


def test_decoder_starts_from_the_encoder(tmp_path):
    encoder = transformers.BertConfig(**TINY)
    transformers.BertModel(encoder).save_pretrained(tmp_path)
    model = Bert2TransModel.from_encoder_pretrained(tmp_path, Bert2TransConfig(encoder=encoder))
    query, layer = model.encoder.backbone.encoder.layer[0].attention.self.query, model.decoder.encoder.layer[0]
    assert torch.equal(layer.attention.self.query.weight, query.weight)
    assert torch.equal(layer.crossattention.self.query.weight, query.weight)


@pytest.mark.parametrize("gate", [-1e4, 0, 1e4])
def test_saturated_gates_and_impossible_targets_stay_finite(tiny, rows, gate):
    model, processor = tiny(shortlist_size=2)
    model.extend_shortlist([102, 1029])
    model.copy_head.gate.bias.data.fill_(gate)
    loss = model(**processor(rows)).loss
    loss.backward()
    assert loss.isfinite()
    assert all(weight.grad.isfinite().all() for weight in model.parameters())


def test_extending_the_shortlist_keeps_what_was_learnt(tiny):
    model, _ = tiny(shortlist_size=3)
    model.extend_shortlist([102, 7, 8, 9])
    assert model.copy_head.shortlist.tolist() == [102, 7, 8]
    learnt = model.copy_head.output.weight.data.add_(1).clone()
    model.extend_shortlist([8, 10, 11])
    assert (model.copy_head.shortlist.tolist(), model.config.shortlist_size) == ([102, 7, 8, 10, 11], 5)
    assert torch.equal(model.copy_head.output.weight, torch.cat([learnt, model.get_input_embeddings().weight[10:12]]))


@pytest.mark.parametrize("shortlist_size", [None, 5])
def test_a_grown_vocabulary_reloads(tiny, tmp_path, shortlist_size):
    model, _ = tiny(shortlist_size=shortlist_size)
    model.resize_token_embeddings(30530, mean_resizing=False)
    model.extend_shortlist([102, 30529])
    model.save_pretrained(tmp_path)
    logits = AutoModel.from_pretrained(tmp_path)(torch.tensor([[101]]), labels=torch.tensor([[102]])).logits
    assert logits.shape[-1] == 30530
    assert logits[0, 0, -1] > -30


def test_built_in_checkpoint_loads_as_trainable_float32():
    model, report = AutoModel.from_pretrained(checkpoint_path("bert2trans-coqa-small"), output_loading_info=True)
    assert not any(report.values())
    assert {(weight.dtype, weight.requires_grad) for weight in model.parameters()} == {(torch.float32, True)}
    saved = model.generation_config
    assert (saved.decoder_start_token_id, saved.eos_token_id, saved.pad_token_id) == (101, 102, 0)
