"""Whether the recognizer's grant may open the door. Pure: `now` is monotonic seconds."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

# Someone who was out of sight for this long is on a new visit.
NEW_VISIT_SECONDS = 2.0
MAX_FRAME_AGE_SECONDS = 2.0
_FORGET_SECONDS = 30.0


class Objection(StrEnum):
    SAME_VISIT = "same_visit"
    STALE_FRAME = "stale_frame"
    PAUSED = "paused"
    JUST_LEFT = "just_left"


@dataclass
class _Sighting:
    first: float
    last: float
    answered: bool = False
    person: str | None = None


class Admission:
    """One visit gets one answer, even if its face is lost and found again as a new track."""

    def __init__(self) -> None:
        self._tracks: dict[int, _Sighting] = {}

    def watch(self, tracks: Iterable[int], seen_at: float) -> None:
        """Note the tracks that are in a frame."""
        for track in tracks:
            self._tracks.setdefault(track, _Sighting(seen_at, seen_at)).last = seen_at
        for track, sighting in list(self._tracks.items()):
            if seen_at - sighting.last > _FORGET_SECONDS:
                del self._tracks[track]

    def objection(
        self, track: int, person: str | None, now: float, *, paused: bool, just_left: bool
    ) -> Objection | None:
        sighting = self._tracks.get(track)
        if sighting is None or now - sighting.last > MAX_FRAME_AGE_SECONDS:
            return Objection.STALE_FRAME
        answered = any(
            earlier.answered
            and earlier.person == person
            and sighting.first - earlier.last < NEW_VISIT_SECONDS
            for earlier in self._tracks.values()
        )
        sighting.answered, sighting.person = True, person
        if answered:
            return Objection.SAME_VISIT
        if paused:
            return Objection.PAUSED
        return Objection.JUST_LEFT if just_left else None
