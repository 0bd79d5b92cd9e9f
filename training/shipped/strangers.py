"""What we know of strangers in general: aggregates of LFW, FIW and UTKFace.

docs/method/credits.md has their makers and terms. training.research.rebuild makes the file.
"""

import math
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from edge_runtime.arrays import Array
from edge_runtime.methods.sface import Cohort
from export.cosine_scorer import Normalizer

SHIPPED = Path(__file__).with_name("strangers.npz")


@dataclass(frozen=True)
class Strangers:
    """A score here is a photo's cosine to somebody else's template, less the offsets of both."""

    normalizer: Normalizer
    # How far each channel of the embedder swings, for its integer form.
    reach: Array
    cohort: Cohort
    # How many people it all comes from, and how many stand behind each centre.
    people: int
    centre_people: Array
    # Falling rates, and the scores that the worst population exceeds at them.
    rates: Array
    scores: Array
    # The slope beyond them, from all populations together.
    score_per_decade: float

    def score_at(self, rate: float) -> float:
        """The score that strangers exceed at `rate`. The line beyond the data errs high."""
        beyond = max(math.log10(self.rates[-1] / rate), 0)
        measured = np.interp(-math.log10(rate), -np.log10(self.rates), self.scores)
        return float(measured) + beyond * self.score_per_decade


@cache
def load_shipped() -> Strangers:
    with np.load(SHIPPED) as file:
        return Strangers(
            Normalizer(file["centre"], file["nuisance"]),
            file["reach"].astype(np.float32),
            Cohort(file["cohort"].astype(np.float32), file["cohort_bias"]),
            int(file["people"]),
            file["centre_people"],
            file["rates"],
            file["scores"],
            float(file["score_per_decade"]),
        )
