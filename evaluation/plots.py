"""Pictures of what a model attends to and copies, as matplotlib figures."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure

from ..engines import eager_copy
from ..modeling_bert2trans import Bert2TransModel
from ..processing import NextTurnProcessor
from ..rows import InputError, Row
from ..search import fast_generate

CELL_INCHES, MAX_PANEL_INCHES = 0.16, 18
HEADS_ABREAST = 3
# A piece of the input is shown if it gave this share of an output piece, and so are its neighbours.
MIN_SHARE, NEIGHBOURS = 0.05, 3


def prepare(model: Bert2TransModel, processor: NextTurnProcessor, row: Row) -> tuple[Bert2TransModel, Any]:
    """A copy of the model that returns its attention, and the row's inputs."""
    return eager_copy(model).eval(), processor({**row, "target": None}).to(model.device)


def draw_grid(axes: Any, values: np.ndarray, across: Sequence[str], down: Sequence[str]) -> Any:
    text = {"fontsize": 8, "parse_math": False}  # or dollar signs would start a formula
    image = axes.imshow(values, cmap="Blues", norm=PowerNorm(0.5, 0, 1), aspect="auto")  # small weights stay visible
    axes.set_xticks(range(len(across)), across, rotation=90, **text)
    axes.set_yticks(range(len(down)), down, **text)
    axes.tick_params(length=0)
    return image


def check_number(name: str, number: int, count: int) -> None:
    if not 1 <= number <= count:
        raise InputError(f"the encoder has {name}s 1 to {count}, and no {name} {number}")


@torch.no_grad()
def plot_attention(
    model: Bert2TransModel, processor: NextTurnProcessor, row: Row, layer: int | None = None, heads: Sequence[int] = ()
) -> Figure:
    """The paper's Figure 2: where each piece of the history attends, in one of the encoder's layers.

    `layer` and `heads` count from 1, and default to the last layer and all of its heads. Each line adds up to 1: its
    first three columns are `[CLS]`, the whole passage and the `[SEP]` after it.
    """
    if not row.get("history") and not row.get("answer"):
        raise InputError("the row has no 'history' to attend over")
    model, inputs = prepare(model, processor, row)
    layers = model.encoder(**inputs, output_attentions=True).attentions
    layer = len(layers) if layer is None else layer
    check_number("layer", layer, len(layers))
    attention = layers[layer - 1][0].float().cpu().numpy()
    heads = heads or range(1, len(attention) + 1)

    start = int((inputs["token_type_ids"] == 0).sum())
    first, *pieces = processor.tokenizer.convert_ids_to_tokens(inputs["input_ids"][0])
    history, columns = pieces[start - 1 :], [first, "(passage)", *pieces[start - 2 :]]
    across = min(HEADS_ABREAST, len(heads))
    down, side = math.ceil(len(heads) / across), min(MAX_PANEL_INCHES, 1.5 + CELL_INCHES * len(columns))
    figure = Figure(figsize=(across * side + 1, max(4, down * side)), layout="constrained")
    for place, head in enumerate(heads, 1):
        check_number("head", head, len(attention))
        weights = attention[head - 1, start:]
        passage = weights[:, 1 : start - 1].sum(1)
        axes = figure.add_subplot(down, across, place, title=f"Layer {layer}, head {head}")
        image = draw_grid(axes, np.column_stack([weights[:, 0], passage, weights[:, start - 1 :]]), columns, history)
    figure.colorbar(image, ax=figure.axes, label="Attention from line to column", shrink=1 / down)
    return figure


@torch.no_grad()
def plot_copying(model: Bert2TransModel, processor: NextTurnProcessor, row: Row, **generate_kwargs: Any) -> Figure:
    """Write the row's next turn, and show what share of each piece's probability came from where (eq. 10)."""
    if not model.config.use_copy:
        raise InputError("this model does not copy: it was trained without 'use_copy'")
    model, inputs = prepare(model, processor, row)
    written = fast_generate(model, inputs, **generate_kwargs)[:1, 1:]
    outputs = model(**inputs, labels=written, output_attentions=True)
    source = inputs["input_ids"][0]
    source = source if outputs.draft_ids is None else torch.cat([source, outputs.draft_ids[0]])
    copied = outputs.copy_gate[0, :, None] * outputs.copy_attention[0] * (source == written.T)
    shares = (copied / outputs.label_log_probs.exp().T).float().cpu().numpy()

    pieces = processor.tokenizer.convert_ids_to_tokens(source)
    used = np.flatnonzero(shares.max(0) >= MIN_SHARE)
    shown = np.abs(np.arange(len(pieces))[:, None] - used).min(1, initial=NEIGHBOURS + 1) <= NEIGHBOURS
    # Each run of hidden pieces becomes one column.
    starts = np.flatnonzero(shown | np.r_[True, shown[:-1]])
    columns = ["(generated)", *(pieces[start] if shown[start] else "…" for start in starts)]
    values = np.column_stack([1 - shares.sum(1), np.add.reduceat(shares, starts, axis=1)])

    size = (max(6, 2.5 + 1.25 * CELL_INCHES * len(columns)), 2 + 1.25 * CELL_INCHES * len(values))
    figure = Figure(figsize=size, layout="constrained")
    axes = figure.add_subplot(xlabel="Input", ylabel="Output")
    figure.suptitle(processor.decode(written[0], row), parse_math=False, wrap=True)
    image = draw_grid(axes, values, columns, processor.tokenizer.convert_ids_to_tokens(written[0]))
    figure.colorbar(image, label="Share of the probability")
    return figure
