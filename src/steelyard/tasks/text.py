"""Generated text against references: translations, transcripts, summaries and answers."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, ClassVar

from steelyard.errors import InputError, counted, option, quoted
from steelyard.inputs.batch import Batch
from steelyard.inputs.cell_kinds import CellKind
from steelyard.inputs.facts import ALL_MODELS, Fact
from steelyard.inputs.labels import Label
from steelyard.inputs.raw_batch import RawBatch
from steelyard.inputs.roles import Role
from steelyard.inputs.rows.texts import References, TextRows, outputs_of
from steelyard.inputs.schema import Schema
from steelyard.inputs.task_config import TaskConfig
from steelyard.tallies.base import AnySpec
from steelyard.tallies.rows import SampleSpec
from steelyard.tasks.base import Task, require_output

if TYPE_CHECKING:
    from steelyard.estimation.state_reader import StateReader
    from steelyard.plan import Plan
    from steelyard.plan.options import Options


_TEXTS_AT_A_TIME = 1 << 12
_SOME = 0.05
"""The share of references in another script that makes a default tokenisation worth a warning."""
_BY_WORDS = ("wer", "token_f1", "bleu")
_ROUGE = ("rouge1", "rouge2", "rouge_l")


class Text(Task):
    name = "text"
    loss = "chrf"
    titles: ClassVar = {"text": "text against references"}
    roles = frozenset({Role.TRUTH, Role.PREDICTION})
    cells: ClassVar = {Role.TRUTH: CellKind.TEXT, Role.PREDICTION: CellKind.TEXT}
    ragged = frozenset({Role.TRUTH})

    def configure(self, options: Options, schema: Schema) -> TaskConfig:
        require_output(self, Role.PREDICTION, schema)
        if any(column.width > 1 for _, column in schema.predictions):
            raise InputError(
                f"{option('y_pred')} is one text for each row. References may be several."
            )
        return TaskConfig.of(self, options)

    def default_metrics(self, plan: Plan, task: str) -> tuple[str, ...]:
        return "exact_match", "token_f1", "wer", "bleu", "chrf", "rouge_l"

    def prepare(self, columns: RawBatch, config: TaskConfig, facts: Counter[Fact]) -> RawBatch:
        outputs = {model: outputs_of(column) for model, column in columns.predictions.items()}
        return replace(columns, outputs={Role.PREDICTION: outputs})

    def read(self, batch: Batch, known: tuple[Label, ...]) -> None:
        references = References.of(batch.columns.truth)
        scripts = zip((Fact.NOT_ASCII, Fact.UNSPACED), references.count_scripts(), strict=True)
        batch.facts.update({Fact.REFERENCES: len(references.texts), **dict(scripts)})
        for model in batch.columns.models:
            batch.models[model] = rows = TextRows(**batch.fields(model), all_references=references)
            rows.facts[Fact.EMPTY_OUTPUTS] += int((rows.y_pred == "").sum())

    def piece_rows(self, columns: RawBatch, config: TaskConfig) -> int:
        return _TEXTS_AT_A_TIME

    def plot_tallies(self, plan: Plan, model: str) -> list[AnySpec]:
        return [SampleSpec(("true_length", "predicted_length"))]

    def assumptions(self, reader: StateReader) -> Iterator[str]:
        each = (
            reader.state.facts[ALL_MODELS, Fact.REFERENCES] / reader.state.breakdowns[0].rows.sum()
        )
        references = f"{each:.0f}" if each.is_integer() else "var"
        for call in reader.calls:
            if call.metric.signature:
                settings = call.metric.signature(**call.keywords)
                yield f"The settings of {call.spelling} are nrefs:{references}|{settings}."

    def warnings(self, reader: StateReader) -> Iterator[str]:
        facts, rows = reader.state.facts, reader.state.breakdowns[0].rows.sum()
        for model in reader.plan.schema.models:
            if count := facts[model, Fact.EMPTY_OUTPUTS]:
                yield f"{quoted(model)} has {counted(count, 'empty output')}, scored as wrong."
        plain = [
            c.metric.name for c in reader.calls if c.keywords.get("tokenize") in ("default", "13a")
        ]
        problems = (
            (_ROUGE, Fact.NOT_ASCII, "have letters beyond a to z, which {} discards"),
            (
                _BY_WORDS,
                Fact.UNSPACED,
                "are in Chinese or Japanese, which {} cannot split into words",
            ),
        )
        for names, fact, problem in problems:
            affected = [name for name in plain if name in names]
            if affected and facts[ALL_MODELS, fact] >= _SOME * rows:
                yield (
                    f"{facts[ALL_MODELS, fact] / rows:.0%} of the references "
                    f"{problem.format(affected[0])}. Use {affected[0]}(tokenize=unicode)"
                    + f", and likewise for {' and '.join(affected[1:])}" * (len(affected) > 1)
                    + "."
                )
