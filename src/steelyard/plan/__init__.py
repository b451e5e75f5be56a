"""The plan: the metrics to work out, the tallies that they share, and the rules for labels."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from steelyard._lazy import lazy
from steelyard.errors import InputError, listed, option, quoted
from steelyard.inputs.labels import (
    MOST_LABELS,
    Label,
    NotLabels,
    has_usual_positive,
    too_many_labels,
)
from steelyard.inputs.schema import Schema
from steelyard.inputs.task_config import TaskConfig
from steelyard.metrics.defaults import default_names
from steelyard.metrics.parse import MetricCall, parse
from steelyard.metrics.recipes import Setting
from steelyard.plan.inference import averaged_instead, check_call, infer_config
from steelyard.plan.options import Options
from steelyard.tallies.base import DenseSpec, TallySpec
from steelyard.tallies.counts import ConfusionSpec, CountsSpec
from steelyard.tallies.moments import MomentsSpec
from steelyard.tallies.rows import PerQuerySpec, RowsSpec, SampleSpec
from steelyard.tallies.sorted.curves import Curve
from steelyard.tallies.sums import BinsSpec, SumsSpec

PLOTTED_CUTS = (1, 2, 3, 5, 10, 20, 50, 100)
PLOTTED_METRICS = ("precision", "recall", "ndcg")
DELONG_ROWS = RowsSpec(("positive_score", "is_positive"))
_MOST_ASSUMED_LABELS = 1000
Key = tuple[str, str]
"""A model, and a tally's name."""


@dataclass(frozen=True)
class PlannedTally:
    """One model's tally."""

    model: str
    spec: TallySpec
    joint: bool = False
    """Of this model and the baseline together."""
    sliced: bool = True
    """It is kept for each breakdown, not only for all rows."""
    optional: bool = False
    """Only plots read it, so it refuses nothing."""

    @lazy
    def key(self) -> Key:
        return self.model, self.spec.key + " & baseline" * self.joint


