"""Chat about documents, one message at a time. A page is 500 words of CoQA's stories."""

from argparse import Namespace
from pathlib import Path
from statistics import median
from typing import Any

from features import COMMAND, long_pages
from processes import Remote, print_table, run_command

MESSAGES = 40


class InPython:
    def __init__(self) -> None:
        import nextturn

        self.chat = nextturn.pipeline("document-chat")
        self.chat(["Who hunts?", "I like owls."], documents="Owls hunt mice at night.")

    def index(self, pages: list[str]) -> None:
        self.library = self.chat.index(pages)

    def reply(self, turns: list[str]) -> None:
        from nextturn.messages import as_messages

        self.chat(as_messages(turns), documents=self.library)


def report(workload: Remote, folder: Path, args: Namespace) -> None:
    rows = [question.row for question in workload.call("questions")]
    stories = [*dict.fromkeys(row["passage"] for row in rows), *workload.call("stories")]
    kinds = {
        "A question": [[*row["history"], row["target"]] for row in rows[:MESSAGES]],
        "Small talk": [[*row["history"], f"I like that part about {row['answer']}."] for row in rows[:MESSAGES]],
    }
    columns: dict[int, dict[str, Any]] = {}
    with Remote(InPython) as python:
        for size in (10**power for power in range(len(str(args.pages)))):
            pages = long_pages(stories, size)
            column = columns[size] = {"Indexing": f"{python.seconds('index', pages):.2f} s"}
            for kind, talks in kinds.items():
                waits = [1000 * python.seconds("reply", turns) for turns in talks]
                column[f"{kind}: median, longest"] = f"{median(waits):.0f} ms, {max(waits):.0f} ms"
            (folder / "pages.txt").write_text("\n\n".join(pages), encoding="utf-8")
            spent = run_command([COMMAND, "chat", "--document", folder / "pages.txt"], typed="Who won?\nI like it.\n")
            column["`nextturn chat --document`, one of each"] = "{:.1f} s, {:.0f} MB".format(*spent)
    table = [[job, *(column[job] for column in columns.values())] for job in columns[1]]
    print_table(["Pages", *(f"{size:,}" for size in columns)], table)
