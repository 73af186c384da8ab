"""Running a recipe: build or load a model, train it from where it last stopped, and save it."""

import hashlib
import json
import math
import random
import sys
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any

from transformers import AutoConfig, AutoTokenizer, GenerationConfig, set_seed

from ..configuration import decoder_like
from ..datasets_scripts.corpora import corpus_provenance, is_corpus, load_corpus
from ..datasets_scripts.own_data import read_groups, read_rows
from ..hub.models import push
from ..loading import ARCHITECTURES, load, load_speaker
from ..modeling_bert2trans import Bert2TransModel
from ..processing import NextTurnProcessor
from ..rows import InputError, Row, first_line, nearest
from .arguments import option
from .float8 import FLOAT8, is_rounded, save_float8
from .joint import JointTrainer, JointTrainingArguments
from .publishing import PublishingTrainer, push_options, repo_of
from .rewards import find_reward
from .run_folder import RunFolder
from .self_play import SelfPlayArguments, SelfPlayTrainer

SEARCHES: dict[str, dict[str, Any]] = {
    "bert2trans": {"num_beams": 5, "length_penalty": 1.0, "max_new_tokens": 32},
    "drlchat": {"do_sample": True, "top_k": 20, "temperature": 0.7, "max_new_tokens": 48},
}
# The share of a file's lines that is held out where validation is wanted and there is no file for it.
HELD_OUT = 0.1
NEW_MODEL_KEYS = (
    "encoder",
    "architecture",
    "warm_start",
    "decoder_layers",
    "warm_start_decoder",
    "encoder_dropout",
    "attention_dropout",
)


def mapping(text: str, convert: Callable[[Any], Any], problem: str) -> dict[str, Any]:
    try:
        return {name: convert(value) for name, value in json.loads(text).items()}
    except (ValueError, TypeError, AttributeError):
        raise InputError(problem) from None


@dataclass
class Recipe:
    """What to train, and on what. `JointTrainingArguments` says how."""

    dataset: str = field(
        metadata={"help": "A corpus (coqa, cmudog, dailydialog, ...), a JSON Lines, JSON or CSV file, or a Hub id."}
    )
    data_dir: str | None = option(None, "Folder with the corpus's published files. Default: download them.")
    columns: str = option("{}", 'Your names for the rows\' fields, as JSON: {"target": "question"}.')
    validation_file: str | None = option(None, "A file of validation rows. Default: the corpus's own.")
    max_train_rows: int | None = option(None, "Train on only the first rows.")
    max_validation_rows: int | None = option(None, "Validate on only the first rows.")
    model: str | None = option(None, "Checkpoint to fine-tune: a built-in name, a folder or a Hub id.")
    encoder: str | None = option(None, "Pretrained encoder to build a new model on.")
    architecture: str = option("bert2trans", "A new model's kind: bert2trans or drlchat.")
    warm_start: str | None = option(None, "A checkpoint of the same shape whose weights a new model starts from.")
    decoder_layers: int = option(2, "Layers of a new model's decoder.")
    warm_start_decoder: bool = option(True, "Start a new model's decoder from the encoder's first layers.")
    encoder_dropout: float | None = option(None, "Dropout on a new encoder's states. Default: the encoder's own.")
    attention_dropout: float | None = option(None, "Dropout on a new model's attention weights. Default: BERT's.")
    freeze_embeddings: bool = option(False, "Do not train the word embeddings.")
    frozen_layers: int = option(0, "Do not train this many of the encoder's first layers, or what comes before them.")
    generation: str = option("{}", 'Changes to the saved generation config, as JSON: {"temperature": 0.5}.')
    float8: bool = option(False, "Store the finished model's matrices in 8 bits, a quarter of the size.")


@dataclass
class SelfPlayRecipe(Recipe):
    """A recipe with `rewards`. `SelfPlayArguments` says how it is trained."""

    rewards: str = option("{}", "Each reward's weight, as JSON, by a built-in name or by FILE.py:FUNCTION.")
    partner: str | None = option(None, "A frozen checkpoint to talk to. Default: the policy talks to itself.")

    def weights(self) -> dict[str, float]:
        return mapping(self.rewards, float, "'rewards' must give each reward a weight, as in {\"coherence\": 0.5}")

    def reward_files(self) -> list[str]:
        """A digest of each file that holds a reward."""
        paths = filter(None, (name.rpartition(":")[0] for name in self.weights()))
        return [hashlib.sha256(Path(path).read_bytes()).hexdigest() for path in paths]


