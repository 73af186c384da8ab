"""The kinds of record that stand for rows: chat logs, CoQA stories, SQuAD questions and the output of `ask`."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from ..locating import PLACELESS, PassageIndex, match_at
from ..messages import message_rows
from ..rows import FIELDS, InputError, Row
from ..segmentation import word_keys


def squad_rows(record: Mapping[str, Any]) -> Iterator[Row]:
    """An article, a paragraph or one question, as published or as on the Hub. One with no answer is left out."""
    for paragraph in record.get("paragraphs", [record]):
        for asked in paragraph.get("qas", [paragraph]):
            for answer in by_record(asked["answers"])[:1]:
                place = {"answer": answer["text"], "answer_start": answer.get("answer_start")}
                yield {"passage": paragraph["context"], **place, "target": asked["question"]}


def find_in_rationale(story: str, answer: dict[str, Any]) -> int | None:
    """The offset of the span in the answer's rationale that has the best word F1 with it."""
    start, end = answer["span_start"], answer["span_end"]
    if start < 0:
        return None
    # Rationales were marked with a mouse, and often begin or end inside a word.
    while start > 0 and story[start - 1 : start + 1].isalnum():
        start -= 1
    while end < len(story) and story[end - 1 : end + 1].isalnum():
        end += 1
    text = answer["input_text"].strip()
    match = PassageIndex(story[start:end]).find_next(text, 0)
    return start + match.span.start if match and match_at(story, text, start + match.span.start) else None


def story_rows(story: dict[str, Any]) -> Iterator[dict[str, Any]]:
    history: list[str] = []
    for question, answer in zip(story["questions"], story["answers"], strict=True):
        target, text = question["input_text"].strip(), answer["input_text"].strip()
        if target and text and word_keys(text) not in PLACELESS:
            yield {
                "id": f"{story['id']}-{question['turn_id']}",
                "source": story["source"],
                "passage": story["story"],
                "history": history,
                "answer": text,
                "answer_start": find_in_rationale(story["story"], answer),
                "target": target,
            }
        history = [*history, target, text]


def coqa_rows(record: Mapping[str, Any]) -> Iterator[Row]:
    """A story as published or as on the Hub, where it has no id and the rationale's offsets have other names."""
    questions = [{"input_text": each} if isinstance(each, str) else each for each in record["questions"]]
    answers = [
        {"span_start": each.get("answer_start", -1), "span_end": each.get("answer_end", -1), **each}
        for each in by_record(record["answers"])
    ]
    numbered = [{"turn_id": number, **question} for number, question in enumerate(questions, 1)]
    return story_rows({"id": "turn", "source": None, **record, "questions": numbered, "answers": answers})


def conversation_rows(record: Mapping[str, Any]) -> Iterator[Row]:
    history: list[str] = []
    for turn in record["turns"]:
        place = {"answer": turn["answer"], "answer_start": turn.get("answer_start")}
        yield {"passage": record["passage"], "history": history, **place, "target": turn["question"]}
        history = [*history, turn["question"], turn["answer"]]


def by_record(values: Any) -> list[Any]:
    """The Hub stores a list of objects as an object of lists."""
    if not isinstance(values, Mapping):
        return values
    return [dict(zip(values, fields, strict=True)) for fields in zip(*values.values(), strict=True)]


# Each kind's name and reader, by the keys that it has.
KINDS = {
    ("messages",): ("a chat log", lambda record: message_rows(record["messages"])),
    ("story", "questions"): ("a CoQA story", coqa_rows),
    ("paragraphs",): ("a SQuAD article", squad_rows),
    ("context", "qas"): ("a SQuAD paragraph", squad_rows),
    ("context", "question", "answers"): ("a SQuAD question", squad_rows),
    ("passage", "turns"): ("a conversation", conversation_rows),
}


def record_rows(record: Any) -> list[Any]:
    """The unchecked rows that a record stands for. One that has a row's fields, or is of no known kind, is a row."""
    for keys, (name, read) in KINDS.items():
        if isinstance(record, Mapping) and record.keys() >= set(keys) and record.keys() & FIELDS.keys() <= set(keys):
            try:
                return list(read(record))
            except InputError:
                raise
            except KeyError as error:
                raise InputError(f"it looks like {name}, but lacks {error}") from None
            except (TypeError, AttributeError, ValueError) as error:
                raise InputError(f"it looks like {name}, but is not laid out as one: {error}") from None
    return [record]


def all_rows(records: Iterable[Any]) -> list[Any]:
    return [row for record in records for row in record_rows(record)]
