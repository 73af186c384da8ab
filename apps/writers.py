"""The commands' output formats. A writer turns conversations into pieces of text, as they come."""

import csv
import io
import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import regex

from .worksheet import write_html

Conversations = Iterable[Mapping[str, Any]]
# Control characters in a document would be commands to the terminal.
BLANKS = regex.compile(r"[\s\p{Cc}]+")
# A spreadsheet would run a cell that begins so.
FORMULA = regex.compile(r"\s*[-=+@＝＋－＠]")
CSV_COLUMNS = ("question", "answer", "evidence", "score", "source", "section", "id", "turn")


def printable(line: str) -> str:
    return BLANKS.sub(" ", line)


def as_json(record: Mapping[str, Any]) -> str:
    return json.dumps(record, ensure_ascii=False)


def as_scores(scores: Mapping[str, Any]) -> str:
    """Reading the JSON back rounds its numbers at any depth, and turns an infinite one into null."""
    tidy = json.loads(json.dumps(scores), parse_float=lambda text: round(float(text), 4), parse_constant=lambda _: None)
    return json.dumps(tidy, indent=2)


def as_line(reply: dict[str, Any]) -> str:
    """The reply, then its evidence and where that is from."""
    places = (", ".join(filter(None, [each["source"], each["section"]])) for each in reply.get("sources", []))
    before = {"answer": f'"{reply.get("evidence")}" ', "chat": "small talk, prompted by "}.get(
        reply.get("kind", ""), ""
    )
    cited = before + "; ".join(dict.fromkeys(places))
    content = f'The document says: "{reply["content"]}"' if reply.get("kind") == "quote" else reply["content"]
    return printable(content) + (f"  [{printable(cited)}]" if cited else "")


def write_text(conversations: Conversations) -> Iterator[str]:
    for conversation in conversations:
        lines = ["# " + ", ".join(filter(None, [conversation["source"], conversation["section"]])), ""]
        for turn in conversation["turns"]:
            lines += [f"Q: {turn['question']}", f"A: {turn['answer']}", ""]
        yield "".join(printable(line) + "\n" for line in lines)


def write_jsonl(conversations: Conversations) -> Iterator[str]:
    return (as_json(conversation) + "\n" for conversation in conversations)


def write_messages(conversations: Conversations) -> Iterator[str]:
    for conversation in conversations:
        messages = [{"role": "system", "content": conversation["passage"]}]
        for turn in conversation["turns"]:
            messages += [
                {"role": "user", "content": turn["question"]},
                {"role": "assistant", "content": turn["answer"]},
            ]
        yield as_json({"messages": messages}) + "\n"


def as_story(conversation: Mapping[str, Any]) -> dict[str, Any]:
    """In CoQA, an answer's span is that of its evidence."""
    passage, questions, answers = conversation["passage"], [], []
    for number, turn in enumerate(conversation["turns"], 1):
        evidence = turn["evidence"]
        start = passage.rindex(evidence, 0, turn["answer_start"] + len(evidence))
        span = {"span_start": start, "span_end": start + len(evidence), "span_text": evidence}
        questions.append({"input_text": turn["question"], "turn_id": number})
        answers.append({**span, "input_text": turn["answer"], "turn_id": number})
    names = {"id": conversation["id"], "filename": conversation["source"]}
    name = conversation["section"] or conversation["source"]
    return {"source": "nextturn", **names, "story": passage, "questions": questions, "answers": answers, "name": name}


def write_coqa(conversations: Conversations) -> Iterator[str]:
    yield '{"version": "1.0", "data": ['
    for number, conversation in enumerate(conversations):
        yield (",\n" if number else "\n") + as_json(as_story(conversation))
    yield "\n]}\n"


def csv_line(cells: Iterable[Any]) -> str:
    line, texts = io.StringIO(), (printable("" if cell is None else str(cell)) for cell in cells)
    # Every cell is quoted, or a spreadsheet that splits at semicolons would find a formula after one.
    csv.writer(line, quoting=csv.QUOTE_ALL).writerow("'" + text if FORMULA.match(text) else text for text in texts)
    return line.getvalue()


def write_csv(conversations: Conversations) -> Iterator[str]:
    yield "\ufeff" + csv_line(CSV_COLUMNS)  # the mark tells Excel that this is UTF-8
    for conversation in conversations:
        for number, turn in enumerate(conversation["turns"], 1):
            yield csv_line({**conversation, **turn, "turn": number}[column] for column in CSV_COLUMNS)


WRITERS: dict[str, Callable[[Conversations], Iterator[str]]] = {
    "text": write_text,
    "jsonl": write_jsonl,
    "coqa": write_coqa,
    "messages": write_messages,
    "csv": write_csv,
    "html": write_html,
}
SUFFIXES = {".jsonl": "jsonl", ".json": "coqa", ".csv": "csv", ".html": "html", ".htm": "html"}
