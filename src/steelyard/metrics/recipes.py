"""What a declaration's `tally` means: which spec to keep, and what its function does."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations
from typing import TYPE_CHECKING, Any

import numpy as np

from steelyard._typing import Array
from steelyard.errors import InputError
from steelyard.inputs.rows.base import Rows
from steelyard.inputs.rows.classes import MultilabelRows
from steelyard.inputs.task_config import TaskConfig
from steelyard.metrics.arithmetic import ratio
from steelyard.metrics.stored_ids import stored_id
from steelyard.metrics.subsets import over_subsets
from steelyard.tallies.base import AnySpec
from steelyard.tallies.counts import ClassCounts, ConfusionSpec, Counts, CountsSpec, PrevalenceSpec
from steelyard.tallies.moments import Covariance, Moments, MomentsSpec
from steelyard.tallies.rows import JointRows, RowsSpec
from steelyard.tallies.sorted.curves import Curve
from steelyard.tallies.sorted.specs import ScoresSpec, Streams, ValuesSpec
from steelyard.tallies.sums import Bins, BinsSpec, LargestSpec, RowFunction, Sums, SumsSpec
from steelyard.tasks import TITLES

if TYPE_CHECKING:
    from steelyard.metrics.parse import MetricCall

LABELLED = ("binary", "multiclass", "multilabel")
RANKED = ("topk", "ranking")
TASKS = tuple(TITLES)
_BY_LABEL = ("macro", "weighted", "micro", "none")
_BY_OUTPUT = ("macro", "none")
_COUNTS = CountsSpec()
_MOST_NEW_PARAMETERS = 4
"""How many a metric may gain before an older state file no longer loads."""


@dataclass(frozen=True)
class Setting:
    """What a spec may depend on, besides its call."""

    config: TaskConfig
    predicts: bool
    scores: bool


@dataclass(frozen=True)
class Recipe:
    spec: Callable[[MetricCall, Setting], AnySpec]
    tasks: tuple[str, ...] = TASKS
    averages: tuple[str, ...] = ()
    per_label: bool = False
    """Whether it is about one positive label, unless an average is named."""
    thresholded: bool = False
    """Whether it reads hard predictions, which a threshold can make from scores."""
    scores: bool = False
    """Whether the metric requires scores."""
    finish: Callable[[MetricCall, Any], Array] | None = None
    """A function from the view to the value, where the declared function is not that formula."""
    memory: str = "constant"
    for_trivial: bool = False
    """Whether only the trivial predictor's value depends on this tally, and not the model's."""
    on_counts: bool = False
    """Whether the formula reads one label's `Counts`, though the tally is not that class."""
    by_unit: bool = False
    """Whether the formula is always worked out for each unit, as `average=unit` asks."""

    @property
    def dense(self) -> bool:
        """Whether its tally has a fixed size, so that each unit can have its own."""
        return self.memory == "constant"

    def __reduce__(self) -> str:
        """Pickle as the name that it has in this module: a custom metric travels with its own."""
        return next(name for name, value in globals().items() if value is self)


@contextmanager
def naming_metric_in_errors(call: MetricCall) -> Iterator[None]:
    """Name the metric in whatever a user's own function raises."""
    try:
        yield
    except Exception as error:
        if call.metric.built_in or getattr(error, "blamed", False):
            raise
        cause = error if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
        blamed = InputError(f"The metric {call.spelling} failed. {cause}")
        blamed.blamed = True  # type: ignore[attr-defined]
        raise blamed from error


def _own_terms(call: MetricCall, count: int, rows: Rows) -> Any:
    recipe = call.metric.recipe
    with naming_metric_in_errors(call):
        if isinstance(recipe, SumsOf):
            names = inspect.signature(recipe.terms).parameters
            terms = recipe.terms(
                rows, **{key: value for key, value in call.arguments if key in names}
            )
        else:
            terms = call.metric.function(rows, **call.keywords)
        if call.metric.built_in:
            return terms
        terms = terms if isinstance(terms, tuple) else (terms,)
        if len(terms) != count:
            wanted = {1: "one array", 2: "two arrays"}.get(count, f"{count} arrays")
            raise InputError(f"It must return {wanted}.")
        terms = tuple(np.asarray(term, np.float64) for term in terms)
        for term in terms:
            if term.shape not in ((rows.size,), (rows.size, len(rows.config.columns) or 1)):
                raise InputError(
                    f"It must return one value for each row, not the shape {term.shape}."
                )
            if (wrong := ~np.isfinite(term).reshape(rows.size, -1).all(axis=1)).any():
                rows.truth_column.refuse(
                    np.asarray(wrong), "and the metric's value there is NaN or infinite."
                )
        return terms


