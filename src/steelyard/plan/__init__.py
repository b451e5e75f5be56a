"""The plan: which metrics to compute, and the tallies that they share. It never changes."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import product
from typing import NamedTuple, cast

from steelyard._lazy import lazy
from steelyard.errors import InputError, listed, option
from steelyard.inputs.labels import Label
from steelyard.inputs.roles import Role
from steelyard.inputs.schema import Schema
from steelyard.inputs.task_config import TaskConfig
from steelyard.intervals import methods_for
from steelyard.intervals.base import Method
from steelyard.metrics.parse import MetricCall, parse
from steelyard.metrics.recipes import Setting
from steelyard.plan.options import Options
from steelyard.tallies.base import AnyDenseSpec, AnySpec, DenseSpec
from steelyard.tallies.cells import CellsSpec
from steelyard.tallies.counts import ConfusionSpec, CountsSpec
from steelyard.tallies.moments import MomentsSpec
from steelyard.tallies.per_unit import PerUnitSpec, UnitCountSpec
from steelyard.tallies.products import ProductsSpec
from steelyard.tallies.rows import RowsSpec, SampleSpec
from steelyard.tallies.sorted.curves import Curve
from steelyard.tasks import infer_config
from steelyard.tasks.base import Task

PLOTTED_CUTS = (1, 2, 3, 5, 10, 20, 50, 100)
PLOTTED_METRICS = ("precision", "recall", "ndcg")
MOST_PAIRED_MODELS = 40
"""Pairs grow with the square of the models. Beyond this, blocks serve all pairs but the first's."""


class Key(NamedTuple):
    """What identifies a tally within a breakdown."""

    model: str
    spec: AnySpec
    other: str | None = None


@dataclass(frozen=True)
class PlannedTally:
    """One model's tally."""

    model: str
    spec: AnySpec
    other: str | None = None
    """The earlier model that it is tallied together with, for a paired test."""
    sliced: bool = True
    """Whether it is kept for each breakdown, and not only for all rows."""
    optional: bool = False
    """Whether only plots read it. Such a tally refuses no rows."""
    blocked: bool = False
    """Whether it is kept for each block of rows."""
    for_intervals: bool = False
    """Whether only an interval method reads it, so that the values can do without it."""

    @property
    def key(self) -> Key:
        return Key(self.model, self.spec, self.other)


