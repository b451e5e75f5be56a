"""Search some of the rows, then test what was found on the others, through the usual tallies."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np

from steelyard._typing import Array
from steelyard.diagnosis.features import Sampled, feature_of, sampled
from steelyard.diagnosis.losses import LossReader, placements
from steelyard.diagnosis.reading import Piece, pieces
from steelyard.diagnosis.search import Candidate, search
from steelyard.diagnosis.worst_rows import Ranked, best_of, top_rows
from steelyard.estimation.diagnosis import Diagnosis, WeakSlice
from steelyard.estimation.differences import Comparison
from steelyard.estimation.estimator import Estimator
from steelyard.estimation.state_reader import StateReader
from steelyard.inputs.column import Column
from steelyard.inputs.origin import InMemory
from steelyard.inputs.raw_batch import RawBatch
from steelyard.inputs.roles import Role
from steelyard.intervals.between_slices import Ranged
from steelyard.kernels.threads import parallel_map
from steelyard.metrics.parse import MetricCall
from steelyard.metrics.recipes import LABELLED
from steelyard.state import State

_MOST_SEARCHED = 400_000
_OUTSIDE, _INSIDE = 0, 1
_EARLIER = 2
"""Added for a row that an earlier candidate holds."""


@dataclass
class _Sample:
    """What one piece gives to the search, and to the lists of rows."""

    effects: list[Array]
    weight: Array
    columns: dict[str, Sampled]
    worst: Ranked
    fixed: Ranked
    broken: Ranked
    changes: Array
    """How many rows were fixed, and how many broken."""


@dataclass
class Diagnoser:
    reader: StateReader
    """Of all the rows."""
    call: MetricCall
    batches: Callable[[], Iterable[RawBatch]]
    features: Sequence[str]
    ids: Sequence[str]

    def __post_init__(self) -> None:
        plan, rows = self.reader.plan, int(self.reader.state.breakdowns[0].rows.sum())
        self.models, self.options = plan.schema.models, plan.options
        self.losses = [LossReader(self.reader, self.call, model) for model in self.models]
        room = min(_MOST_SEARCHED, self.options.memory_limit // (32 * len(self.features) + 400))
        independent = not (self.reader.weighted or plan.schema.roles & {Role.UNIT, Role.QUERY})
        errors = self.call.metric.name in ("error_rate", "accuracy") and not plan.family.multilabel
        self.exact = independent and errors and len(self.models) == 1 and rows <= room
        """Whether Fisher's test applies, which lets the same rows be searched and tested."""
        self.share = 1.0 if self.exact else min(0.5, room / rows)

    def diagnosis(self) -> Diagnosis:
        threads = self.options.resources.threads
        found = parallel_map(self._sample, pieces(self.reader, self.batches()), threads)
        samples = [each for each in found if each]
        every = {
            name: feature_of(name, [each.columns[name] for each in samples if each.columns])
            if any(each.columns for each in samples)
            else None
            for name in self.features
        }
        features = {name: each for name, each in every.items() if each}
        effects = [np.concatenate(own) for own in zip(*(s.effects for s in samples), strict=True)]
        effects = [placements(each) if each.dtype.kind == "c" else each for each in effects]
        loss = effects[-1] - effects[0] if effects[1:] else effects[0]
        weight = np.concatenate([each.weight for each in samples])
        candidates = search(list(features.values()), loss, weight, threads) if features else []
        fixed, broken = sum(each.changes for each in samples).tolist()  # type: ignore[union-attr]
        counted = self.reader.task in LABELLED
        return Diagnosis(
            tuple(self._confirmed(candidates, loss)),
            best_of([row for each in samples for row in each.worst], 0 if counted else -np.inf),
            fixed if effects[1:] else None,
            broken if effects[1:] else None,
            best_of([row for each in samples for row in each.fixed], 0),
            best_of([row for each in samples for row in each.broken], 0),
            self.call,
            tuple(features),
            tuple(name for name in every if name not in features),
            1.0 if self.exact else 1 - self.share,
        )

    def _sample(self, piece: Piece) -> _Sample | None:
        if not piece.batch.size:
            return None
        losses = [
            read(piece.batch.models[m]) for read, m in zip(self.losses, self.models, strict=True)
        ]
        first, last, model = losses[0], losses[-1], self.models[-1]
        chosen = np.flatnonzero(piece.draws[piece.kept] < self.share)
        weight, rows = piece.batch.models[model].weight, piece.kept[chosen]
        change = np.sign(last.error - first.error) if losses[1:] else np.zeros(1)
        size = abs(last.severity - first.severity)

        def changed(side: int) -> Ranked:
            merit = size * (change == side)
            return top_rows(piece, model, merit, last.error, self.ids) if losses[1:] else []

        return _Sample(
            [each.effect[chosen] for each in losses],
            np.ones(len(chosen)) if weight is None else weight[chosen],
            {n: sampled(piece.extras[n].take(rows)) for n in self.features if rows.size},
            top_rows(piece, model, last.severity, last.error, self.ids),
            changed(-1),
            changed(1),
            np.array([np.count_nonzero(change < 0), np.count_nonzero(change > 0)]),
        )

    def _confirmed(self, candidates: list[Candidate], loss: Array) -> Iterator[WeakSlice]:
        if not candidates:
            return
        totals = np.zeros((len(candidates) + 1, 2))
        options = replace(self.options, calls=(self.call,), plots=False)
        state = State(options)

        def tallied(piece: Piece) -> tuple[State, Array]:
            batch, own = self._held_out(piece, candidates)
            return State(replace(options, threads=1)).tally_batches([batch]), own

        every = pieces(self.reader, self.batches())
        for part, own in parallel_map(tallied, every, options.resources.threads):
            state, totals = state.merged(part), totals + own
        if not state.breakdowns:
            return
        held_out, earlier = StateReader(state), np.zeros(len(loss), bool)
        for at, candidate in enumerate(candidates):
            chances = candidate.chances if self.exact else len(candidates)
            # Breakdown 0 is all rows. The first candidate has one breakdown, and the others two.
            with np.errstate(all="ignore"):
                gap = self._gap(held_out, 2 * at if at else 1, chances)
                # It must also be weak without the rows that an earlier candidate accounts for.
                alone = self._gap(held_out, 2 * at + 1, chances) if at else gap
                errors = float(totals[at + 1, 1] / totals[0, 1])
            if gap and alone:
                value, rest, low, high, p = gap
                p = max(p, alone[-1])
                if self.exact:
                    among = (np.ones(len(loss), bool), ~earlier)
                    p = min(1, chances * max(_fisher(loss[a], candidate.rows[a]) for a in among))
                if p < 1 - (self.options.confidence or 0):
                    named = {each.column: each.shown for each in candidate.conditions}
                    share = errors if self._errors_add_up and errors == errors else None
                    yield WeakSlice(named, int(totals[at + 1, 0]), value, rest, low, high, p, share)
            earlier |= candidate.rows

    @property
    def _errors_add_up(self) -> bool:
        return self.reader.task in (*LABELLED, "regression")

    def _held_out(self, piece: Piece, candidates: list[Candidate]) -> tuple[RawBatch, Array]:
        """The rows to test on, sliced by each candidate; and each one's rows and errors in all."""
        totals, by = np.zeros((len(candidates) + 1, 2)), []
        earlier = np.zeros(len(piece.columns), bool)
        error = np.zeros(0)
        if piece.batch.size:
            rows = piece.batch.models[self.models[-1]]
            error = self.losses[-1].errors(rows)[0] * (1 if rows.weight is None else rows.weight)
        totals[0] = len(error), error.sum()
        for at, candidate in enumerate(candidates):
            inside = np.all([c.holds(piece.extras[c.column]) for c in candidate.conditions], axis=0)
            if error.size:
                counted = inside[piece.kept]
                totals[at + 1] = np.count_nonzero(counted), error @ counted
            codes = inside.view(np.uint8)
            by.append((Column(f"slice {at}", codes, InMemory()),))
            if at:
                without = codes + _EARLIER * earlier.view(np.uint8)
                by.append((Column(f"slice {at} alone", without, InMemory()),))
            earlier |= inside
        batch = replace(piece.columns, by=tuple(by), slicers={})
        if not self.exact:
            batch = batch.take(np.flatnonzero(piece.draws >= self.share))
        return batch, totals

    def _gap(self, reader: StateReader, breakdown: int, chances: float) -> tuple[float, ...] | None:
        """A slice's value, that of the rest, the interval of their difference, and its p."""
        slices = reader.state.breakdowns[breakdown].slices
        if slices[:2] != ((_OUTSIDE,), (_INSIDE,)):
            return None
        tail = (1 - (self.options.confidence or 0)) / chances
        level, critical = 1 - 2 * tail, -NormalDist().inv_cdf(tail)
        *baseline, own = (Estimator(reader, self.call, each, breakdown) for each in self.models)
        if baseline:
            pair = Comparison(own, baseline[0])
            both = Ranged(pair.value, *pair.interval(level))
        else:
            both = Ranged(own.value, *own.interval(level))
        inside, rest = both.at((_INSIDE, 0)), both.at((_OUTSIDE, 0))
        gap = inside.minus(rest)
        # With two models, the new one must also be surely worse than the baseline there.
        tests = [gap, inside] if baseline else [gap]
        tests = [each.negated() if self.call.best == "highest" else each for each in tests]
        z = np.min([critical * each.value / (each.value - each.low) for each in tests])
        if np.isnan(z):
            return None
        p = min(1.0, chances * NormalDist().cdf(-float(z)))
        return float(inside.value), float(rest.value), float(gap.low), float(gap.high), p


def _fisher(loss: Array, inside: Array) -> float:
    """The chance of at least so many of the errors falling among these rows."""
    from scipy.stats import hypergeom

    wrong = loss > loss.min()
    return float(hypergeom.sf(wrong[inside].sum() - 1, len(loss), wrong.sum(), inside.sum()))
