"""The paper's metrics, as `evaluate` modules that need no network.

Example:
    >>> Bleu().compute(predictions=["Who opened it?"], references=["Who opened the bakery?"])
"""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from statistics import fmean
from types import SimpleNamespace

import datasets
import evaluate
import sacrebleu
from nltk.tokenize import NLTKWordTokenizer
from rouge_score.rouge_scorer import RougeScorer

from ..segmentation import PLAIN_PUNCTUATION, split_sentences, word_f1

TEXT = datasets.Value("string")
ROUGE_BETA = 1.2


@lru_cache(maxsize=65536)
def tokenize(text: str) -> tuple[str, ...]:
    """Lower-case words, with punctuation and clitics (n't, 's) split off by the Penn Treebank's rules."""
    sentences = (span.of(text).translate(PLAIN_PUNCTUATION).lower() for span in split_sentences(text))
    return tuple(word for sentence in sentences for word in NLTKWordTokenizer().tokenize(sentence))


SENTENCE_BLEU = sacrebleu.BLEU(tokenize="none", force=True, effective_order=True)
ROUGE = RougeScorer(["rougeL"], tokenizer=SimpleNamespace(tokenize=tokenize))


def bleu_counts(prediction: str, references: Sequence[str]) -> list[int]:
    """What adds up over a corpus: matched and written n-grams of each order, the length and the reference's."""
    written, *true = (" ".join(tokenize(text)) for text in (prediction, *references))
    found = SENTENCE_BLEU.sentence_score(written, true)
    return [*found.counts, *found.totals, found.sys_len, found.ref_len]


def bleu_of(counts: Sequence[int], order: int) -> float:
    matched, written, lengths = list(counts[:order]), list(counts[4 : 4 + order]), counts[8:]
    return sacrebleu.BLEU.compute_bleu(matched, written, lengths[0], lengths[1], "none", max_ngram_order=order).score


def corpus_bleu(predictions: Sequence[str], references: Sequence[Sequence[str]]) -> dict[str, float]:
    """`Bleu`, with several references for each prediction."""
    counts = [sum(column) for column in zip(*map(bleu_counts, predictions, references), strict=True)]
    return {f"bleu_{order}": bleu_of(counts, order) for order in range(1, 5)}


def rouge_l(prediction: str, reference: str) -> float:
    precision, recall, _ = ROUGE.score(reference, prediction)["rougeL"]
    return ratio((1 + ROUGE_BETA**2) * precision * recall, recall + ROUGE_BETA**2 * precision)


def ratio(part: float, whole: float) -> float:
    return part / whole if whole else 0.0


class OfflineMetric(evaluate.Metric):
    inputs = {"predictions": TEXT, "references": TEXT}

    def _info(self) -> evaluate.MetricInfo:
        return evaluate.MetricInfo(description=self.__doc__, citation="", features=datasets.Features(self.inputs))


class Bleu(OfflineMetric):
    """Unsmoothed corpus BLEU-1 to BLEU-4, from 0 to 100."""

    def _compute(self, predictions: list[str], references: list[str]) -> dict[str, float]:
        return corpus_bleu(predictions, [[text] for text in references])


class RougeL(OfflineMetric):
    """Mean ROUGE-L with recall weighted by beta = 1.2, from 0 to 100."""

    def _compute(self, predictions: list[str], references: list[str]) -> dict[str, float]:
        return {"rouge_l": 100 * fmean(map(rouge_l, predictions, references))}


class UnigramF1(OfflineMetric):
    """Mean F1 of the words that a turn shares with its reference, articles and punctuation aside, from 0 to 100."""

    def _compute(self, predictions: list[str], references: list[str]) -> dict[str, float]:
        return {"unigram_f1": 100 * fmean(map(word_f1, predictions, references))}


class Distinct(OfflineMetric):
    """Different unigrams and bigrams, each divided by the number of words written (Li et al. 2016)."""

    inputs = {"predictions": TEXT}

    def _compute(self, predictions: list[str]) -> dict[str, float]:
        turns = [tokenize(text) for text in predictions]
        grams = {n: {turn[i : i + n] for turn in turns for i in range(len(turn) - n + 1)} for n in (1, 2)}
        return {f"distinct_{n}": ratio(len(different), sum(map(len, turns))) for n, different in grams.items()}


class Length(OfflineMetric):
    """Mean number of words in a turn, punctuation included."""

    inputs = {"predictions": TEXT}

    def _compute(self, predictions: list[str]) -> dict[str, float]:
        return {"length": fmean(len(tokenize(text)) for text in predictions)}


class Entropy(OfflineMetric):
    """Bits a word and bits a turn, -log2 p(w), under the unigram model of `corpus` (Serban et al. 2017).

    `corpus` is the training targets in the paper, and defaults to the references. A word that is not in it counts as
    seen once. The paper prints eq. 14 with a further factor p(w), which is what averaging over the words supplies.
    """

    def _compute(self, predictions: list[str], references: list[str], corpus: Iterable[str] = ()) -> dict[str, float]:
        counts = Counter(word for text in corpus or references for word in tokenize(text))
        total = max(1, counts.total())
        bits = [math.log2(total / (counts[word] or 1)) for text in predictions for word in tokenize(text)]
        return {"word_entropy": ratio(sum(bits), len(bits)), "utterance_entropy": sum(bits) / len(predictions)}


class Perplexity(OfflineMetric):
    """Perplexity of the references, per piece and per word, each with one more for the end of the turn.

    `predictions` holds the natural log-probability of each piece. A piece that the model cannot produce is given as
    -inf; it is counted in `unproducible_share` and left out of `perplexity`, and its turn is left out of
    `word_perplexity`.
    """

    inputs = {"predictions": datasets.List(datasets.Value("float64")), "references": TEXT}

    def _compute(self, predictions: list[list[float]], references: list[str]) -> dict[str, float]:
        pieces = [log_prob for turn in predictions for log_prob in turn]
        finite = [log_prob for log_prob in pieces if math.isfinite(log_prob)]
        whole = [pair for pair in zip(predictions, references, strict=True) if math.isfinite(sum(pair[0]))]
        words = sum(len(tokenize(text)) + 1 for _, text in whole)
        return {
            "perplexity": math.exp(-fmean(finite)) if finite else math.inf,
            "word_perplexity": math.exp(-sum(sum(turn) for turn, _ in whole) / words) if whole else math.inf,
            "unproducible_share": 1 - len(finite) / len(pieces),
        }


def score_texts(predictions: list[str], references: list[str], corpus: Iterable[str] = ()) -> dict[str, float]:
    """Every metric that needs only text."""
    scores: dict[str, float] = {}
    for metric in (Bleu, RougeL, UnigramF1, Distinct, Length, Entropy):
        extra = {"corpus": corpus} if metric is Entropy else {}
        scores |= metric(keep_in_memory=True).compute(predictions=predictions, references=references, **extra)
    return scores
