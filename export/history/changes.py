"""The history's changes, in words."""

import getpass
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime

from edge_runtime.bundle.manifest import Manifest, Version
from export.history.records import Change, Entry, Kind
from export.history.site_history import History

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
class SignedChange:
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


def signed_changes(history: History) -> list[SignedChange]:
    """Oldest first."""
    return [
        SignedChange(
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


def news(history: History, before: Version, after: Manifest | None = None) -> list[Change]:
    """What one bundle changes for a door that has another. By default, what the history does.

    Where two desktops went their own ways, much of what each did is no news, or no longer true.
    """
    unknown = {revision.id for revision in history.after(before)}
    later = {revision.id for revision in history.after(after.version)} if after else set()
    present = {entry.id for entry in history.people.values() if entry.enrolled}
    removed = {entry.id for entry in history.leavers}
    lockdown = history.lockdown
    if after and after.history.id:
        present = {person.id for person in after.recipe.everybody}
        removed, lockdown = set(after.history.removed.split()), after.history.lockdown
    had: set[str] = set()
    changes = []
    for revision in history.revisions.values():
        for change in revision.changes if revision.id not in later else ():
            if revision.id in unknown:
                changes.append(change)
            elif change.kind == "added":
                had.add(change.person)
            elif change.kind in ("dropped", "removed"):
                had.discard(change.person)

    def holds(change: Change) -> bool:
        person = change.person
        truths: dict[Kind, bool] = {
            "added": person in present and person not in had,
            "changed": person in present and person in had,
            "dropped": person in had and person not in present and person not in removed,
            "removed": person in removed,
            "erased": person in removed,
            "restored": person not in removed,
            "lockdown": lockdown,
            "lifted": not lockdown,
        }
        return truths.get(change.kind, True)

    return list(filter(holds, changes + history.pending))


def summary(history: History, changes: Iterable[Change]) -> list[str]:
    """A line for each kind of change, in which each person stands once."""
    merged: dict[tuple[Kind, str], Change] = {}
    for change in changes:
        earlier = merged.get((change.kind, change.person), change)
        parts = tuple(dict.fromkeys(earlier.parts + change.parts))
        merged[change.kind, change.person] = Change(change.kind, change.person, parts)
    lines = []
    for kind, heading in _HEADINGS.items():
        subjects = [_subject(history, change) for change in merged.values() if change.kind == kind]
        # Nobody's removal is hidden behind a count.
        shown = subjects if kind in ("removed", "restored") else subjects[:_NAMES_IN_A_LINE]
        more = f" and {len(subjects) - len(shown)} more" * (len(subjects) > len(shown))
        if subjects:
            lines.append(f"{heading}: {', '.join(shown)}{more}." if shown[0] else f"{heading}.")
    return lines


def quoted(history: History, people: Iterable[str]) -> str:
    return ", ".join(sorted(_subject(history, Change("added", person)) for person in people))


def removed_too(history: History, entry: Entry, leavers: Iterable[str]) -> str:
    return (
        f"{entry.name!r} is removed too, since {quoted(history, leavers)} could enter as "
        f"them: a second name, a twin or a look-alike. To let {entry.name!r} in even so, "
        "run 'facelatch restore' with that name, and train."
    )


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
