"""The roster and the rules, as the signed manifest carries them."""

import unicodedata
from datetime import date

from msgspec import Struct

MINUTES_A_DAY = 24 * 60
EVERY_DOOR = "*"


class Person(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    name: str
    groups: tuple[str, ...] = ()
    valid_from: date | None = None
    # The last day on which the person is let in.
    valid_until: date | None = None
    # Survives renaming. Empty in bundles of format 1.
    id: str = ""


class Span(Struct, frozen=True, forbid_unknown_fields=True):
    """From `start` up to but not including `end`, in minutes on the site's wall clock."""

    # Monday is 0.
    weekdays: tuple[int, ...]
    start: int
    # Above MINUTES_A_DAY for a night, which belongs to the day on which it starts.
    end: int


class Permit(Struct, frozen=True, forbid_unknown_fields=True):
    """Lets some groups through some doors. Group and door names are `folded`."""

    groups: tuple[str, ...]
    doors: tuple[str, ...]
    # None: at any time, whatever the clock says.
    hours: tuple[Span, ...] | None = None
    on_holidays: bool = False


class Rules(Struct, frozen=True, forbid_unknown_fields=True):
    timezone: str
    permits: tuple[Permit, ...] = ()
    holidays: tuple[date, ...] = ()


# Editors curl apostrophes, and text pasted from the web brings invisible characters along.
_TYPOGRAPHY = str.maketrans("’‘ʼ", "'''", "\u200b\u200e\u200f\ufeff\u00ad")


def folded(name: str) -> str:
    """The name without regard to letter case, spacing and Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", name.translate(_TYPOGRAPHY)).casefold().split())
