"""Small models that write a conversation's next turn. Importing the package registers them with the Auto classes."""

from pathlib import Path
from typing import Any

import torch
from transformers import AutoConfig, AutoModel, AutoModelForSeq2SeqLM, AutoProcessor
from transformers.pipelines import PIPELINE_REGISTRY

from .configuration import Bert2TransConfig, DrlChatConfig
from .hub.models import push, push_object
from .loading import ARCHITECTURES, BUILT_IN, DEFAULT_MODEL, checkpoint_path, load
from .modeling_bert2trans import Bert2TransModel
from .modeling_drlchat import DrlChatModel
from .pipeline_ask import AskPipeline
from .pipeline_chat import ChatPipeline
from .pipeline_document import DocumentChatPipeline
from .pipeline_turn import NextTurnPipeline
from .processing import NextTurnProcessor
from .remote import PIPELINES
from .rows import InputError, nearest
from .search import fast_generate
from .sharing import Shared

__all__ = [
    "AskPipeline",
    "Bert2TransConfig",
    "Bert2TransModel",
    "ChatPipeline",
    "DocumentChatPipeline",
    "DrlChatConfig",
    "DrlChatModel",
    "InputError",
    "NextTurnPipeline",
    "NextTurnProcessor",
    "checkpoint_path",
    "fast_generate",
    "load",
    "pipeline",
    "push",
]

Shared.push_complete = push_object
for _model_class in ARCHITECTURES.values():
    _config_class = _model_class.config_class
    AutoConfig.register(_config_class.model_type, _config_class)
    AutoModel.register(_config_class, _model_class)
    AutoModelForSeq2SeqLM.register(_config_class, _model_class)
    AutoProcessor.register(_config_class, NextTurnProcessor)
for _task, _pipeline_class in PIPELINES.items():
    PIPELINE_REGISTRY.register_pipeline(_task, _pipeline_class, pt_model=AutoModelForSeq2SeqLM, type="text")


def pipeline(task: str = "ask", model: str | Path | None = None, dtype: Any = None, **kwargs: Any) -> Any:
    """One of the `PIPELINES`, on a built-in name, a folder or a Hub id, with `kwargs`."""
    if task not in PIPELINES:
        raise InputError(f"unknown task {task!r}; did you mean {nearest(task, PIPELINES)!r}?")
    loaded, processor = load(model or BUILT_IN.get(task, DEFAULT_MODEL))
    if dtype not in (None, "auto"):
        loaded.to(getattr(torch, dtype) if isinstance(dtype, str) else dtype)
    return PIPELINES[task](model=loaded, processor=processor, task=task, dtype=dtype, **kwargs)
