"""What was assumed about the data, and what about it deserves a warning."""

from __future__ import annotations

from collections.abc import Iterator

from steelyard.errors import counted, listed, option, quoted
from steelyard.estimation.state_reader import StateReader
from steelyard.estimation.summaries import Estimates
from steelyard.inputs.labels import lookalikes, places_by_name
from steelyard.plan.inference import task_name

_OF_ALL = {
    "dropped": ("row", "Dropped {} with a missing value."),
    "padding": ("row", "Left out {} of zero weight."),
    "unjudged queries": ("query", "Left out {} with no judgements."),
}
_OF_A_MODEL = {
    "clipped": ("score", "{} lay just outside [0, 1]. That was taken as rounding, and clipped."),
    "unnormalised": (
        "row",
        "In {} the probabilities do not add up to 1. They were used as they are.",
    ),
    "nothing relevant": ("query", "Nothing is relevant for {}. Each scores 0."),
    "no results": ("query", "There are no results for {} with judgements. Each scores 0."),
}


def assumptions(reader: StateReader, estimates: list[Estimates]) -> Iterator[str]:
    plan = reader.plan
    if not plan.options.task:
        yield _task(reader)
    yield from _pairings(reader)
    if plan.config.family in ("classification", "multilabel"):
        yield from _labels(reader)
        yield from _scores(reader)
    if plan.config.family == "ranking":
        yield from _ranking(reader)
    if any((grid.low == grid.low).any() for grid in estimates):
        yield from _sampling(reader, estimates)
    if any(grid.bounds for grid in estimates):
        yield "Curves and quantiles are approximate. Their bounds always hold the exact value."


def _task(reader: StateReader) -> str:
    options, schema = reader.plan.options, reader.plan.schema
    two = reader.task == "multiclass" and len(reader.names) == 2
    sentence = f"The task is {'classification with two labels' if two else task_name(reader.task)}."
    if options.calls or schema.scores:
        return sentence
    if reader.task == "regression":
        return (
            f"{sentence} If the predictions are a classifier's scores, pass them as "
            f"{option('y_score')}."
        )
    if reader.task == "multiclass" and schema.truth.kind != "text" and not options.labels:
        return (
            f"{sentence} If these whole numbers are amounts, pass {option('task', 'regression')}."
        )
    return sentence


def _pairings(reader: StateReader) -> Iterator[str]:
    """Wherever only their order says which columns go together."""
    schema, config = reader.plan.schema, reader.plan.config
    for model, shape in (*schema.predictions, *schema.scores):
        places = tuple(map(str, config.columns))
        by_name = config.family in ("classification", "topk") and places_by_name(
            shape.names, config.columns
        )
        if len(shape.names) == len(places) > 1 and shape.names != places and not by_name:
            pairs = [
                f"{quoted(a)} with {quoted(b)}"
                for a, b in zip(config.columns, shape.names, strict=True)
            ]
            yield f"Columns are paired in order: {', '.join(pairs[:6])}{', …' * (len(pairs) > 6)}."
        both = model in dict(schema.predictions) and len(schema.models) > 1
        if both and (model, shape) in schema.scores and shape.names not in ((), (model,)):
            yield f"The scores of {quoted(model)} are {listed(shape.names)}."


def _labels(reader: StateReader) -> Iterator[str]:
    plan, config = reader.plan, reader.plan.config
    if reader.positive is not None:
        by_name = plan.positive_is_named and plan.options.pos_label is None
        yield (
            "The positive label is "
            f"{quoted(config.positive)}{', as the score column is named' * by_name}."
        )
    elif reader.task == "multiclass" and not plan.options.calls and len(reader.names) == 2:
        yield (
            "No label is the positive one, so both are averaged. Name it with "
            f"{option('pos_label')}."
        )
    if config.family == "classification" and config.columns:
        named = all(places_by_name(each.names, config.columns) for _, each in plan.schema.scores)
        how = "by name" if named else "in that order"
        yield f"The score columns stand for {listed(config.columns, 12)}, {how}."
    if not config.labels and any(
        call.keywords.get("weights", "none") != "none" for call in reader.calls
    ):
        yield (
            f"Weighted kappa takes the labels in the order {listed(reader.names, 12)}. Set it with "
            f"{option('labels')}."
        )


