"""What the trainers write on a model's card, and how they push it."""

from pathlib import Path
from typing import Any

from huggingface_hub import CommitInfo, ModelCard
from transformers import Trainer

from ..hub.cards import Run, add_tags, new_card, rewrite_use, task_of
from ..hub.models import push_model
from ..repos import open_repo
from ..rows import InputError, Row, task_of_rows
from .run_folder import deciding_arguments

# What the library's trainer takes for its card, and where each stands in ours. The run itself tells the others.
CARD_FIELDS = {"language": "language", "license": "license", "finetuned_from": "base_model", "dataset_tags": "datasets"}
CARD_OPTIONS = {*CARD_FIELDS, "tags", "model_name", "tasks", "dataset", "dataset_args"}


def repo_of(args: Any) -> str:
    return args.hub_model_id or Path(args.output_dir).absolute().name


def push_options(args: Any) -> dict[str, Any]:
    return {"private": args.hub_private_repo, "token": args.hub_token, "revision": args.hub_revision}


def task_taught(model: Any, rows: list[Row]) -> str:
    task = task_of_rows(rows)
    return "next-turn" if task == "ask" and not getattr(model.config, "max_answer_length", None) else task


class PublishingTrainer(Trainer):
    """The library's trainer would upload all of `output_dir`, with its logs, sample conversations and arguments.

    Attributes:
        task: The pipeline that the training rows teach.
        provenance: The `dataset`, `terms` and `license` of a `Run`, where they are known.
    """

    task: str | None = None
    provenance: dict[str, Any] = {}

    def describe_run(self) -> tuple[str, dict[str, float], str]:
        """A sentence on the method, the run's results, and the split that they are from."""
        raise NotImplementedError

    def summarise_run(self) -> Run:
        method, results, split = self.describe_run()
        settings = {"steps": self.state.global_step, "processes": self.args.world_size, **deciding_arguments(self.args)}
        settings = {key: getattr(value, "value", value) for key, value in settings.items()}
        del settings["max_steps"], settings["num_train_epochs"]
        results = {measure: round(value, 4) for measure, value in results.items()}
        return Run(method, settings, results, split, **self.provenance)

    def model_card(self, model_name: str | None = None, tags: str | list[str] | None = None, **given: Any) -> ModelCard:
        run = self.summarise_run() if self.state.global_step else None
        card = new_card(self.model, model_name or repo_of(self.args), self.task, run)
        add_tags(card, tags)
        for option in filter(given.get, CARD_FIELDS):
            card.data[CARD_FIELDS[option]] = given[option]
        return card

    def create_model_card(self, **options: Any) -> None:
        if self.is_world_process_zero():
            card, folder = self.model_card(**options), Path(self.args.output_dir)
            rewrite_use(card, folder.as_posix(), task_of(self.model, card.data), is_pushed=False)
            card.save(folder / "README.md")

    def init_hf_repo(self, token: str | None = None, private: bool | None = None) -> None:
        """With `push_to_hub`, this fails before training rather than after it."""
        if self.args.hub_strategy != "end":
            raise InputError("hub_strategy must be end: the others would upload the run's logs and state")
        if self.is_world_process_zero():
            private = self.args.hub_private_repo if private is None else private
            self.hub_model_id = open_repo(repo_of(self.args), private=private, token=token or self.args.hub_token)

    def push_to_hub(self, commit_message: str | None = "End of training", **options: Any) -> CommitInfo | None:
        """Upload the model as a complete repo, to `hub_model_id`. It is private unless `hub_private_repo` is false."""
        if not self.is_world_process_zero():
            return None
        options.pop("blocking", None)  # it always waits, so that a failure is seen
        options = push_options(self.args) | {name: value for name, value in options.items() if value is not None}
        card = self.model_card(**{name: options.pop(name) for name in options.keys() & CARD_OPTIONS})
        options["commit_message"] = commit_message
        return push_model(self.model, self.processing_class, repo_of(self.args), card, **options)
