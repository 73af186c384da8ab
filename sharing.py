"""Saving and pushing checkpoints so that they load without this package."""

import json
import re
from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar

from transformers.dynamic_module_utils import get_relative_import_files

from .repos import open_repo
from .rows import InputError

ENTRY = Path(__file__).with_name("remote.py")
PUSH_OPTIONS = {"repo_id", "processor", "private", "token", "commit_message", "create_pr"}


def code_files() -> set[Path]:
    return {ENTRY, *map(Path, get_relative_import_files(ENTRY))}


def save_code(folder: str | PathLike) -> None:
    """It replaces an earlier checkpoint's code, but no other file."""
    copies, config = {file: Path(folder, file.name) for file in sorted(code_files())}, Path(folder, "config.json")
    if not (config.is_file() and re.search(rb'"impl": "(remote|pipeline_\w+)\.', config.read_bytes())):
        for file, copy in copies.items():
            if copy.exists() and copy.read_bytes() != file.read_bytes():
                raise InputError(f"the checkpoint's code would replace {copy}; save it in another folder")
    Path(folder).mkdir(parents=True, exist_ok=True)
    for file, copy in copies.items():
        copy.write_bytes(file.read_bytes())


def remote_name(kind: type) -> str:
    return f"{ENTRY.stem}.{kind.__name__}"


def add_remote_code(
    folder: str | PathLike, model: Any, pipelines: list[Any], kept: dict[str, Any], **settings: Any
) -> None:
    """Put the code beside the saved `model`, and name its classes and `settings` in the saved config.

    `kept` has the config's entries for other pipelines.
    """
    path = Path(folder, "config.json")
    config = json.loads(path.read_bytes()) | settings
    config["encoder"].pop("_name_or_path", None)  # it may be a folder on this machine
    config["auto_map"] = {
        "AutoConfig": remote_name(type(model.config)),
        **dict.fromkeys(["AutoModel", "AutoModelForSeq2SeqLM"], remote_name(type(model))),
    }
    config["custom_pipelines"] = {
        each.TASK: {"impl": remote_name(each), "pt": ["AutoModelForSeq2SeqLM"], "type": "text"} for each in pipelines
    } | kept
    path.write_text(json.dumps(config, indent=2, sort_keys=True) + "\n")
    save_code(folder)


class Shared:
    """What a config, a model, a processor and a pipeline do alike."""

    # The package sets this to what uploads a complete repo, which needs far more than travels with a checkpoint.
    push_complete: ClassVar[Callable[..., Any] | None] = None

    @classmethod
    def register_for_auto_class(cls, auto_class: Any = None) -> None:
        """Does nothing. The library would save only this class's imports, and point the config away from `ENTRY`."""

    def save_files(self, save_directory: str | PathLike, **kwargs: Any) -> Any:
        return super().save_pretrained(save_directory, **kwargs)  # type: ignore[misc]

    def save_pretrained(self, save_directory: str | PathLike, **kwargs: Any) -> Any:
        """With `push_to_hub=True`, the library's own would upload in public."""
        pushes = kwargs.pop("push_to_hub", False)
        options = {name: kwargs.pop(name) for name in kwargs.keys() & PUSH_OPTIONS}
        saved = self.save_files(save_directory, **kwargs)
        if pushes and kwargs.get("is_main_process", True):
            self.push_to_hub(options.pop("repo_id", Path(save_directory).name), **options)
        return saved

    def push_to_hub(self, repo_id: str, *, private: bool | None = None, **options: Any) -> Any:
        """The library's `push_to_hub`, but to a private repo unless `private=False`."""
        repo_id = open_repo(repo_id, private=private, token=options.get("token"))
        return super().push_to_hub(repo_id, private=private is not False, **options)  # type: ignore[misc]


class SharedWhole(Shared):
    def push_to_hub(self, repo_id: str, **options: Any) -> Any:
        """Upload a complete repo, which is private unless `private=False`.

        A model takes its `processor` as an option, or else from where it was loaded. Without the package, this uploads
        what `save_pretrained` writes.
        """
        if Shared.push_complete is None:
            return super().push_to_hub(repo_id, **options)
        return Shared.push_complete(self, repo_id, **options)
