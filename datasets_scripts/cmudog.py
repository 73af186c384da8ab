"""CMU_DoG (Zhou et al. 2018) as rows for chat about a document: every turn but a conversation's first is a target.

`paper` is the published split, less the validation and test conversations that are also in training, which gives the
BERT2Trans paper's counts. Every film is in all three of its parts, so `films` splits the same conversations by film. It
never moves a held-out conversation to another part, so a model that is trained on `films` can be scored on both.
"""

import json
from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby
from pathlib import Path
from typing import Any

import datasets

from ..rows import InputError, Row

HOME = "https://github.com/festvox/datasets-CMU_DoG"
FOLDERS = {"train": "train", "validation": "valid", "test": "test"}
HISTORY_TURNS = 3


def film_split(film: int) -> str:
    return {0: "test", 1: "validation"}.get(film % 10, "train")


def film_sections(film: Mapping[str, Any]) -> list[str]:
    """The four texts that were shown in turn. The first is a fact sheet, and the others tell the plot."""
    facts = film["0"]
    sheet = [
        f"{facts['movieName']} ({facts['year']}). Director: {facts['director']}. Genre: {facts['genre']}.",
        f"Cast: {'; '.join(facts['cast'])}.",
        f"Ratings: {'; '.join(map(str.strip, facts['rating']))}.",
        facts["introduction"],
        *facts["critical_response"],
    ]
    return ["\n\n".join(sheet), film["1"], film["2"], film["3"]]


def conversation_rows(name: str, messages: Iterable[Mapping[str, Any]], sections: list[str]) -> Iterator[Row]:
    """Messages that one speaker sends in a row are one turn, about the section that was shown as it began."""
    runs = [list(run) for _, run in groupby(messages, lambda message: message["uid"])]
    turns = [" ".join(word for message in run for word in message["text"].split()) for run in runs]
    for number, run in enumerate(runs[1:], 1):
        yield {
            "id": f"{name}-{number}",
            "passage": sections[run[0]["docIdx"]],
            "history": turns[max(0, number - HISTORY_TURNS) : number],
            "target": turns[number],
        }


def read_folder(folder: Path) -> dict[str, Any]:
    try:
        files = {path.stem: json.loads(path.read_bytes()) for path in sorted(folder.glob("*.json"))}
    except ValueError:
        files = {}
    if not files:
        raise InputError(f"{folder}: missing or damaged; get CMU_DoG from {HOME}")
    return files


class CmuDog(datasets.GeneratorBasedBuilder):
    """Reads `Conversations` and `WikiData` from `data_dir`, or downloads them."""

    # The cache key holds no hash of this code, so raise the version with every change to the rows.
    BUILDER_CONFIGS = [datasets.BuilderConfig(name, datasets.Version("1.1.0")) for name in ("paper", "films")]
    HUB_LICENSE = "unknown"
    DEFAULT_CONFIG_NAME = "paper"

    @staticmethod
    def scored_rows(rows: Iterable[Row]) -> list[Row]:
        return list(rows)

    def _info(self) -> datasets.DatasetInfo:
        text = datasets.Value("string")
        return datasets.DatasetInfo(
            description=__doc__,
            homepage=HOME,
            license="None stated",
            features=datasets.Features(id=text, passage=text, history=datasets.List(text), target=text),
        )

    def _split_generators(self, dl_manager: datasets.DownloadManager) -> list[datasets.SplitGenerator]:
        if self.config.data_dir:
            root = Path(self.config.data_dir)
        else:
            [root] = Path(dl_manager.download_and_extract(f"{HOME}/archive/618a14f.zip")).iterdir()
        films = {film["wikiDocumentIdx"]: film_sections(film) for film in read_folder(root / "WikiData").values()}
        published = {split: read_folder(root / "Conversations" / folder) for split, folder in FOLDERS.items()}
        rows: dict[str, dict[str, list[Row]]] = {split: {} for split in FOLDERS}
        for split, conversations in published.items():
            for name, conversation in conversations.items():
                film = conversation["wikiDocumentIdx"]
                place = split if self.config.name == "paper" else film_split(film)
                if split == "train" or (split == place and name not in published["train"]):
                    rows[place][name] = list(conversation_rows(name, conversation["history"], films[film]))
        return [datasets.SplitGenerator(split, {"conversations": tuple(own.values())}) for split, own in rows.items()]

    def _generate_examples(self, conversations: Iterable[list[Row]]) -> Iterator[tuple[str, Row]]:
        return ((row["id"], row) for rows in conversations for row in rows)
