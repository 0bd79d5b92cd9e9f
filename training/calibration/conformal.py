"""Thresholds for the built-in methods, which have no stranger statistics but the user's own."""

import math

import numpy as np

from edge_runtime.arrays import Array
from edge_runtime.bundle.manifest import Calibration
from edge_runtime.decision.evidence import FIRST_LOOKS_SHARE
from training.calibration.result import Calibrated, rounded_up

# Below this many strangers, the slope of their tail is a guess.
_FEW = 8
_USUAL_SCORE_PER_DECADE = 0.15


def calibrate_conformal(best_scores: Array, n_people: int, false_accept: float) -> Calibrated:
    """`best_scores` holds the best match of each of n people who were not enrolled.

    One more stranger is as likely to land in any of the n + 1 gaps between them, so beats the
    k-th highest at a rate of k / (n + 1). Nothing is extrapolated.
    """
    ranked, count = np.sort(best_scores)[::-1], len(best_scores)
    supported = rounded_up(1 / (FIRST_LOOKS_SHARE * (count + 1)))
    k = min(max(math.floor(false_accept * FIRST_LOOKS_SHARE * (count + 1) + 1e-9), 1), count)
    per_decade = _USUAL_SCORE_PER_DECADE
    if count >= _FEW:
        # An exponential tail falls tenfold over ln(10) times its mean excess.
        excess = ranked[: count // 2].mean() - ranked[count // 2]
        per_decade = max(float(excess) * math.log(10), 0.01)
    basis = f"The best scores of {count} people who were not enrolled. Nothing is extrapolated."
    return Calibrated(
        Calibration(false_accept, supported, per_decade, basis),
        np.full(n_people, ranked[k - 1] if count else np.inf, np.float32),
        np.arange(n_people, dtype=np.int32),
        best_scores,
        np.zeros(0),
        ["For a stricter rate, add --strangers or use sface."] * (supported > false_accept),
    )
