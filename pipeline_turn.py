"""The `next-turn` pipeline: rows in, rows with a `prediction` out."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from typing import Any, TypeVar

import torch
from transformers import BatchFeature, Pipeline

from .processing import Features, NextTurnProcessor, as_rows
from .rows import InputError, Row, check_rows
from .segmentation import is_well_formed

BATCH_SIZE = 16
Result = TypeVar("Result")


@dataclass
class Turn:
    """What was written for one row.

    Attributes:
        best: As many texts as were asked for, best first.
        sound: Every candidate that is well formed, best first.
        answer_start: Where the row's answer stands in its passage, if it does.
    """

    best: list[str]
    sound: list[str]
    answer_start: int | None


class RowPipeline(Pipeline):
    """What the pipelines share: running the model over many examples, in batches of similar length.

    The library's own batching keeps the input's order and so pads heavily. Here the unit that passes through
    `preprocess`, `_forward` and `postprocess` is the whole input.
    """

    _load_processor = True
    _load_tokenizer = _load_image_processor = _load_feature_extractor = _load_video_processor = False
    processor: NextTurnProcessor

    def _sanitize_parameters(self, **kwargs: Any) -> tuple[dict, dict, dict]:
        return {}, kwargs, {}

    def save_pretrained(self, save_directory: str | PathLike, **kwargs: Any) -> None:
        super().save_pretrained(save_directory, **kwargs)
        self.processor.save_pretrained(save_directory)  # the library saves only its tokenizer

    def run(self, inputs: Any, batch_size: int | None, **kwargs: Any) -> Any:
        return self.run_single(inputs, {}, {**self._forward_params, **kwargs, "batch_size": batch_size}, {})

    def map_batches(
        self, step: Callable[[BatchFeature], Iterable[Result]], examples: Sequence[Features], batch_size: int | None
    ) -> list[Result]:
        """`step`'s result for each example, in the order of `examples`."""
        size = (self._batch_size or BATCH_SIZE) if batch_size is None else batch_size
        if size < 1:
            raise InputError(f"batch_size must be 1 or more, not {size}")
        order = sorted(range(len(examples)), key=lambda index: len(examples[index]["input_ids"]))
        results: dict[int, Result] = {}
        for start in range(0, len(order), size):
            indices = order[start : start + size]
            batch = self.processor.collate([examples[index] for index in indices]).to(self.device)
            with torch.inference_mode():
                results.update(zip(indices, step(batch), strict=True))
        return [results[index] for index in range(len(examples))]

    def write_turns(self, rows: Sequence[Row], batch_size: int | None, **generate_kwargs: Any) -> Iterator[Turn]:
        """The candidates for each row's next turn. Every beam is one, in case the best is flawed."""
        beams, wanted = (self.setting(name, generate_kwargs) for name in ("num_beams", "num_return_sequences"))
        generate_kwargs["num_return_sequences"] = max(beams, wanted)

        def generate(batch: BatchFeature) -> Iterable[list[list[int]]]:
            return self.model.generate(**batch, **generate_kwargs).unflatten(0, (len(batch.input_ids), -1)).tolist()

        sources = [self.processor.read(row) for row in rows]
        generated = self.map_batches(generate, [source.features for source in sources], batch_size)
        for row, (_, _, window, match), sequences in zip(rows, sources, generated, strict=True):
            texts = self.processor.spell(sequences, row, window)
            sound = self.processor.without_garbled(filter(is_well_formed, texts), row, window)
            best = sorted(texts, key=lambda text: text not in sound)[:wanted]
            yield Turn(best, sound, match.span.start if match and match.f1 == 1 else None)

    def setting(self, name: str, generate_kwargs: dict[str, Any]) -> int:
        configs = (generate_kwargs.get("generation_config"), self.model.generation_config)
        return next(filter(None, [generate_kwargs.get(name), *(getattr(config, name, None) for config in configs)]), 1)


class NextTurnPipeline(RowPipeline):
    """Writes the next turn of each row.

    A row comes back with its `prediction`. If it has an `answer`, `answer_start` says where that stands in the passage,
    or is `None` where it does not. Other keyword arguments go to `generate()`; if they ask for several sequences, all
    are in `predictions`.

    Example:
        >>> write = nextturn.pipeline("next-turn")
        >>> write({"passage": "The ferry leaves at noon.", "answer": "at noon"})["answer_start"]
        17
    """

    def __call__(self, rows: Row | Iterable[Row], batch_size: int | None = None, **generate_kwargs: Any) -> Any:
        results = self.run(as_rows(rows), batch_size, **generate_kwargs)
        return results[0] if isinstance(rows, Mapping) else results

    def preprocess(self, rows: list[Row]) -> dict[str, Any]:
        check_rows(rows)
        return {"rows": rows}

    def _forward(self, inputs: dict[str, Any], **kwargs: Any) -> dict[str, Any]:
        return {**inputs, "turns": list(self.write_turns(inputs["rows"], **kwargs))}

    def postprocess(self, outputs: dict[str, Any]) -> list[dict[str, Any]]:
        results = []
        for row, turn in zip(outputs["rows"], outputs["turns"], strict=True):
            result = {**row, "prediction": turn.best[0]}
            if len(turn.best) > 1:
                result["predictions"] = turn.best
            if row.get("answer") is not None and row.get("answer_start") is None:
                result["answer_start"] = turn.answer_start
            results.append(result)
        return results
