"""What runs a model for the pipelines: its own layers in torch, or int8 graphs that are traced from them."""

import copy
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import nn

from .exporting import Graph, replace_linears
from .modeling_bert2trans import Bert2TransModel
from .modeling_encoder import SOURCE_INPUTS, SourceOutput
from .rows import first_line
from .search import fast_generate
from .stepping import Step

Inputs = Mapping[str, torch.Tensor]
# Rounding to int8 moves the encoder's states by about a tenth of their length. A faulty trace moves them far more.
TOLERANCE = 0.3


def eager_copy(model: Bert2TransModel) -> Bert2TransModel:
    """A model with the same weight tensors, whose attention can be traced and returned."""
    eager = copy.deepcopy(model, {id(weight): weight for weight in model.parameters()})
    eager.set_attn_implementation("eager")
    return eager


class Engine:
    """Runs a model as it is."""

    def __init__(self, model: Bert2TransModel) -> None:
        self.model = model
        self.step: Callable[..., Sequence[torch.Tensor]] = Step(model)

    def encode(self, inputs: Inputs) -> SourceOutput:
        return self.model.encoder(**{name: inputs[name] for name in SOURCE_INPUTS if name in inputs})

    def generate(self, inputs: Inputs, **settings: Any) -> torch.Tensor:
        return fast_generate(self.model, {**inputs, "encoder_outputs": self.encode(inputs)}, self.step, **settings)


class RowEncoder(nn.Module):
    """The encoder on one unpadded row. Its words come embedded, which keeps their large table out of the graph."""

    def __init__(self, encoder: nn.Module) -> None:
        super().__init__()
        self.encoder = encoder

    def forward(self, words: torch.Tensor, segments: torch.Tensor, roles: torch.Tensor) -> torch.Tensor:
        return self.encoder(inputs_embeds=words, token_type_ids=segments, role_ids=roles).last_hidden_state


class Int8Engine(Engine):
    """Runs a float32 model in ONNX Runtime on the CPU.

    No scale spans two rows, so a row's batch does not change its result: the encoder takes the rows one by one, which
    also spares it all padding, and the decoder scales each vector.
    """

    def __init__(self, model: Bert2TransModel, writes: bool = True) -> None:
        """Unless it `writes`, the decoder stays in torch, which saves half of the tracing."""
        super().__init__(model)

        def words(*shape: int) -> torch.Tensor:
            return torch.zeros(*shape, model.get_input_embeddings().embedding_dim)

        traced = eager_copy(model)
        replace_linears(traced.encoder, per_vector=False)
        self.encoder = Graph(RowEncoder(traced.encoder), [words(1, 5), *torch.zeros(2, 1, 5, dtype=torch.long)])
        if not writes:
            return

        for part in (traced.decoder, traced.copy_head):
            replace_linears(part, per_vector=True)
        step, ones = Step(traced), torch.ones(2, 7, dtype=torch.long)
        source = [torch.zeros(2, 7, model.config.decoder.hidden_size), ones, ones.clone()]
        first = [words(2, 1), ones[:, :1].clone(), torch.zeros(2, 1, 1, 1), *source]
        later = [words(2, 3), ones[:, :3].clone(), torch.zeros(2, 1, 3, 4), *source, *step(*first)[1:]]
        # The first step also projects the source, so it is another graph.
        graphs = {len(examples): Graph(step, examples) for examples in (first, later)}
        self.step = lambda *inputs: graphs[len(inputs)](*inputs)

    def encode(self, inputs: Inputs) -> SourceOutput:
        ids, segments = inputs["input_ids"], inputs["token_type_ids"]
        tensors = (self.model.get_input_embeddings()(ids).detach(), segments, inputs.get("role_ids", segments))
        states = torch.zeros(*ids.shape, self.model.config.decoder.hidden_size)
        for row, length in enumerate(inputs["attention_mask"].sum(1).tolist()):
            [states[row, :length]] = self.encoder(*(tensor[row, None, :length] for tensor in tensors))[0]
        return SourceOutput(last_hidden_state=states, source_ids=ids)


@torch.no_grad()
def fastest_engine(model: Bert2TransModel, probe: Inputs, writes: bool = True) -> Engine:
    """The int8 engine, where it applies and encodes `probe` as the model does. Not every encoder can be traced."""
    plain = Engine(model)
    if model.device.type != "cpu" or model.dtype != torch.float32:
        return plain
    try:
        engine = Int8Engine(model, writes)
        expected, found = (each.encode(probe).last_hidden_state for each in (plain, engine))
    except Exception as error:  # neither the exporter's errors nor the runtime's have a base class of their own
        problem = first_line(error)
    else:
        if (found - expected).norm() <= TOLERANCE * expected.norm():
            return engine
        problem = "its states differ"
    warnings.warn(f"this model runs in float32, which is slower, because int8 failed: {problem}", stacklevel=2)
    return plain


@torch.no_grad()
def fingerprint(model: Bert2TransModel) -> list[tuple[int, int, float]]:
    """Changes when the model is trained, edited, moved or resized, and so tells that its graphs are out of date.

    Torch counts in-place changes, but not those made through `.data`, which a sum over each first column shows.
    """
    return [
        (
            weight.data_ptr(),
            0 if weight.is_inference() else weight._version,
            (weight[..., 0] if weight.ndim > 1 else weight).sum().item(),
        )
        for weight in (*model.parameters(), model.copy_head.shortlist)
    ]
