"""How long somebody must wait after wrong PINs."""

import math
from collections import Counter
from collections.abc import Callable, Mapping

# After this many wrong PINs in a row a person must wait, and twice as long after each further one.
_FREE_GUESSES = 3
_FIRST_WAIT_SECONDS = 30.0
_LONGEST_WAIT_SECONDS = 3600.0


class Guesses:
    """Counts each person's wrong PINs in a row, and tells `keep` of every change.

    The waits for `earlier` ones start again at `seconds`, so a power cut gains nothing.
    """

    def __init__(
        self,
        earlier: Mapping[str, int] = {},
        seconds: float = 0,
        keep: Callable[[Counter[str]], None] = lambda counts: None,
    ) -> None:
        self._counts = Counter(earlier)
        self._last_at = dict.fromkeys(earlier, seconds)
        self._keep = keep

    def blocked(self, person: str, seconds: float) -> bool:
        further = self._counts[person] - _FREE_GUESSES
        wait = min(_FIRST_WAIT_SECONDS * 2 ** min(further, 9), _LONGEST_WAIT_SECONDS)
        return further >= 0 and seconds - self._last_at.get(person, -math.inf) < wait

    def wrong(self, person: str, seconds: float) -> None:
        self._counts[person] += 1
        self._last_at[person] = seconds
        self._keep(self._counts)

    def right(self, person: str) -> None:
        if self._counts.pop(person, 0):
            self._keep(self._counts)
