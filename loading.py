"""Loading a checkpoint by built-in name, folder or Hub id."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from huggingface_hub import snapshot_download
from huggingface_hub.errors import StrictDataclassError
from safetensors import SafetensorError
from transformers import AutoConfig, AutoModelForSeq2SeqLM, AutoTokenizer, PreTrainedConfig

from .configuration import Bert2TransConfig
from .modeling_bert2trans import Bert2TransModel
from .modeling_drlchat import DrlChatModel
from .processing import NextTurnProcessor
from .rows import InputError, first_line, nearest

ARCHITECTURES = {"bert2trans": Bert2TransModel, "drlchat": DrlChatModel}
ANSWERER = "answerer"
LOG_IN = "for a private repo, run `hf auth login` or set HF_TOKEN"
CHECKPOINTS = Path(__file__).parent / "checkpoints"
DEFAULT_MODEL = "bert2trans-coqa-small"
DEFAULT_CHAT_MODEL = "drlchat-dailydialog-small"
BUILT_IN = {"ask": DEFAULT_MODEL, "chat": DEFAULT_CHAT_MODEL, "document-chat": "bert2trans-cmudog-small"}
# The settings that leave the trained weights their meaning.
ADJUSTABLE = (
    "answer_window",
    "max_source_length",
    "max_draft_length",
    "generation_loss_weight",
    "selection_loss_weight",
    "answers_questions",
    "answering_loss_weight",
    "reviews_questions",
    "reviewing_loss_weight",
)


def checkpoint_path(name: str | Path) -> str:
    """The folder of a built-in checkpoint. A folder or a Hub id comes back as it is."""
    built_in = [folder.name for folder in CHECKPOINTS.glob("*")]
    if name in built_in:
        return str(CHECKPOINTS / name)
    if not Path(name).is_dir() and "/" not in str(name):
        meant = nearest(str(name), built_in)
        advice = f"the nearest built-in is {meant!r}" if meant else "the built-in ones come with the nextturn package"
        raise InputError(f"model {str(name)!r} is no folder, Hub id or built-in name; {advice}")
    return str(name)


def find_answerer(model: Bert2TransModel) -> str:
    """The checkpoint that answers for `model`: beside it, in the repo that it was copied from, or else built in."""
    source = model.name_or_path
    if source and (beside := Path(source, ANSWERER)).is_dir():
        return str(beside)
    places = [(source, getattr(model.config, "_commit_hash", None))] if source and not Path(source).is_dir() else []
    if origin := getattr(model.config, "answerer_repo", None):
        places.append((origin, None))
    for repo_id, revision in places:
        with suppress(OSError, ValueError):
            folder = Path(snapshot_download(repo_id, revision=revision, allow_patterns=f"{ANSWERER}/*"), ANSWERER)
            if folder.is_dir():
                return str(folder)
    if origin:
        raise InputError(f"cannot get {ANSWERER}/ from {origin}; {LOG_IN}, or give an 'answerer'")
    return DEFAULT_MODEL


def cannot_load(name: str | Path, error: Exception) -> InputError:
    problem = first_line(error)
    if not Path(checkpoint_path(name)).is_dir():
        problem = f"there is no such folder, and as a Hub id: {problem} ({LOG_IN})"
    return InputError(f"cannot load model {str(name)!r}: {problem}")


def load(name: str | Path = DEFAULT_MODEL, **settings: Any) -> tuple[Bert2TransModel, NextTurnProcessor]:
    """A checkpoint's model and processor. `settings` replace those of its `Bert2TransConfig`."""
    if fixed := settings.keys() - ADJUSTABLE:
        raise InputError(f"{min(fixed)!r} cannot be set on a trained model; only {', '.join(ADJUSTABLE)} can")
    path = checkpoint_path(name)
    if Path(path).is_dir() and not Path(path, "config.json").is_file():
        raise InputError(f"cannot load model {str(name)!r}: the folder has no config.json")
    try:
        # As remote code, these classes are not registered with the Auto classes.
        if (kind := PreTrainedConfig.get_config_dict(path)[0].get("model_type")) not in ARCHITECTURES:
            raise ValueError(f"it is a {kind} model, not one of nextturn's")
        config = ARCHITECTURES[kind].config_class.from_pretrained(path, **settings)
        config.validate()
        saved = NextTurnProcessor.from_pretrained(path, trust_remote_code=False)
        model, report = ARCHITECTURES[kind].from_pretrained(path, config=config, output_loading_info=True)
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
