"""Model cards, from the template and what is known of a model."""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from huggingface_hub import EvalResult, ModelCard, ModelCardData, try_to_load_from_cache
from huggingface_hub.errors import HFValidationError
from yaml import YAMLError

from ..loading import BUILT_IN, CHECKPOINTS, checkpoint_path
from ..modeling_bert2trans import Bert2TransModel
from ..pipeline_base import RowPipeline
from ..processing import NextTurnProcessor
from ..rows import InputError, first_line

CARDS = Path(__file__).parents[1] / "model_cards"
TEMPLATE = CARDS / "template.md.jinja"
BAKERY = "Ilse Brandvold opened a bakery in Tromsø in 1998."
FILM = "Low Tide is a 2019 comedy directed by Ann Reyes."
MODEL_SETTINGS: tuple[str, ...] = (*NextTurnProcessor.SETTINGS, "use_copy", "shortlist_size", "deliberation")
MODEL_SETTINGS += ("answers_questions", "reviews_questions")
LIMITS = """- It reads and writes English only, and knows no facts.
- It can write garbled or false text, and can repeat text that it was trained on.
- Nothing filters what it writes."""


class Task(NamedTuple):
    """What a model for a pipeline does, and an input with the options of its call."""

    purpose: str
    example: Any
    options: Mapping[str, Any] = {}


TASKS = {
    "ask": Task("turns an English document into questions and answers", BAKERY),
    "chat": Task("replies in an English chat", "What are you doing this weekend?", {"do_sample": False}),
    "document-chat": Task("chats about English documents", "Hi! I haven't seen it.", {"documents": FILM}),
    "next-turn": Task("writes a conversation's next question", {"passage": BAKERY, "answer": "1998"}),
}


@dataclass
class Run:
    """What a card says of a training run. It holds no path and no row."""

    method: str
    settings: dict[str, Any]
    results: dict[str, float]
    split: str
    dataset: str | None = None
    terms: str = "The terms of the training rows are not recorded."
    license: str | None = None


@dataclass
class Base:
    """The checkpoint that a model came from. Its data's terms pass on."""

    name: str | None = None
    data: ModelCardData = field(default_factory=ModelCardData)
    terms: str = ""


def section(title: str) -> re.Pattern[str]:
    return re.compile(rf"^## {title}\n\n(.*?)\s*?(?=\n\n## |\Z)", re.DOTALL | re.MULTILINE)


def table(heads: tuple[str, str], values: Mapping[str, Any]) -> str:
    lines = [heads, ("---", "---"), *((f"`{name}`", value) for name, value in values.items())]
    return "\n".join(f"| {name} | {value} |" for name, value in lines)


def cached_file(repo_id: str, name: str) -> Path | None:
    """A relative path looks like a Hub id, so only what was downloaded counts as one."""
    try:
        found = try_to_load_from_cache(repo_id, name)
    except HFValidationError:
        return None
    return Path(found) if isinstance(found, str) else None


def read_card(name: str) -> ModelCard | None:
    """The card of a built-in checkpoint's folder, another folder or a Hub id. A folder's README may be anything."""
    if Path(name).is_dir():
        path = CARDS / f"{Path(name).name}.md" if Path(name).parent == CHECKPOINTS else Path(name, "README.md")
        text = path.read_text(encoding="utf-8-sig", errors="replace") if path.is_file() else ""
        if not text.startswith("---"):
            return None
        try:
            card = ModelCard(text)
        except (ValueError, YAMLError) as error:
            raise InputError(f"{path}: its metadata is not valid: {first_line(error)}") from None
        return card if "nextturn" in (card.data.tags or []) else None
    try:
        return ModelCard.load(name) if cached_file(name, "config.json") else None
    except OSError:
        return None


def find_base(model: Any) -> Base:
    source = model.name_or_path
    card = read_card(source) if source else None
    if not card and (ancestor := getattr(model.config, "descends_from", "")) in BUILT_IN.values():
        card = read_card(source := checkpoint_path(ancestor))
    base = Base()
    if card:
        terms = section("Data and terms").search(card.text.replace("\r\n", "\n"))
        base = Base(data=card.data, terms=terms[1] if terms else "")
    for name in (source, getattr(getattr(model.config, "encoder", None), "name_or_path", "")):
        if name and cached_file(name, "config.json"):
            base.name = base.data.base_model = name
            break
    if source and Path(source).parent == CHECKPOINTS:
        base.name = Path(source).name
    return base


