"""Loading a checkpoint by built-in name, folder or Hub id."""

from pathlib import Path
from typing import Any

from huggingface_hub.errors import StrictDataclassError
from safetensors import SafetensorError
from transformers import AutoConfig, AutoModel, AutoModelForSeq2SeqLM, AutoTokenizer

from .configuration import Bert2TransConfig
from .modeling_bert2trans import Bert2TransModel
from .processing import NextTurnProcessor
from .rows import InputError, first_line, nearest

CHECKPOINTS = Path(__file__).parent / "checkpoints"
DEFAULT_MODEL = "bert2trans-coqa-small"
DEFAULT_CHAT_MODEL = "drlchat-dailydialog-small"
DEFAULT_DOCUMENT_MODEL = "bert2trans-cmudog-small"
# The settings that leave the trained weights their meaning.
ADJUSTABLE = (
    "answer_window",
    "max_source_length",
    "max_draft_length",
    "generation_loss_weight",
    "selection_loss_weight",
    "answers_questions",
    "answering_loss_weight",
)


def checkpoint_path(name: str | Path) -> str:
    """The folder of a built-in checkpoint. A folder or a Hub id comes back as it is."""
    built_in = [folder.name for folder in CHECKPOINTS.iterdir()]
    if name in built_in:
        return str(CHECKPOINTS / name)
    if not Path(name).is_dir() and "/" not in str(name):
        meant = nearest(str(name), built_in)
        raise InputError(
            f"model {str(name)!r} is no folder, Hub id or built-in name; the nearest built-in is {meant!r}"
        )
    return str(name)


def cannot_load(name: str | Path, error: Exception) -> InputError:
    where = "" if Path(checkpoint_path(name)).is_dir() else "there is no such folder, and as a Hub id: "
    return InputError(f"cannot load model {str(name)!r}: {where}{first_line(error)}")


def load(name: str | Path = DEFAULT_MODEL, **settings: Any) -> tuple[Bert2TransModel, NextTurnProcessor]:
    """A checkpoint's model and processor. `settings` replace those of its `Bert2TransConfig`."""
    if fixed := settings.keys() - ADJUSTABLE:
        raise InputError(f"{min(fixed)!r} cannot be set on a trained model; only {', '.join(ADJUSTABLE)} can")
    path = checkpoint_path(name)
    if Path(path).is_dir() and not Path(path, "config.json").is_file():
        raise InputError(f"cannot load model {str(name)!r}: the folder has no config.json")
    try:
        config = AutoConfig.from_pretrained(path, trust_remote_code=False, **settings)
        if not isinstance(config, Bert2TransConfig):
            raise ValueError(f"it is a {config.model_type} model, not one of nextturn's")
        config.validate()
        saved = NextTurnProcessor.from_pretrained(path)
        model, report = AutoModel.from_pretrained(
            path, config=config, trust_remote_code=False, output_loading_info=True
        )
    except (OSError, ValueError, SafetensorError, StrictDataclassError) as error:
        raise cannot_load(name, error) from error
    if "answer_head.score.weight" in report["missing_keys"]:  # a new head starts out knowing what answers look like
        model.answer_head.load_state_dict(model.span_head.state_dict())
    return model, NextTurnProcessor.from_config(config, saved.tokenizer, saved.casing)


def load_speaker(name: str, **settings: Any) -> tuple[Any, Any]:
    """As `load`, but it also takes any other encoder-decoder, which comes with its tokenizer."""
    path = checkpoint_path(name)
    try:
        if isinstance(AutoConfig.from_pretrained(path, trust_remote_code=False), Bert2TransConfig):
            return load(name, **settings)
        if settings:
            raise ValueError(f"{min(settings)!r} is a setting of nextturn's own models")
        return AutoModelForSeq2SeqLM.from_pretrained(path, dtype="float32"), AutoTokenizer.from_pretrained(path)
    except InputError:
        raise
    except (OSError, ValueError, SafetensorError) as error:
        raise cannot_load(name, error) from error
