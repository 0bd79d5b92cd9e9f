"""Changing one person's row in the site's roster, and leaving all else as it is.

Values are text, as a form gives them and a cell holds them. Only the changed row is checked, so
one person's slip holds up nobody else. Callers hold the site's lock.
"""

import os
import re
import stat
import unicodedata
from collections.abc import Container, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from pathlib import Path
from typing import TypedDict, Unpack, cast

from edge_runtime.bundle.roster import DEFAULT_CARD_FORMAT, Person, folded
from edge_runtime.camera.recordings import listing
from edge_runtime.decision.credentials import hash_pin
from edge_runtime.errors import FacelatchError
from edge_runtime.files import write_atomically
from training.enrolment.folder import name_of
from training.roster.columns import COLUMNS
from training.roster.files import ROSTER_FILES, Names, site_files
from training.roster.people import RosterFile, RosterRow, card_in
from training.roster.rules_toml import read_rules
from training.roster.site import require_known_groups
from training.roster.tables import Changes, CsvTable, as_text, csv_line

_MAX_NAME_BYTES = 200
_MAX_CELL_CHARACTERS = 1000
_FULL_WIDTH = ord("Ａ") - ord("A")
_NOT_IN_A_FOLDER_NAME = re.compile(
    # Separators, hidden names and the names of the site's own files.
    r"[/\\]|^\.|\.$|\.(?=(?:csv|xlsx|toml|txt|db|ini)$)|^(?:_(?=_macosx$)|[@$](?=eadir$|recycle))"
    + (r'|[<>:"|?*]|^(?=(?:con|prn|aux|nul|com\d|lpt\d)(?:\.|$)).' if os.name == "nt" else ""),
    re.IGNORECASE,
)


class Fields(TypedDict, total=False):
    """One that is left out stays as it is, and empty text clears it."""

    groups: str
    hours: str
    valid_from: str
    valid_until: str
    card: str
    # In the clear. Only its hash is written.
    pin: str
    # Any record of it, such as when and how it was given. It never reaches a door.
    consent: str


@dataclass(frozen=True)
class Terms:
    """One row, for a form. If it is sound, its groups and dates are in one spelling."""

    cells: dict[str, str]
    person: Person | None = None
    problem: str = ""


def read_terms(people_folder: Path) -> dict[str, Terms]:
    """By folded name. A PIN shows only as "set"."""
    rosters, rules = site_files(people_folder)
    if not rosters:
        return {}
    roster = RosterFile.open(rosters[0])
    card_format = read_rules(rules).card_format if rules else DEFAULT_CARD_FORMAT
    found = {}
    for row in roster.rows:
        cells = _without_pin(row)
        try:
            person = roster.person(row, card_format)
        except FacelatchError as error:
            found[folded(row.name)] = Terms(cells, None, str(error))
            continue
        cells["groups"] = ", ".join(person.groups)
        cells["valid_from"] = _moment_text(person.valid_from, person.from_time)
        cells["valid_until"] = _moment_text(person.valid_until, person.until_time)
        found[folded(row.name)] = Terms(cells, person)
    return found


def whole_row(people_folder: Path, name: str) -> dict[str, str]:
    """By heading, with the columns that training passes over. A PIN shows only as "set"."""
    cells = {}
    for roster in map(RosterFile.open, site_files(people_folder)[0]):
        records = dict(roster.table.records)
        for row in _rows_of(roster, name):
            for index, (heading, cell) in enumerate(
                zip(roster.headings, records[row.number], strict=False)
            ):
                if cell:
                    cells[str(heading)] = "set" if index == roster.columns.get("pin") else str(cell)
    return cells


def read_rows(people_folder: Path) -> list[RosterRow]:
    """Each row's cells as they stand, sound or not. A PIN shows only as "set"."""
    rosters, _ = site_files(people_folder)
    return [
        RosterRow(row.number, _without_pin(row))
        for row in (RosterFile.open(rosters[0]).rows if rosters else ())
        if row.name
    ]


def folder_name(typed: str) -> str:
    """The name that a person's folder gets. It is never a path, and never hidden.

    A sign that a folder's name cannot hold becomes its full-width twin, so `folded` takes the two
    names for the same.
    """
    name = unicodedata.normalize("NFC", " ".join(typed.split()))
    _require_plain("The name", name)
    name = _NOT_IN_A_FOLDER_NAME.sub(lambda sign: chr(ord(sign[0]) + _FULL_WIDTH), name)
    if not folded(name) or len(name.encode()) > _MAX_NAME_BYTES:
        raise FacelatchError(f"A name needs 1 to {_MAX_NAME_BYTES} bytes. Type another.")
    return name