@dataclass(frozen=True)
class Plan:
    options: Options
    schema: Schema
    config: TaskConfig = field(init=False, compare=False)
    calls: tuple[MetricCall, ...] = field(init=False, compare=False)
    """The metrics that were named, or the defaults of every task that this may turn out to be."""
    tallies: dict[Key, PlannedTally] = field(init=False, compare=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "config", infer_config(self.options, self.schema))
        object.__setattr__(self, "calls", self._checked_calls())
        self.check_labels(())
        tallies: dict[Key, PlannedTally] = {}
        for planned in self._needed(self.calls):
            known = tallies.setdefault(planned.key, planned)
            tallies[planned.key] = replace(known, blocked=known.blocked or planned.blocked)
        if any(planned.blocked for planned in tallies.values()):
            # Kept rows are checked against the count of each block.
            kept = (each for each in tallies.values() if isinstance(each.spec, RowsSpec))
            tallies |= {planned.key: replace(planned, blocked=True) for planned in kept}
        for planned in self._for_plots() if self.options.plots else ():
            tallies.setdefault(planned.key, planned)
        object.__setattr__(self, "tallies", tallies)

    def __reduce__(self) -> tuple[object, ...]:
        return Plan, (self.options, self.schema)

    @property
    def family(self) -> Task:
        return self.config.family

    def task(self, labels: tuple[Label, ...]) -> str:
        """The task's name, given the labels met so far."""
        return self.family.title_for(self, labels)

    def check_labels(self, labels: tuple[Label, ...]) -> None:
        self.family.check_labels(self, labels)

    def defaults(self, task: str) -> tuple[str, ...]:
        return self.family.default_metrics(self, task)

    def default_calls(self, names: Iterable[str]) -> tuple[MetricCall, ...]:
        return self.options.settled(tuple(parse(name, built_in=True) for name in names))

    def _checked_calls(self) -> tuple[MetricCall, ...]:
        tasks = () if self.options.calls else self.family.possible_titles(self)
        names = dict.fromkeys(name for task in tasks for name in self.defaults(task))
        calls = self.options.calls or self.default_calls(names)
        unscored = [model for model in self.schema.models if model not in dict(self.schema.scores)]
        for call in calls if len(tasks) < 2 else ():
            if unscored and self.family.needs_scores(call):
                whose = f" for {listed(unscored)}" if len(self.schema.models) > 1 else ""
                raise InputError(
                    f"{call.spelling} needs scores, not predicted labels. Pass "
                    f"{option('y_score')}{whose}."
                )
            if call.average == "unit" and not self.schema.unit:
                raise InputError(
                    f"{call.spelling} is a mean over units, such as questions, images or series. "
                    f"Name their column with {option('unit')}."
                )
            self.family.check_metric(call, self)
            if not call.tasks & self.family.titles.keys():
                title = " or ".join(self.family.titles)
                raise InputError(f"{call.purpose}, but the task is {title}.")
        return calls

    def specs(self, call: MetricCall, model: str) -> list[AnySpec]:
        """The tallies that a metric's formula reads."""
        known = self._specs.get((call.spelling, model))
        if known is None or known[0] is not call:
            by_unit = call.average == "unit"
            inner = replace(call, average=None) if by_unit else call
            specs = [recipe.spec(inner, self._settings[model]) for recipe in call.metric.recipes]
            specs = [PerUnitSpec(cast(AnyDenseSpec, s)) for s in specs] if by_unit else specs
            known = self._specs[call.spelling, model] = call, specs
        return known[1]

    @lazy
    def _specs(self) -> dict[tuple[str, str], tuple[MetricCall, list[AnySpec]]]:
        return {}

    @lazy
    def _settings(self) -> dict[str, Setting]:
        predicted, scored = dict(self.schema.predictions), dict(self.schema.scores)
        from_scores = not self.config.any_scale and self.family.has_predictions(self.config)
        return {
            model: Setting(self.config, model in predicted or from_scores, model in scored)
            for model in self.schema.models
        }

    @lazy
    def blocks(self) -> bool:
        """Whether rows are hashed into blocks, because some tally is kept by block."""
        return any(planned.blocked for planned in self.tallies.values())

    @property
    def repairs_intervals(self) -> bool:
        """Whether to repair intervals: not for the plain jackknife, or for an old state."""
        return self.options.method != "jackknife" and self.options.intervals_from == "rows"

    @property
    def rows_are_independent(self) -> bool:
        """Whether intervals can come from the rows themselves, with no blocks."""
        return self.repairs_intervals and not self.schema.unit

    @property
    def pairs_all_models(self) -> bool:
        """Whether every two models get tallies of their own, and not only each with the first."""
        return len(self.schema.models) <= MOST_PAIRED_MODELS

    def methods(self, call: MetricCall) -> list[Method]:
        """The interval methods to try for a metric, in order."""
        return list(methods_for(self, call))

    def required_tallies(self, calls: Sequence[MetricCall]) -> set[Key]:
        """The tallies that these metrics cannot do without. A state file may lack any other."""
        return {planned.key for planned in self._needed(calls) if not planned.for_intervals}

    def _needed(self, calls: Sequence[MetricCall]) -> Iterator[PlannedTally]:
        models, old = self.schema.models, self.options.intervals_from != "rows"
        # The first release kept every tally by block whenever there were intervals.
        always = self.options.confidence is not None and (old or not self.rows_are_independent)
        always = always and Role.FOLD not in self.schema.resampling
        methods = [self.methods(call) for call in calls]
        for index, model in enumerate(models):
            others = models[: index if self.pairs_all_models and not old else min(index, 1)]
            for call, own in zip(calls, methods, strict=True):
                blocked, specs = always or any(m.needs_blocks for m in own), self.specs(call, model)
                yield from (PlannedTally(model, spec, blocked=blocked) for spec in specs)
                for detail in self.family.detail_tallies(specs[0]):
                    yield PlannedTally(model, detail, sliced=False, blocked=blocked)
                extra = partial(PlannedTally, model, blocked=old, for_intervals=True)
                for method in own:
                    yield from map(extra, method.tallies(self, call, model))
                    for spec, other in product(method.paired_tallies(self, call, model), others):
                        yield extra(spec, other, sliced=other == models[0])
        if self.options.detect and self.schema.unit:
            yield PlannedTally(models[0], UnitCountSpec(), for_intervals=True)

    def _for_plots(self) -> Iterator[PlannedTally]:
        for model in self.schema.models:
            specs = self.family.plot_tallies(self, model)
            for name in PLOTTED_METRICS if any(call.is_ranked for call in self.calls) else ():
                specs += [self.specs(parse(f"{name}@{k}"), model)[0] for k in PLOTTED_CUTS]
            yield from (PlannedTally(model, spec, sliced=False, optional=True) for spec in specs)

    @lazy
    def reads_in_place(self) -> bool:
        """Whether its tallies read the rows where they lie, with no scratch arrays."""
        kinds = CountsSpec | CellsSpec | ConfusionSpec | MomentsSpec | ProductsSpec | SampleSpec
        simple = all(isinstance(key.spec, kinds) for key in self.tallies)
        sliced = len(self.schema.tallied_breakdowns) > 1
        return simple and not (self.blocks or sliced or self.schema.scores)

    @lazy
    def plain(self) -> bool:
        """Whether it is one model's built-in formulas on small tallies, with no intervals."""
        return (
            len(self.schema.models) == 1
            and not (self.options.confidence or self.schema.by or self.schema.resampling)
            and all(isinstance(planned.spec, DenseSpec) for planned in self.tallies.values())
            and all(call.metric.built_in for call in self.calls)
        )

    @lazy
    def needs_only_auc(self) -> bool:
        """Whether all that is asked of the sorted scores is how many pairs are in order."""
        curves = {call.metric.name for call in self.calls if call.metric.tally is Curve}
        return bool(curves) and curves <= {"roc_auc", "gini"} and not self.options.confidence

    @lazy
    def lenient_config(self) -> TaskConfig:
        """The config for the plots' tallies, which must accept any scores that the metrics do."""
        return replace(self.config, any_scale=True)

    def difference(self, other: Plan) -> str | None:
        """Why another plan's tallies would not merge with this one's, in words."""
        if other is self:
            return None
        if found := self.options.difference(other.options):
            return found
        if self.family != other.family:
            return f"the task: {other.family.name} against {self.family.name}"
        if found := self.schema.difference(other.schema, ragged=self.family.ragged):
            return found
        return None if self.config == other.config else "the labels: strings against numbers"
