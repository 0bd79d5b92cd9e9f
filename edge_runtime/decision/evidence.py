"""The door's sequential rule: who, if anybody, a visit's frames show.

Evidence is counted in decades: at 0 a score is at its threshold, and at 1 a stranger would reach
it ten times more rarely than that.
"""

import math
from collections import deque
from dataclasses import dataclass

import numpy as np

from edge_runtime.arrays import Array
from edge_runtime.methods.method import Reading

# The thresholds spend this share of the budget on a visit's first looks. Each later block of
# looks gets a smaller share, and all shares sum to one, so no length of stay can overspend.
FIRST_LOOKS_SHARE = 0.8
_BLOCK_LOOKS = 6
# Evidence is a mean over this many looks, so it saturates and poor looks count against it.
_WINDOW_LOOKS = 4
# The present look, and one other, must each come this close to the threshold on their own.
_SLACK = 0.4
# Someone else is a candidate too if they match plainly, or if they are this close to the best
# and either nearly match or are a known look-alike.
_LEAD = 4.0
_PLAINLY = 2.0
_NEARLY = -1.0


@dataclass(frozen=True)
class Thresholds:
    """What each person's scores are held to."""

    scores: Array  # (n_people,)
    score_per_decade: float
    # (n_people,). Look-alikes share a number.
    lookalike_groups: Array

    def decades(self, match: Array) -> Array:
        above: Array = (match - self.scores) / np.float32(self.score_per_decade)
        return above


def penalty(looks: int) -> float:
    """The decades by which the threshold has risen at a visit's `looks`-th look."""
    block = math.ceil(looks / _BLOCK_LOOKS)
    if block <= 1:
        return 0.0
    return math.log10(FIRST_LOOKS_SHARE / (1 - FIRST_LOOKS_SHARE) * block * (block - 1))


class Evidence:
    """One visit's looks, in constant memory."""

    def __init__(self, thresholds: Thresholds) -> None:
        self._thresholds = thresholds
        self._window: deque[Array] = deque(maxlen=_WINDOW_LOOKS)
        self._weights: deque[float] = deque(maxlen=_WINDOW_LOOKS)
        self._each: Array = np.zeros(0)
        self.looks = 0
        # Whom the window most resembles, even below the threshold.
        self.best: int | None = None
        # That person's evidence from the window, and anybody's best from the last look alone.
        self.fused = self.latest = -math.inf
        # Who the window points to, the best first, once it is over the threshold.
        self.candidates: tuple[int, ...] = ()
        # True when the last look by itself nearly matches the best candidate.
        self.present = False
        # True when the candidates rest on the last look and at least one other.
        self.confirmed = False

    def add(self, reading: Reading | Array) -> None:
        if not isinstance(reading, Reading):
            reading = Reading(reading, reading, reading)
        self.looks += 1
        self.candidates, self.present, self.confirmed = (), False, False
        if not reading.match.size:
            return
        self._window.append(self._thresholds.decades(reading.match))
        self._weights.append(reading.weight)
        rise = penalty(self.looks)
        each = self._each = np.average(self._window, axis=0, weights=self._weights) - rise
        best = self.best = int(each.argmax())
        self.fused = float(each[best])
        self.latest = float(self._window[-1].max()) - rise
        if not self.fused > 0:
            return
        lookalike_groups = self._thresholds.lookalike_groups
        close = (each > self.fused - _LEAD) & (
            (each > _NEARLY) | (lookalike_groups == lookalike_groups[best])
        )
        rivals = close | (each > _PLAINLY)
        self.candidates = tuple(sorted(np.flatnonzero(rivals).tolist(), key=lambda i: -each[i]))
        self.present = self.shows(best)
        self.confirmed = self.supports(best)

    def shows(self, person: int) -> bool:
        """Whether the last look by itself nearly matches `person`."""
        return bool(self._window) and self._nearly(self._window[-1], person)

    def supports(self, person: int) -> bool:
        """Whether the looks confirm `person`, whoever else they resemble."""
        near = sum(self._nearly(look, person) for look in self._window)
        return near >= 2 and self.shows(person) and bool(self._each[person] > 0)

    def _nearly(self, look: Array, person: int) -> bool:
        return bool(look[person] - penalty(self.looks) > -_SLACK)
