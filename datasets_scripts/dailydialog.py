"""DailyDialog (Li et al. 2017) as rows for chat: every turn but a dialogue's first is a target.

The `official` split leaks: over a fifth of its test pairs are in training. `clean` has the same training rows. It drops
each other dialogue that is close to a training dialogue (after Wen et al. 2022), and then each pair whose last turn and
reply are close to a training pair.
"""

import zipfile
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path

import datasets
import regex

from ..rows import InputError, Row
from ..segmentation import PLAIN_PUNCTUATION
from .overlap import OverlapIndex

URL = "hf://datasets/li2017dailydialog/daily_dialog@refs/convert/parquet/default/{split}/0000.parquet"
SPLITS = ("train", "validation", "test")
MAX_OVERLAP = 0.75
# In order, the steps that turn the corpus's tokenised text back into what a person would type.
REPAIRS = [
    (r"。", "."),
    (r"(?i)(?<=\w) ?' ?(s|t|d|m|ll|re|ve|clock|am)\b", lambda match: f"'{match[1].lower()}"),
    (r'" ?([^"]*?) ?"', r'"\1"'),
    (r"(?<=s) '(?= )", "'"),
    (r"(?<=\b[ap]) ?\. m\b", ".m"),
    (r" (?=[.,!?;:%)])|(?<=[($£¥]) ", ""),
    (r"(?<=\d) - (?=\w)", "-"),
    (r"(?<=\d[.,:]) (?=\d\d)", ""),
    (r"(?<=\p{Ll}\p{Ll}[.?!]|[\d\")]\.)(?=\p{Lu})", " "),
]


def restore(turn: str) -> str:
    turn = " ".join(turn.translate(PLAIN_PUNCTUATION).split())
    for pattern, replacement in REPAIRS:
        turn = regex.sub(pattern, replacement, turn)  # type: ignore[call-overload]
    return turn


def read_zip(path: Path) -> list[list[str]]:
    try:
        lines = zipfile.Path(path, f"{path.stem}/dialogues_{path.stem}.txt").read_text(encoding="utf-8").split("\n")
    except (OSError, KeyError, zipfile.BadZipFile):
        raise InputError(f"{path}: missing, damaged or not one of DailyDialog's three zip files") from None
    return [line.split("__eou__") for line in lines if line.strip()]


class DailyDialog(datasets.GeneratorBasedBuilder):
    """Reads `train.zip`, `validation.zip` and `test.zip` from `data_dir`, or downloads the Hub's copy."""

    # The cache key holds no hash of this code, so raise the version with every change to the rows.
    BUILDER_CONFIGS = [datasets.BuilderConfig(name, datasets.Version("1.0.0")) for name in ("clean", "official")]
    HUB_LICENSE = "cc-by-nc-sa-4.0"
    DEFAULT_CONFIG_NAME = "clean"

    @staticmethod
    def scored_rows(rows: Iterable[Row]) -> list[Row]:
        return list(rows)

    def _info(self) -> datasets.DatasetInfo:
        text = datasets.Value("string")
        return datasets.DatasetInfo(
            description=__doc__,
            homepage="http://yanran.li/dailydialog",
            license="CC BY-NC-SA 4.0",
            features=datasets.Features(id=text, history=datasets.List(text), target=text),
        )

    def _split_generators(self, dl_manager: datasets.DownloadManager) -> list[datasets.SplitGenerator]:
        def read(split: str) -> tuple[list[str], ...]:
            if self.config.data_dir:
                raw = read_zip(Path(self.config.data_dir, f"{split}.zip"))
            else:
                raw = datasets.Dataset.from_parquet(dl_manager.download(URL.format(split=split)))["dialog"]
            return tuple([restore(turn) for turn in turns if turn.strip()] for turns in raw)

        dialogues = {split: read(split) for split in SPLITS}
        train = dialogues["train"] if self.config.name == "clean" else ()
        return [
            datasets.SplitGenerator(
                split, {"split": split, "dialogues": own, "avoid": () if split == "train" else train}
            )
            for split, own in dialogues.items()
        ]

    def _generate_examples(
        self, split: str, dialogues: Sequence[list[str]], avoid: Sequence[list[str]]
    ) -> Iterator[tuple[str, Row]]:
        whole = OverlapIndex([" ".join(turns) for turns in avoid])
        pairs = OverlapIndex([" ".join(pair) for turns in avoid for pair in pairwise(turns)])
        for number, turns in enumerate(dialogues, 1):
            if whole.nearest(" ".join(turns))[1] <= MAX_OVERLAP:
                for index, pair in enumerate(pairwise(turns), 1):
                    if pairs.nearest(" ".join(pair))[1] <= MAX_OVERLAP:
                        key = f"{split}-{number}-{index}"
                        yield key, {"id": key, "history": turns[:index], "target": turns[index]}
