"""Slowing the door down after repeated failures."""

import math
from collections import deque

from edge_runtime.reasons import Reason

_FAILURES = 5
_WITHIN_SECONDS = 30.0
_SLOWED_FOR_SECONDS = 30.0
_WAIT_SECONDS = 3.0
# Passers-by and people who may not enter just now are not attempts.
_ATTEMPTS = {Reason.UNKNOWN, Reason.WEAK_MATCH, Reason.SPOOF, Reason.FROZEN}


class Throttle:
    """While it is on, a face must stay some seconds to be let in. Nobody is locked out."""

    def __init__(self) -> None:
        self._failures: deque[float] = deque(maxlen=_FAILURES)
        self._until = -math.inf

    def holds(self, arrived_at: float, seconds: float) -> bool:
        return seconds < self._until and seconds - arrived_at < _WAIT_SECONDS

    def record(self, reason: Reason, granted: bool, seconds: float) -> bool:
        """Note how a visit ended. True when that starts a spell of slowed decisions."""
        if granted:
            self._failures.clear()
        elif reason in _ATTEMPTS:
            self._failures.append(seconds)
            was_slowed = seconds < self._until
            full = len(self._failures) == _FAILURES
            if was_slowed or (full and seconds - self._failures[0] <= _WITHIN_SECONDS):
                self._until = seconds + _SLOWED_FOR_SECONDS
                return not was_slowed
        return False
