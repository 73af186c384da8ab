"""Teach a chatbot to reply with questions, by a reward of your own, and measure what else changes."""

import argparse
import random
import re
from collections.abc import Sequence
from statistics import fmean
from typing import Any

import torch

from nextturn.datasets_scripts.corpora import load_corpus
from nextturn.evaluation.conversations import relevance
from nextturn.evaluation.metrics import Distinct
from nextturn.loading import DEFAULT_CHAT_MODEL, load_speaker
from nextturn.trainers.cpu import tune_process
from nextturn.trainers.rewards import Reward, coherence, no_repetition
from nextturn.trainers.self_play import SelfPlayArguments, SelfPlayTrainer
from nextturn.trainers.speakers import speaker_for

OPENER = (
    "who|whose|what|when|where|why|which|how|am|is|are|was|were|do|does|did|have|has|can|may|will|shall|(c|w|sh)ould"
)
# The last clause begins as a question does, and ends with its mark.
QUESTION = re.compile(rf"(^|[.,!?] )((and|but|so|then) )?({OPENER})(n?'\w+)? \w[^.!?]*\?$", re.IGNORECASE)
TEMPERATURE, MAX_NEW_TOKENS = 0.7, 24


def is_question(conversations: Sequence[Sequence[str]]) -> list[float]:
    return [bool(QUESTION.search(turns[-1])) for turns in conversations]


@torch.no_grad()
def measure(model: Any, processor: Any, histories: list[list[str]]) -> dict[str, float]:
    torch.manual_seed(0)
    speaker = speaker_for(model.eval(), processor)
    batches = (histories[start : start + 50] for start in range(0, len(histories), 50))
    replies = [text for batch in batches for text in speaker.reply(batch, TEMPERATURE, MAX_NEW_TOKENS).texts]
    print(*(f"{turns[-1]} -> {reply}" for turns, reply in zip(histories[:5], replies, strict=False)), sep="\n")
    return {
        "questions": fmean(is_question([[reply] for reply in replies])),
        "relevance": relevance([turns[-1] for turns in histories], replies),
        "distinct_2": Distinct().compute(predictions=replies)["distinct_2"],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=DEFAULT_CHAT_MODEL, help="ours, or any encoder-decoder")
    parser.add_argument("--data-dir", help="folder with DailyDialog's zip files (default: download it)")
    parser.add_argument("--split", default="test", help="where the unseen prompts come from")
    parser.add_argument("--prompts", type=int, default=1000)
    parser.add_argument("--steps", type=int, default=100)
    options = parser.parse_args()

    tune_process()
    corpus = load_corpus("dailydialog", options.data_dir)
    unseen = random.Random(0).sample(corpus[options.split]["history"][:], options.prompts)
    model, processor = load_speaker(options.model)
    print("before:", measure(model, processor, unseen))
    args = SelfPlayArguments(
        "runs/questions",
        max_steps=options.steps,
        per_device_train_batch_size=12,
        learning_rate=5e-5,
        kl_weight=0.04,
        temperature=TEMPERATURE,
        max_new_tokens=MAX_NEW_TOKENS,
        logging_steps=25,
        save_strategy="no",
        disable_tqdm=True,
    )
    rewards: dict[Reward, float] = {is_question: 1.0, coherence: 0.3, no_repetition: 0.2}
    trainer = SelfPlayTrainer(model, args, processor, corpus["train"].to_list(), rewards)
    trainer.train()
    trainer.save_model()
    print("after:", measure(model, processor, unseen))


if __name__ == "__main__":
    main()
