"""The paper's equations, against values worked out by hand or in plain NumPy."""

import math

import numpy as np
import pytest
import torch

from nextturn.modeling_heads import CopyHead, SpanHead


def array(tensor):
    return tensor.detach().double().numpy()


def linear(layer, x):
    return x @ array(layer.weight).T + (0 if layer.bias is None else array(layer.bias))


def norm(layer, x):
    x = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + layer.eps)
    return x * array(layer.weight) + array(layer.bias)


def softmax(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


def gelu(x):
    return x * (1 + np.vectorize(math.erf)(x / math.sqrt(2))) / 2


def multi_head(block, x, memory, causal=False):
    heads = []
    for part in (slice(0, 8), slice(8, 16)):
        scores = linear(block.self.query, x)[:, part] @ linear(block.self.key, memory)[:, part].T / math.sqrt(8)
        if causal:
            scores[np.triu_indices(len(x), 1)] = -np.inf
        heads.append(softmax(scores) @ linear(block.self.value, memory)[:, part])
    return norm(block.output.LayerNorm, x + linear(block.output.dense, np.hstack(heads)))


def feed_forward(layer, x):
    return norm(layer.output.LayerNorm, x + linear(layer.output.dense, gelu(linear(layer.intermediate.dense, x))))


def embed(tables, ids, segments):
    words, types, positions = (
        array(t.weight) for t in (tables.word_embeddings, tables.token_type_embeddings, tables.position_embeddings)
    )
    return norm(tables.LayerNorm, words[ids] + types[segments] + positions[: len(ids)])


def reference(model, example):
    """Equations 1 to 12 for one row."""
    ids, labels = example["input_ids"], example["labels"]
    bert, head = model.encoder.backbone, model.copy_head
    source = embed(bert.embeddings, ids, example["token_type_ids"])  # 1
    for layer in bert.encoder.layer:
        source = feed_forward(layer, multi_head(layer.attention, source, source))  # 2
    boundaries = softmax(linear(model.boundary_head, source))  # 3

    state = embed(model.decoder.embeddings, [101, *labels[:-1]], 0)
    for layer in model.decoder.encoder.layer:
        state = multi_head(layer.attention, state, state, causal=True)  # 4
        state = multi_head(layer.crossattention, state, source)  # 5
        state = feed_forward(layer, state)  # 6
    weights = softmax(linear(head.query, state) @ source.T / 4)  # 7
    attended = weights @ source
    vocabulary = softmax(linear(head.output, norm(head.transform[2], gelu(linear(head.transform[0], attended)))))  # 8
    gate = 1 / (1 + np.exp(-linear(head.gate, np.hstack([attended, state]))))  # 9
    final = gate * vocabulary
    for place, piece in enumerate(ids):
        final[:, piece] += (1 - gate[:, 0]) * weights[:, place]  # 10

    labelled = [(place, label) for place, label in enumerate(example["boundary_labels"]) if label >= 0]
    return {
        "source": source,
        "boundaries": boundaries,
        "weights": weights,
        "final": final,
        "boundary_loss": -sum(math.log(boundaries[place, label]) for place, label in labelled),  # 11
        "generation_loss": -sum(math.log(final[step, label]) for step, label in enumerate(labels)),  # 12
    }


def test_every_equation_matches_numpy(tiny, rows):
    model, processor = tiny(generation_loss_weight=0.7)
    model.set_attn_implementation("eager")
    output = model(**processor(rows), output_attentions=True)
    expected = [reference(model, processor.encode(row)) for row in rows]

    for index, values in enumerate(expected):
        steps, length = values["weights"].shape
        for actual, name in [
            (output.encoder_last_hidden_state[index, :length], "source"),
            (output.boundary_logits[index, :length].softmax(-1), "boundaries"),
            (output.copy_attention[index, :steps, :length], "weights"),
        ]:
            np.testing.assert_allclose(array(actual), values[name], atol=1e-4, err_msg=name)
        np.testing.assert_allclose(array(output.logits[index, :steps]), np.log(values["final"]), atol=1e-3)
    generation, boundary = (np.mean([row[name] for row in expected]) for name in ("generation_loss", "boundary_loss"))
    assert output.generation_loss.item() == pytest.approx(generation, rel=1e-4)
    assert output.boundary_loss.item() == pytest.approx(boundary, rel=1e-4)
    assert output.loss.item() == pytest.approx(0.7 * generation + 0.3 * boundary, rel=1e-4)  # 13


def test_copy_mixture_by_hand():
    # Zero weights give even attention over the 4 unmasked pieces; the biases give M = (1/4, 3/4) and P_gen = 1/5.
    head = CopyHead(hidden_size=4, embedding_size=4, size=2, use_copy=True, reads=["attended", "state"])
    for weight in head.parameters():
        weight.data.zero_()
    head.set_shortlist(torch.tensor([1, 2]), torch.zeros(2, 4), torch.tensor([0, math.log(3)]))
    head.gate.bias.data.fill_(-math.log(4))
    source_ids, mask = torch.tensor([[2, 3, 3, 4, 0]]), torch.tensor([[1, 1, 1, 1, 0]])
    piece = head(torch.randn(1, 1, 4), torch.randn(1, 5, 4), source_ids, mask)

    assert piece.log_probs(6).exp().flatten().tolist() == pytest.approx([0, 0.05, 0.15 + 0.2, 0.4, 0.2, 0], abs=1e-6)
    assert piece.log_probs_of(torch.tensor([[3]])).exp().item() == pytest.approx(0.4)


def test_a_span_is_scored_by_its_ends_and_length():
    head, source = SpanHead(hidden_size=6, max_length=3), torch.randn(1, 5, 6)
    hidden = linear(head.first, array(source[0, 1])) + linear(head.last, array(source[0, 3]))
    expected = linear(head.score, np.maximum(hidden + array(head.length.weight[2]), 0)) - 5
    assert head(source)[0, 1, 2].item() == pytest.approx(expected.item(), abs=1e-5)
