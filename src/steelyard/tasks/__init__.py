"""One file for each task: how it is recognised, how its rows are read, and what it assumes."""

from __future__ import annotations

from collections.abc import Collection
from typing import TYPE_CHECKING

from steelyard.errors import InputError, listed, option
from steelyard.inputs.roles import Role
from steelyard.inputs.schema import Schema
from steelyard.inputs.task_config import TaskConfig
from steelyard.tasks.base import Task
from steelyard.tasks.classification import Classification
from steelyard.tasks.clustering import Clustering
from steelyard.tasks.forecast import Forecast
from steelyard.tasks.multilabel import Multilabel
from steelyard.tasks.ranking import Ranking
from steelyard.tasks.regression import Regression
from steelyard.tasks.tags import Tags
from steelyard.tasks.text import Text
from steelyard.tasks.topk import TopK
from steelyard.tasks.values import Values

if TYPE_CHECKING:
    from steelyard.plan.options import Options

TASKS: tuple[Task, ...] = (
    Values(),
    Text(),
    Tags(),
    Clustering(),
    Forecast(),
    Ranking(),
    TopK(),
    Regression(),
    Multilabel(),
    Classification(),
)
"""The first that matches is chosen, so the more particular ones come first."""
TITLES = {name: title for task in reversed(TASKS) for name, title in task.titles.items()}
"""Each value of the `task` option, with its name in a sentence."""

_OF_EVERY_TASK = {Role.WEIGHT, Role.UNIT, Role.FOLD, Role.REPEAT}


def declared_task(options: Options, roles: Collection[Role]) -> Task | None:
    """The task, if the request settles it before any row is read."""
    return next((task for task in TASKS if task.is_declared(options, roles)), None)


def infer_config(options: Options, schema: Schema) -> TaskConfig:
    """Choose the task, and have it decide how the columns are read."""
    task = next((task for task in TASKS if task.matches(options, schema)), None)
    if task is None:
        raise InputError(
            f"The task cannot be told from these columns. Pass {option('task')}, as one of "
            f"{listed(sorted(options.possible_tasks))}."
        )
    _check_options(task, options, schema)
    config = task.configure(options, schema)
    for role in sorted(schema.roles - task.roles - _OF_EVERY_TASK):
        readers = " or ".join(name for each in TASKS if role in each.roles for name in each.titles)
        raise InputError(
            f"{option(role)} is for {readers}, but the task is {' or '.join(task.titles)}."
        )
    return config


def _check_options(task: Task, options: Options, schema: Schema) -> None:
    """Refuse options that would do nothing here, since their user expects something of them."""
    true, pred, score = (option(role) for role in (Role.TRUTH, Role.PREDICTION, Role.SCORE))
    if Role.ITEM in schema.shared and Role.QUERY not in schema.shared:
        raise InputError(f"{option('item')} needs {option('query')}.")
    if schema.resampling == (Role.REPEAT,) and not schema.unit:
        raise InputError(
            f"{option('repeat')} needs {option('fold')} for cross-validation or, for several "
            f"training seeds on one test set, {option('unit')} to name each test example."
        )
    if len({column.width for _, column in schema.scores}) > 1:
        raise InputError("The models' scores differ in how many columns they have.")
    if options.logits and not schema.scores:
        raise InputError(f"{option('logits', True)} is for scores. Pass them as {score}.")
    if options.threshold is not None and len(schema.predictions) == len(schema.models):
        raise InputError(
            f"{option('threshold')} turns scores into predictions, but {pred} gives those already. "
            f"Pass the scores as {score}, and no {pred}."
        )
    if options.task in Classification.titles and task.multilabel:
        raise InputError(
            f"With {option('task', options.task)}, {true} is one label for each row, but it has "
            f"several. If it is one-hot, pass {option('task', 'multiclass')}."
        )
    if options.lower_is_better and not task.scores_are_values:
        raise InputError(f"{option('lower_is_better')} is for {option('values')}.")
    if options.min_relevance is not None and Role.QUERY not in task.roles:
        raise InputError(f"{option('min_relevance')} is for ranking, with {option('query')}.")
