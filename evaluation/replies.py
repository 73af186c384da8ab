"""The DRL-Chat paper's measures of a reply, and two baselines with no model that show what they are worth."""

import random
from collections.abc import Sequence
from statistics import fmean

from nltk.translate.bleu_score import SmoothingFunction, sentence_bleu

from ..datasets_scripts.overlap import OverlapIndex
from ..rows import Row
from .metrics import ROUGE, tokenize

MEASURES = ("BLEU-1", "BLEU-2", "BLEU-3", "BLEU-4", "Mean BLEU", "ROUGE-L P", "ROUGE-L R", "ROUGE-L F")
CONSTANT_CANDIDATES = 100


def smoothed_bleu(reply: str, target: str) -> list[float]:
    """Sentence BLEU-1 to 4 with NLTK's smoothing method 7, as is usual on DailyDialog. A perfect reply exceeds 1."""
    weights = [[1 / order] * order for order in range(1, 5)]
    return sentence_bleu([tokenize(target)], tokenize(reply), weights, SmoothingFunction().method7)


def reply_scores(reply: str, target: str) -> list[float]:
    """The `MEASURES` of one reply."""
    bleu = smoothed_bleu(reply, target)
    return [*bleu, fmean(bleu), *ROUGE.score(target, reply)["rougeL"]]


def looked_up_replies(train: Sequence[Row], rows: Sequence[Row], turns: int = 3) -> list[str]:
    """For each row, the target of the training row whose newest turns are the closest."""
    index = OverlapIndex([" ".join(row["history"][-turns:]) for row in train])
    return [train[index.nearest(" ".join(row["history"][-turns:]))[0]]["target"] for row in rows]


def constant_reply(train: Sequence[Row]) -> str:
    """Of some training targets, the one with the best BLEU against the others."""
    targets = [row["target"] for row in random.Random(0).sample(train, min(len(train), CONSTANT_CANDIDATES))]
    return max(targets, key=lambda reply: sum(sum(smoothed_bleu(reply, other)) for other in targets if other != reply))