@dataclass(frozen=True)
class Plan:
    options: Options
    schema: Schema

    def __post_init__(self) -> None:
        for call in self.options.calls:
            check_call(call, self.config, self.schema, self.options.task)
        self.check_labels(())
        self.tallies  # noqa: B018

    def __reduce__(self) -> tuple[Any, ...]:
        return Plan, (self.options, self.schema)

    @lazy
    def config(self) -> TaskConfig:
        return infer_config(self.options, self.schema)

    @lazy
    def calls(self) -> tuple[MetricCall, ...]:
        """Those that were named, or the defaults of every task that this may turn out to be."""
        if self.options.calls:
            return self.options.calls
        tasks: tuple[str, ...] = (self.config.family,)
        if self.config.family == "classification":
            settled = self.config.one_score or self.config.columns
            tasks = (self.task(()),) if settled else ("binary", "multiclass")
        calls = tuple(
            map(parse, dict.fromkeys(name for task in tasks for name in self.defaults(task)))
        )
        for call in calls if len(tasks) == 1 else ():
            check_call(call, self.config, self.schema, None)
        return calls

    def defaults(self, task: str) -> tuple[str, ...]:
        return default_names(task, scores=len(self.schema.scores) == len(self.schema.models))

    def specs(self, call: MetricCall, model: str) -> list[TallySpec]:
        known = self._specs.get((call.spelling, model))
        if known is None or known[0] is not call:
            specs = [recipe.spec(call, self._settings[model]) for recipe in call.metric.recipes]
            known = self._specs[call.spelling, model] = call, specs
        return known[1]

    @lazy
    def _specs(self) -> dict[tuple[str, str], tuple[MetricCall, list[TallySpec]]]:
        return {}

    @lazy
    def _settings(self) -> dict[str, Setting]:
        config, predicted, scored = (
            self.config,
            dict(self.schema.predictions),
            dict(self.schema.scores),
        )
        cut = (
            config.family in ("classification", "multilabel")
            and not config.any_scale
            and (bool(config.columns) or config.threshold is not None or config.logits)
        )
        return {
            model: Setting(config, model in predicted or cut, model in scored)
            for model in self.schema.models
        }

    def uses_delong(self, call: MetricCall) -> bool:
        return (
            self.options.method == "delong"
            and call.identity[:2] == ("roc_auc", None)
            and self.config.blocks
            and not self.schema.unit
        )

    def counts_trials(self, call: MetricCall) -> bool:
        """Whether it is a share of independent rows, if those turn out to be unweighted."""
        plain = self.config.blocks and not self.schema.unit and self.options.method != "jackknife"
        return plain and call.metric.trials is not None and call.average in (None, "none")

    def uses_mcnemar(self, call: MetricCall) -> bool:
        return self.counts_trials(call) and call.metric.paired and call.average is None

    @lazy
    def tallies(self) -> dict[Key, PlannedTally]:
        tallies: dict[Key, PlannedTally] = {}
        for planned in (*self._needed(), *(self._for_plots() if self.options.plots else ())):
            tallies.setdefault(planned.key, planned)
        return tallies

    def _needed(self) -> Iterator[PlannedTally]:
        more = self.config.blocks or self.config.family == "ranking"
        for index, model in enumerate(self.schema.models):
            specs = {spec.key: spec for call in self.calls for spec in self.specs(call, model)}
            yield from (PlannedTally(model, spec) for spec in specs.values())
            for call in self.calls if more else ():
                spec = self.specs(call, model)[0]
                if index and self.uses_mcnemar(call):
                    yield PlannedTally(model, spec, joint=True)
                if self.uses_delong(call):
                    yield PlannedTally(model, DELONG_ROWS)
                if self.config.family == "ranking" and isinstance(spec, SumsSpec):
                    yield PlannedTally(model, PerQuerySpec(spec.terms), sliced=False)

    def _for_plots(self) -> Iterator[PlannedTally]:
        config = self.config
        for model in self.schema.models:
            scored = model in dict(self.schema.scores)
            specs: list[TallySpec] = []
            if config.family == "regression":
                specs += [SampleSpec(("y_true", "y_pred"), self.options.order)]
            if config.family in ("classification", "multilabel"):
                specs += [CountsSpec()]
            if config.family == "classification":
                specs += [ConfusionSpec(optional=True), *[BinsSpec(10)] * scored]
                if scored and self.task(()) == "binary":
                    specs += [SampleSpec(("is_positive", "positive_score"))]
            if any(call.is_ranked for call in self.calls):
                for name in PLOTTED_METRICS:
                    specs += [self.specs(parse(f"{name}@{k}"), model)[0] for k in PLOTTED_CUTS]
            yield from (PlannedTally(model, spec, sliced=False, optional=True) for spec in specs)

    @lazy
    def reads_in_place(self) -> bool:
        """Whether its tallies read the rows where they lie."""
        simple = all(
            isinstance(planned.spec, CountsSpec | MomentsSpec) for planned in self.tallies.values()
        )
        return simple and not (self.config.blocks or self.schema.by or self.schema.scores)

    @lazy
    def plain(self) -> bool:
        """Whether it is one model's built-in formulas on small tallies, with no intervals."""
        return (
            len(self.schema.models) == 1
            and not (self.config.blocks or self.schema.by)
            and all(isinstance(planned.spec, DenseSpec) for planned in self.tallies.values())
            and all(call.metric.built_in for call in self.calls)
        )

    @lazy
    def needs_only_auc(self) -> bool:
        """Whether all that is asked of the sorted scores is how many pairs are in order."""
        curves = {call.metric.name for call in self.calls if call.metric.tally is Curve}
        return bool(curves) and curves <= {"roc_auc", "gini"} and not self.config.blocks

    @lazy
    def lenient_config(self) -> TaskConfig:
        return replace(self.config, any_scale=True)

    @lazy
    def binary_need(self) -> tuple[str, str] | None:
        """What allows only two labels, and what to do about a third."""
        if self.config.family != "classification":
            return None
        if call := next((call for call in self.options.calls if call.is_binary), None):
            return call.spelling, averaged_instead(call)
        if self.config.one_score:
            return "One score column", f"Give {option('y_score')} a column for each label."
        return (option("task", "binary"), "") if self.options.task == "binary" else None

    def _all_labels(self, met: tuple[Label, ...]) -> list[Label]:
        return list(dict.fromkeys((*self.config.columns, *met, *self.config.labels)))

    @property
    def positive_is_named(self) -> bool:
        return self.options.pos_label is not None or self.config.positive not in (None, 1)

    def has_positive(self, met: tuple[Label, ...]) -> bool:
        labels, positive = self._all_labels(met), self.config.positive
        if self.positive_is_named or (
            self.config.one_score and self.schema.scores[0][1].names == ("1",)
        ):
            return len({*labels, positive}) <= 2
        return positive is not None and has_usual_positive(labels)

    def task(self, met: tuple[Label, ...]) -> str:
        """The task, given the labels met so far."""
        if self.config.family != "classification":
            return self.config.family
        binary = self.options.task != "multiclass" and self.has_positive(met)
        return "binary" if binary or self.config.one_score else "multiclass"

    @lazy
    def _could_be_amounts(self) -> bool:
        return infer_config(replace(self.options, attempt=None), self.schema).family == "regression"

    def check_labels(self, met: tuple[Label, ...]) -> None:
        if self.config.family != "classification":
            return
        labels, options = self._all_labels(met), self.options
        if len(met) > MOST_LABELS:
            raise too_many_labels(option("y_true"))
        if (
            options.attempt == "two labels"
            and self._could_be_amounts
            and not has_usual_positive(labels)
        ):
            raise NotLabels("These floats are not only 0 and 1.")
        if len(met) > _MOST_ASSUMED_LABELS and not (
            options.calls
            or options.task
            or options.labels
            or self.config.columns
            or self.config.one_score
        ):
            raise InputError(
                f"The truth and the predictions hold more than {_MOST_ASSUMED_LABELS:,} different "
                f"values. If they are amounts, pass {option('task', 'regression')}; if they are "
                f"labels, {option('task', 'multiclass')}."
            )
        if not self.binary_need:
            return
        what, advice = self.binary_need
        if len(labels) > 2:
            found = f"there are {len(labels):,}: {listed(labels)}"
            raise InputError(f"{what} is for two labels, but {found}. {advice}".strip())
        wanted = self.config.one_score or any(call.is_binary for call in options.calls)
        if wanted and labels and not self.has_positive(met):
            self.refuse_positive(labels)

    def refuse_positive(self, labels: list[Label] | tuple[Label, ...]) -> None:
        if self.options.pos_label is not None:
            raise InputError(
                f"The positive label {quoted(self.config.positive)} is not among the labels: "
                f"{listed(labels)}."
            )
        raise InputError(
            f"Which label is the positive one? The labels are {listed(labels)}. "
            f"Name it, as in {option('pos_label', labels[-1])}."
        )

    def difference(self, other: Plan) -> str | None:
        """Why another plan's tallies would not merge with this one's, in words."""
        if other is self:
            return None
        if found := option_difference(self.options, other.options):
            return found
        if self.config.family != other.config.family:
            return f"the task: {other.config.family} against {self.config.family}"
        found = self.schema.difference(other.schema, ragged_truth=self.config.family == "topk")
        return found or (
            None if self.config == other.config else "the labels: strings against numbers"
        )


def option_difference(mine: Options, theirs: Options) -> str | None:
    left, right = mine.meaning(), theirs.meaning()
    for name in left:
        if left[name] != right[name] and name == "metrics":
            shown = [
                ", ".join(call.spelling for call in each.calls) or "the defaults"
                for each in (theirs, mine)
            ]
            return f"the metrics: {shown[0]} against {shown[1]}"
        if left[name] != right[name]:
            return f"{option(name)}: {right[name]} against {left[name]}"
    return None
