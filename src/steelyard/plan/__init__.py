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
from steelyard.inputs.schema import Layout
from steelyard.inputs.task_config import Form
from steelyard.metrics.defaults import default_names
from steelyard.metrics.parse import Call, parse
from steelyard.metrics.recipes import Setting
from steelyard.plan.inference import averaged_instead, check_call, settle
from steelyard.plan.options import Options
from steelyard.tallies.base import Dense, Spec
from steelyard.tallies.counts import ConfusionSpec, CountsSpec
from steelyard.tallies.moments import MomentsSpec
from steelyard.tallies.rows import PerQuerySpec, RowsSpec, SampleSpec
from steelyard.tallies.sorted.curves import Curve
from steelyard.tallies.sums import BinsSpec, SumsSpec

PICTURED_CUTS = (1, 2, 3, 5, 10, 20, 50, 100)
PICTURED_METRICS = ("precision", "recall", "ndcg")
DELONG_ROWS = RowsSpec(("positive_score", "is_positive"))
_MOST_ASSUMED_LABELS = 1000
Key = tuple[str, str]
"""A model, and a tally's name."""


@dataclass(frozen=True)
class Slot:
    """One model's tally."""

    model: str
    spec: Spec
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
    layout: Layout

    def __post_init__(self) -> None:
        for call in self.options.calls:
            check_call(call, self.form, self.layout, self.options.task)
        self.check_labels(())
        self.slots  # noqa: B018

    def __reduce__(self) -> tuple[Any, ...]:
        return Plan, (self.options, self.layout)

    @lazy
    def form(self) -> Form:
        return settle(self.options, self.layout)

    @lazy
    def calls(self) -> tuple[Call, ...]:
        """Those that were named, or the defaults of every task that this may turn out to be."""
        if self.options.calls:
            return self.options.calls
        tasks: tuple[str, ...] = (self.form.family,)
        if self.form.family == "classification":
            settled = self.form.one_score or self.form.columns
            tasks = (self.task(()),) if settled else ("binary", "multiclass")
        calls = tuple(
            map(parse, dict.fromkeys(name for task in tasks for name in self.defaults(task)))
        )
        for call in calls if len(tasks) == 1 else ():
            check_call(call, self.form, self.layout, None)
        return calls

    def defaults(self, task: str) -> tuple[str, ...]:
        return default_names(task, scores=len(self.layout.scores) == len(self.layout.models))

    def specs(self, call: Call, model: str) -> list[Spec]:
        known = self._specs.get((call.spelling, model))
        if known is None or known[0] is not call:
            specs = [recipe.spec(call, self._settings[model]) for recipe in call.metric.recipes]
            known = self._specs[call.spelling, model] = call, specs
        return known[1]

    @lazy
    def _specs(self) -> dict[tuple[str, str], tuple[Call, list[Spec]]]:
        return {}

    @lazy
    def _settings(self) -> dict[str, Setting]:
        form, predicted, scored = self.form, dict(self.layout.predictions), dict(self.layout.scores)
        cut = (
            form.family in ("classification", "multilabel")
            and not form.any_scale
            and (bool(form.columns) or form.threshold is not None or form.logits)
        )
        return {
            model: Setting(form, model in predicted or cut, model in scored)
            for model in self.layout.models
        }

    def uses_delong(self, call: Call) -> bool:
        return (
            self.options.method == "delong"
            and call.identity[:2] == ("roc_auc", None)
            and self.form.blocks
            and not self.layout.unit
        )

    def counts_trials(self, call: Call) -> bool:
        """Whether it is a share of independent rows, if those turn out to be unweighted."""
        plain = self.form.blocks and not self.layout.unit and self.options.method != "jackknife"
        return plain and call.metric.trials is not None and call.average in (None, "none")

    def uses_mcnemar(self, call: Call) -> bool:
        return self.counts_trials(call) and call.metric.paired and call.average is None

    @lazy
    def slots(self) -> dict[Key, Slot]:
        slots: dict[Key, Slot] = {}
        for slot in (*self._needed(), *(self._pictured() if self.options.plots else ())):
            slots.setdefault(slot.key, slot)
        return slots

    def _needed(self) -> Iterator[Slot]:
        more = self.form.blocks or self.form.family == "ranking"
        for index, model in enumerate(self.layout.models):
            specs = {spec.key: spec for call in self.calls for spec in self.specs(call, model)}
            yield from (Slot(model, spec) for spec in specs.values())
            for call in self.calls if more else ():
                spec = self.specs(call, model)[0]
                if index and self.uses_mcnemar(call):
                    yield Slot(model, spec, joint=True)
                if self.uses_delong(call):
                    yield Slot(model, DELONG_ROWS)
                if self.form.family == "ranking" and isinstance(spec, SumsSpec):
                    yield Slot(model, PerQuerySpec(spec.terms), sliced=False)

    def _pictured(self) -> Iterator[Slot]:
        form = self.form
        for model in self.layout.models:
            scored = model in dict(self.layout.scores)
            specs: list[Spec] = []
            if form.family == "regression":
                specs += [SampleSpec(("y_true", "y_pred"), self.options.order)]
            if form.family in ("classification", "multilabel"):
                specs += [CountsSpec()]
            if form.family == "classification":
                specs += [ConfusionSpec(optional=True), *[BinsSpec(10)] * scored]
                if scored and self.task(()) == "binary":
                    specs += [SampleSpec(("is_positive", "positive_score"))]
            if any(call.is_ranked for call in self.calls):
                for name in PICTURED_METRICS:
                    specs += [self.specs(parse(f"{name}@{k}"), model)[0] for k in PICTURED_CUTS]
            yield from (Slot(model, spec, sliced=False, optional=True) for spec in specs)

    @lazy
    def light(self) -> bool:
        """Whether its tallies read the rows where they lie."""
        simple = all(
            isinstance(slot.spec, CountsSpec | MomentsSpec) for slot in self.slots.values()
        )
        return simple and not (self.form.blocks or self.layout.by or self.layout.scores)

    @lazy
    def plain(self) -> bool:
        """Whether it is one model's built-in formulas on small tallies, with no intervals."""
        return (
            len(self.layout.models) == 1
            and not (self.form.blocks or self.layout.by)
            and all(isinstance(slot.spec, Dense) for slot in self.slots.values())
            and all(call.metric.built_in for call in self.calls)
        )

    @lazy
    def pairs_alone(self) -> bool:
        """Whether all that is asked of the sorted scores is how many pairs are in order."""
        curves = {call.metric.name for call in self.calls if call.metric.tally is Curve}
        return bool(curves) and curves <= {"roc_auc", "gini"} and not self.form.blocks

    @lazy
    def lenient_form(self) -> Form:
        return replace(self.form, any_scale=True)

    @lazy
    def binary_need(self) -> tuple[str, str] | None:
        """What allows only two labels, and what to do about a third."""
        if self.form.family != "classification":
            return None
        if call := next((call for call in self.options.calls if call.is_binary), None):
            return call.spelling, averaged_instead(call)
        if self.form.one_score:
            return "One score column", f"Give {option('y_score')} a column for each label."
        return (option("task", "binary"), "") if self.options.task == "binary" else None

    def _all_labels(self, met: tuple[Label, ...]) -> list[Label]:
        return list(dict.fromkeys((*self.form.columns, *met, *self.form.labels)))

    @property
    def positive_is_named(self) -> bool:
        return self.options.pos_label is not None or self.form.positive not in (None, 1)

    def has_positive(self, met: tuple[Label, ...]) -> bool:
        labels, positive = self._all_labels(met), self.form.positive
        if self.positive_is_named or (
            self.form.one_score and self.layout.scores[0][1].names == ("1",)
        ):
            return len({*labels, positive}) <= 2
        return positive is not None and has_usual_positive(labels)

    def task(self, met: tuple[Label, ...]) -> str:
        """The task, given the labels met so far."""
        if self.form.family != "classification":
            return self.form.family
        binary = self.options.task != "multiclass" and self.has_positive(met)
        return "binary" if binary or self.form.one_score else "multiclass"

    @lazy
    def _could_be_amounts(self) -> bool:
        return settle(replace(self.options, attempt=None), self.layout).family == "regression"

    def check_labels(self, met: tuple[Label, ...]) -> None:
        if self.form.family != "classification":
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
            or self.form.columns
            or self.form.one_score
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
        wanted = self.form.one_score or any(call.is_binary for call in options.calls)
        if wanted and labels and not self.has_positive(met):
            self.refuse_positive(labels)

    def refuse_positive(self, labels: list[Label] | tuple[Label, ...]) -> None:
        if self.options.pos_label is not None:
            raise InputError(
                f"The positive label {quoted(self.form.positive)} is not among the labels: "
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
        if self.form.family != other.form.family:
            return f"the task: {other.form.family} against {self.form.family}"
        found = self.layout.difference(other.layout, ragged_truth=self.form.family == "topk")
        return found or (None if self.form == other.form else "the labels: strings against numbers")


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
