"""Greedy search, beam search and sampling that return what `generate()` returns, with far less work."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import torch
from transformers import (
    GenerationConfig,
    LogitsProcessorList,
    TemperatureLogitsWarper,
    TopKLogitsWarper,
    TopPLogitsWarper,
)

from .modeling_bert2trans import Bert2TransModel
from .modeling_encoder import SOURCE_INPUTS, SourceOutput
from .stepping import BLOCK, Hypotheses, Step

SETTINGS = frozenset(
    """num_beams num_return_sequences length_penalty early_stopping do_sample temperature top_k top_p max_length
    max_new_tokens min_length min_new_tokens no_repeat_ngram_size suppress_tokens decoder_start_token_id bos_token_id
    eos_token_id pad_token_id use_cache transformers_version _from_model_config""".split()  # noqa: SIM905
)
SPECIAL_IDS = ("decoder_start_token_id", "eos_token_id", "pad_token_id")
WARPERS = (TemperatureLogitsWarper, TopKLogitsWarper, TopPLogitsWarper)


def generation_settings(model: Bert2TransModel, settings: Mapping[str, Any]) -> dict[str, Any]:
    """What a call to `generate()` sets, over what the model's generation config does."""
    given = dict(settings)
    config = given.pop("generation_config", None)
    merged = model.generation_config.to_diff_dict() | (config.to_diff_dict() if config else {}) | given
    return {name: value for name, value in merged.items() if value is not None}


def is_fast(settings: Mapping[str, Any]) -> bool:
    """Whether the fast search has all of these `generation_settings`."""
    samples_beams = settings.get("do_sample") and settings.get("num_beams", 1) > 1
    plain_ids = all(isinstance(settings.get(name), int) for name in SPECIAL_IDS)
    # A generation config that is made from a model's config says which outputs it does not want.
    in_force = {name for name, value in settings.items() if value or not name.startswith("output_")}
    return in_force <= SETTINGS and plain_ids and not samples_beams


def fast_generate(
    model: Bert2TransModel,
    inputs: Mapping[str, Any],
    step: Callable | None = None,
    on_step: Callable[[list[int]], Any] | None = None,
    on_beams: Callable[[list[float]], Any] | None = None,
    min_log_prob: float = -math.inf,
    **settings: Any,
) -> torch.Tensor:
    """`model.generate(**inputs, **settings)`, by the fast search wherever that has all the settings in force.

    Samples have the same distribution, but a seed does not give the same ones. `step` can stand in for `Step(model)`.
    Greedy search and sampling call `on_step` with what the first row has written so far. Beam search calls `on_beams`
    with each returned sequence's log-probability. It gives up on sequences below `min_log_prob`, and fills their places
    with empty ones, whose log-probability is -inf.
    """
    known = {*SOURCE_INPUTS, "encoder_outputs", "labels", "boundary_labels"}
    if not (is_fast(generation_settings(model, settings)) and "attention_mask" in inputs and inputs.keys() <= known):
        return model.generate(**inputs, **settings)
    with torch.no_grad():
        source = inputs.get("encoder_outputs") or model.encoder(**{name: inputs.get(name) for name in SOURCE_INPUTS})
        source = model.deliberate(source, inputs["attention_mask"])
    mask = source.get("source_mask", inputs["attention_mask"])

    def search(
        model: Bert2TransModel,
        input_ids: torch.Tensor,
        logits_processor: LogitsProcessorList,
        generation_config: GenerationConfig,
        **kwargs: Any,
    ) -> torch.Tensor:
        config = generation_config
        hypotheses = Hypotheses(model, step or Step(model), source, mask, config)
        if config.num_beams > 1:
            # The library's beam search pads with the end piece if the padding id is 0.
            padding = config.pad_token_id or config.eos_token_id
            beams = beam_search(hypotheses, config, min_log_prob)
            written = [pieces for _, pieces in beams]
            if on_beams:
                on_beams([score * len(pieces) ** config.length_penalty for score, pieces in beams])
        else:
            warpers = LogitsProcessorList(each for each in logits_processor if isinstance(each, WARPERS))
            written, padding = sample(hypotheses, config, warpers, on_step), config.pad_token_id
        longest = max(map(len, written))
        return input_ids.new_tensor(
            [[config.decoder_start_token_id, *pieces, *[padding] * (longest - len(pieces))] for pieces in written]
        )

    # `generate()` checks and completes the settings. It would also copy the source for each beam, so it is given none.
    empty = SourceOutput(last_hidden_state=source["last_hidden_state"][:, :0], draft_ids=source.draft_ids)
    return model.generate(encoder_outputs=empty, custom_generate=search, **settings)


