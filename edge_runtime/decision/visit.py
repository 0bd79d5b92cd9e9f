"""How a visit ends, and why."""

from dataclasses import dataclass
from enum import StrEnum


class Reason(StrEnum):
    """docs/decisions.md tells the installer what to change for each."""

    RECOGNIZED = "recognized"
    LOOKALIKE = "lookalike"
    UNKNOWN = "unknown"
    WEAK_MATCH = "weak_match"
    TOO_BRIEF = "too_brief"
    TOO_FAR = "too_far"
    TOO_CLOSE = "too_close"
    NOT_FACING = "not_facing"
    POOR_IMAGE = "poor_image"
    NO_COLOUR = "no_colour"
    SPOOF = "spoof"
    FROZEN = "frozen"
    STILL_PHOTO = "still_photo"
    NO_LIVENESS_MODEL = "no_liveness_model"
    UNCALIBRATED = "uncalibrated"
    SLOWED = "slowed"
    EXPIRED = "expired"
    NOT_YET_VALID = "not_yet_valid"
    NOT_PERMITTED = "not_permitted"
    OUTSIDE_HOURS = "outside_hours"
    CLOCK_UNTRUSTED = "clock_untrusted"
    REMOVED = "removed"


@dataclass(frozen=True)
class Visit:
    granted: bool
    reason: Reason
    # None unless recognized, and None when look-alikes could not be told apart.
    person: str | None
    # The best candidate whatever the threshold. For replay only: never log or publish it.
    nearest: str | None
    # The index of the frame at which it was decided.
    frame: int
    track: int
    analysed_frames: int
    # (left, top, width, height) of the face when last seen.
    box: tuple[int, int, int, int]
    # The latest (frame, evidence) pairs; evidence above zero is over the threshold.
    evidence: tuple[tuple[int, float], ...] = ()
    # True on the failure that starts a spell of slowed decisions.
    repeated_failures: bool = False

    @property
    def decision(self) -> str:
        return "granted" if self.granted else "denied"
