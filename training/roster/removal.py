"""Finding whom a typed name means, and removing them under every name that they have."""

import unicodedata
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from edge_runtime.bundle.roster import DEFAULT_CARD_FORMAT, Rules, folded
from edge_runtime.decision.credentials import parse_card
from edge_runtime.errors import FacelatchError
from export.history.amending import Amended, Amendment
from export.history.records import Entry, digest
from training.enrolment import face_cache
from training.roster.census import obey_list, remove_folder
from training.roster.editing import read_rows
from training.roster.files import Names
from training.roster.identities import identify
from training.roster.removed import Removed


class Removal(Amendment):
    """Use under `site_lock`. No fault in the photos, the roster or the rules holds it up."""

    def __init__(self, key_path: Path, bundle: Path | None, people: Path | None) -> None:
        super().__init__(key_path, bundle, people)
        self.people = self.training.folder
        if self.people is None and not self.bundle.manifest.history.id:
            raise FacelatchError(
                f"{self.path}: the folder that it was trained from is not known, or has moved. "
                "Name it with --people, so that the next training leaves the person out."
            )
        self.folders = identify(self.history, self.people)
        self._cards = cards_by_name(self.people, self.bundle.recipe.rules)
        self._notes: list[str] = []
        try:
            if self.people:
                obey_list(self.history, self.people, self.folders)
        except FacelatchError as error:
            self._notes.append(str(error))

    def remove(self, name: str, keep: Collection[str]) -> Entry:
        history = self.history
        kept = [self._find(one) for one in keep]
        entry = self._find(name)
        if entry in kept:
            raise FacelatchError(f"{name!r} cannot be both removed and kept. Name another.")
        unsure = self._perhaps_renamed(entry) + self._with_same_card(entry)
        unsure = [other for other in unsure if other is not entry and other not in kept]
        for one in entry, *unsure:
            for folder in self.folders:
                if folder.entry is one and not folder.evidence:
                    remove_folder(history, folder)
            history.remove(one)
        self._notes += [
            f"{other.name!r} is removed too, since this may be {entry.name!r} under another name. "
            "If not, run 'facelatch restore' with that name, and train."
            for other in unsure
        ]
        for other in kept:
            other.kept_despite |= {entry.id}
        return entry

    def finish(self, output: Path | None, by: str) -> Amended:
        history = self.history
        amended = self.sign(output, by)
        changes = history.revisions[amended.manifest.history.id].changes
        gone = [history.people[change.person] for change in changes if change.kind == "removed"]
        face_cache.erase(
            [entry.name for entry in gone], {p for entry in gone for p in entry.photos}
        )
        for folder in self.folders:
            if folder.entry in gone and not folder.evidence:
                folder.write_id()
        # The history holds without the list.
        with suppress(FacelatchError):
            if self.people:
                Removed(self.people).add(entry.name for entry in gone if entry.name)
        return replace(amended, notes=self._notes + amended.notes)

    def _find(self, typed: str) -> Entry:
        """By ID, by the folder's name or by the last name that was signed."""
        history = self.history
        # A shell completes a folder's name with a slash.
        typed = typed.rstrip("/")
        if typed in history.people:
            return history.people[typed]
        folders = {folder.name: folder for folder in self.folders}
        entries = {entry.name: entry for entry in history.leavers + history.stayers if entry.name}
        spelled = set(map(folded, [*folders, *entries]))
        names = Names({*folders, *entries, *(n for n in self._cards if folded(n) not in spelled)})
        found = names.matching(typed)
        if len(found) > 1:
            raise FacelatchError(
                f"{typed!r} could be {' or '.join(map(repr, found))}. Spell it so."
            )
        is_known = found and (found[0] in folders or found[0] in entries)
        if not is_known and (erased := [e for e in history.leavers if is_named(e, typed)]):
            return erased[0]
        if not found:
            renamed = (e for e in entries.values() if digest(folded(typed)) in e.name_digests)
            hint = next((f" Did you mean {e.name!r}?" for e in renamed), names.suggestion(typed))
            raise FacelatchError(
                f"{self.path}: nobody is named {typed!r}, and nobody was removed."
                + (hint or " 'facelatch people' lists the names.")
            )
        folder, entry = folders.get(found[0]), entries.get(found[0])
        if folder is None:
            return entry or history.add(found[0])
        if entry and entry.enrolled and folder.entry not in (None, entry):
            raise FacelatchError(
                f"{folder.path}: was somebody else's at the last training, when {entry.name!r} had "
                "that name. Give the ID that 'facelatch people' shows."
            )
        folder.entry = folder.entry or history.add(folder.name)
        return folder.entry

    def _perhaps_renamed(self, entry: Entry) -> list[Entry]:
        """Version 0.1 kept nothing that ties a renamed folder to the person in its bundle."""
        history = self.history
        with_folder = {folder.entry.id for folder in self.folders if folder.entry}
        pictured = {person.id for person in self.ledger.identified(self.bundle.recipe).people}
        entries = (history.people[person] for person in sorted(pictured - with_folder))
        lost = [other for other in entries if not other.photos and not history.is_removed(other.id)]
        if entry in lost:
            return [self._find(folder.name) for folder in self.folders if folder.entry is None]
        return lost if entry.id in with_folder - pictured else []

    def _with_same_card(self, entry: Entry) -> list[Entry]:
        """A row without a folder has only its card to show that it was renamed."""
        rows = set(map(folded, self._cards))
        found: list[Entry] = []
        for person in self.bundle.recipe.cardholders:
            if folded(person.name) not in rows:
                renamed = [name for name, card in self._cards.items() if card == person.card]
                if person.id == entry.id:
                    found += map(self._find, renamed)
                elif entry.name in renamed:
                    found.append(self.history.people[person.id])
        return found


def cards_by_name(people: Path | None, rules: Rules | None) -> dict[str, str]:
    """From the roster's rows that have a card. A fault there must not hold up a removal."""
    cards = {}
    with suppress(FacelatchError):
        for row in read_rows(people) if people else ():
            with suppress(ValueError):
                if typed := row.cells.get("card"):
                    card = parse_card(typed, rules.card_format if rules else DEFAULT_CARD_FORMAT)
                    cards[unicodedata.normalize("NFC", row.name)] = card
    return cards


def is_named(entry: Entry, typed: str) -> bool:
    if entry.name:
        return typed == entry.id or folded(entry.name) == folded(typed)
    return typed == entry.id or digest(folded(typed)) in entry.name_digests