def hold_out(lines: Sequence[Sequence[Row]]) -> tuple[list[Row], list[Row]]:
    """Split whole conversations. Rows that share a passage go together, and so do lines that are the same."""
    groups: dict[str, list[Row]] = defaultdict(list)
    for rows in filter(None, lines):
        groups[rows[0].get("passage") or repr([rows[-1].get("history"), rows[-1]["target"]])] += rows
    shuffled = random.Random(0).sample(list(groups.values()), len(groups))
    count = min(math.ceil(HELD_OUT * len(groups)), len(groups) - 1)
    return list(chain(*shuffled[count:])), list(chain(*shuffled[:count]))


def load_rows(recipe: Recipe, validates: bool) -> tuple[list[Row], list[Row]]:
    """The rows to train on and those to validate on. No conversation of a chat log is in both."""
    columns = mapping(recipe.columns, str, '\'columns\' must give each field a name, as in {"target": "question"}')
    required = [] if isinstance(recipe, SelfPlayRecipe) else ["target"]
    if is_corpus(recipe.dataset):
        corpus = load_corpus(recipe.dataset, recipe.data_dir)
        train = [row for row in corpus["train"].to_list() if row["target"]]  # one turn of CMU_DoG is blank
        validation = corpus["validation"].to_list()
    elif validates and not recipe.validation_file:
        train, validation = hold_out(read_groups(recipe.dataset, required, columns))
    else:
        train, validation = read_rows(recipe.dataset, required, columns), []
    if recipe.validation_file:
        validation = read_rows(recipe.validation_file, required, columns, "validation")
    return train[: recipe.max_train_rows], validation[: recipe.max_validation_rows]


def new_model(recipe: Recipe, settings: dict[str, Any]) -> tuple[Bert2TransModel, NextTurnProcessor]:
    name = str(recipe.encoder)
    dropout = {"hidden_dropout_prob": recipe.encoder_dropout, "attention_probs_dropout_prob": recipe.attention_dropout}
    dropout = {key: value for key, value in dropout.items() if value is not None}
    try:
        tokenizer, encoder = AutoTokenizer.from_pretrained(name), AutoConfig.from_pretrained(name, **dropout)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot load encoder {name!r}: {first_line(error)}") from error
    dropout.pop("hidden_dropout_prob", None)
    ids = {
        "pad_token_id": tokenizer.pad_token_id,
        "decoder_start_token_id": tokenizer.cls_token_id,
        "eos_token_id": tokenizer.sep_token_id,
    }
    decoder = decoder_like(encoder, recipe.decoder_layers, **dropout)
    model_class = ARCHITECTURES[recipe.architecture]
    config = model_class.config_class(encoder=encoder, decoder=decoder, **ids, **settings)
    model = model_class.from_encoder_pretrained(name, config, recipe.warm_start_decoder)
    model.generation_config = GenerationConfig(
        **SEARCHES[recipe.architecture],
        use_cache=True,
        min_new_tokens=1,
        no_repeat_ngram_size=3,
        suppress_tokens=[tokenizer.cls_token_id],
        **ids,
    )
    casing = ""
    if recipe.warm_start:
        earlier, processor = load(recipe.warm_start)
        wanted, given = ({(key, each.shape) for key, each in one.state_dict().items()} for one in (model, earlier))
        if odd := wanted ^ given:
            raise InputError(f"'warm_start' needs a checkpoint with this model's shape, but {min(odd)[0]} differs")
        model.load_state_dict(earlier.state_dict())
        casing = processor.casing
        model.name_or_path = earlier.name_or_path  # its card has terms that pass on
    return model, NextTurnProcessor.from_config(config, tokenizer, casing)


