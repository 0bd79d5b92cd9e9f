"""Which visits are attempts to get in, and slowing the door down when too many fail."""

import math
from collections import deque
from dataclasses import dataclass

from edge_runtime.reasons import Reason
from edge_runtime.vision.face import Face

_FAILURES = 5
_WITHIN_SECONDS = 30.0
_SLOWED_FOR_SECONDS = 30.0
_WAIT_SECONDS = 3.0
# Passers-by and people who may not enter just now have not failed.
_FAILED = {
    Reason.UNKNOWN,
    Reason.WEAK_MATCH,
    Reason.SPOOF,
    Reason.FROZEN,
    Reason.DOORWAY_HIDDEN,
    Reason.UNKNOWN_CARD,
    Reason.WRONG_PIN,
}

# A face that has been motionless in one place for this long in all is a picture on the wall.
SCENERY_SECONDS = 10.0
_SAME_PLACE_OVERLAP = 0.6
_FORGET_SECONDS = 600.0
_MOST_PLACES = 16


class Throttle:
    """While it is on, a face must stay some seconds to be let in. Nobody is locked out."""

    def __init__(self) -> None:
        # When each of the latest parties failed.
        self._failures: deque[float] = deque(maxlen=_FAILURES)
        self._parties: deque[object] = deque(maxlen=_FAILURES)
        self._until = self._card_at = -math.inf

    def holds(self, arrived_at: float, seconds: float) -> bool:
        return seconds < self._until and seconds - arrived_at < _WAIT_SECONDS

    def takes_card(self, seconds: float) -> bool:
        """While it is on, card numbers can be tried no faster than faces."""
        if self.holds(self._card_at, seconds):
            return False
        self._card_at = seconds
        return True

    def record(self, reason: Reason, granted: bool, party: object, seconds: float) -> bool:
        """Note how a visit ended. True when that starts a spell of slowed decisions.

        People who came together are one `party`, and fail once between them.
        """
        if granted:
            self._failures.clear()
        elif reason in _FAILED and party not in self._parties:
            self._parties.append(party)
            self._failures.append(seconds)
            was_slowed = seconds < self._until
            full = len(self._failures) == _FAILURES
            if was_slowed or (full and seconds - self._failures[0] <= _WITHIN_SECONDS):
                self._until = seconds + _SLOWED_FOR_SECONDS
                return not was_slowed
        return False


@dataclass
class _Place:
    face: Face
    seen_at: float
    still_seconds: float = 0


class Scenery:
    """Where posters hang. Each is lost and found again whenever somebody walks past it."""

    def __init__(self) -> None:
        self._places: deque[_Place] = deque(maxlen=_MOST_PLACES)

    def note(self, face: Face, still_seconds: float, seconds: float) -> None:
        """A face has been motionless for `still_seconds` more."""
        place = self._find(face, seconds)
        if place is None:
            self._places.append(place := _Place(face, seconds))
        place.seen_at = seconds
        place.still_seconds += still_seconds

    def holds(self, face: Face, seconds: float) -> bool:
        place = self._find(face, seconds)
        return place is not None and place.still_seconds >= SCENERY_SECONDS

    def _find(self, face: Face, seconds: float) -> _Place | None:
        known = (place for place in self._places if seconds - place.seen_at < _FORGET_SECONDS)
        return next((p for p in known if p.face.overlap(face) > _SAME_PLACE_OVERLAP), None)