def _titled(name: str, arguments: dict[str, Any]) -> str:
    inside = ", ".join(f"{key}={value}" for key, value in arguments.items() if value is not None)
    return f"{name}({inside})" if inside else name


def _former_titles(name: str, arguments: dict[str, object], call: MetricCall) -> Iterator[str]:
    """The titles that state files hold from before some of these parameters were added."""
    defaults = call.metric.parameters
    unset = [key for key, value in arguments.items() if value is defaults.get(key, ...)]
    for count in range(1, _MOST_NEW_PARAMETERS + 1):
        for added in combinations(unset, count):
            yield _titled(name, {key: arguments[key] for key in arguments if key not in added})


def _row_function(
    name: str,
    arguments: dict[str, object],
    call: MetricCall,
    function: Callable[..., object],
    count: int,
) -> RowFunction:
    former = partial(_former_titles, name, arguments, call)
    return RowFunction(_titled(name, arguments), function, count, former)


def _own(call: MetricCall, count: int = 1) -> RowFunction:
    # Tallies are shared by title, and a user's metric may be named like a built-in row function.
    name = "custom " * (not call.metric.built_in) + call.metric.name
    return _row_function(name, call.keywords, call, partial(_own_terms, call, count), count)


def named_terms(function: Callable[..., object], call: MetricCall, count: int = 1) -> RowFunction:
    """A row function beside the formula. It takes those of the call's arguments that it names."""
    code = function.__code__
    names = code.co_varnames[code.co_argcount : code.co_argcount + code.co_kwonlyargcount]
    arguments = {name: value for name, value in call.arguments if name in names}
    bound = partial(function, **arguments)
    return _row_function(stored_id(function), arguments, call, bound, count)


def _row_counts(call: MetricCall, rows: MultilabelRows) -> tuple[Array, Array]:
    """The formula on each row's own counts, and where it is 0/0, for the average over samples."""
    truth, predicted = rows.truth.view(bool), rows.predicted(call.threshold).view(bool)
    kinds = (truth & predicted, ~truth & predicted, truth & ~predicted, ~truth & ~predicted)
    with naming_metric_in_errors(call):
        counts = Counts(*(kind.sum(axis=1, dtype=np.float64) for kind in kinds))
        values = call.metric.function(counts, **call.keywords)
    return np.where(np.isnan(values), 0.0, values), np.isnan(values)


def _counts(call: MetricCall, setting: Setting) -> AnySpec:
    if call.average == "samples":
        name, arguments = (
            call.metric.name + "_samples",
            call.keywords | {"threshold": call.threshold},
        )
        return SumsSpec(_row_function(name, arguments, call, partial(_row_counts, call), 2))
    return _COUNTS if call.threshold is None else CountsSpec(call.threshold)


def _agreement(call: MetricCall, setting: Setting) -> AnySpec:
    # Rows with a label outside `labels` are left out, and only the matrix can tell which they are.
    labels, columns = set(setting.config.labels), set(setting.config.columns)
    may_lack = labels and not (columns and columns <= labels)
    if call.keywords["weights"] == "none" and (call.average or not may_lack):
        return CountsSpec(call.threshold)
    if call.average:
        raise InputError(f"{call.spelling}: weights are for all labels at once, not an average.")
    return ConfusionSpec(call.threshold, blocks=True)


def _curve(call: MetricCall, setting: Setting) -> AnySpec:
    streams: dict[str | None, Streams] = {None: "binary", "micro": "pooled", "ovo": "pairs"}
    return ScoresSpec(streams.get(call.average, "each"), approximate=setting.config.approximate)


def _confusion(call: MetricCall, setting: Setting) -> AnySpec:
    kind = CountsSpec if setting.config.family.multilabel else ConfusionSpec
    return kind(call.threshold)


def _all_rows(call: MetricCall, setting: Setting) -> AnySpec:
    if setting.config.family.scores_are_values:
        return RowsSpec(("values",), call.metric.columns)
    reads = ("y_true", *["y_pred"] * setting.predicts, *["y_score"] * setting.scores)
    return RowsSpec(reads, call.metric.columns)


_SORTED = "grows with the rows, and spills to disk"
_KEPT = "keeps every row in memory"

Mean = Recipe(
    lambda call, _: SumsSpec(_own(call)), averages=_BY_OUTPUT, finish=lambda _, sums: sums.mean
)
"""The weighted mean of a function of each row."""
Sum = replace(Mean, finish=lambda _, sums: sums.total)
"""The weighted sum of a function of each row."""
Ratio = replace(
    Mean, spec=lambda call, _: SumsSpec(_own(call, 2)), finish=lambda _, sums: ratio(*sums.totals)
)
"""The function returns two values for each row. This is the ratio of their weighted sums."""
AllRows = Recipe(
    _all_rows,
    (*LABELLED, "regression", "values", "text", "clustering"),
    finish=over_subsets,
    memory=_KEPT,
)
"""The function gets all the rows of a slice at once, and returns a number."""


