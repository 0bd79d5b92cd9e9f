"""Reading people.csv as spreadsheets save it."""

import csv
import difflib
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from edge_runtime.bundle.roster import Person, folded
from edge_runtime.errors import FacelatchError
from training.roster.dates import Order, parse_date
from training.roster.files import read_text

_COLUMNS = ("name", "groups", "valid_from", "valid_until")
_SPELLINGS = {column.replace("_", ""): column for column in _COLUMNS} | {"group": "groups"}
_ORDER = re.compile(r"\((?:(?P<dmy>d+\W?m+)|m+\W?d+)\W?y+\)|\(y+\W?m+\W?d+\)")
_ABOUT_ACCESS = re.compile(r"valid|expir|until|group|\b(?:from|to|start|end|active|status)\b")
_LIKE_A_DATE = re.compile(r"\d+[-/. ]+\w+[-/., ]+\d+|[a-zA-Z]+ \d+,? \d{4}")
_NO_DATE = {"", "-", "–", "—", "n/a"}
_HEADER_WITHIN_ROWS = 50

Record = tuple[int, list[str]]


@dataclass(frozen=True)
class RosterRow:
    number: int
    # With the name as it was typed.
    person: Person


@dataclass(frozen=True)
class _Column:
    index: int
    order: Order | None


def read_rows(path: Path) -> tuple[list[RosterRow], list[str]]:
    """The people, and notes for the user. Rows are numbered as a spreadsheet shows them."""
    (number, headings), *records = _table(path)
    # Pages pasted together repeat the headings.
    records = [record for record in records if record[1] != headings]
    columns: dict[str, _Column] = {}
    notes = []
    for index in range(max(len(cells) for _, cells in [(number, headings), *records])):
        heading = _cell(headings, index)
        if column := _column_named(heading):
            if column in columns:
                raise FacelatchError(f"{path}: row {number} has {column} twice. Keep one of them.")
            columns[column] = _Column(index, _order(heading))
        elif not heading.startswith("#"):
            _require_harmless(path, heading, index, records)
            if heading:
                notes.append(f"{path}: the column {heading!r} is not used.")
    rows = [
        RosterRow(number, _person(f"{path}: row {number}", cells, columns))
        for number, cells in records
    ]
    return rows, notes


def _table(path: Path) -> list[Record]:
    """The filled rows from the headings on, split at the sign that finds the most columns."""
    text = read_text(path)
    if "\0" in text:
        raise FacelatchError(f'{path}: not UTF-8 text. Save it as "CSV UTF-8".')
    candidates = []
    for delimiter in ",;\t|":
        try:
            for number, cells in _records(text, delimiter, strict=False):
                named = {_column_named(cell) for cell in cells} - {None}
                if "name" in named:
                    candidates.append((-len(named), number, -len(cells), delimiter))
                if number > _HEADER_WITHIN_ROWS:
                    break
        except csv.Error:
            continue
    if not candidates:
        raise FacelatchError(
            f"{path}: has no column headed name. Start with the row {','.join(_COLUMNS)}."
        )
    _, start, _, delimiter = min(candidates)
    table: list[Record] = []
    try:
        for record in _records(text, delimiter, strict=True):
            if record[0] >= start:
                table.append(record)
    except csv.Error as error:
        raise FacelatchError(
            f"{path}: row {table[-1][0] + 1 if table else start}: {error}. "
            "Check its quotation marks."
        ) from None
    return table


def _records(text: str, delimiter: str, strict: bool) -> Iterator[Record]:
    reader = csv.reader(
        io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=strict
    )
    for number, cells in enumerate(reader, 1):
        if any(stripped := [cell.strip() for cell in cells]):
            yield number, stripped


def _cell(cells: list[str], index: int) -> str:
    return cells[index] if index < len(cells) else ""


def _column_named(heading: str) -> str | None:
    if heading.startswith("#"):
        return None
    return _SPELLINGS.get(re.sub(r"[\W_]", "", _ORDER.sub("", folded(heading))))


def _order(heading: str) -> Order | None:
    hint = _ORDER.search(folded(heading))
    if hint is None or hint[0].startswith("(y"):
        return None
    return "dmy" if hint["dmy"] else "mdy"


def _require_harmless(path: Path, heading: str, index: int, records: list[Record]) -> None:
    """A column that is not ours must not be able to hold somebody's expiry or group."""
    filled = [(number, cell) for number, cells in records if (cell := _cell(cells, index))]
    if filled and not heading:
        number, cell = filled[0]
        raise FacelatchError(
            f"{path}: row {number}: {cell!r} stands under no heading. Head its column, "
            "or put quotation marks round a cell that holds a comma."
        )
    words = folded(heading).replace("_", " ")
    if filled and (
        _ABOUT_ACCESS.search(words)
        or difflib.get_close_matches(words, _COLUMNS[1:], 1, 0.7)
        or any(_LIKE_A_DATE.match(cell) for _, cell in filled)
    ):
        raise FacelatchError(
            f"{path}: the column {heading!r} would be ignored, and may be meant to limit access. "
            f"Head it {', '.join(_COLUMNS[1:3])} or valid_until, or '#{heading}' to leave it out."
        )


def _person(where: str, cells: list[str], columns: dict[str, _Column]) -> Person:
    def cell(column: str) -> str:
        return _cell(cells, columns[column].index) if column in columns else ""

    def day(column: str) -> date | None:
        if cell(column).lower() in _NO_DATE:
            return None
        try:
            return parse_date(cell(column), columns[column].order)
        except ValueError as error:
            raise FacelatchError(
                f"{where}: {column} {cell(column)!r:.60} {error}. Write it as YYYY-MM-DD, or head "
                f"the column '{column} (dd/mm/yyyy)' or '{column} (mm/dd/yyyy)'."
            ) from None

    if not cell("name"):
        raise FacelatchError(f"{where}: has no name. Fill it in, or delete the row.")
    groups = sorted({folded(group) for group in re.split(r"[,;|\n]", cell("groups"))} - {""})
    for group in groups:
        if _LIKE_A_DATE.fullmatch(group):
            raise FacelatchError(f"{where}: the group {group!r} is a date. Move it to its column.")
    first, last = day("valid_from"), day("valid_until")
    if first and "valid_until" in columns and columns["valid_until"].index >= len(cells):
        raise FacelatchError(
            f"{where}: ends early, so {first} could be its first day or its last. "
            "Give it a separator for every column."
        )
    if first and last and last < first:
        raise FacelatchError(
            f"{where}: valid_until {last} is before valid_from {first}. Correct one of them."
        )
    return Person(cell("name"), tuple(groups), first, last)