def _scores(reader: StateReader) -> Iterator[str]:
    config, schema = reader.plan.config, reader.plan.schema
    cut = any(call.metric.recipe.thresholded and call.threshold is None for call in reader.calls)
    if cut and len(schema.predictions) < len(schema.models):
        if config.family == "classification" and config.columns and config.threshold is None:
            yield "Each row predicts its highest score column."
        else:
            threshold = (
                (0.0 if config.logits else 0.5) if config.threshold is None else config.threshold
            )
            shown = repr(threshold).removesuffix(".0")
            yield (
                f"A row is positive when its {'logit' if config.logits else 'score'} is {shown} or "
                "more."
            )
    if reader.left_out:
        uncut = any(call.metric.recipe.thresholded for call in reader.left_out)
        cutting = f", or a threshold such as {option('threshold', 0)} to cut them" * uncut
        yield (
            f"The scores are not probabilities, so these were left out: "
            f"{', '.join(call.spelling for call in reader.left_out)}. Pass "
            f"{option('logits', True)} "
            f"if they are logits{cutting}."
        )


def _ranking(reader: StateReader) -> Iterator[str]:
    schema, least = reader.plan.schema, reader.plan.config.min_relevance
    yield (
        "An item is relevant when its grade is "
        f"{'above 0' if least is None else f'{least:g} or more'}."
    )
    if not schema.judged:
        yield (
            "With no separate judgements, relevant items that were never retrieved are unknown, "
            f"so recall, MAP and nDCG may be too high. Pass them as {option('qrels')}."
        )
    if any(reader.state.facts[model, "tied queries"] for model in schema.models):
        yield (
            "Among tied scores, "
            f"{'the greater item id comes first' if schema.item else 'relevant items come last'}."
        )


def _sampling(reader: StateReader, estimates: list[Estimates]) -> Iterator[str]:
    plan = reader.plan
    noun = "queries" if reader.task == "ranking" else "rows"
    if plan.schema.unit:
        yield (
            f"Intervals take the values of {quoted(plan.schema.unit)} as independent, not the "
            f"{noun}."
        )
    else:
        yield (
            f"Intervals take the {noun} as independent. If several come from one user or series, "
            f"name it with {option('unit')}."
        )
    if reader.weighted:
        yield (
            "Weights are sampling weights: they say what a row stands for, not how often it was "
            "seen."
        )
    method = plan.options.method
    if method not in ("auto", "jackknife") and method not in {grid.method for grid in estimates}:
        suits = "binary roc_auc" if method == "delong" else "proportions"
        yield (
            f"{option('method', method)} is for {suits} with no weights or units, so it was not "
            "used."
        )


def warnings(reader: StateReader) -> Iterator[str]:
    state, models = reader.state, reader.plan.schema.models
    for name, (noun, text) in _OF_ALL.items():
        if count := state.facts["", name]:
            yield text.format(_counted(count, noun, reader))
    for name, (noun, text) in _OF_A_MODEL.items():
        # Scores that are no probabilities at all were not rounded, whatever lies near 0 or 1.
        counts = {
            model: state.facts[model, name]
            * (name != "clipped" or not state.facts[model, "improbable"])
            for model in models
        }
        alike = len(set(counts.values())) == 1
        for model, count in list(counts.items())[: 1 if alike else None]:
            if count:
                yield ("" if alike else f"{model}: ") + text.format(_counted(count, noun, reader))
    for model in models if reader.plan.schema.judged else ():
        if not state.facts[model, "judged results"]:
            yield f"No result of {quoted(model)} is in the judgements. Are the ids written alike?"
    assumed = reader.task == "multilabel" and not reader.plan.options.task and len(reader.names) > 1
    if assumed and state.facts["", "one label"] == state.breakdowns[0].rows.sum():
        yield (
            "Every row has exactly one label, yet each column was scored apart. If "
            f"{option('y_true')} is one-hot, pass the place of each row's 1."
        )
    if groups := lookalikes(state.labels):
        yield (
            "Some labels differ only in case or spaces, and count as different: "
            f"{listed(groups[0])}."
        )
    declared = set(reader.plan.config.labels)
    if declared and (others := [label for label in state.labels if label not in declared]):
        yield (
            f"{option('labels')} lacks {listed(others)}, which averages and the confusion matrix "
            "therefore leave out."
        )


def _counted(count: int, noun: str, reader: StateReader) -> str:
    if noun == "query" and reader.task == "ranking":
        return counted(count, "query", "queries")
    return counted(count, "row" if noun == "query" else noun)
