"""Serves this checkpoint on an Inference Endpoint. A request is `{"inputs": ..., "parameters": {...}}`.

Rows go to the `next-turn` pipeline, and text or messages to the checkpoint's other one. A list is a batch. A bad
request raises `ValueError`, which the endpoint returns with status 400.
"""

import json
import threading
from pathlib import Path
from typing import Any

from transformers import pipeline

MAX_BATCH, MAX_CHARACTERS = 256, 1_000_000
# Each parameter's type and, for a number, its range.
SEARCH: dict[str, tuple[Any, ...]] = {
    "do_sample": (bool,),
    "max_new_tokens": (int, 1, 128),
    "num_beams": (int, 1, 16),
    "temperature": (float, 0.01, 10),
    "top_k": (int, 0, 100_000),
    "top_p": (float, 0.01, 1),
}
PARAMETERS: dict[str, dict[str, tuple[Any, ...]]] = {
    "ask": {"answers": (list,), "min_score": (float, 0, 1), "standalone": (bool,), "turns": (int, 1, 10_000), **SEARCH},
    "chat": SEARCH,
    "document-chat": {"documents": (str | list | dict,), **SEARCH},
    "next-turn": {"num_return_sequences": (int, 1, 16), **SEARCH},
}


def is_message(value: Any) -> bool:
    return isinstance(value, dict) and "role" in value


def checked_parameter(task: str, name: str, value: Any) -> Any:
    if name not in PARAMETERS[task]:
        raise ValueError(f"unknown parameter {name!r}; {task} takes {', '.join(PARAMETERS[task])}")
    kind, *limits = PARAMETERS[task][name]
    if not limits:
        if not isinstance(value, kind):
            raise ValueError(f"{name!r} must be {getattr(kind, '__name__', kind)}")
        return value
    if type(value) not in (int, kind) or not limits[0] <= value <= limits[1]:
        raise ValueError(f"{name!r} must be {kind.__name__} from {limits[0]} to {limits[1]}")
    return kind(value)


class EndpointHandler:
    def __init__(self, path: str = "") -> None:
        folder = Path(path).absolute()
        tasks = json.loads((folder / "config.json").read_bytes())["custom_pipelines"]
        self.pipelines = {task: pipeline(task, str(folder), trust_remote_code=True) for task in tasks}
        self.task = min(tasks, key=lambda task: task == "next-turn")
        self.turn = threading.Lock()  # a call already uses every core

    def __call__(self, request: Any) -> Any:
        if not isinstance(request, dict) or not isinstance(inputs := request.get("inputs"), str | list | dict):
            raise ValueError("a request must be an object whose 'inputs' are text, messages, a row or a list of those")
        if not inputs:
            raise ValueError("'inputs' is empty")
        if (size := len(json.dumps(request, ensure_ascii=False))) > MAX_CHARACTERS:
            raise ValueError(f"the request has {size:,} characters; the limit is {MAX_CHARACTERS:,}")
        inputs = [inputs] if is_message(inputs) else inputs
        first = inputs[0] if isinstance(inputs, list) else inputs
        if isinstance(inputs, list) and not is_message(first) and len(inputs) > MAX_BATCH:
            raise ValueError(f"the batch has {len(inputs):,} inputs; the limit is {MAX_BATCH}")
        if not isinstance(parameters := request.get("parameters") or {}, dict):
            raise ValueError("'parameters' must be an object")

        task = "next-turn" if isinstance(first, dict) and not is_message(first) else self.task
        checked = {name: checked_parameter(task, name, value) for name, value in parameters.items()}
        with self.turn:
            return self.pipelines[task](inputs, **checked)
