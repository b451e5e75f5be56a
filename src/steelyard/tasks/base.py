"""What every task must say about itself, with the answers that suit most as defaults."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from steelyard.errors import InputError, listed, option
from steelyard.inputs.batch import Batch
from steelyard.inputs.cell_kinds import CellKind
from steelyard.inputs.facts import Fact
from steelyard.inputs.labels import Label
from steelyard.inputs.raw_batch import RawBatch
from steelyard.inputs.roles import Role
from steelyard.inputs.schema import ColumnType, ModelColumns, Schema
from steelyard.inputs.task_config import TaskConfig
from steelyard.tallies.base import AnySpec

if TYPE_CHECKING:
    from steelyard.estimation.state_reader import StateReader
    from steelyard.metrics.parse import MetricCall
    from steelyard.plan import Plan
    from steelyard.plan.options import Options

PIECE_CELLS = 1 << 20
"""How many cells of a batch are tallied at a time, so that scratch arrays stay small."""


@dataclass(frozen=True)
class Task(ABC):
    """A family of problems whose columns are read alike. A task holds no state of its own."""

    name: ClassVar[str]
    """The task's name in state files."""
    titles: ClassVar[Mapping[str, str]]
    """The values of the `task` option that it serves, each with its name in a sentence."""
    loss: ClassVar[str]
    """The metric by which `diagnose` judges slices, when none is named."""
    roles: ClassVar[frozenset[Role]]
    """The columns that it reads, besides weights, units and slices, which every task takes."""
    cells: ClassVar[Mapping[Role, CellKind]] = {}
    """How a text file's columns must be read, where that differs from the role's usual way."""
    ragged: ClassVar[frozenset[Role]] = frozenset()
    """The columns that hold lists, and so may differ in width from batch to batch."""
    noun: ClassVar[tuple[str, str]] = ("row", "rows")
    """What the `n` of a result counts."""
    multilabel: ClassVar[bool] = False
    """Whether a row may have any number of the labels, so that each label has its own negatives."""
    labels_are_classes: ClassVar[bool] = False
    """Whether each distinct value of the truth takes a place on the tallies' class axis."""
    has_outputs: ClassVar[bool] = False
    """Whether a row function gives a value for each column of the truth, and not just one."""
    scores_are_values: ClassVar[bool] = False
    """Whether the models give each row's value itself, which may or may not be only 0 or 1."""

    # Choosing the task, and checking the request.

    def is_declared(self, options: Options, roles: Collection[Role]) -> bool:
        """Whether the request alone, before any row is read, says that this is the task."""
        return options.possible_tasks <= self.titles.keys()

    def matches(self, options: Options, schema: Schema) -> bool:
        """Whether this is the task, given that no earlier one in `tasks.TASKS` matches."""
        return self.is_declared(options, schema.roles)

    @abstractmethod
    def configure(self, options: Options, schema: Schema) -> TaskConfig:
        """Decide how the columns are read, or refuse columns and options that do not fit."""

    def check_metric(self, call: MetricCall, plan: Plan) -> None:
        """Refuse a metric that these columns cannot give."""
        return

    def needs_scores(self, call: MetricCall) -> bool:
        """Whether a model that gives only predictions cannot serve this metric."""
        return call.metric.recipe.scores or call.threshold is not None

    @abstractmethod
    def default_metrics(self, plan: Plan, task: str) -> tuple[str, ...]:
        """The metrics to compute when none is named. `task` is one of `titles`."""

    def possible_titles(self, plan: Plan) -> tuple[str, ...]:
        """Which of `titles` this may turn out to be, once all the labels are known."""
        return tuple(self.titles)

    def title_for(self, plan: Plan, labels: tuple[Label, ...]) -> str:
        """Which of `titles` this is, given the labels met so far."""
        return next(iter(self.titles))

    # Reading a batch.

    def prepare(self, columns: RawBatch, config: TaskConfig, facts: Counter[Fact]) -> RawBatch:
        """Rearrange the columns, before rows with missing values are refused or dropped."""
        return columns

    @abstractmethod
    def read(self, batch: Batch, known: tuple[Label, ...]) -> None:
        """Check the batch, and set its `models`. `known` holds the labels of earlier batches."""

    def piece_rows(self, columns: RawBatch, config: TaskConfig) -> int | None:
        """How many rows to tally at a time, or None if a batch must not be split."""
        width = max(column.width for column in (columns.truth, *columns.model_columns()))
        return max(PIECE_CELLS // max(width, len(config.columns)), 1)

    def reduces_scores(self, columns: RawBatch, plan: Plan) -> bool:
        """Whether each row's scores are only reduced to a few numbers, where they lie."""
        return False

    def reads_in_place(self, columns: RawBatch, plan: Plan) -> bool:
        """Whether its tallies need no scratch arrays, so that a large batch can stay whole."""
        return False

    def check_labels(self, plan: Plan, labels: tuple[Label, ...]) -> None:
        """Refuse the labels met so far, if no later row could make them acceptable."""
        return

    def check_final_labels(
        self, plan: Plan, labels: tuple[Label, ...], classes: tuple[Label, ...]
    ) -> None:
        """Refuse, when a result is asked for, labels that a later row could still have mended."""
        return

    def classes_fit(
        self, config: TaskConfig, labels: tuple[Label, ...], classes: tuple[Label, ...]
    ) -> bool:
        """Whether a state file's labels and class axis are ones that `read` could have given."""
        return not labels and classes == config.columns

    # Tallies beyond those that the metrics ask for.

    def has_predictions(self, config: TaskConfig) -> bool:
        """Whether scores alone determine hard predictions, for a custom metric to read."""
        return False

    def detail_tallies(self, spec: AnySpec) -> list[AnySpec]:
        """What to keep, for all rows only, beside a metric's own tally."""
        return []

    def plot_tallies(self, plan: Plan, model: str) -> list[AnySpec]:
        """What the plots read."""
        return []

    # What a result says.

    def inference_hint(self, reader: StateReader) -> str:
        """What to pass instead, if the task was inferred and may be the wrong one."""
        return ""

    def assumptions(self, reader: StateReader) -> Iterable[str]:
        return ()

    def warnings(self, reader: StateReader) -> Iterable[str]:
        return ()


def require_output(task: Task, role: Role, schema: Schema) -> None:
    """Refuse models that give anything but the one kind of output that the task reads."""
    if list(schema.outputs) != [role]:
        title = next(iter(task.titles.values()))
        raise InputError(f"For {title}, give each model's output as {option(role)} alone.")


def check_same_shape(truth: ColumnType, outputs: ModelColumns, hint: str = "") -> None:
    """Refuse outputs whose columns do not pair one to one with those of the truth."""
    both = f"{option('y_true')} has {truth}, and the model's output has"
    for _, output in outputs:
        if output.width != truth.width and "list" not in (output.kind, truth.kind):
            raise InputError(f"The shapes differ: {both} {output}.{hint}")
        reordered = output.names != truth.names and sorted(output.names) == sorted(truth.names)
        if output.width > 1 and reordered:
            raise InputError(f"The columns come in another order: {both} {output}.")


def name_outputs(task: Task, truth: ColumnType, labels: tuple[Label, ...]) -> tuple[Label, ...]:
    """The names of the truth's columns: `labels` if given, or else their own, or else numbers."""
    naming = f"{option('labels')} names the columns of {option('y_true')}"
    if labels and len(labels) != truth.width:
        raise InputError(f"For {next(iter(task.titles.values()))}, {naming}, which has {truth}.")
    for label, name in zip(labels, truth.names, strict=False):
        if str(label) != name and str(label) in truth.names:
            raise InputError(
                f"{naming} in their order, which is {listed(truth.names)}. Put the columns in the "
                "order that you want."
            )
    return labels or (truth.names if len(truth.names) == truth.width else tuple(range(truth.width)))


def is_matrix(column: ColumnType) -> bool:
    """Whether each row holds several values."""
    return column.width > 1 or column.kind == "list"
