"""Running means of the model's losses, for the log."""

import math
from typing import Any

import torch
from accelerate import Accelerator

from ..modeling_bert2trans import Bert2TransOutput
from ..modeling_heads import IGNORE, producible

LABELS = {
    "generation_loss": "labels",
    "draft_loss": "labels",
    "boundary_loss": "boundary_labels",
    "selection_loss": "span_labels",
    "answering_loss": "answer_labels",
    "reviewing_loss": "review_labels",
}
NAMES = (*LABELS, "perplexity")


def count_examples(inputs: dict[str, Any]) -> int:
    """The rows of a batch that have any label. The others only fill it."""
    labelled = [(inputs[name] != IGNORE).flatten(1).any(1) for name in inputs.keys() & LABELS.values()]
    return int(torch.stack(labelled).any(0).sum())


class LossTotals:
    """Each loss as a mean over the rows that have its labels, and perplexity over the pieces that can be produced."""

    def __init__(self) -> None:
        self.totals = torch.zeros(len(NAMES), 2, dtype=torch.float64)  # a sum and a count for each name

    def add(self, inputs: dict[str, Any], outputs: Bert2TransOutput) -> None:
        for index, (name, labels) in enumerate(LABELS.items()):
            if name in outputs:
                labelled = (inputs[labels] != IGNORE).flatten(1).any(1)
                self.totals[index] += torch.tensor([outputs[name].item() * len(labelled), labelled.sum().item()])
        log_probs = outputs["label_log_probs"][producible(outputs["label_log_probs"], inputs["labels"])]
        self.totals[-1] += torch.tensor([-log_probs.sum().item(), len(log_probs)])

    def pop_means(self, accelerator: Accelerator) -> dict[str, float]:
        """The means over all processes since the last call."""
        totals = accelerator.reduce(self.totals.float().to(accelerator.device), "sum").tolist()
        self.totals.zero_()
        means = {name: total / count for name, (total, count) in zip(NAMES, totals, strict=True) if count}
        return {name: math.exp(mean) if name == "perplexity" else mean for name, mean in means.items()}
