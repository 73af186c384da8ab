"""Each feature through each interface, on inputs that grow tenfold. A page is a CoQA story, of about 270 words."""

import json
import sys
from argparse import Namespace
from itertools import cycle, islice
from pathlib import Path
from statistics import median
from typing import Any

from processes import Remote, print_table, run_command

COMMAND = Path(sys.executable).with_name("nextturn")
# `generate()` takes its rows as one batch, so a caller with many would cut them up.
BATCH = 32
REQUEST = 200
PAGES_PER_FILE = 5000  # which stays under the limit on a file's size
LONG_PAGES, LONG_PAGE_WORDS = 15, 500


class InPython:
    def __init__(self, folder: Path) -> None:
        import nextturn
        from nextturn.hub.handler import EndpointHandler

        self.ask, self.write, self.chat = map(nextturn.pipeline, ["ask", "next-turn", "chat"])
        self.write.save_pretrained(folder)
        self.handler = EndpointHandler(str(folder))
        for warm_up in (self.ask, self.chat):
            warm_up("Owls hunt mice at night.")
        for warm_up in (self.write, self.serve):
            warm_up([{"passage": "Owls hunt mice at night.", "answer": "mice"}])

    def ask_unchecked(self, page: str) -> None:
        self.ask(page, min_score=0)

    def serve(self, rows: list[dict[str, Any]]) -> None:
        for start in range(0, len(rows), REQUEST):
            self.handler({"inputs": rows[start : start + REQUEST]})

    def generate(self, rows: list[dict[str, Any]]) -> None:
        from nextturn import fast_generate

        model, processor = self.write.model, self.write.processor
        for batch in (rows[start : start + BATCH] for start in range(0, len(rows), BATCH)):
            processor.batch_decode(fast_generate(model, processor(batch)), batch)


def long_pages(stories: list[str], count: int) -> list[str]:
    words = cycle(" ".join(stories).split())
    return [" ".join(islice(words, LONG_PAGE_WORDS)) for _ in range(count)]


def report(workload: Remote, folder: Path, args: Namespace) -> None:
    stories = workload.call("stories")
    targets = [question.row for question in workload.call("questions")]
    rows = [{**row, "target": None} for row in targets]
    sizes = [10**power for power in range(len(str(args.pages)))]

    def command(*words: Any) -> str:
        return "{:.1f} s, {:.0f} MB".format(*run_command([COMMAND, *words]))

    def save(name: str, text: str) -> Path:
        (folder / name).write_text(text, encoding="utf-8")
        return folder / name

    columns = []
    with Remote(InPython, folder / "endpoint") as python:
        for method in ("ask", "ask_unchecked"):
            waits = [python.seconds(method, page) for page in long_pages(stories, LONG_PAGES)]
            print(f"{method}, {LONG_PAGE_WORDS} words: {median(waits):.2f} s ({min(waits):.2f} to {max(waits):.2f})")
        for size in sizes:
            pages = list(islice(cycle(stories), size - 1, 2 * size - 1))
            some, scored = (list(islice(cycle(each), size - 1, 2 * size - 1)) for each in (rows, targets))
            lines = save("rows.jsonl", "\n".join(map(json.dumps, scored)))
            starts = range(0, size, PAGES_PER_FILE)
            files = [save(f"{start}.txt", "\n\n".join(pages[start : start + PAGES_PER_FILE])) for start in starts]
            seconds = {
                "`ask` pipeline, a list of pages": python.seconds("ask", pages),
                "`next-turn` pipeline, rows": python.seconds("write", some),
                "The endpoint handler, rows": python.seconds("serve", some),
                "`chat` pipeline, a list of messages": python.seconds("chat", [row["target"] for row in scored]),
                "`fast_generate` in float32, rows": python.seconds("generate", some),
            }
            columns.append(
                {
                    **{name: f"{value:.2f} s" for name, value in seconds.items()},
                    "`nextturn ask`, pages": command("ask", *files),
                    "`nextturn predict`, rows": command("predict", lines),
                    "`nextturn evaluate`, rows": command("evaluate", lines),
                }
            )
    print_table(["Job", *(f"{size:,}" for size in sizes)], [[job, *(c[job] for c in columns)] for job in columns[0]])
    for words, status in [(["--help"], 0), (["ask", "--turnz"], 2)]:
        print(f"`nextturn {' '.join(words)}`: {run_command([COMMAND, *words], status)[0]:.2f} s")
