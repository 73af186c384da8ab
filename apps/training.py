"""The command line of `train.py`: a YAML recipe, any key of which an option can override."""

import dataclasses
import json
import sys
from collections.abc import Sequence
from typing import Any

import yaml
from huggingface_hub.errors import StrictDataclassError
from transformers import HfArgumentParser, PreTrainedConfig

from nextturn_command.parsing import OneLineParser, did_you_mean

from ..configuration import Bert2TransConfig
from ..datasets_scripts.files import read_text
from ..rows import InputError, first_line
from ..trainers.cpu import tune_process
from ..trainers.joint import JointTrainingArguments
from ..trainers.recipe import Recipe, SelfPlayRecipe, run
from ..trainers.self_play import SelfPlayArguments

# The encoder and its tokenizer decide these.
DERIVED = {"encoder", "decoder", "pad_token_id", "decoder_start_token_id", "eos_token_id", "tie_word_embeddings"}
SETTINGS = sorted(
    {field.name for field in dataclasses.fields(Bert2TransConfig)}
    - {field.name for field in dataclasses.fields(PreTrainedConfig)}
    - DERIVED
)


def setting(text: str) -> Any:
    """A config value, written as JSON or as a bare word."""
    try:
        return json.loads(text)
    except json.JSONDecodeError:
        return {"true": True, "false": False, "none": None}.get(text.lower(), text)


def read_recipe(path: str) -> dict[str, Any]:
    try:
        recipe = yaml.safe_load(read_text(path))
    except yaml.YAMLError as error:
        raise InputError(f"{path}: not valid YAML: {' '.join(str(error).split())}") from None
    if not isinstance(recipe, dict):
        raise InputError(f"{path}: a recipe is a list of 'key: value' lines")
    return recipe


class RecipeParser(OneLineParser, HfArgumentParser):
    def __init__(self, self_play: bool = False) -> None:
        usage = "accelerate launch train.py RECIPE [--any_argument VALUE]"
        classes = [SelfPlayRecipe, SelfPlayArguments] if self_play else [Recipe, JointTrainingArguments]
        about = "A recipe with `rewards` is trained by self-play; `--rewards {} --help` lists its keys."
        super().__init__(classes, prog="train.py", usage=usage, description=about)
        for name in SETTINGS:
            self.add_argument(f"--{name}", type=setting, default=..., help="See Bert2TransConfig.")

    def recipe_options(self, path: str, recipe: dict[str, Any]) -> list[str]:
        """A recipe as the options that it stands for, so that both are checked alike."""
        options = []
        for key, value in recipe.items():
            if f"--{key}" not in self.options:
                keys = [option[2:] for option in self.options if "-" not in option[2:]]
                raise InputError(f"{path}: unknown key {key}; {did_you_mean(str(key), keys)}")
            if key == "rewards" and isinstance(value, list):
                value = {str(name): 1 / len(value) for name in value}
            if isinstance(value, dict) or (key in SETTINGS and not isinstance(value, str)):
                options += [f"--{key}", json.dumps(value)]
            elif value is False and key.endswith("strategy"):  # YAML reads a bare `no` as false
                options += [f"--{key}", "no"]
            elif value is not None:
                options += [f"--{key}", *map(str, value if isinstance(value, list) else [value])]
        return options

    def parse(self, words: Sequence[str]) -> tuple[Recipe, dict[str, Any], Any]:
        try:
            recipe, args, extra = self.parse_args_into_dataclasses(list(words), look_for_args_file=False)
            settings = {name: value for name, value in vars(extra).items() if value is not ...}
            Bert2TransConfig(**settings)
        except (ValueError, StrictDataclassError) as error:
            raise InputError(first_line(error)) from None
        return recipe, settings, args


def parse(words: Sequence[str]) -> tuple[Recipe, dict[str, Any], Any]:
    """The first word, unless it is an option, names the recipe."""
    path, options = (words[0], words[1:]) if words and not words[0].startswith("-") else ("", words)
    recipe = read_recipe(path) if path else {}
    given = {*recipe, *(word[2:].partition("=")[0] for word in options if word.startswith("--"))}
    parser = RecipeParser("rewards" in given)
    for name in given.intersection(each.name for each in dataclasses.fields(SelfPlayArguments)):
        if f"--{name}" not in parser.options:
            raise InputError(f"{name!r} is a setting of self-play, which needs 'rewards'")
    parser.check_options(options)
    return parser.parse([*parser.recipe_options(path, recipe), *options])


def main(words: Sequence[str] | None = None) -> None:
    words = sys.argv[1:] if words is None else words
    tune_process()
    try:
        run(*parse(words))
    except InputError as error:
        OneLineParser(prog="train.py").error(str(error))
