"""Public corpora by name."""

from pathlib import Path
from typing import Any

import datasets

from ..rows import InputError, nearest
from .cmudog import CmuDog
from .coqa import CoQA
from .dailydialog import DailyDialog

# A name is a builder's and, after a hyphen, that of one of its configurations.
CORPORA: dict[str, Any] = {
    "cmudog": CmuDog,
    "cmudog-films": CmuDog,
    "coqa": CoQA,
    "coqa-commercial": CoQA,
    "coqa-reviews": CoQA,
    "dailydialog": DailyDialog,
    "dailydialog-official": DailyDialog,
}


def is_corpus(name: str) -> bool:
    """Whether `name` is a corpus rather than a file of rows."""
    is_unknown = name not in CORPORA and "/" not in name and not Path(name).exists()  # or it may be a Hub id
    if is_unknown and (meant := nearest(name, CORPORA, cutoff=0.7)):
        raise InputError(f"{name}: no such file or corpus; did you mean {meant!r}?")
    return name in CORPORA


def corpus_provenance(name: str) -> dict[str, str]:
    """What the card of a model that was trained on a corpus says of it."""
    info = CORPORA[name](config_name=name.partition("-")[2] or None).info
    terms = f"It was trained on `{name}`, from <{info.homepage}>, whose terms are: {info.license}."
    return {"dataset": name, "terms": terms, "license": CORPORA[name].HUB_LICENSE}


def load_corpus(name: str, data_dir: str | None = None) -> datasets.DatasetDict:
    """The splits of a corpus, read from its published files in `data_dir` or downloaded."""
    folder = str(Path(data_dir).resolve()) if data_dir else None
    builder = CORPORA[name](config_name=name.partition("-")[2] or None, data_dir=folder)
    try:
        builder.download_and_prepare()
    except OSError as error:
        raise InputError(f"cannot get {name} ({error}); give the folder of a local copy as the data dir") from None
    return builder.as_dataset()
