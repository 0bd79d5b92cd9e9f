"""Why a visit ended as it did."""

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
