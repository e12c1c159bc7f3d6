"""Charts. Each function returns a plain Altair chart, to restyle as you like.

They need the ``plot`` extra. Tables of tests are read as `pp.score` reads them, so ``columns`` and
``percent`` mean the same here; ``label`` is the column, or the columns, that name the tests.
Rows of one name are told apart by the columns in which they differ. Large input is thinned
or binned first, and the chart's subtitle says so.
"""

from polars_prevalence._errors import require as _require

_require("altair", "plot")

from polars_prevalence.plot._calibration import calibration  # noqa: E402
from polars_prevalence.plot._flow import flow  # noqa: E402
from polars_prevalence.plot._forest import forest  # noqa: E402
from polars_prevalence.plot._headroom import headroom  # noqa: E402
from polars_prevalence.plot._intervals import intervals  # noqa: E402
from polars_prevalence.plot._people import people  # noqa: E402
from polars_prevalence.plot._pr_curve import pr_curve  # noqa: E402
from polars_prevalence.plot._predictive_values import predictive_values  # noqa: E402
from polars_prevalence.plot._ratios import ratios  # noqa: E402
from polars_prevalence.plot._roc_curve import roc_curve  # noqa: E402
from polars_prevalence.plot._roc_space import roc_space  # noqa: E402
from polars_prevalence.plot._sroc import sroc  # noqa: E402

__all__ = [
    "calibration",
    "flow",
    "forest",
    "headroom",
    "intervals",
    "people",
    "pr_curve",
    "predictive_values",
    "ratios",
    "roc_curve",
    "roc_space",
    "sroc",
]
