"""Sequence tagging: each row is a sentence, with a BIO or BIOES tag for each token."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from steelyard.errors import counted
from steelyard.inputs.batch import Batch
from steelyard.inputs.cell_kinds import CellKind
from steelyard.inputs.labels import Label, sort_labels
from steelyard.inputs.raw_batch import RawBatch
from steelyard.inputs.roles import Role
from steelyard.inputs.rows.tags import PADDING, Tagged, TagRows
from steelyard.inputs.schema import Schema
from steelyard.inputs.task_config import TaskConfig
from steelyard.tallies.base import AnySpec
from steelyard.tallies.entities import EntitiesSpec
from steelyard.tasks.base import Task, require_output

if TYPE_CHECKING:
    from steelyard.estimation.state_reader import StateReader
    from steelyard.plan import Plan
    from steelyard.plan.options import Options


_SENTENCES_AT_A_TIME = 1 << 14


@dataclass(frozen=True)
class TagsConfig(TaskConfig):
    tag_names: tuple[Label, ...] = ()
    """What the whole numbers from 0 stand for."""
    padding: float | str = PADDING
    """Here `ignore` leaves out single tokens, and not whole rows."""


class Tags(Task):
    name = "tags"
    loss = "entity_f1"
    titles: ClassVar = {"tags": "tagging entities in sentences"}
    roles = frozenset({Role.TRUTH, Role.PREDICTION})
    cells: ClassVar = {Role.TRUTH: CellKind.LABEL, Role.PREDICTION: CellKind.LABEL}
    ragged = frozenset({Role.TRUTH, Role.PREDICTION})
    noun = ("sentence", "sentences")

    def configure(self, options: Options, schema: Schema) -> TaskConfig:
        require_output(self, Role.PREDICTION, schema)
        padding = PADDING if options.ignore is None else options.ignore
        config = TagsConfig.of(self, options)
        return replace(config, tag_names=options.labels, ignore=None, padding=padding)

    def default_metrics(self, plan: Plan, task: str) -> tuple[str, ...]:
        return "entity_precision", "entity_recall", "entity_f1", "entity_f1(average=none)"

    def read(self, batch: Batch, known: tuple[Label, ...]) -> None:
        assert isinstance(batch.config, TagsConfig)
        names, columns = batch.config.tag_names, batch.columns
        whole = Tagged.of(columns.truth, names)
        lengths = np.bincount(whole.row, minlength=batch.size)
        tokens = np.flatnonzero(
            np.array([tag != batch.config.padding for tag in whole.tags], bool)[whole.codes]
        )
        truth, predicted = whole.take(tokens), {}
        for model, column in columns.predictions.items():
            own = Tagged.of(column, names)
            if (uneven := np.bincount(own.row, minlength=batch.size) != lengths).any():
                wanted = counted(int(lengths[uneven.argmax()]), "tag")
                own.column.refuse(uneven, f"but the truth has {wanted} for that sentence.")
            predicted[model] = own.take(tokens)
        types = {kind for each in (truth, *predicted.values()) for kind in each.parsed[1]}
        batch.classes = sort_labels(types - {""})
        for model, own in predicted.items():
            batch.models[model] = TagRows(
                **batch.fields(model), truth=truth, predicted=own, classes=batch.classes
            )

    def piece_rows(self, columns: RawBatch, config: TaskConfig) -> int:
        return _SENTENCES_AT_A_TIME

    def classes_fit(
        self, config: TaskConfig, labels: tuple[Label, ...], classes: tuple[Label, ...]
    ) -> bool:
        return not labels and classes == sort_labels(map(str, classes))

    def plot_tallies(self, plan: Plan, model: str) -> list[AnySpec]:
        return [EntitiesSpec()]

    def assumptions(self, reader: StateReader) -> Iterator[str]:
        yield "An entity is right when its type, its first token and its last token all are."
        if any(call.keywords.get("mode") == "default" for call in reader.calls):
            yield "An I tag may start an entity, as in the CoNLL script. mode=strict forbids that."
