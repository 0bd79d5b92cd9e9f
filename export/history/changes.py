"""The history's changes, in words."""

import getpass
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime

from export.history.records import Change, History, Kind

_NAMES_IN_A_LINE = 20
_HEADINGS: dict[Kind, str] = {
    "added": "Added",
    "changed": "Changed",
    "dropped": "Left out",
    "removed": "Removed",
    "restored": "Restored",
    "erased": "Erased",
    "rules": "Changed the rules",
    "lockdown": "Locked the site down",
    "lifted": "Lifted the lockdown",
}


@dataclass(frozen=True)
class Event:
    serial: int
    # By the clock of the desktop that signed.
    time: datetime
    by: str
    kind: Kind
    # Both are empty for the rules and a lockdown, and the name for someone who was erased.
    person_id: str
    name: str
    parts: tuple[str, ...]
    text: str


def events(history: History) -> list[Event]:
    """Oldest first."""
    return [
        Event(
            revision.serial,
            datetime.fromtimestamp(revision.signed_at, UTC),
            revision.by,
            change.kind,
            change.person,
            history.people[change.person].name if change.person else "",
            change.parts,
            f"{_HEADINGS[change.kind]} {_subject(history, change)}".strip(),
        )
        for revision in history.revisions.values()
        for change in revision.changes
    ]


def summary(history: History, changes: Iterable[Change]) -> list[str]:
    """A line for each kind of change. Of those that undo one another, the last one counts."""
    last: dict[tuple[str, str], Change] = {}
    for change in changes:
        if change.kind == "changed" and (earlier := last.get((change.person, "changed"))):
            parts = tuple(dict.fromkeys(earlier.parts + change.parts))
            change = Change("changed", change.person, parts)
        last[change.person, change.kind if change.kind in ("changed", "rules") else ""] = change
    lines = []
    for kind, heading in _HEADINGS.items():
        subjects = [_subject(history, change) for change in last.values() if change.kind == kind]
        # Nobody's removal is hidden behind a count.
        shown = subjects if kind in ("removed", "restored") else subjects[:_NAMES_IN_A_LINE]
        more = f" and {len(subjects) - len(shown)} more" * (len(subjects) > len(shown))
        if subjects:
            lines.append(f"{heading}: {', '.join(shown)}{more}." if shown[0] else f"{heading}.")
    return lines


def quoted(history: History, people: Iterable[str]) -> str:
    return ", ".join(sorted(_subject(history, Change("added", person)) for person in people))


def current_user() -> str:
    with suppress(OSError, KeyError):
        return getpass.getuser()
    return ""


def _subject(history: History, change: Change) -> str:
    if not change.person:
        return ""
    entry = history.people[change.person]
    if not entry.name:
        return "an erased person"
    former = f"name, once {entry.names[1]!r}" if len(entry.names) > 1 else "name"
    parts = ", ".join(former if part == "name" else part for part in change.parts)
    return f"{entry.name!r} ({parts})" if parts else repr(entry.name)
