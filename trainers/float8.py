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


def save_float8(model: Bert2TransModel, folder: str, is_fine_tuned: bool) -> None:
    """Save large matrices as 8-bit floats. `from_pretrained` reads them back as trainable float32.

    Fine-tuning moves most weights by less than half a step, so the nearest 8-bit float would be the one they began as.
    """
    generator = torch.Generator().manual_seed(0)

    def rounded(weight: torch.Tensor) -> torch.Tensor:
        return (dithered(weight.float().cpu(), generator) if is_fine_tuned else weight).to(FLOAT8)

    tied = model.state_dict().keys() - dict(model.named_parameters()).keys() - dict(model.named_buffers()).keys()
    weights = {
        name: rounded(weight) if weight.ndim == 2 and weight.numel() > 100_000 else weight
        for name, weight in model.state_dict().items()
        if name not in tied
    }
    model.save_pretrained(folder, state_dict=weights)
