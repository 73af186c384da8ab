"""Small models that write a conversation's next turn. Importing the package registers them with the Auto classes."""

from pathlib import Path
from typing import Any

import torch
from transformers import AutoConfig, AutoModel, AutoModelForSeq2SeqLM, AutoProcessor
from transformers.pipelines import PIPELINE_REGISTRY

from .configuration import Bert2TransConfig
from .loading import DEFAULT_MODEL, checkpoint_path, load
from .modeling_bert2trans import Bert2TransModel
from .pipeline_ask import AskPipeline
from .pipeline_turn import NextTurnPipeline
from .processing import NextTurnProcessor
from .rows import InputError, nearest
from .search import fast_generate

__all__ = [
    "AskPipeline",
    "Bert2TransConfig",
    "Bert2TransModel",
    "InputError",
    "NextTurnPipeline",
    "NextTurnProcessor",
    "checkpoint_path",
    "fast_generate",
    "load",
    "pipeline",
]

PIPELINES = {"ask": AskPipeline, "next-turn": NextTurnPipeline}

AutoConfig.register(Bert2TransConfig.model_type, Bert2TransConfig)
AutoModel.register(Bert2TransConfig, Bert2TransModel)
AutoModelForSeq2SeqLM.register(Bert2TransConfig, Bert2TransModel)
AutoProcessor.register(Bert2TransConfig, NextTurnProcessor)
for _task, _pipeline_class in PIPELINES.items():
    PIPELINE_REGISTRY.register_pipeline(_task, _pipeline_class, pt_model=AutoModelForSeq2SeqLM, type="text")


def pipeline(task: str = "ask", model: str | Path = DEFAULT_MODEL, dtype: Any = None, **kwargs: Any) -> Any:
    """The `ask` or `next-turn` pipeline on a built-in name, a folder or a Hub id. `kwargs` go to the pipeline."""
    if task not in PIPELINES:
        raise InputError(f"unknown task {task!r}; did you mean {nearest(task, PIPELINES)!r}?")
    loaded, processor = load(model)
    if dtype not in (None, "auto"):
        loaded.to(getattr(torch, dtype) if isinstance(dtype, str) else dtype)
    return PIPELINES[task](model=loaded, processor=processor, task=task, dtype=dtype, **kwargs)
