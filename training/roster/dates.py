"""Dates as spreadsheets and people write them. One that can be read in two ways is refused."""

import re
from contextlib import suppress
from datetime import date
from typing import Literal

from edge_runtime.bundle.roster import folded

Order = Literal["dmy", "mdy"]

_MONTHS = "january february march april may june july august september october november december"
_MIDNIGHT = re.compile(r"[ t](?:0?0:00(?::00(?:\.0+)?)?z?|12:00(?::00)? ?am)$")
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? ")
_PARTS = re.compile(r"(\w+?)(?:st|nd|rd|th)?[-/., ]+(\w+?)(?:st|nd|rd|th)?[-/., ]+(\d+)\.?", re.A)
_COMPACT = re.compile(r"(20\d\d)(\d\d)(\d\d)", re.A)
_YEARS = range(1970, 10000)


def parse_date(text: str, order: Order | None = None) -> date:
    """Raises ValueError with the cause, worded to follow the text."""
    plain = _WEEKDAY.sub("", _MIDNIGHT.sub("", folded(text).lstrip("'")))
    parts = _COMPACT.fullmatch(plain) or (len(plain) < 40 and _PARTS.fullmatch(plain))
    readings = set()
    for year, month, day in _readings(parts.groups(), order) if parts else ():
        with suppress(ValueError, OverflowError):
            reading = date(int(year) + (2000 if len(year) == 2 else 0), _month(month), int(day))
            if reading.year in _YEARS:
                readings.add(reading)
    if not readings:
        raise ValueError("is not a date")
    if len(readings) > 1:
        raise ValueError(f"could be {' or '.join(map(str, sorted(readings)))}")
    return readings.pop()


def _readings(parts: tuple[str, ...], order: Order | None) -> list[tuple[str, ...]]:
    """Each (year, month, day) that the three parts may stand for."""
    first, second, third = parts
    ymd, dmy, mdy = (first, second, third), (third, second, first), (third, first, second)
    if first.isdigit() and len(first) == 4:
        return [ymd]
    if first.isalpha() or second.isalpha():
        return [mdy if first.isalpha() else dmy]
    if order:
        return [dmy if order == "dmy" else mdy]
    return [dmy, mdy, ymd] if len(third) == 2 else [dmy, mdy]


def _month(word: str) -> int:
    for number, name in enumerate(_MONTHS.split(), 1):
        if len(word) >= 3 and name.startswith(word):
            return number
    return int(word)
