"""How good a conversation's questions are: whether they can be answered, and whether they are like people's."""

import re
import string
from collections import Counter
from collections.abc import Sequence
from statistics import fmean

import torch
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

from ..locating import locate_answer
from ..rows import Row
from ..segmentation import split_sentences, word_keys
from ..wording import stands_alone

JUDGE = "google/flan-t5-base"
JUDGE_BATCH_SIZE = 8
PASS_F1 = 0.5
QUESTION_WORDS = ("what", "who", "where", "when", "how", "why", "which")


def judge_prompt(row: Row) -> str:
    turns = row["history"][-4:]
    pairs = "".join(f"Q: {question}\nA: {answer}\n" for question, answer in zip(turns[::2], turns[1::2], strict=True))
    return f"{row['passage']}\n\n{pairs}Q: {row['target']}\nA:"


def answer_f1(reply: str, answer: str) -> float:
    """Word F1 as SQuAD and CoQA count it, which is not how the checker does."""

    def words(text: str) -> Counter[str]:
        bare = text.lower().translate(str.maketrans("", "", string.punctuation))
        return Counter(re.sub(r"\b(a|an|the)\b", " ", bare).split())

    said, meant = words(reply), words(answer)
    return 2 * (said & meant).total() / max(1, said.total() + meant.total())


def agrees(reply: str, answer: str) -> bool:
    return answer_f1(reply, answer) >= PASS_F1


@torch.inference_mode()
def judge_replies(rows: Sequence[Row]) -> list[str]:
    """What an independent model answers to each row's `target`, from the whole passage and the last two turns."""
    tokenizer, model = AutoTokenizer.from_pretrained(JUDGE), AutoModelForSeq2SeqLM.from_pretrained(JUDGE)
    prompts = list(map(judge_prompt, rows))
    replies: dict[str, str] = {}
    by_length = sorted(set(prompts), key=lambda prompt: (len(tokenizer.encode(prompt, verbose=False)), prompt))
    for start in range(0, len(by_length), JUDGE_BATCH_SIZE):
        batch = by_length[start : start + JUDGE_BATCH_SIZE]
        written = model.generate(
            **tokenizer(batch, padding=True, return_tensors="pt", verbose=False), max_new_tokens=24
        )
        replies.update(zip(batch, tokenizer.batch_decode(written, skip_special_tokens=True), strict=True))
    return [replies[prompt] for prompt in prompts]


def question_word(question: str) -> str:
    keys = ("who" if key in ("whom", "whose") else key for key in word_keys(question))
    return next((key for key in keys if key in QUESTION_WORDS), "other")


def copied_share(row: Row) -> float | None:
    """The share of the question's words that the answer's sentence has too."""
    passage, words = row["passage"], word_keys(row["target"])
    if not words or not (match := locate_answer(passage, row["answer"], row["history"], row.get("answer_start"))):
        return None
    evidence = {
        key for each in split_sentences(passage) if each.overlaps(match.span) for key in word_keys(each.of(passage))
    }
    return fmean(word in evidence for word in words)


def style(rows: Sequence[Row]) -> dict[str, float]:
    """The shares of questions with each question word and that lean on earlier turns, and of words that are copied."""
    counts = Counter(question_word(row["target"]) for row in rows)
    return {
        **{word: counts[word] / len(rows) for word in (*QUESTION_WORDS, "other")},
        "leaning": fmean(not stands_alone(row["target"], 1) for row in rows),
        "copied": fmean(share for row in rows if (share := copied_share(row)) is not None),
    }