def task_of(model: Any, data: ModelCardData) -> str | None:
    """The pipeline that a model is for: the one among its card's tags, or else as its config suggests."""
    if not isinstance(model, Bert2TransModel):
        return None
    if tagged := [tag for tag in data.tags or [] if tag in TASKS]:
        return tagged[0]
    if model.config.max_answer_length:
        return "ask"
    if model.config.model_type == "drlchat":
        return "chat"
    return "next-turn" if model.config.answer_window else "document-chat"


def render(data: ModelCardData, name: str, task: str | None, **parts: Any) -> ModelCard:
    if task:
        _, example, options = TASKS[task]
        words = (f"{key}={json.dumps(value) if isinstance(value, str) else value}" for key, value in options.items())
        parts["example"] = ", ".join([json.dumps(example, ensure_ascii=False), *words])
    return ModelCard.from_template(data, TEMPLATE, name=name, task=task, **parts)


def new_card(model: Any, name: str, task: str | None = None, run: Run | None = None) -> ModelCard:
    """`name` is a repo's or a folder's own name."""
    base, config, is_ours = find_base(model), model.config, isinstance(model, Bert2TransModel)
    task = task if task and is_ours else task_of(model, base.data)
    licenses = {base.data.license, run.license if run else None} - {None}
    data = ModelCardData(
        language="en",
        library_name="transformers",
        pipeline_tag="text-generation",
        license="other" if len(licenses) > 1 else next(iter(licenses), None),
        base_model=base.data.base_model,
        tags=["nextturn", config.model_type, *filter(None, [task])],
        model_name=name.rpartition("/")[2],
    )
    settings = {key: getattr(config, key) for key in MODEL_SETTINGS if is_ours}
    start = f"It started from `{base.name}`." if base.name else ""
    training, results = f"{start} No later training is recorded.".strip(), "None are recorded."
    if run:
        training = f"{run.method} {start}".strip() + "\n\n" + table(("Setting", "Value"), run.settings)
    if run and run.results:
        results = f"On the run's {run.split} rows:\n\n{table(('Measure', 'Value'), run.results)}"
        rows = (run.dataset or "unknown", run.dataset or "The run's own rows")
        data.eval_results = [
            EvalResult("text-generation", *rows, measure, value, dataset_split=run.split)
            for measure, value in run.results.items()
        ]
    inherited = base.terms and f"The checkpoint that it started from has these terms:\n\n{base.terms}"
    return render(
        data,
        name,
        task,
        summary=f"A {model.num_parameters() / 1e6:.0f}M-parameter `{config.model_type}` model that "
        f"{TASKS[task or 'chat'].purpose}. It was made with the `nextturn` package.",
        model=table(("Setting", "Value"), {"model_type": config.model_type, **settings}),
        training=training,
        results=results,
        terms="\n\n".join(filter(None, [run.terms if run else "", inherited])) or "None are recorded.",
        limits=LIMITS,
    )


def widget(writer: RowPipeline) -> list[dict[str, Any]]:
    """What the pipeline really makes of its example. The Hub shows it in place of a live widget."""
    _, example, options = TASKS[writer.TASK]
    result = writer(example, **options)
    if writer.TASK == "ask":
        turns = (turn for conversation in result for turn in conversation["turns"])
        text = "\n".join(f"Q: {turn['question']} A: {turn['answer']}" for turn in turns)
    else:
        text = result["prediction" if writer.TASK == "next-turn" else "content"]
    given = example if isinstance(example, str) else json.dumps(example, ensure_ascii=False)
    return [{"text": "\n\n".join(filter(None, [options.get("documents"), given])), "output": {"text": text}}]


def rewrite_use(card: ModelCard, name: str, task: str | None, is_pushed: bool) -> None:
    """Make the card's snippet load `name`. What people have written in its other sections stays."""
    [use] = section("Use").findall(render(ModelCardData(), name, task, is_pushed=is_pushed).text)
    card.text = section("Use").sub(lambda _: f"## Use\n\n{use}", card.text.replace("\r\n", "\n"))


def add_tags(card: ModelCard, tags: str | Iterable[str] | None) -> None:
    card.data.tags = list(dict.fromkeys([*(card.data.tags or []), *([tags] if isinstance(tags, str) else tags or [])]))
