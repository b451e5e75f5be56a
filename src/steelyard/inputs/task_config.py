"""How a batch's columns are to be read. It is settled once, and never from a batch's values."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from steelyard.inputs.labels import Label

Family = Literal["classification", "multilabel", "regression", "topk", "ranking"]
"""Binary and multiclass share their tallies, as only the labels of all rows tell them apart."""


@dataclass(frozen=True)
class TaskConfig:
    family: Family
    columns: tuple[Label, ...] = ()
    """What each column of a matrix stands for: a class, a label of several, or an output."""
    one_score: bool = False
    """One score says how positive a row is. The classes are then "the other" and `positive`."""
    positive: Label | None = None
    labels: tuple[Label, ...] = ()
    """The labels that were declared."""
    threshold: float | None = None
    logits: bool = False
    any_scale: bool = False
    """Scores that are no probabilities are counted, not refused: no metric was named."""
    drop_missing: bool = False
    blocks: bool = False
    seed: int = 0
    min_relevance: float | None = None
    approximate: bool = False
    sure_of_ids: bool = False
    """The task was declared top k, so no matrix of the truth can be one of relevance."""
    threads: int = field(default=1, compare=False)
    """For a kernel that reads a whole batch where it lies."""