def freeze(model: Any, recipe: Recipe) -> None:
    """Nothing is passed back through frozen layers, so a step takes less time."""
    if recipe.freeze_embeddings:
        words = model.get_input_embeddings().weight.requires_grad_(False)
        if recipe.float8:
            words.copy_(words.to(FLOAT8))  # train on the values that will be saved
    if not recipe.frozen_layers:
        return
    layers = {
        weight: next((int(part) for part in name.split(".") if part.isdecimal()), 0)
        for name, weight in model.get_encoder().named_parameters()
        # A new model's role and segment embeddings have yet to be learnt.
        if recipe.model or recipe.warm_start or name.startswith("backbone.")
    }
    if not 0 < recipe.frozen_layers <= (count := max(layers.values()) + 1):
        raise InputError(f"'frozen_layers' must be from 0 to {count}, the layers that this encoder has")
    for weight, layer in layers.items():
        if layer < recipe.frozen_layers:
            weight.requires_grad_(False)


def run(recipe: Recipe, settings: dict[str, Any], args: JointTrainingArguments | SelfPlayArguments) -> None:
    """Train by `recipe`, with `settings` for the `Bert2TransConfig`, and leave the model in `args.output_dir`."""
    if not recipe.model and not recipe.encoder:
        raise InputError("give either 'model', to fine-tune a checkpoint, or 'encoder', to build a new one")
    if recipe.architecture not in ARCHITECTURES:
        raise InputError(f"'architecture' must be one of {', '.join(ARCHITECTURES)}, not {recipe.architecture!r}")
    for key in NEW_MODEL_KEYS if recipe.model else ():
        if getattr(recipe, key) != getattr(Recipe, key):
            raise InputError(f"{key!r} describes a new model, so it cannot go with 'model'")
    generation = mapping(recipe.generation, lambda value: value, "'generation' must give each setting a value")
    known = GenerationConfig().to_dict().keys()
    if unknown := generation.keys() - known:
        name = min(unknown)
        raise InputError(f"'generation' has no setting {name!r}; did you mean {nearest(name, known)!r}?")
    identity = {**asdict(recipe), "model settings": settings}
    if isinstance(recipe, SelfPlayRecipe):
        if not recipe.model:
            raise InputError("self-play continues from a trained 'model', not from an 'encoder'")
        rewards = {find_reward(name): weight for name, weight in recipe.weights().items()}
        identity["reward files"] = recipe.reward_files()
    train, validation = load_rows(recipe, args.eval_strategy != "no")
    if not validation and args.eval_strategy != "no":
        raise InputError("'eval_strategy' needs validation rows: give a 'validation_file', or set it to \"no\"")
    folder = RunFolder(args, identity, train)
    checkpoint = folder.checkpoint_to_resume()
    if folder.is_finished:
        print(f"{args.output_dir} holds this run, and it is finished", file=sys.stderr)
        return push_run(args)

    set_seed(args.seed)
    if recipe.model:
        model, processor = (load_speaker if isinstance(recipe, SelfPlayRecipe) else load)(recipe.model, **settings)
    else:
        model, processor = new_model(recipe, settings)
    model.generation_config.update(**generation)
    was_rounded = recipe.float8 and bool(recipe.model) and is_rounded(model)
    freeze(model, recipe)

    trainer: PublishingTrainer
    if isinstance(recipe, SelfPlayRecipe):
        partner = load_speaker(recipe.partner) if recipe.partner else None
        trainer = SelfPlayTrainer(model, args, processor, train, rewards, partner)
    else:
        trainer = JointTrainer(model, args, processor, train, validation or None)
    if is_corpus(recipe.dataset):
        trainer.provenance = corpus_provenance(recipe.dataset)
    folder.claim()
    if checkpoint:
        print(f"resuming from {checkpoint}", file=sys.stderr)
    trainer.train(resume_from_checkpoint=checkpoint)
    if args.should_save:
        if recipe.float8:
            save_float8(model, args.output_dir, was_rounded)
        else:
            model.save_pretrained(args.output_dir)
        processor.save_pretrained(args.output_dir)
        if not Path(args.output_dir, "README.md").exists():
            trainer.create_model_card()
        trainer.save_state()  # last, because it marks the run as finished
        print(f"saved the model in {args.output_dir}; its checkpoint-* folders can be deleted", file=sys.stderr)
    return push_run(args)


def push_run(args: JointTrainingArguments | SelfPlayArguments) -> None:
    """It comes after saving, so the same command can try again."""
    if args.push_to_hub and args.should_save:
        commit = push(args.output_dir, repo_of(args), **push_options(args))
        print(f"pushed it to {commit.repo_url}", file=sys.stderr)
