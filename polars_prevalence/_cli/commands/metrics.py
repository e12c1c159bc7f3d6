"""The ``metrics`` command: list the metrics that the other commands take."""

from __future__ import annotations

import shutil
import textwrap

from polars_prevalence._cli.command import command
from polars_prevalence._metrics.declaration import SYNONYMS, Metric
from polars_prevalence._metrics.registry import METRICS
from polars_prevalence._metrics.state import Needs

_HEADINGS = {
    Needs.NOTHING: "Of any test:",
    Needs.PREVALENCE: "At a prevalence (given, or the counts' own):",
    Needs.PREVALENCE | Needs.COUNTS: "Of a study's counts:",
}
# These can be asked for as metrics are, but are not in the registry.
_OTHER_REQUESTS = [
    ("expected(per=1000)", "All four expected numbers."),
    ("verdict(ppv, at_least=0.8)", "pass, fail or uncertain, by any metric's limits; or at_most."),
    ("all", "Every metric that needs no parameter."),
]
_NAME_WIDTH = 31


@command
def metrics() -> None:
    """List the metrics."""
    from polars_prevalence._limits.requests import DEFAULT_PANEL

    sections: dict[str, list[tuple[str, str]]] = {}
    for name, metric in METRICS.items():
        heading = _HEADINGS[metric.needs & ~Needs.TRUE_NEGATIVES]
        usage = _usage(name, metric)
        if name in DEFAULT_PANEL:
            usage += " *"
        sections.setdefault(heading, []).append((usage, _description(name, metric)))
    sections["Also:"] = _OTHER_REQUESTS

    for heading, rows in sections.items():
        print(heading)
        for usage, description in rows:
            print(_two_columns(usage, description))
        print()
    print("* is in the default panel.")


def _usage(name: str, metric: Metric) -> str:
    """How to ask for a metric, such as ``ppv`` or ``fbeta(beta)``."""
    parameters = []
    for parameter in metric.parameters:
        if parameter.default is parameter.empty:
            parameters.append(parameter.name)
        elif parameter.default is not None:
            parameters.append(f"{parameter.name}={parameter.default}")
    return f"{name}({', '.join(parameters)})" if parameters else name


def _description(name: str, metric: Metric) -> str:
    """A metric's summary as plain text, followed by its other names."""
    description = metric.summary.replace("`", "")
    for synonym, usual_name in SYNONYMS.items():
        if usual_name == name:
            description += f" Also: {synonym}."
    return description


def _two_columns(usage: str, description: str) -> str:
    """One row of the list, with the description wrapped to the terminal's width."""
    terminal_width = shutil.get_terminal_size(fallback=(160, 0)).columns
    return textwrap.fill(
        description,
        max(terminal_width, 60),
        initial_indent=f"  {usage}".ljust(_NAME_WIDTH),
        subsequent_indent=" " * _NAME_WIDTH,
    )
