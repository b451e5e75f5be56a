"""Text, with intervals, against peers with none; 100,000 sentence pairs"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import jiwer
import numpy as np
import sacrebleu
from rouge_score.rouge_scorer import RougeScorer

import steelyard as sy
from benchmarks.harness import Workload


def _sentences(count: int = 100_000) -> tuple[list[str], list[str]]:
    """About 18 words each, with Zipf's frequencies. A third of the output's words are changed."""
    random, letters = np.random.default_rng(9), list("etaoinshrdlucmfwyp")
    words = np.array(
        ["".join(random.choice(letters, random.integers(2, 9))) for _ in range(20_000)]
    )
    ends = np.cumsum(random.integers(5, 32, count))
    truth, other = words[(random.zipf(1.2, (2, ends[-1])) - 1) % len(words)]
    output = np.where(random.random(ends[-1]) < 1 / 3, other, truth)
    sides = (np.split(side, ends[:-1]) for side in (truth, output))
    first, second = (
        [" ".join(each.tolist()).capitalize() + "." for each in side] for side in sides
    )
    return first, second


def workloads() -> Iterator[Workload]:
    truth, output = _sentences()

    def ours(*metrics: str) -> list[float]:
        return list(sy.evaluate(y_true=truth, y_pred=output, metrics=metrics).values())

    def rouge() -> np.ndarray:
        scorer = RougeScorer(["rouge1", "rouge2", "rougeL"])
        scores = (scorer.score(*pair).values() for pair in zip(truth, output, strict=True))
        return np.mean([[each.fmeasure for each in own] for own in scores], axis=0)

    yield Workload("WER", partial(ours, "wer"), {"jiwer": lambda: [jiwer.wer(truth, output)]}, 3)
    yield Workload("CER", partial(ours, "cer"), {"jiwer": lambda: [jiwer.cer(truth, output)]}, 3)
    yield Workload(
        "ROUGE-1, 2 and L", partial(ours, "rouge1", "rouge2", "rouge_l"), {"rouge-score": rouge}, 3
    )
    for name, peer in (("BLEU", sacrebleu.corpus_bleu), ("chrF", sacrebleu.corpus_chrf)):
        theirs = {"sacrebleu": lambda peer=peer: [peer(output, [truth]).score]}
        yield Workload(name, partial(ours, name.lower()), theirs, 2)
