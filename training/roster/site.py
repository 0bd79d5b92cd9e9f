"""Who is to be enrolled, in which groups and under which rules."""

import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from msgspec.structs import replace

from edge_runtime.bundle.roster import Person, Rules
from edge_runtime.errors import FacelatchError
from training.roster.files import Names, find
from training.roster.people_csv import RosterRow, read_rows
from training.roster.removed import Removed
from training.roster.rules_toml import read_rules

_NAMES_IN_A_NOTE = 5


@dataclass(frozen=True)
class Site:
    # In the order of their folders, named after them in Unicode's composed form (NFC).
    people: tuple[Person, ...]
    rules: Rules | None
    # Lines to show to the user.
    notes: tuple[str, ...]


def read_site(people_folder: Path, folder_names: Iterable[str]) -> Site:
    """Join the folders with people.csv, rules.toml and removed.txt, or say where they disagree."""
    names = [unicodedata.normalize("NFC", name) for name in folder_names]
    for name, count in Counter(names).items():
        if count > 1:
            raise FacelatchError(f"{people_folder}: two folders are named {name!r}. Merge them.")
    removed = Removed(people_folder)
    notes = _note(f"Left out, as listed in {removed.path}", [n for n in names if n in removed])
    names = [name for name in names if name not in removed]
    rules_path, roster_path = find(people_folder, "rules.toml"), find(people_folder, "people.csv")
    rules = read_rules(rules_path) if rules_path else None
    if roster_path is None:
        if rules_path:
            raise FacelatchError(
                f"{rules_path}: would let nobody in, since nobody has a group. "
                "Add people.csv beside it, with the columns name and groups."
            )
        return Site(tuple(map(Person, names)), None, tuple(notes))
    notes += _unexported(roster_path)
    rows, column_notes = read_rows(roster_path)
    rows = [row for row in rows if row.person.name not in removed]
    people = _join(roster_path, rows, names)
    if rules:
        _require_known_groups(roster_path, rows, rules)
    return Site(people, rules, (*notes, *column_notes, *_surprises(people, rules)))


def _unexported(path: Path) -> list[str]:
    workbooks = (path.with_suffix(suffix) for suffix in (".xlsx", ".ods", ".numbers"))
    return [
        f"{workbook} is newer than {path.name}, and is not read. Export it if it has changed."
        for workbook in workbooks
        if workbook.exists() and workbook.stat().st_mtime > path.stat().st_mtime
    ]


def _join(path: Path, rows: list[RosterRow], names: list[str]) -> tuple[Person, ...]:
    folders = Names(names)
    joined: dict[str, RosterRow] = {}
    for row in rows:
        typed, where = row.person.name, f"{path}: row {row.number}"
        found = folders.matching(typed)
        if not found:
            raise FacelatchError(
                f"{where}: {typed!r:.80} has no folder of photos. Add one, or delete the row."
                + folders.suggestion(typed)
            )
        if len(found) > 1:
            raise FacelatchError(
                f"{where}: {typed!r} could be {found[0]!r} or {found[1]!r}. Spell it as its folder."
            )
        person = replace(row.person, name=found[0])
        first = joined.setdefault(person.name, RosterRow(row.number, person))
        if first.person != person:
            raise FacelatchError(f"{where}: {typed!r} is in row {first.number} too. Keep one row.")
    if missing := [name for name in names if name not in joined]:
        raise FacelatchError(
            f"{path}: has no row for the folder {_some(missing)}. Add a row, or delete the folder."
        )
    return tuple(joined[name].person for name in names)


def _require_known_groups(path: Path, rows: list[RosterRow], rules: Rules) -> None:
    known = {group for permit in rules.permits for group in permit.groups}
    for row in rows:
        for group in row.person.groups:
            if group not in known:
                raise FacelatchError(
                    f"{path}: row {row.number}: the group {group!r:.80} is not in rules.toml. "
                    f"Correct it, or add a rule for it.{Names(known).suggestion(group)}"
                )


def _surprises(people: tuple[Person, ...], rules: Rules | None) -> list[str]:
    today = date.today()
    expired = [p.name for p in people if p.valid_until and p.valid_until < today]
    notes = _note("Past valid_until, so refused at every door", expired)
    groups = {group for person in people for group in person.groups}
    if rules is None:
        return notes + _note("Without rules.toml, these groups may use every door", sorted(groups))
    unused = {group for permit in rules.permits for group in permit.groups} - groups
    return [
        *notes,
        *_note("In no group, so refused at every door", [p.name for p in people if not p.groups]),
        *_note("Groups in rules.toml that nobody is in", sorted(unused)),
    ]


def _note(heading: str, names: list[str]) -> list[str]:
    return [f"{heading}: {_some(names)}."] if names else []


def _some(names: list[str]) -> str:
    more = len(names) - _NAMES_IN_A_NOTE
    return ", ".join(map(repr, names[:_NAMES_IN_A_NOTE])) + (f" and {more} more" * (more > 0))