def add_person(
    people_folder: Path, typed: str, *, removed: Container[str] = (), **fields: Unpack[Fields]
) -> Path:
    """Returns their new folder, which is empty and bears their name."""
    name = folder_name(typed)
    taken = [entry.name for entry in people_folder.iterdir()]
    if found := Names(taken + [row.name for row in read_rows(people_folder)]).matching(name):
        raise FacelatchError(
            f"{people_folder}: {found[0]!r} is there already. Choose another name."
        )
    folder = people_folder / name
    folder.mkdir()
    try:
        set_person(people_folder, name, removed=removed, **fields)
    except BaseException:
        folder.rmdir()
        raise
    return folder


def set_person(
    people_folder: Path, name: str, *, removed: Container[str] = (), **fields: Unpack[Fields]
) -> Person:
    """Returns the person as training will read them. The cards of the `removed` are free.

    A folder that has no row gets one. A site that has no roster gets people.csv, once a field is
    filled in.
    """
    cells = _cells(name, cast(Mapping[str, str], fields))
    roster = _open(people_folder)
    rows = _rows_of(roster, name) or [_new_row(people_folder, roster, name)]
    before = rows[0]
    # The row will be written in full, so it ends early only if its first day is an old one.
    filled_up = {"valid_until": ""} if "valid_from" in cells else {}
    after = RosterRow(before.number, filled_up | dict(before.cells) | cells)
    _, rules_path = site_files(people_folder)
    rules = read_rules(rules_path) if rules_path else None
    card_format = rules.card_format if rules else DEFAULT_CARD_FORMAT
    where = f"{roster.path}: {before.name!r}"
    person = roster.person(after, card_format, where)
    require_known_groups(where, person, rules)
    for other in roster.rows if person.card else ():
        with suppress(ValueError):
            card = card_in(other.cells.get("card", ""), card_format)
            if card == person.card and other not in rows and other.name not in removed:
                raise FacelatchError(
                    f"{where}: the card {card} belongs to {other.name!r}. Take it from them first."
                )
    if before.number == roster.table.next_row:
        cells["name"] = before.name
    if roster.path.exists() or any(fields.values()):
        _write(roster, _changes(roster, rows, cells))
    return person


def rename_row(people_folder: Path, name: str, new_name: str) -> None:
    """Renaming the folder is the caller's part."""
    roster = _open(people_folder)
    rows = _rows_of(roster, name)
    if any(row not in rows for row in _rows_of(roster, new_name)):
        raise FacelatchError(f"{roster.path}: has {new_name!r} already. Choose another name.")
    if rows and roster.path.exists():
        _write(roster, _changes(roster, rows, _cells(name, {"name": new_name})))


def rename_person(people_folder: Path, name: str, typed: str) -> None:
    """The folder and the row. The person's ID goes with the folder."""
    new_name = folder_name(typed)
    folders = {name_of(entry): entry for entry in listing(people_folder) if entry.is_dir()}
    if name not in folders:
        raise FacelatchError(
            f"{people_folder}: {name!r} has no folder to rename. Add a photo first."
        )
    others = Names(entry.name for entry in people_folder.iterdir() if entry != folders[name])
    if found := others.matching(new_name):
        raise FacelatchError(
            f"{people_folder}: {found[0]!r} is there already. Choose another name."
        )
    renamed = folders[name].rename(people_folder / new_name)
    try:
        rename_row(people_folder, name, new_name)
    except BaseException:
        renamed.rename(folders[name])
        raise


def delete_row(people_folder: Path, name: str) -> bool:
    """From every roster that the site keeps. False if the person had no row."""
    found = False
    for roster in map(RosterFile.open, site_files(people_folder)[0]):
        if rows := _rows_of(roster, name):
            _write(roster, dict.fromkeys(row.number for row in rows))
            found = True
    return found


def _without_pin(row: RosterRow) -> dict[str, str]:
    return {**row.cells, "pin": "set" if row.cells.get("pin") else ""}


def _moment_text(day: date | None, clock: time | None) -> str:
    parts = day.isoformat() if day else "", f"{clock:%H:%M}" if clock else ""
    return " ".join(filter(None, parts))


