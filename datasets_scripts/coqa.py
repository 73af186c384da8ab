"""CoQA (Reddy et al. 2019) as rows for question generation.

The split that the BERT2Trans paper used is not available. This one follows its rule: stories stay whole, and a question
answered by yes, no or unknown stays in the history but is no target.
"""

import hashlib
import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import datasets

from ..rows import InputError, Row
from .records import story_rows

URL = "https://nlp.stanford.edu/data/coqa/coqa-train-v1.0.json"
SPLITS = ("train", "validation", "test")
NONCOMMERCIAL = ("race", "mctest")


def split_of(story: str) -> str:
    """Hashing the text needs no story id, so every copy of the corpus splits the same way."""
    bucket = int(hashlib.sha1(story.encode(), usedforsecurity=False).hexdigest(), 16) % 10
    return {0: "test", 1: "validation"}.get(bucket, "train")


class CoQA(datasets.GeneratorBasedBuilder):
    """Reads `coqa-train-v1.0.json` from `data_dir`, or downloads it. `commercial` leaves out RACE and MCTest."""

    # The cache key holds no hash of this code, so raise the version with every change to the rows.
    BUILDER_CONFIGS = [datasets.BuilderConfig(name, datasets.Version("1.1.0")) for name in ("default", "commercial")]
    DEFAULT_CONFIG_NAME = "default"

    @staticmethod
    def scored_rows(rows: Iterable[Row]) -> list[Row]:
        """The scoring protocol: no first turns, as in the paper, and no `answer_start`, as in a user's rows."""
        return [{**row, "answer_start": None} for row in rows if row["history"]]

    def _info(self) -> datasets.DatasetInfo:
        text = datasets.Value("string")
        return datasets.DatasetInfo(
            description=__doc__,
            homepage="https://stanfordnlp.github.io/coqa/",
            license="By source: CC BY-SA 4.0 (Wikipedia, Gutenberg), Apache (CNN), MSR-LA (MCTest), RACE's own terms",
            features=datasets.Features(
                id=text,
                source=text,
                passage=text,
                history=datasets.List(text),
                answer=text,
                answer_start=datasets.Value("int32"),
                target=text,
            ),
        )

    def _split_generators(self, dl_manager: datasets.DownloadManager) -> list[datasets.SplitGenerator]:
        path = Path(self.config.data_dir, Path(URL).name) if self.config.data_dir else Path(dl_manager.download(URL))
        if not path.is_file():
            raise InputError(f"{path}: no such file; get it from {URL}")
        try:
            stories = json.loads(path.read_bytes())["data"]
        except (ValueError, KeyError):
            raise InputError(f"{path}: damaged or not CoQA; get it again from {URL}") from None
        return [datasets.SplitGenerator(split, {"stories": tuple(stories), "split": split}) for split in SPLITS]

    def _generate_examples(self, stories: Iterable[dict[str, Any]], split: str) -> Iterator[tuple[str, Row]]:
        for story in stories:
            is_allowed = self.config.name != "commercial" or story["source"] not in NONCOMMERCIAL
            if is_allowed and split_of(story["story"]) == split:
                yield from ((row["id"], row) for row in story_rows(story))
