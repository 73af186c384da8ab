"""CoQA (Reddy et al. 2019) as rows for question generation.

The split that the BERT2Trans paper used is not available. This one follows its rule: stories stay whole, and a question
answered by yes, no or unknown stays in the history but is no target.
"""

import hashlib
import json
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import datasets

from ..rows import InputError, Row
from .records import story_rows

URL = "https://nlp.stanford.edu/data/coqa/coqa-train-v1.0.json"
REVIEWS = Path(__file__).with_name("coqa_reviews.jsonl")
REVIEWED = "\nIn rows with `is_fit`, a model wrote the question, and the verdict is model-labelled."
SPLITS = ("train", "validation", "test")
NONCOMMERCIAL = ("race", "mctest")


def split_of(story: str) -> str:
    """Hashing the text needs no story id, so every copy of the corpus splits the same way."""
    bucket = int(hashlib.sha1(story.encode(), usedforsecurity=False).hexdigest(), 16) % 10
    return {0: "test", 1: "validation"}.get(bucket, "train")


def reviewed_rows(story: dict[str, Any], turns: Iterable[Any]) -> Iterator[Row]:
    """A turn of `REVIEWS` has its answer's offsets and a verdict on each question. The first one joins the history."""
    passage, history = story["story"], list[str]()
    for number, (start, end, verdicts) in enumerate(turns, 1):
        turn = {"passage": passage, "history": history, "answer": passage[start:end], "answer_start": start}
        for place, (question, verdict) in enumerate(verdicts.items()):
            name = f"{story['id']}-{number}.{place}"
            yield {"id": name, "source": story["source"], **turn, "target": question, "is_fit": bool(verdict)}
        history = [*history, next(iter(verdicts)), passage[start:end]]


class CoQA(datasets.GeneratorBasedBuilder):
    """Reads `coqa-train-v1.0.json` from `data_dir`, or downloads it.

    `commercial` leaves out RACE and MCTest. `reviews` adds generated questions, model-labelled as fit to use or not.
    """

    # The cache key holds no hash of this code, so raise the version with every change to the rows.
    BUILDER_CONFIGS = [
        datasets.BuilderConfig(name, datasets.Version("1.1.1")) for name in ("default", "commercial", "reviews")
    ]
    HUB_LICENSE = "other"
    DEFAULT_CONFIG_NAME = "default"

    @staticmethod
    def scored_rows(rows: Iterable[Row]) -> list[Row]:
        """The scoring protocol: no first turns, as in the paper, and no `answer_start`, as in a user's rows."""
        return [{**row, "answer_start": None} for row in rows if row["history"] and row.get("is_fit") is None]

    def _info(self) -> datasets.DatasetInfo:
        text = datasets.Value("string")
        return datasets.DatasetInfo(
            description=f"{__doc__}{REVIEWED if self.config.name == 'reviews' else ''}",
            homepage="https://stanfordnlp.github.io/coqa/",
            license="By source: CC BY-SA 4.0 (Wikipedia, Gutenberg), Apache (CNN)"
            + ("" if self.config.name == "commercial" else ", MSR-LA (MCTest), RACE's own terms"),
            features=datasets.Features(
                id=text,
                source=text,
                passage=text,
                history=datasets.List(text),
                answer=text,
                answer_start=datasets.Value("int32"),
                target=text,
                **({"is_fit": datasets.Value("bool")} if self.config.name == "reviews" else {}),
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
        lines = REVIEWS.read_bytes().splitlines() if self.config.name == "reviews" else []
        reviews = {record["story"]: record["turns"] for record in map(json.loads, lines)}
        for story in stories:
            is_allowed = self.config.name != "commercial" or story["source"] not in NONCOMMERCIAL
            if is_allowed and split_of(story["story"]) == split:
                rows = chain(story_rows(story), reviewed_rows(story, reviews.get(story["id"], [])))
                yield from ((row["id"], row) for row in rows)