def _cells(name: str, fields: Mapping[str, str]) -> dict[str, str]:
    cells = {column: " ".join(text.split()) for column, text in fields.items()}
    if "hours" in cells:
        cells["hours"] = "; ".join(filter(None, map(str.strip, fields["hours"].splitlines())))
    for column, text in cells.items():
        _require_plain(f"{name!r}: {column}", text)
    if cells.get("pin"):
        try:
            cells["pin"] = hash_pin(cells["pin"])
        except ValueError as error:
            raise FacelatchError(f"{name!r}: {error}. Type another.") from None
    for column in {"valid_from", "valid_until"} & set(cells):
        cells[column] = re.sub(r"(?<=\d)T(?=\d)", " ", cells[column])
    # A cell's midnight stands for the whole day, but one chosen in a form is meant.
    with suppress(ValueError, OverflowError):
        day, _, clock = cells.get("valid_until", "").partition(" ")
        if clock in ("00:00", "00:00:00"):
            cells["valid_until"] = str(datetime.fromisoformat(day).date() - timedelta(1))
    return cells


def _require_plain(what: str, text: str) -> None:
    if any(unicodedata.category(sign) in ("Cc", "Cs") or sign in "\ufffe\uffff" for sign in text):
        raise FacelatchError(f"{what} holds a control character. Type it again.")
    if len(text) > _MAX_CELL_CHARACTERS:
        raise FacelatchError(f"{what} is over {_MAX_CELL_CHARACTERS} characters. Shorten it.")


def _folders(people_folder: Path) -> list[str]:
    return [name_of(entry) for entry in listing(people_folder) if entry.is_dir()]


def _open(people_folder: Path) -> RosterFile:
    rosters, _ = site_files(people_folder)
    if len(rosters) > 1:
        raise FacelatchError(f"{rosters[1]}: {rosters[0].name} is there too. Keep one of them.")
    if rosters:
        return RosterFile.open(rosters[0])
    # A row with only a name gives what a folder alone does.
    text = csv_line(COLUMNS[:4]) + "".join(
        csv_line([as_text(name), "", "", ""]) for name in _folders(people_folder)
    )
    return RosterFile(CsvTable(people_folder / ROSTER_FILES[0], text))


def _rows_of(roster: RosterFile, name: str) -> list[RosterRow]:
    spellings = Names(row.name for row in roster.rows).matching(name)
    return [row for row in roster.rows if row.name and row.name in spellings]


def _new_row(people_folder: Path, roster: RosterFile, name: str) -> RosterRow:
    folders = Names(_folders(people_folder))
    if not (found := folders.matching(name)):
        known = Names(row.name for row in roster.rows)
        raise FacelatchError(
            f"{people_folder}: nobody is named {name!r:.80}. Check the spelling."
            + (known.suggestion(name) or folders.suggestion(name))
        )
    return RosterRow(roster.table.next_row, {"name": found[0]})


def _changes(roster: RosterFile, rows: list[RosterRow], cells: Mapping[str, str]) -> Changes:
    """Adds the columns that the roster lacks."""
    records = roster.table.records
    width = max(index for _, row in records for index, cell in enumerate(row) if cell) + 1
    lacking = [column for column in COLUMNS if cells.get(column) and column not in roster.columns]
    added = dict(enumerate(lacking, width))
    places = roster.columns | {column: index for index, column in added.items()}
    changes = {number: added for number, row in records if added and row == roster.headings}
    if "valid_until" in lacking:
        # A row with a first day must reach the new column, or it would be in doubt.
        short = {number for number, row in records if len(row) < len(roster.headings)}
        changes |= {
            r.number: {} for r in roster.rows if r.number in short and r.cells.get("valid_from")
        }
    new = {places[column]: text for column, text in cells.items() if column in places}
    return changes | {row.number: new for row in rows}


def _write(roster: RosterFile, changes: Changes) -> None:
    path = roster.path
    for lock in (f"~${path.name}", f".~lock.{path.name}#"):
        if (path.parent / lock).exists():
            raise FacelatchError(
                f"{path}: is open in a spreadsheet, which would undo this change when it saves. "
                f"Close it, or delete {lock} if it is closed."
            )
    # It holds cards and the hashes of PINs, so a new one is private.
    mode = stat.S_IMODE(path.stat().st_mode) if path.exists() else 0o600
    write_atomically(path.resolve(), roster.table.changed(changes), mode)
    # The umask may have narrowed it, and some file systems keep no modes.
    with suppress(OSError):
        path.chmod(mode)
