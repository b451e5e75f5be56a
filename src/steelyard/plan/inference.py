"""Settling the task and the form from the options and the layout."""

from __future__ import annotations

from steelyard.errors import InputError, listed, option, quoted
from steelyard.inputs.labels import Label, label_like, sort_labels
from steelyard.inputs.schema import ColumnType, Schema
from steelyard.inputs.task_config import Family, TaskConfig
from steelyard.metrics.parse import MetricCall
from steelyard.metrics.recipes import TASKS
from steelyard.plan.options import Options

_NAMES = {
    "binary": "binary classification",
    "multiclass": "multiclass classification",
    "multilabel": "multilabel classification",
    "regression": "regression",
    "topk": "top k from a score matrix",
    "ranking": "ranking from a long table",
}


def task_name(task: str) -> str:
    return _NAMES[task]


def possible_tasks(options: Options) -> set[str]:
    """What the declared task and the metrics leave open."""
    tasks = {options.task} if options.task else set(TASKS)
    for index, call in enumerate(options.calls):
        # More classes than two may be declared, and only two met.
        fits = call.tasks | {"binary"} if "multiclass" in call.tasks else call.tasks
        if not tasks & fits:
            rival = (
                option("task", options.task) if options.task else options.calls[index - 1].spelling
            )
            raise InputError(f"{_purpose(call)}, so it does not go with {rival}.")
        tasks &= fits
    return tasks


def _purpose(call: MetricCall) -> str:
    ranked = call.metric.name + "@k" if call.metric.name in ("precision", "recall") else ""
    also = f" ({ranked} is for ranked lists)" if ranked else ""
    return f"{call.spelling} is for {' or '.join(call.metric.tasks)}{also}"


def infer_config(options: Options, schema: Schema) -> TaskConfig:
    family = _family(options, schema)
    _check_shapes(family, schema)
    _check_options(options, family, schema)
    text = schema.truth.kind == "text"
    labels = tuple(label_like(label, text=text) for label in options.labels)
    score = schema.scores[0][1] if schema.scores else None
    columns: tuple[Label, ...] = ()
    if family == "classification":
        sort_labels((*labels, "" if text else 0))
        columns = _classes(schema, labels) if score and score.width > 1 else ()
    elif family == "topk" and score:
        columns = _classes(schema, labels)
    elif family != "ranking":
        columns, labels = _outputs(schema.truth, options.labels, family), ()
    one_score = family == "classification" and score is not None and score.width == 1
    return TaskConfig(
        family,
        columns,
        one_score,
        _positive(options, schema, one_score) if family == "classification" else None,
        labels,
        options.threshold,
        options.logits,
        any_scale=not options.calls,
        drop_missing=options.missing == "drop",
        blocks=options.confidence is not None,
        seed=options.seed,
        min_relevance=options.min_relevance,
        approximate=options.approximate,
        sure_of_ids=options.task == "topk",
        threads=options.resources.threads,
    )


def _family(options: Options, schema: Schema) -> Family:
    tasks, truth = possible_tasks(options), schema.truth
    if schema.query or tasks == {"ranking"}:
        if not schema.query:
            raise InputError(f"Ranking from a long table needs {option('query')}.")
        for call in options.calls:
            if "ranking" not in call.tasks:
                raise InputError(
                    f"{_purpose(call)}, so it does not go with {option('query')}. To break it down "
                    f"by query, use {option('by')}."
                )
        if "ranking" not in tasks:
            raise InputError(f"{option('query')} does not go with {option('task', options.task)}.")
        return "ranking"
    score = schema.scores[0][1] if schema.scores else None
    several = truth.width > 1 or truth.kind == "list"
    ranked = "topk" in tasks and (
        options.task or (options.calls and all(call.is_ranked for call in options.calls))
    )
    if several and score and "topk" in tasks and (ranked or truth.width != score.width):
        return "topk"
    if ranked and not several:
        return "topk"
    labelled: Family = "multilabel" if several or tasks == {"multilabel"} else "classification"
    if "regression" not in tasks or not tasks & {"binary", "multiclass", "multilabel"}:
        return "regression" if "regression" in tasks else labelled
    kinds = {truth.kind, *(shape.kind for _, shape in schema.predictions)}
    if score or "text" in kinds or options.labels or options.pos_label is not None:
        return labelled
    if options.attempt:
        return "regression" if options.attempt == "regression" else labelled
    return "regression" if "float" in kinds else labelled


