"""Pushing a corpus as Parquet, with its card and its script."""

import inspect
import shutil
from pathlib import Path
from typing import Any

from huggingface_hub import CommitInfo, DatasetCard, DatasetCardData

from ..datasets_scripts.corpora import CORPORA, load_corpus
from .cards import CARDS, table
from .uploading import upload


def push_corpus(name: str, repo_id: str, data_dir: str | None = None, **options: Any) -> CommitInfo:
    """Upload one of `CORPORA`. It takes the options of `push_to_hub`."""
    corpus, builder = load_corpus(name, data_dir), CORPORA[name]
    corpus = corpus.filter(bool, input_columns="target")  # one turn of CMU_DoG is blank, which training would refuse

    def fill(folder: Path, repo_id: str) -> None:
        files = [{"split": split, "path": f"data/{split}.parquet"} for split in corpus]
        (folder / "data").mkdir()
        for file in files:
            corpus[file["split"]].to_parquet(folder / file["path"])
        shutil.copyfile(inspect.getfile(builder), folder / "builder.py")  # one named after the repo would stop loading
        configs = [{"config_name": "default", "data_files": files}]
        data = DatasetCardData(language="en", license=builder.HUB_LICENSE, pretty_name=name, configs=configs)
        DatasetCard.from_template(
            data,
            CARDS / "dataset.md.jinja",
            name=name,
            repo_id=repo_id,
            info=corpus["train"].info,
            sizes=table(("Split", "Rows"), {split: f"{len(rows):,}" for split, rows in corpus.items()}),
        ).save(folder / "README.md")

    return upload(fill, repo_id, "dataset", **options)