class SumsOf(Recipe):
    """A formula over the weighted sums of several values of each row.

        def overlap(rows):
            return np.minimum(rows.y_true, rows.y_pred), rows.y_true, rows.y_pred

        @metric(tally=SumsOf(overlap), best="highest")
        def similarity(shared, actual, predicted):
            return 2 * shared / (actual + predicted)

    The formula takes one sum for each array that the function of the rows returns.
    """

    __module__ = "steelyard"  # Pickles name it by this.
    terms: Callable[..., object]

    def __init__(self, terms: Callable[..., object]) -> None:
        super().__init__(_several_sums, averages=_BY_OUTPUT, finish=_on_several_sums)
        object.__setattr__(self, "terms", terms)

    def __reduce__(self) -> tuple[object, ...]:  # type: ignore[override]
        return SumsOf, (self.terms,)


def _several_sums(call: MetricCall, setting: Setting) -> AnySpec:
    return SumsSpec(_own(call, call.metric.function.__code__.co_argcount))


def _on_several_sums(call: MetricCall, sums: Sums) -> Array:
    return call.metric.function(*(total.copy() for total in sums.totals), **call.keywords)


Largest = replace(Mean, spec=lambda call, _: LargestSpec(_own(call)), finish=lambda _, view: view)
ScoreMean = replace(Mean, scores=True)
QueryMean = replace(Mean, tasks=RANKED, averages=(), scores=True)
QueryRatio = replace(Ratio, tasks=RANKED, averages=(), scores=True)
Confusion = Recipe(_confusion, LABELLED, thresholded=True)
Agreement = Recipe(_agreement, LABELLED, _BY_LABEL, thresholded=True)
CostCurve = Recipe(lambda call, _: ScoresSpec(cost=_own(call)), ("binary",), scores=True)
CurvePoints = Recipe(
    _curve, LABELLED, ("micro", "none"), per_label=True, scores=True, memory=_SORTED
)
"""The recipe for the points of a curve. Several curves have no mean."""
Prevalence = Recipe(lambda *_: PrevalenceSpec())
TrivialPrevalence = replace(Prevalence, for_trivial=True)
LogOdds = Recipe(lambda *_: ScoresSpec("log odds"), ("binary",), scores=True, memory=_SORTED)
Probabilities = replace(LogOdds, spec=lambda *_: ScoresSpec("probability"))


def sums_of(function: Callable[..., object], *, scores: bool = False, count: int = 1) -> Recipe:
    """The recipe for a formula on the sums of a row function."""
    return Recipe(
        lambda call, _: SumsSpec(named_terms(function, call, count)),
        TASKS,
        _BY_OUTPUT,
        scores=scores,
    )


def quantiles_of(function: Callable[..., object], *, exact: bool = False) -> Recipe:
    """The recipe for a formula on the distribution of a row function."""

    def spec(call: MetricCall, setting: Setting) -> AnySpec:
        approximate = setting.config.approximate and not exact
        return ValuesSpec(named_terms(function, call), approximate=approximate)

    return Recipe(spec, ("regression",), _BY_OUTPUT, memory=_SORTED)


_OF_VIEWS: dict[type, Recipe] = {
    Counts: Recipe(_counts, LABELLED, (*_BY_LABEL, "samples"), per_label=True, thresholded=True),
    ClassCounts: Recipe(_counts, LABELLED, _BY_LABEL, thresholded=True),
    Curve: Recipe(
        _curve, LABELLED, (*_BY_LABEL, "ovo"), per_label=True, scores=True, memory=_SORTED
    ),
    Bins: Recipe(lambda call, _: BinsSpec(call.keywords["bins"]), LABELLED[:2], scores=True),
    Moments: Recipe(lambda *_: MomentsSpec(), ("regression",), (*_BY_OUTPUT, "weighted")),
    Covariance: Recipe(lambda *_: MomentsSpec(of_error=False), ("regression",), _BY_OUTPUT),
    JointRows: Recipe(_all_rows, ("regression",), _BY_OUTPUT, memory=_KEPT),
}


Tally = Recipe | type | tuple[Recipe | type, ...]
"""What a declaration gives as `tally`: a recipe, the class of a view, or several of those."""


def recipes_of(tally: Tally) -> tuple[Recipe, ...]:
    """A formula may read several tallies. The first decides its tasks and averages."""
    if isinstance(tally, tuple):
        return tuple(recipes_of(each)[0] for each in tally)
    if isinstance(tally, Recipe):
        return (tally,)
    if isinstance(tally, type) and tally in _OF_VIEWS:
        return (_OF_VIEWS[tally],)
    raise InputError("A metric's tally is steelyard.Counts, Mean, Sum, Ratio or AllRows.")
