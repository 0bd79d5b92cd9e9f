"""What we know of strangers in general: aggregates of LFW that ship with the product."""

import math
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from edge_runtime.arrays import Array
from export.cosine_scorer import Normalizer

SHIPPED = Path(__file__).with_name("strangers.npz")


@dataclass(frozen=True)
class Strangers:
    """Scores of one stranger's photo against one person's template."""

    normalizer: Normalizer
    # How far each channel of the embedder swings, for its integer form.
    reach: Array
    people: int
    comparisons: int
    # The standard deviation. The mean is zero.
    spread: float
    # Falling rates, and the scores that are exceeded at them.
    rates: Array
    scores: Array

    @property
    def score_per_decade(self) -> float:
        """The slope of the last two decades. A Gaussian's would flatten, so this errs high."""
        return (self._measured(self.rates[-1]) - self._measured(self.rates[-1] * 100)) / 2

    def score_at(self, rate: float) -> float:
        """The score that strangers exceed at `rate`; a straight line beyond the data."""
        beyond = max(math.log10(self.rates[-1] / rate), 0)
        return self._measured(rate) + beyond * self.score_per_decade

    def _measured(self, rate: float) -> float:
        return float(np.interp(-math.log10(rate), -np.log10(self.rates), self.scores))


@cache
def load_shipped() -> Strangers:
    with np.load(SHIPPED) as file:
        return Strangers(
            Normalizer(file["centre"], file["nuisance"]),
            file["reach"].astype(np.float32),
            int(file["people"]),
            int(file["comparisons"]),
            float(file["spread"]),
            file["rates"],
            file["scores"],
        )
