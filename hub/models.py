"""Pushing a checkpoint as a complete repo."""

import json
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from huggingface_hub import CommitInfo, ModelCard

from ..loading import ANSWERER, checkpoint_path, find_answerer, load, load_speaker
from ..pipeline_base import RowPipeline
from ..pipeline_document import DocumentChatPipeline
from ..processing import NextTurnProcessor
from ..remote import PIPELINES
from ..rows import InputError
from ..sharing import add_remote_code
from .cards import add_tags, new_card, read_card, rewrite_use, task_of, widget
from .uploading import upload, write_requirements

REQUIREMENTS = ("bm25s", "onnx", "onnxruntime", "pystemmer", "regex", "torch", "transformers")
HANDLER = Path(__file__).with_name("handler.py")


def save_checkpoint(folder: Path, model: Any, processor: Any, is_as_saved: bool) -> None:
    """Weights that are as they were saved are copied, which keeps 8-bit ones small."""
    weights = Path(model.name_or_path, "model.safetensors")
    if is_as_saved and weights.is_file():
        for config in (model.config, model.generation_config):
            config.save_pretrained(folder)
        shutil.copyfile(weights, folder / weights.name)
    else:
        model.save_pretrained(folder)
    processor.save_pretrained(folder)
    for path in (folder / "config.json", folder / "tokenizer_config.json"):
        settings = json.loads(path.read_bytes(), object_hook=without_paths)
        path.write_text(json.dumps(settings, indent=2) + "\n")


def without_paths(settings: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if not name.endswith(("name_or_path", "_file"))}


def push_model(
    model: Any,
    processor: Any,
    repo_id: str,
    card: ModelCard,
    *,
    is_as_saved: bool = False,
    reader: RowPipeline | None = None,
    tags: str | Sequence[str] | None = None,
    **options: Any,
) -> CommitInfo:
    """`reader` is the answerer of a document chat. Another kind of encoder-decoder goes up with no code."""

    def fill(folder: Path, repo_id: str) -> None:
        save_checkpoint(folder, model, processor, is_as_saved)
        if task := task_of(model, card.data):
            settings = {}
            if task == DocumentChatPipeline.TASK:
                answerer, its_processor = (reader.model, reader.processor) if reader else load(find_answerer(model))
                save_checkpoint(folder / ANSWERER, answerer, its_processor, is_as_saved=reader is None)
                settings["answerer_repo"] = repo_id  # for copies that are saved without that folder
            add_remote_code(folder, model, [PIPELINES[task], PIPELINES["next-turn"]], {}, **settings)
            shutil.copyfile(HANDLER, folder / HANDLER.name)
            write_requirements(folder, REQUIREMENTS)
            # The card's example comes from the very files that go up.
            writer = PIPELINES[task](model=load(folder)[0], processor=processor, device="cpu", dtype="float32")
            card.data["widget"] = widget(writer)
        for added in (tags, model.model_tags):
            add_tags(card, added)
        rewrite_use(card, repo_id, task, is_pushed=True)
        card.save(folder / "README.md")

    return upload(fill, repo_id, **options)


def push(name: str | Path, repo_id: str, **options: Any) -> CommitInfo:
    """Upload a saved checkpoint with its card. It takes the options of `push_to_hub`."""
    model, processor = load_speaker(str(name))
    card = read_card(checkpoint_path(name)) or new_card(model, repo_id)
    return push_model(model, processor, repo_id, card, is_as_saved=True, **options)


def push_object(source: Any, repo_id: str, processor: NextTurnProcessor | None = None, **options: Any) -> CommitInfo:
    """`push_to_hub` of a model or a pipeline. Its weights may have changed, so it gets a new card."""
    options.pop("max_shard_size", None)  # no model of ours is large enough for shards
    model, task = (source.model, source.TASK) if isinstance(source, RowPipeline) else (source, None)
    processor = processor or getattr(source, "processor", None)
    if processor is None:
        if not model.name_or_path:
            raise InputError("this model was not loaded from a checkpoint, so give its 'processor'")
        saved = NextTurnProcessor.from_pretrained(
            model.name_or_path, token=options.get("token"), trust_remote_code=False
        )
        processor = NextTurnProcessor.from_config(model.config, saved.tokenizer, saved.casing)
    card = new_card(model, repo_id, None if task == "next-turn" else task)
    return push_model(model, processor, repo_id, card, reader=getattr(source, "reader", None), **options)