def _check_shapes(family: Family, schema: Schema) -> None:
    true, pred, score = (option(role) for role in ("y_true", "y_pred", "y_score"))
    truth, scores = schema.truth, dict(schema.scores)
    needs = {"regression": pred, "topk": score, "ranking": score}.get(family)
    given = dict(schema.predictions) if family == "regression" else scores
    if needs and (len(given) < len(schema.models) or (schema.predictions and schema.scores)):
        raise InputError(f"For {task_name(family)}, give each model's output as {needs} alone.")
    if schema.item and family != "ranking":
        raise InputError(f"{option('item')} needs {option('query')}.")
    if family == "multilabel" and truth.kind == "list":
        raise InputError(
            f"The rows of {true} differ in length. Lists of class ids go with top-k metrics, such "
            "as precision@5, "
            f"and a score for each class in {score}."
        )
    if family == "ranking" and truth.width > 1:
        raise InputError(f"With {option('query')}, {true} is one relevance for each row.")
    same = schema.predictions + (schema.scores if family in ("multilabel", "ranking") else ())
    for _, shape in same:
        if shape.width != truth.width and "list" not in (shape.kind, truth.kind):
            hint = f" A score for each class goes in {score}." if family == "classification" else ""
            raise InputError(
                f"The shapes differ: {true} has {truth}, and the model's output has {shape}.{hint}"
            )
        if (
            shape.width > 1
            and shape.names != truth.names
            and sorted(shape.names) == sorted(truth.names)
        ):
            raise InputError(
                f"The columns come in another order: {true} has {truth}, and the model's output "
                f"has {shape}."
            )
    if len({shape.width for shape in scores.values()}) > 1:
        raise InputError("The models' scores differ in how many columns they have.")


def _check_options(options: Options, family: Family, schema: Schema) -> None:
    """An option that does nothing shows that its user expects something else of the result."""
    true, pred, score = (option(role) for role in ("y_true", "y_pred", "y_score"))
    if options.logits and not schema.scores:
        raise InputError(f"{option('logits')} is for scores. Pass them as {score}.")
    if options.threshold is not None and len(schema.predictions) == len(schema.models):
        raise InputError(
            f"{option('threshold')} cuts scores into predictions, but {pred} gives those already. "
            f"Pass the scores as {score}, and no {pred}."
        )
    if options.task in ("binary", "multiclass") and family != "classification":
        raise InputError(
            f"With {option('task', options.task)}, {true} is one label for each row, but it has "
            "several. If it is one-hot, pass the place of each row's 1."
        )
    if options.min_relevance is not None and family != "ranking":
        raise InputError(f"{option('min_relevance')} is for ranking, with {option('query')}.")


def _named_labels(score: ColumnType, *, text: bool) -> tuple[Label, ...] | None:
    """The labels that a matrix's columns are named after, if they can be."""
    labels = tuple(label_like(name, text=text) for name in score.names)
    usable = text or all(isinstance(label, int) for label in labels)
    return labels if usable and len(set(labels)) == score.width else None


def _classes(schema: Schema, labels: tuple[Label, ...]) -> tuple[Label, ...]:
    """What the score columns stand for, in the order that a batch's are put into."""
    text, found = schema.truth.kind == "text", []
    for _, score in schema.scores:
        named = _named_labels(score, text=text)
        if named and set(labels) <= set(named):
            # Ties go to the lower id. Text keeps its order, which may be that of grades.
            found.append((named if text else sort_labels(named), True))
        elif len(labels) == score.width or not (labels or text):
            found.append((labels or tuple(range(score.width)), False))
        else:
            raise InputError(
                f"{option('y_score')} has {score}. Say which label each stands for: list all "
                f"{score.width} in {option('labels')}, or name the columns after them."
            )
    classes = next((own for own, by_name in found if not by_name), found[0][0])
    if any(set(own) != set(classes) for own, _ in found):
        raise InputError("The models' score columns do not stand for the same labels.")
    return classes