def best_continuations(probs: torch.Tensor, scores: torch.Tensor, count: int) -> tuple[torch.Tensor, ...]:
    """The scores, hypotheses and columns of each row's `count` highest `scores + log(probs)`, best first.

    They lie in the `count` blocks with the highest maxima, and maxima are much quicker to take than a `topk`.
    """
    blocks = probs.unflatten(-1, (-1, BLOCK))
    maxima = (blocks.amax(-1).log() + scores[..., None]).flatten(1)
    chosen = maxima.topk(min(count, maxima.shape[1])).indices
    parents, starts = chosen // blocks.shape[2], chosen % blocks.shape[2] * BLOCK
    inside = blocks.flatten(1, 2)[torch.arange(len(chosen))[:, None], chosen]
    best, places = (inside.log() + scores.gather(1, parents)[..., None]).flatten(1).topk(count)
    columns = starts.gather(1, places // BLOCK) + places % BLOCK
    return best, parents.gather(1, places // BLOCK), columns


def beam_search(hypotheses: Hypotheses, config: GenerationConfig, min_log_prob: float) -> list[tuple[float, list[int]]]:
    """Each row's `num_return_sequences` best, with scores, by the library's rules for ending hypotheses and rows."""
    beams, limit = config.num_beams, config.max_length - 1
    finished: list[list[tuple[float, list[int]]]] = [[] for _ in hypotheses.rows]
    scores = torch.zeros_like(hypotheses.end, dtype=torch.float)
    while hypotheses.rows:
        # Twice as many as needed, so that there are enough to go on with even if every beam ends.
        scores, parents, columns = best_continuations(hypotheses.next_probs(), scores, 2 * beams)
        hypotheses.extend(parents, columns)
        length = hypotheses.length
        ends = (columns == hypotheses.end) | (length == limit)
        if len(places := (ends & (scores >= min_log_prob))[:, :beams].nonzero()):
            where = tuple(places.T)
            for index, score, pieces in zip(
                where[0].tolist(), scores[where].tolist(), hypotheses.pieces()[where].tolist(), strict=True
            ):
                found = finished[hypotheses.rows[index]]
                found.append((score / length**config.length_penalty, pieces))
                found.sort(key=lambda entry: -entry[0])
                del found[beams:]
        if length == limit:
            break

        scores, running = scores.masked_fill(ends, -torch.inf).topk(beams)
        hypotheses.select(running)
        hoped = limit if config.early_stopping == "never" and config.length_penalty > 0 else length
        going = [
            index
            for index, (row, best) in enumerate(zip(hypotheses.rows, scores[:, 0].tolist(), strict=True))
            if best >= min_log_prob
            and (
                len(finished[row]) < beams
                or (config.early_stopping is not True and best / hoped**config.length_penalty > finished[row][-1][0])
            )
        ]
        hypotheses.keep(going)
        scores = scores[going]
    empty = [(-math.inf, [config.eos_token_id])] * beams
    return [beam for found in finished for beam in (found + empty)[: config.num_return_sequences]]


def sample(
    hypotheses: Hypotheses, config: GenerationConfig, warpers: LogitsProcessorList, on_step: Callable | None
) -> list[list[int]]:
    """`num_return_sequences` samples for each row or, without `do_sample`, its greedy choice."""
    count = config.num_return_sequences
    finished: list[list[list[int]]] = [[] for _ in hypotheses.rows]
    while hypotheses.rows:
        probs = hypotheses.next_probs()
        rows, width, _ = probs.shape
        if config.do_sample:
            totals = warpers(None, probs.flatten(0, 1).log()).softmax(-1).cumsum(-1)
            draws = (1 - torch.rand(rows * width, count // width, device=probs.device)) * totals[:, -1:]
            columns = torch.searchsorted(totals, draws).view(rows, count)
        else:
            columns = best_continuations(probs, probs.new_zeros(rows, 1), 1)[2]
        hypotheses.extend(torch.arange(count, device=probs.device).expand(rows, -1) % width, columns)
        if on_step and hypotheses.rows[0] == 0:
            on_step(hypotheses.pieces()[0, 0].tolist())

        ended = (hypotheses.columns == hypotheses.end[..., None]).any(-1).all(-1)
        ended |= hypotheses.length == config.max_length - 1
        if ended.any():
            for index, written in zip(ended.nonzero()[:, 0].tolist(), hypotheses.pieces()[ended].tolist(), strict=True):
                finished[hypotheses.rows[index]] = written
            hypotheses.keep((~ended).nonzero()[:, 0].tolist())
    end = config.eos_token_id
    return [pieces[: [*pieces, end].index(end) + 1] for written in finished for pieces in written]
