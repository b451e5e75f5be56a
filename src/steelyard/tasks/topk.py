"""Top k: each row lists its relevant ids, and a score matrix or a list of ids ranks them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from steelyard.errors import InputError, option, quoted
from steelyard.inputs.batch import Batch
from steelyard.inputs.cell_kinds import CellKind
from steelyard.inputs.facts import Fact
from steelyard.inputs.labels import Label
from steelyard.inputs.lists import list_items
from steelyard.inputs.raw_batch import RawBatch
from steelyard.inputs.roles import Role
from steelyard.inputs.rows.id_lists import IdListRows
from steelyard.inputs.rows.ranked import TopRows, class_ids
from steelyard.inputs.schema import Schema
from steelyard.inputs.task_config import TaskConfig
from steelyard.tasks import class_scores
from steelyard.tasks.base import PIECE_CELLS, Task, is_matrix, require_output

if TYPE_CHECKING:
    from steelyard.estimation.state_reader import StateReader
    from steelyard.metrics.parse import MetricCall
    from steelyard.plan import Plan
    from steelyard.plan.options import Options


class TopK(Task):
    name = "topk"
    loss = "recall@10"
    titles: ClassVar = {"topk": "top k from a score matrix or ranked lists"}
    roles = frozenset({Role.TRUTH, Role.PREDICTION, Role.SCORE})
    cells: ClassVar = {Role.TRUTH: CellKind.CLASS_IDS, Role.PREDICTION: CellKind.CLASS_IDS}
    ragged = frozenset({Role.TRUTH, Role.PREDICTION})

    def is_declared(self, options: Options, roles: Collection[Role]) -> bool:
        ranked = bool(options.calls) and all(call.is_ranked for call in options.calls)
        return options.task == "topk" or ranked

    def matches(self, options: Options, schema: Schema) -> bool:
        if "topk" not in options.possible_tasks:
            return False
        truth = schema.truth
        ids = is_matrix(truth) and any(score.width != truth.width for _, score in schema.scores)
        listed = [is_matrix(each) and each.kind != "float" for _, each in schema.predictions]
        lists = bool(listed) and all(listed) and not (is_matrix(truth) or schema.scores)
        return (
            ids
            or (lists and len(schema.predictions[0][1].names) < 2 and not options.calls)
            or self.is_declared(options, schema.roles)
        )

    def configure(self, options: Options, schema: Schema) -> TaskConfig:
        if not schema.scores:
            return TaskConfig.of(self, options)
        require_output(self, Role.SCORE, schema)
        labels = class_scores.declared_labels(options, schema)
        return replace(
            TaskConfig.of(self, options),
            columns=class_scores.score_classes(schema, labels),
            labels=labels,
            sure_of_ids=options.task == "topk",
        )

    def check_metric(self, call: MetricCall, plan: Plan) -> None:
        if plan.schema.scores:
            class_scores.check_ranked_metric(call, plan)
        elif not call.metric.built_in:
            raise InputError(
                f"{call.spelling} needs a score for each class, in {option('y_score')}."
            )

    def needs_scores(self, call: MetricCall) -> bool:
        return False

    def default_metrics(self, plan: Plan, task: str) -> tuple[str, ...]:
        at_five = ("top_k_accuracy@5", "precision@5", "recall@5", "map@5", "ndcg@5")
        return "top_k_accuracy@1", *at_five, "mrr"

    def prepare(self, columns: RawBatch, config: TaskConfig, facts: Counter[Fact]) -> RawBatch:
        return class_scores.order_score_columns(columns, config.columns)

    def read(self, batch: Batch, known: tuple[Label, ...]) -> None:
        if not batch.columns.scores:
            relevant = list_items(batch.columns.truth)
            for model in batch.columns.models:
                batch.models[model] = IdListRows(**batch.fields(model), relevant=relevant)
            return
        score = next(iter(batch.columns.scores.values()))
        ids = class_ids(batch.columns.truth, batch.config, score.names or score.parts)
        for model in batch.columns.models:
            batch.models[model] = TopRows(**batch.fields(model), y_true=ids)

    def piece_rows(self, columns: RawBatch, config: TaskConfig) -> int:
        """Ranking a row needs no copy of its scores, however many there are."""
        return PIECE_CELLS if columns.scores else PIECE_CELLS // 16

    def reads_in_place(self, columns: RawBatch, plan: Plan) -> bool:
        return (
            bool(columns.scores)
            and len(columns) <= PIECE_CELLS
            and all(
                type(each.data) is np.ndarray
                and each.kind == "float"
                and each.data.flags.c_contiguous
                for each in columns.scores.values()
            )
        )

    def classes_fit(
        self, config: TaskConfig, labels: tuple[Label, ...], classes: tuple[Label, ...]
    ) -> bool:
        return not labels and not classes

    def assumptions(self, reader: StateReader) -> Iterator[str]:
        if not reader.plan.schema.scores:
            yield "Each prediction is a list of ids, best first. A repeated id counts only once."

    def warnings(self, reader: StateReader) -> Iterator[str]:
        for model, _ in reader.plan.schema.predictions:
            if not reader.state.facts[model, Fact.JUDGED_RESULTS]:
                yield f"No id that {quoted(model)} lists is in the truth. Are they written alike?"
