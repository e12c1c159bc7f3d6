"""The ``evaluate`` command: `evaluate`, on files of predictions."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import click

from polars_prevalence._cli import options as shared
from polars_prevalence._cli import values
from polars_prevalence._cli.command import command
from polars_prevalence._metrics.parsing import parse_number

# The `monitor` and `tally` commands have these three options too.
negative = click.option(
    "--negative",
    multiple=True,
    metavar="LABEL",
    callback=lambda context, option, labels: list(labels) or None,
    help="A negative label; it may repeat. Any other label is then indeterminate.",
)
lower_is_positive = click.option(
    "--lower-is-positive",
    is_flag=True,
    help="Lower scores are more likely positive, as with Ct values. A threshold is then a ceiling.",
)
undetected = click.option(
    "--undetected",
    multiple=True,
    metavar="WORD",
    help="A word among the scores that means that nothing was found, such as Undetermined. It "
    "ranks as least positive, and it may repeat.",
)


def _thresholds(
    context: click.Context, option: click.Parameter, texts: Sequence[str]
) -> list[float | str | None] | None:
    """The thresholds in the order given, each a number or a column, or None if there are none."""
    return [
        text if parse_number(text) is None else values.threshold(context, option, [text])
        for text in texts
    ] or None


@command
@shared.inputs
@shared.truth
@negative
@click.option(
    "--indeterminate",
    type=shared.Choices("_rows.label_rule:Indeterminate"),
    help="How a prediction counts that is neither --positive nor --negative.",
)
@click.option(
    "--predicted",
    multiple=True,
    metavar="COL",
    help="The predicted labels. Repeat it to compare models.",
)
@click.option(
    "--score",
    multiple=True,
    metavar="COL",
    help="The scores, higher for more likely positive. Repeat it to compare models.",
)
@lower_is_positive
@undetected
@shared.by("A column to group by.")
@click.option("--weight", metavar="COL", help="Each row's sampling weight.")
@click.option("--frequency", is_flag=True, help="A row stands for as many rows as its weight.")
@click.option(
    "--cluster",
    multiple=True,
    metavar="COL",
    help="The patient or user, where one can have several rows. Repeat it for an id of several "
    "columns.",
)
@click.option(
    "--strata",
    multiple=True,
    metavar="COL",
    help="The stratum that each row was sampled from. Repeat it to cross several columns.",
)
@click.option(
    "--audit",
    is_flag=True,
    help="Only some rows were checked against the truth. Which ones may depend on the "
    "predictions and the stratum.",
)
@shared.output
@shared.prevalence(
    "Where the classifier will be used, such as 0.001,1%, or a column that is constant within "
    "each group. By default, the rows' own."
)
@click.option(
    "--scenarios",
    metavar="FILE",
    help="A table with a prevalence column, to cross with groups.",
)
@click.option(
    "--threshold",
    multiple=True,
    metavar="T",
    callback=_thresholds,
    help="Call scores of at least T positive: a number, or a column with each row's threshold. "
    "Give one for all the models, or one for each.",
)
@click.option(
    "--maximize", metavar="METRIC", help="Or choose the threshold that maximises this (default f1)."
)
@click.option(
    "--minimize", metavar="METRIC", help="Or that minimises this, such as 'expected_cost(5,100)'."
)
@click.option(
    "--at-least",
    multiple=True,
    metavar="METRIC=X",
    callback=values.metric_bounds,
    help="A floor for that choice.",
)
@click.option(
    "--at-most",
    multiple=True,
    metavar="METRIC=X",
    callback=values.metric_bounds,
    help="A ceiling for that choice.",
)
@click.option(
    "--margin",
    multiple=True,
    metavar="METRIC=X",
    callback=values.metric_bounds,
    help="How much worse than the first the other models may be. It exits 3 unless all pass.",
)
@click.option(
    "--simultaneous", is_flag=True, help="Limits and p-values that hold for all groups together."
)
@shared.metrics
@shared.confidence()
@click.option(
    "--method",
    type=shared.Choices("_classifiers.evaluation:EvaluationMethod"),
    help="The method for confidence intervals. delong is for the AUC alone.",
)
@shared.backend
@shared.scheduler
@shared.writing
@shared.strict
@shared.reading
def evaluate(*, inputs: tuple[str, ...], scheduler: str | None, **options: Any) -> None:
    """Count and score rows of predictions, by group."""
    from polars_prevalence._classifiers.evaluation import Evaluation
    from polars_prevalence._classifiers.ids import one_id
    from polars_prevalence._classifiers.predictions import Predictions
    from polars_prevalence._cli.files import CommandFiles, fields_of
    from polars_prevalence._errors import OptionError, log, rows_text
    from polars_prevalence._jobs.prediction_files import evaluate_files
    from polars_prevalence._jobs.scenario_files import read_scenarios
    from polars_prevalence._rows.sampling import Sampling

    if options["scenarios"] and options["prevalence"] is not None:
        raise OptionError("give `prevalence=` or `scenarios=`, not both")
    ids = {role: one_id(options[role]) for role in ("cluster", "strata")}
    sampling = Sampling(**fields_of(Sampling, options | ids))
    predictions = Predictions(sampling=sampling, **fields_of(Predictions, options))
    evaluation = Evaluation(predictions=predictions, **fields_of(Evaluation, options))

    files = CommandFiles(options)
    prediction_files = files.find(inputs)
    if options["scenarios"]:
        scenarios = read_scenarios(files.find([options["scenarios"]]), files.reading)
        evaluation = replace(evaluation, prevalence=scenarios)
    deliver = files.table_output()
    result = evaluate_files(prediction_files, evaluation, files.reading, scheduler)
    deliver(result)
    if failures := evaluation.failures(result):
        log.warning("`margin=` is not shown to be met in %s of the result", rows_text(failures))
        raise SystemExit(3)
