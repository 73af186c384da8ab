"""What the pipelines share."""

import math
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice, zip_longest
from os import PathLike
from typing import Any, ClassVar

import torch
from transformers import BatchFeature, Pipeline

from .chunking import Features
from .engines import Engine, fastest_engine, fingerprint
from .modeling_heads import IGNORE, producible
from .processing import NextTurnProcessor, Source
from .rows import InputError, Row
from .search import generation_settings, is_fast
from .sharing import SharedWhole, add_remote_code, save_code
from .workers import Item, Result, count_workers, spread

BATCH_SIZE = 32
# With many cores, their batches shrink to this many rows in all, which bounds memory.
ROWS_IN_FLIGHT = 64
PROBE = {"passage": "The ferry leaves at noon from Pier 4, and is back by six.", "answer": "at noon"}
# The exporter keeps its state in globals.
BUILDING = threading.Lock()

# A sequence and, if the search has told it, its log-probability.
Beam = tuple[list[int], float | None]


@contextmanager
def without_dropout(model: torch.nn.Module) -> Iterator[None]:
    training = [module for module in model.modules() if module.training] if model.training else []
    for module in training:
        module.training = False
    try:
        yield
    finally:
        for module in training:
            module.training = True


@dataclass
class Candidates:
    """What the search wrote for one row, best first. A candidate is spelt only if it is looked at."""

    processor: NextTurnProcessor
    row: Row
    source: Source
    beams: list[Beam]
    likelihoods: dict[str, float | None] = field(default_factory=dict)

    def texts(self) -> Iterator[str]:
        texts = self.processor.spell((pieces for pieces, _ in self.beams), self.row, self.source.window)
        for text, (_, likelihood) in zip(texts, self.beams, strict=True):
            self.likelihoods.setdefault(text, likelihood)
            yield text

    def sound(self) -> Iterator[str]:
        return (text for text in self.texts() if self.processor.is_sound(text, self.row, self.source.window))

    def best(self, count: int) -> list[str]:
        """The sound candidates and, if those are too few, the flawed ones."""
        sound = list(islice(self.sound(), count))
        return sound if len(sound) == count else sorted(self.texts(), key=lambda text: text not in sound)[:count]


class RowPipeline(SharedWhole, Pipeline):
    """Runs the model over many examples, in batches of similar length.

    The library's own batching keeps the input's order and so pads heavily. Here the unit that passes through
    `preprocess`, `_forward` and `postprocess` is the whole input.
    """

    _load_processor = True
    _load_tokenizer = _load_image_processor = _load_feature_extractor = _load_video_processor = False
    processor: NextTurnProcessor
    TASK: ClassVar[str]
    writes = True

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.quantizes = kwargs.get("dtype") in (None, "auto")
        workers = count_workers() if self.device.type == "cpu" else 1
        self.default_batch_size = self._batch_size or min(BATCH_SIZE, ROWS_IN_FLIGHT // workers)
        self.engine = Engine(self.model)
        self.engine_is_for: Any = None

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "engine": Engine(self.model), "engine_is_for": None}  # graphs cannot be pickled

    @cached_property
    def vocabulary(self) -> frozenset[str]:
        return frozenset(piece.lstrip("Ġ▁").lower() for piece in self.processor.tokenizer.get_vocab())

    def share_out(
        self, work: Callable[[Sequence[Item]], Iterable[Result]], items: Sequence[Item], **generate_kwargs: Any
    ) -> list[Result]:
        """Bring the engine up to date, and share `work` between the cores. The model is left as it was found."""
        if not items:
            return []
        # A seed must decide the samples, and the user's own logits processors need not be thread-safe.
        settings = generation_settings(self.model, generate_kwargs)
        parallel = self.device.type == "cpu" and is_fast(settings) and not settings.get("do_sample")
        with without_dropout(self.model):
            with BUILDING:
                if (weights := fingerprint(self.model)) != self.engine_is_for:
                    probe = self.processor(PROBE)
                    self.engine = (
                        fastest_engine(self.model, probe, self.writes) if self.quantizes else Engine(self.model)
                    )
                    self.engine_is_for = weights
            return spread(work, items, parallel)

    def _sanitize_parameters(self, **kwargs: Any) -> tuple[dict, dict, dict]:
        return {}, kwargs, {}

    def save_files(self, save_directory: str | PathLike, **kwargs: Any) -> None:
        """Save the model, the processor and all the code. The library's own leaves out the last two."""
        save_code(save_directory)  # first, because it may refuse
        self.model.save_pretrained(save_directory, **kwargs)
        self.processor.save_pretrained(save_directory)
        add_remote_code(save_directory, self.model, [type(self)], getattr(self.model.config, "custom_pipelines", {}))

    def run(self, inputs: Any, batch_size: int | None, **kwargs: Any) -> Any:
        return self.run_single(inputs, {}, {**self._forward_params, **kwargs, "batch_size": batch_size}, {})

    def map_batches(
        self, step: Callable[[BatchFeature], Iterable[Result]], examples: Sequence[Features], batch_size: int | None
    ) -> list[Result]:
        """`step`'s result for each example, in the order of `examples`."""
        size = self.default_batch_size if batch_size is None else batch_size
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

    def answer_logits(self, batch: BatchFeature) -> torch.Tensor:
        return self.model.score_answers(self.engine.encode(batch)).cpu()

    def target_log_probs(self, batch: BatchFeature) -> Iterator[list[float]]:
        """The log-probability of each piece of each row's target, or -inf where the model cannot produce it."""
        log_probs = self.model(**batch, encoder_outputs=self.engine.encode(batch), skip_logits=True).label_log_probs
        log_probs = log_probs.masked_fill(~producible(log_probs, batch.labels), -math.inf)
        return (row[labels != IGNORE].tolist() for row, labels in zip(log_probs, batch.labels, strict=True))

    def write_turns(
        self, rows: Sequence[Row], batch_size: int | None, min_log_prob: float = -math.inf, **generate_kwargs: Any
    ) -> list[Candidates]:
        """The candidates for each row's next turn. Each beam down to `min_log_prob` is one: the best may be flawed."""
        settings = generation_settings(self.model, generate_kwargs)
        count = max(settings.get("num_beams", 1), settings.get("num_return_sequences", 1))
        generate_kwargs |= {"num_return_sequences": count, "min_log_prob": min_log_prob}

        def generate(batch: BatchFeature) -> Iterable[list[Beam]]:
            likelihoods: list[float] = []
            sequences = self.engine.generate(batch, on_beams=likelihoods.extend, **generate_kwargs).tolist()
            beams = list(zip_longest(sequences, likelihoods))
            return (
                [
                    (pieces, each)
                    for pieces, each in beams[start : start + count]
                    if each is None or each >= min_log_prob
                ]
                for start in range(0, len(beams), count)
            )

        sources = [self.processor.read(row) for row in rows]
        generated = self.map_batches(generate, [source.features for source in sources], batch_size)
        return list(map(Candidates, [self.processor] * len(rows), rows, sources, generated))
