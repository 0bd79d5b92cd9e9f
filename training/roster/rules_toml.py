"""Reading rules.toml: which groups may use which door when."""

import re
import tomllib
from collections.abc import Iterator
from datetime import date, timedelta
from pathlib import Path
from typing import Any
from zoneinfo import available_timezones

from edge_runtime.bundle.roster import Permit, Rules, Span, folded
from edge_runtime.errors import FacelatchError
from training.roster.dates import parse_date
from training.roster.files import Names, read_text
from training.roster.hours import ALL_WEEK, parse_span

_SITE_KEYS = ("timezone", "holidays", "allow")
_PERMIT_KEYS = ("groups", "doors", "hours", "on_holidays")
_LONGEST_HOLIDAY_DAYS = 366


def read_rules(path: Path) -> Rules:
    try:
        table = tomllib.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise FacelatchError(
            f"{path}: {error}. Write each key once, as key = value, with text in straight quotes, "
            "and start each rule with [[allow]]."
        ) from None
    table = _checked_keys(str(path), table, _SITE_KEYS)
    permits = _listed(table.get("allow", []))
    if not permits or not all(isinstance(permit, dict) for permit in permits):
        raise FacelatchError(
            f"{path}: lets nobody in. Add an [[allow]] section with groups and doors, "
            "or delete the file to let everyone in."
        )
    holidays = {day for entry in _listed(table.get("holidays", [])) for day in _days(path, entry)}
    return Rules(
        _timezone(path, table.get("timezone")),
        tuple(_permit(f"{path}: rule {n}", permit) for n, permit in enumerate(permits, 1)),
        tuple(sorted(holidays)),
    )


def _checked_keys(where: str, table: dict[str, Any], known: tuple[str, ...]) -> dict[str, Any]:
    checked = {}
    for typed, value in table.items():
        key = typed.lower().replace("-", "_")
        if key in checked:
            raise FacelatchError(f"{where}: has {key} twice. Keep one of them.")
        if key not in known:
            if key in _SITE_KEYS + _PERMIT_KEYS:
                place = "above the first" if key in _SITE_KEYS else "under"
                advice = f" Move it {place} [[allow]]."
            else:
                advice = Names(known).suggestion(key) or f" Use {', '.join(known)}."
            raise FacelatchError(f"{where}: {typed!r} does not belong here.{advice}")
        checked[key] = value
    return checked


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _timezone(path: Path, typed: object) -> str:
    example = 'such as timezone = "Europe/Berlin"'
    if not isinstance(typed, str):
        raise FacelatchError(f"{path}: names no time zone. Add one at the top, {example}.")
    # "EST" and "Etc/GMT+1" exist, but keep no summer time and have the sign reversed.
    zones = Names(
        zone for zone in available_timezones() if re.match(r"UTC$|Etc/UTC|(?!Etc)\w+/", zone)
    )
    if found := zones.matching(typed.strip().replace(" ", "_")):
        return found[0]
    raise FacelatchError(
        f"{path}: {typed!r} is not the time zone of a place. Name one, {example}."
        + zones.suggestion(typed)
    )


def _days(path: Path, entry: object) -> Iterator[date]:
    try:
        ends = [parse_date(end) for end in re.split(r" to | - |\.\.|–", str(entry), maxsplit=1)]
        length = (ends[-1] - ends[0]).days + 1
        if not 0 < length <= _LONGEST_HOLIDAY_DAYS:
            raise ValueError("ends before it starts, or lasts over a year")
    except ValueError as error:
        raise FacelatchError(
            f"{path}: the holiday {str(entry)!r:.60} {error}. "
            'Write 2027-12-25 or "2027-12-24 to 2027-12-31".'
        ) from None
    return (ends[0] + timedelta(offset) for offset in range(length))


def _permit(where: str, table: dict[str, Any]) -> Permit:
    table = _checked_keys(where, table, _PERMIT_KEYS)

    def texts(key: str, example: str) -> list[str]:
        values = _listed(table.get(key, []))
        if not values or not all(isinstance(value, str) and value.strip() for value in values):
            raise FacelatchError(f"{where}: {key} must list text in quotes: {key} = {example}.")
        return values

    groups = texts("groups", '["staff"]')
    doors = texts("doors", '["front"], or ["*"] for every door')
    on_holidays = table.get("on_holidays", "hours" not in table)
    if not isinstance(on_holidays, bool):
        raise FacelatchError(f"{where}: on_holidays must be true or false, without quotes.")
    hours: tuple[Span, ...] | None = None if on_holidays else (ALL_WEEK,)
    if "hours" in table:
        hours = tuple(_span(where, text) for text in texts("hours", '["Mon-Fri 07:00-19:00"]'))
    return Permit(
        tuple(folded(group) for text in groups for group in re.split("[,;|]", text)),
        tuple(map(folded, doors)),
        hours,
        on_holidays,
    )


def _span(where: str, text: str) -> Span:
    try:
        return parse_span(text)
    except ValueError as error:
        raise FacelatchError(
            f'{where}: {text!r:.60} {error}. Write hours like "Mon-Fri 07:00-19:00", '
            '"Sat, Sun" or "daily 22:00-06:00".'
        ) from None
