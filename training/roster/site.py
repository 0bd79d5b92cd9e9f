"""Who is to be enrolled, in which groups and under which rules."""

import unicodedata
from collections import Counter
from collections.abc import Container, Iterable
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from msgspec.structs import replace

from edge_runtime.bundle.roster import DEFAULT_CARD_FORMAT, Factors, Person, Rules, folded
from edge_runtime.decision.credentials import card_to_bits
from edge_runtime.errors import FacelatchError
from training.enrolment.folder import files_under, is_media
from training.roster.files import Names, refuse_other_tables, site_files
from training.roster.people import RosterFile
from training.roster.rules_toml import read_rules

_NAMES_IN_A_NOTE = 5


@dataclass(frozen=True)
class Site:
    # In the order of their folders, named after them in Unicode's composed form (NFC).
    people: tuple[Person, ...]
    rules: Rules | None
    # Lines to show to the user.
    notes: tuple[str, ...]
    # Those with a card and no photo. They are not among `people`.
    cardholders: tuple[Person, ...] = ()


def read_site(
    people_folder: Path, folder_names: Iterable[str], removed: Container[str] = ()
) -> Site:
    """Join the folders with the roster and the rules, or say where they disagree.

    The `removed` are left out. They need neither row nor folder, and their cards are free.
    """
    spellings = [(unicodedata.normalize("NFC", name), name) for name in folder_names]
    for name, count in Counter(name for name, _ in spellings).items():
        if count > 1:
            raise FacelatchError(f"{people_folder}: two folders are named {name!r}. Merge them.")
    notes = _note("Left out, as removed", [name for name, _ in spellings if name in removed])
    notes = [f"{note} Only 'facelatch restore' brings a person back." for note in notes]
    names = [name for name, _ in spellings if name not in removed]
    refuse_other_tables(people_folder)
    rosters, rules_path = site_files(people_folder)
    rules = read_rules(rules_path) if rules_path else None
    if rosters:
        everybody, roster_notes = _read_roster(rosters[0], names, rules, removed)
        notes += roster_notes
    elif rules and not any(permit.everyone for permit in rules.permits):
        raise FacelatchError(
            f"{rules_path}: would let nobody in, since nobody has a group. "
            "Add people.csv beside it, with the columns name and groups."
        )
    else:
        everybody = list(map(Person, names))
    for other in rosters[1:]:
        if set(_read_roster(other, names, rules, removed)[0]) != set(everybody):
            raise FacelatchError(f"{other}: differs from {rosters[0].name}. Keep one of them.")
    with_cards = {person.name for person in everybody if person.card}
    pictured = set(names) - _without_photos(people_folder, with_cards)
    cardholders = tuple(person for person in everybody if person.name not in pictured)
    notes += _note("No photos, so let in by card only", [person.name for person in cardholders])
    notes += _surprises(everybody, rules) + _missing_credentials(everybody, rules)
    people = tuple(person for person in everybody if person.name in pictured)
    return Site(people, rules, tuple(notes), cardholders)


def _without_photos(people_folder: Path, names: set[str]) -> set[str]:
    return {
        name
        for folder in (people_folder.iterdir() if names else ())
        if (name := unicodedata.normalize("NFC", folder.name)) in names
        and folder.is_dir()
        and not any(map(is_media, files_under(folder)))
    }


