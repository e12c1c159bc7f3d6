"""Write synthetic_kits.csv: one simulated study of each of 24 rapid tests that do not exist."""

from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import expit, logit

TARGET = Path(__file__).with_name("synthetic_kits.csv")
KITS = 24
MAKERS = ["Alder", "Birch", "Cedar", "Elm", "Hazel", "Larch", "Maple", "Rowan"]


def kits() -> pl.DataFrame:
    """Draw each kit's true rates, then its study and its price. Better kits tend to cost more."""
    random = np.random.default_rng(1)
    sensitivity_effect = random.normal(0, 0.5, KITS)
    specificity_effect = random.normal(0, 0.6, KITS)
    sensitivity = expit(logit(0.985) + sensitivity_effect)
    specificity = expit(logit(0.99) + specificity_effect)
    cases = random.choice([50, 100, 200, 400], KITS)
    controls = 3 * cases
    tp = random.binomial(cases, sensitivity)
    tn = random.binomial(controls, specificity)
    log_price = 0.5 * (sensitivity_effect + specificity_effect) + random.normal(0.7, 0.3, KITS)
    makers = np.repeat(MAKERS, KITS // len(MAKERS))
    return pl.DataFrame(
        {
            "kit": [f"{maker} {row % 3 + 1}" for row, maker in enumerate(makers)],
            "maker": makers,
            "price": np.exp(log_price).round(2),
            "tp": tp,
            "fn": cases - tp,
            "fp": controls - tn,
            "tn": tn,
        }
    )


if __name__ == "__main__":
    kits().write_csv(TARGET)