def _outputs(truth: ColumnType, labels: tuple[Label, ...], family: Family) -> tuple[Label, ...]:
    if labels and len(labels) != truth.width:
        raise InputError(
            f"For {task_name(family)}, {option('labels')} names the columns of {option('y_true')}, "
            f"which has {truth}."
        )
    for label, name in zip(labels, truth.names, strict=False):
        if str(label) != name and str(label) in truth.names:
            raise InputError(
                f"{option('labels')} names the columns of {option('y_true')} in their order, which "
                f"is {listed(truth.names)}. Put the columns in the order that you want."
            )
    return labels or (truth.names if len(truth.names) == truth.width else tuple(range(truth.width)))


def _positive(options: Options, schema: Schema, one_score: bool) -> Label | None:
    """The label that will be the positive one, if the labels turn out to allow it."""
    text = schema.truth.kind == "text"
    if options.pos_label is not None:
        positive = label_like(options.pos_label, text=text)
        if isinstance(positive, str) and not text and schema.truth.kind != "unknown":
            raise InputError(
                f"{option('pos_label', positive)} is a string, but the labels are numbers."
            )
        return positive
    names = {name for _, shape in schema.scores for name in shape.names} if one_score else set()
    named = label_like(names.pop(), text=text) if len(names) == 1 else None
    if named in (0, -1):
        raise InputError(
            f"The score column is named {quoted(str(named))}, which may be a label or only its "
            f"place. Say which label high scores stand for, with {option('pos_label')}."
        )
    if text or isinstance(named, int):
        return named
    return 1


def check_call(call: MetricCall, config: TaskConfig, schema: Schema, task: str | None) -> None:
    """Refuse a metric that these columns cannot give."""
    name, recipe = call.spelling, call.metric.recipe
    needs_scores = recipe.scores or call.threshold is not None
    if needs_scores and len(schema.scores) < len(schema.models):
        unscored = [model for model in schema.models if model not in dict(schema.scores)]
        whose = f" for {listed(unscored)}" if len(schema.models) > 1 else ""
        raise InputError(
            f"{name} needs scores, not predicted labels. Pass {option('y_score')}{whose}."
        )
    if call.is_ranked and config.family != "ranking" and len(config.columns) < 2:
        raise InputError(
            f"{name} needs a score for each class in each row, or a long table with "
            f"{option('query')}."
        )
    stem = call.metric.name
    if config.family == "multilabel":
        if "multilabel" not in call.tasks and not recipe.thresholded:
            raise InputError(
                f"{_purpose(call)}, but {option('y_true')} has several labels in a row."
            )
        if call.is_binary or "multilabel" not in call.tasks or call.average == "ovo":
            raise InputError(
                f"{name} is for one label in a row, but {option('y_true')} has several. Use "
                + f"{stem}_macro, " * ("macro" in recipe.averages)
                + f"{stem}_micro or {stem}(average=none)."
            )
    elif config.family == "classification":
        if not call.tasks & {"binary", "multiclass"} or call.average == "samples":
            raise InputError(
                f"{name} is for rows with several labels each, but {option('y_true')} has one."
            )
        if call.is_binary and task == "multiclass":
            raise InputError(
                f"{name} is for two labels, but the task is multiclass. {averaged_instead(call)}"
            )
        some = 0 < len(config.labels) < len(config.columns)
        if some and call.average == "micro" and not recipe.thresholded:
            raise InputError(
                f"{name} pools every score column, so {option('labels')} must list all."
            )
        cut = call.threshold is not None or (config.threshold is not None and recipe.thresholded)
        if (
            cut
            and config.columns
            and (len(config.columns) > 2 or config.positive not in config.columns)
        ):
            raise InputError(
                f"A threshold needs two labels, and {option('pos_label')} to name one of them. "
                "Without one, a score matrix predicts its highest column."
            )


def averaged_instead(call: MetricCall) -> str:
    if not call.metric.recipe.averages or call.metric.tasks == ("binary",):
        return ""
    stem, _, rest = call.spelling.partition("(")
    if "macro" not in call.metric.recipe.averages:
        return f"Use {stem}_micro or {stem}(average=none)."
    rest = f"({rest}" if rest else ""
    return f"Use {stem}_macro{rest} or {stem}_weighted{rest}."
