"""Storing a model in 8 bits."""

import torch

from ..modeling_bert2trans import Bert2TransModel

FLOAT8 = torch.float8_e4m3fn


def dithered(weight: torch.Tensor, generator: torch.Generator) -> torch.Tensor:
    """Each value as one of the two 8-bit floats around it, with chances that make the mean right."""
    kind = torch.finfo(FLOAT8)
    step = weight.abs().clamp(min=kind.smallest_normal).log2().floor().exp2() * kind.eps
    steps = weight / step
    return (steps.floor() + (torch.rand(weight.shape, generator=generator) < steps - steps.floor())) * step


def is_large(weight: torch.Tensor) -> bool:
    return weight.ndim == 2 and weight.numel() > 100_000


def is_rounded(model: torch.nn.Module) -> bool:
    """Whether the model was stored in 8 bits, and has not been trained since."""
    return all(weight.equal(weight.to(FLOAT8).to(weight.dtype)) for weight in filter(is_large, model.parameters()))


def save_float8(model: Bert2TransModel, folder: str, was_rounded: bool) -> None:
    """Save large matrices as 8-bit floats. `from_pretrained` reads them back as trainable float32.

    Fine-tuning moves most weights by less than half a step. So if they began in 8 bits, the nearest would undo it.
    """
    generator = torch.Generator().manual_seed(0)

    def rounded(weight: torch.Tensor) -> torch.Tensor:
        return (dithered(weight.float().cpu(), generator) if was_rounded else weight).to(FLOAT8)

    tied = model.state_dict().keys() - dict(model.named_parameters()).keys() - dict(model.named_buffers()).keys()
    weights = {
        name: rounded(weight) if is_large(weight) else weight
        for name, weight in model.state_dict().items()
        if name not in tied
    }
    model.save_pretrained(folder, state_dict=weights)
