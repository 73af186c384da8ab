"""The `next-turn` pipeline: rows in, rows with a `prediction` out."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from .pipeline_base import RowPipeline
from .processing import as_rows
from .rows import Row, check_rows
from .search import generation_settings


class NextTurnPipeline(RowPipeline):
    """Writes the next turn of each row.

    A row comes back with its `prediction`. If it has an `answer`, `answer_start` says where that stands in the passage,
    or is `None` where it does not. Other keyword arguments go to `generate()`; if they ask for several sequences, all
    are in `predictions`.

    Example:
        >>> write = nextturn.pipeline("next-turn")
        >>> write({"passage": "The ferry leaves at noon.", "answer": "at noon"})["answer_start"]
        17
    """

    TASK = "next-turn"

    def __call__(self, rows: Row | Iterable[Row], batch_size: int | None = None, **generate_kwargs: Any) -> Any:
        results = self.run(as_rows(rows), batch_size, **generate_kwargs)
        return results[0] if isinstance(rows, Mapping) else results

    def preprocess(self, rows: list[Row]) -> dict[str, Any]:
        check_rows(rows)
        return {"rows": rows}

    def _forward(self, inputs: dict[str, Any], batch_size: int | None, **generate_kwargs: Any) -> dict[str, Any]:
        wanted = generation_settings(self.model, generate_kwargs).get("num_return_sequences", 1)

        def write(rows: Sequence[Row]) -> Iterator[dict[str, Any]]:
            for row, candidates in zip(rows, self.write_turns(rows, batch_size, **generate_kwargs), strict=True):
                best, match = candidates.best(wanted), candidates.source.match
                added: dict[str, Any] = {"prediction": best[0]}
                if len(best) > 1:
                    added["predictions"] = best
                if row.get("answer") is not None and row.get("answer_start") is None:
                    added["answer_start"] = match.span.start if match and match.f1 == 1 else None
                yield added

        return {**inputs, "added": self.share_out(write, inputs["rows"], **generate_kwargs)}

    def postprocess(self, outputs: dict[str, Any]) -> list[dict[str, Any]]:
        return [{**row, **added} for row, added in zip(outputs["rows"], outputs["added"], strict=True)]