def _read_roster(
    path: Path, names: list[str], rules: Rules | None, removed: Container[str]
) -> tuple[list[Person], list[str]]:
    """Those with folders in the folders' order, then the others; and notes."""
    roster = RosterFile.open(path)
    notes = roster.table.notes + roster.require_understood()
    folders = Names(names)
    joined: dict[str, tuple[int, Person]] = {}
    folderless: dict[str, str] = {}
    holders: dict[str, str] = {}
    for row in roster.rows:
        if row.name in removed:
            continue
        where = f"{path}: row {row.number}"
        person = roster.person(row, rules.card_format if rules else DEFAULT_CARD_FORMAT)
        require_known_groups(where, person, rules)
        name = _folder_of(where, person, folders) or folderless.setdefault(
            folded(person.name), unicodedata.normalize("NFC", " ".join(person.name.split()))
        )
        person = replace(person, name=name)
        number, first = joined.setdefault(name, (row.number, person))
        if first != person:
            raise FacelatchError(f"{where}: {row.name!r} is in row {number} too. Keep one row.")
        if person.card and (holder := holders.setdefault(person.card, name)) != name:
            raise FacelatchError(
                f"{where}: the card {person.card} belongs to {holder!r} in row "
                f"{joined[holder][0]}. Give each person a card of their own."
            )
    if missing := [name for name in names if name not in joined]:
        raise FacelatchError(
            f"{path}: has no row for the folder {_some(missing)}. Add a row, or delete the folder."
        )
    return [joined[name][1] for name in (*names, *sorted(folderless.values()))], notes


def _folder_of(where: str, person: Person, folders: Names) -> str | None:
    typed = person.name
    found = folders.matching(typed)
    if not found and not person.card:
        raise FacelatchError(
            f"{where}: {typed!r:.80} has no folder of photos and no card. Add one, or delete the "
            f"row.{folders.suggestion(typed)}"
        )
    if len(found) > 1:
        raise FacelatchError(
            f"{where}: {typed!r} could be {found[0]!r} or {found[1]!r}. Spell it as its folder."
        )
    return found[0] if found else None


def require_known_groups(where: str, person: Person, rules: Rules | None) -> None:
    for group in person.groups:
        if rules and not any(group in permit.groups for permit in rules.permits):
            raise FacelatchError(
                f"{where}: the group {group!r:.80} is not in rules.toml. "
                f"Correct it, or add a rule for it.{Names(rules.groups).suggestion(group)}"
            )


def _surprises(people: list[Person], rules: Rules | None) -> list[str]:
    today = date.today()
    expired = [p.name for p in people if p.valid_until and p.valid_until < today]
    notes = _note("Past valid_until, so refused at every door", expired)
    groups = {group for person in people for group in person.groups}
    if rules is None:
        timed = [p.name for p in people if p.hours or p.from_time or p.until_time]
        return [
            *notes,
            *_note("Without rules.toml, these groups may use every door", sorted(groups)),
            *_note("Without rules.toml, times are in each door's own time zone for", timed),
        ]
    if not any(permit.everyone for permit in rules.permits):
        groupless = [person.name for person in people if not person.groups]
        notes += _note("In no group, so refused at every door", groupless)
    return notes + _note("Groups in rules.toml that nobody is in", sorted(rules.groups - groups))


def _missing_credentials(people: list[Person], rules: Rules | None) -> list[str]:
    asked = {rule.factors for rule in rules.requirements} if rules else set()
    needed = {name for factors in asked - {Factors.FACE_OR_CARD} for name in factors.named}
    bits = rules.card_format if rules else DEFAULT_CARD_FORMAT
    notes = _note(
        f"Too long for card_format {bits}, so such a reader or panel cannot carry the card of",
        [person.name for person in people if person.card and not card_to_bits(person.card, bits)],
    )
    if "card" in needed:
        notes += _note("No card, which a rule asks for", [p.name for p in people if not p.card])
    if "pin" in needed:
        notes += _note("No PIN, which a rule asks for", [p.name for p in people if not p.pin_hash])
    if any(p.card for p in people) and not any("card" in factors.named for factors in asked):
        notes.append(
            'A card opens no door until rules.toml has an [[ask]], such as "face or card".'
        )
    return notes


def _note(heading: str, names: list[str]) -> list[str]:
    return [f"{heading}: {_some(names)}."] if names else []


def _some(names: list[str]) -> str:
    more = len(names) - _NAMES_IN_A_NOTE
    return ", ".join(map(repr, names[:_NAMES_IN_A_NOTE])) + (f" and {more} more" * (more > 0))
