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
    """Scores of one stranger's photo against one person's template, for each of two views."""

    normalizer: Normalizer
    # How far each channel of the embedder swings, for its integer form.
    reach: Array
    people: int
    comparisons: int
    spread: Array  # (2,), the standard deviation; the mean is zero
    # Falling rates, and (n_rates, 2) scores that are exceeded at them.
    rates: Array
    scores: Array

    @property
    def score_per_decade(self) -> Array:
        """The slope of the last two decades. A Gaussian's would flatten, so this errs high."""
        reference = self._measured(self.rates[-1] * 100)
        slope: Array = (self.scores[-1] - reference) / 2
        return slope

    def score_at(self, rate: float) -> Array:
        """(2,) scores that strangers exceed at `rate`; a straight line beyond the data."""
        beyond = max(math.log10(self.rates[-1] / rate), 0)
        return self._measured(rate) + beyond * self.score_per_decade

    def _measured(self, rate: float) -> Array:
        decades = -np.log10(self.rates)
        return np.array([np.interp(-math.log10(rate), decades, view) for view in self.scores.T])


@cache
def load_shipped() -> Strangers:
    with np.load(SHIPPED) as file:
        return Strangers(
            Normalizer(file["centre"], file["nuisance"]),
            file["reach"].astype(np.float32),
            int(file["people"]),
            int(file["comparisons"]),
            file["spread"],
            file["rates"],
            file["scores"],
        )
