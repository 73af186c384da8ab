"""The benchmarks' inputs, from CoQA's validation and training splits."""

from importlib.metadata import version
from typing import Any, NamedTuple


class Question(NamedTuple):
    """A row for nextturn and, for a peer, the text that nextturn reads of it with that text's length in pieces."""

    row: dict[str, Any]
    text: str
    length: int


class Workload:
    def __init__(self, data_dir: str | None) -> None:
        import nextturn
        from nextturn.datasets_scripts.corpora import CORPORA, load_corpus

        self.splits = load_corpus("coqa", data_dir)
        self.rows = CORPORA["coqa"].scored_rows(self.splits["validation"].to_list())
        self.processor = nextturn.NextTurnProcessor.from_pretrained(nextturn.checkpoint_path(nextturn.DEFAULT_MODEL))

    def machine(self) -> dict[str, Any]:
        import torch

        libraries = {name: version(name) for name in ("torch", "transformers", "onnxruntime")}
        return {"cpu": torch.cpu.get_capabilities()["cpu_name"], "cores": torch.get_num_threads(), **libraries}

    def questions(self) -> list[Question]:
        questions = []
        for row in self.rows:
            source = self.processor.read(row)
            text = " ".join([source.window.of(row["passage"]), *reversed(self.processor.turns_read(row))])
            questions.append(Question(dict(row), text, len(source.features["input_ids"])))
        return questions

    def stories(self) -> list[str]:
        return list(dict.fromkeys(self.splits["train"]["passage"][:]))

    def training_rows(self, count: int) -> list[dict[str, Any]]:
        return self.splits["train"].select(range(count)).to_list()

    def score(self, predictions: list[str]) -> dict[str, float]:
        from nextturn.evaluation.metrics import score_texts

        return score_texts(predictions, [row["target"] for row in self.rows[: len(predictions)]])
