"""A run's output folder: whose it is, and where the run stopped."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import fields
from pathlib import Path
from typing import Any

from transformers import Seq2SeqTrainingArguments, TrainingArguments

from ..rows import FIELDS, InputError, Row

# A run that changed one of these on the way would be neither the old run nor the new one. So would one that
# changed an argument which our trainers add.
DECIDING_ARGUMENTS = (
    "learning_rate",
    "lr_scheduler_type",
    "warmup_steps",
    "weight_decay",
    "num_train_epochs",
    "max_steps",
    "per_device_train_batch_size",
    "gradient_accumulation_steps",
    "seed",
    "max_grad_norm",
)
LIBRARY_ARGUMENTS = {each.name for each in fields(Seq2SeqTrainingArguments)}
# These may change: the rows themselves are compared, not where they are kept.
FREE_KEYS = ("dataset", "data_dir", "columns", "validation_file", "max_validation_rows")
STATE = "trainer_state.json"


def read_json(path: Path) -> Any:
    """The file's value, or `None` if it is missing or was cut short."""
    try:
        return json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):
        return None


def deciding_arguments(args: TrainingArguments) -> dict[str, Any]:
    added = [each.name for each in fields(args) if each.name not in LIBRARY_ARGUMENTS]
    return {name: getattr(args, name) for name in (*DECIDING_ARGUMENTS, *added)}


class RunFolder:
    """Keeps a run from resuming, or overwriting, the work of a run with other data or settings."""

    def __init__(self, args: TrainingArguments, recipe: dict[str, Any], rows: Iterable[Row]) -> None:
        self.args, self.path = args, Path(args.output_dir)
        digest = hashlib.sha256()
        for row in rows:
            digest.update(json.dumps([row.get(field) for field in FIELDS]).encode())
            digest.update(b"" if row.get("is_fit") is None else repr(row["is_fit"]).encode())
        self.identity = {
            **{key: value for key, value in recipe.items() if key not in FREE_KEYS},
            **deciding_arguments(args),
            "number of processes": args.world_size,
            "training rows": digest.hexdigest(),
        }
        if any(folder.is_file() for folder in (self.path, *self.path.parents)):
            raise InputError(f"output_dir {self.path} is not a folder")
        if any(self.path.glob("*.safetensors")) or any(self.path.glob(f"checkpoint-*/{STATE}")):
            saved = read_json(self.path / "run.json")
            if saved is None:
                raise InputError(f"{self.path} already holds a model; choose another output_dir")
            if changed := [key for key in saved if saved[key] != self.identity.get(key)]:
                raise InputError(f"{self.path} holds a run with other {changed[0]}; choose another output_dir")

    @property
    def is_finished(self) -> bool:
        return (self.path / "model.safetensors").exists() and read_json(self.path / STATE) is not None

    def claim(self) -> None:
        if self.args.should_save and read_json(self.path / "run.json") != self.identity:
            self.path.mkdir(parents=True, exist_ok=True)
            (draft := self.path / "run.json.part").write_text(json.dumps(self.identity, indent=2))
            draft.replace(self.path / "run.json")

    def checkpoint_to_resume(self) -> str | None:
        """The one that was asked for, or the newest whole one. The trainer writes a checkpoint's state last."""
        if asked := self.args.resume_from_checkpoint:
            if read_json(Path(asked, STATE)) is None:
                raise InputError(f"{asked} is not a whole checkpoint")
            return asked
        states = {path.parent: read_json(path) for path in self.path.glob(f"checkpoint-*/{STATE}")}
        steps = {state["global_step"]: str(folder) for folder, state in states.items() if state}
        return steps[max(steps)] if steps else None
