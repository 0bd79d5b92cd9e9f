"""Listing, removing, restoring and erasing a site's people. Nothing here reads a face."""

import shutil
import unicodedata
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from edge_runtime.bundle.archive import open_bundle
from edge_runtime.bundle.roster import DEFAULT_CARD_FORMAT, Rules, folded
from edge_runtime.decision.credentials import parse_card
from edge_runtime.errors import FacelatchError
from export.history.amending import Amended, Amendment
from export.history.changes import Event, current_user, events, quoted, summary
from export.history.records import Entry, History, digest
from export.history.store import Ledger
from export.history.trainings import last_bundle, trainings
from export.keys import site_lock
from export.signing import sweep_partial_bundles
from training.enrolment import face_cache
from training.roster.census import obey_list, remove_folder
from training.roster.editing import delete_row, read_rows
from training.roster.files import Names
from training.roster.identities import Folder, erasable, identify
from training.roster.removed import Removed

# "new" has a folder that is not yet trained. "left_out" is in no bundle, but is not removed.
State = Literal["enrolled", "new", "left_out", "removed"]


@dataclass(frozen=True)
class Listed:
    # Empty until the first training.
    id: str
    # As the folder is called now.
    name: str
    state: State
    folder: Path | None
    former_names: tuple[str, ...] = ()
    # The names of those whom the door cannot tell from this person.
    look_alikes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Erased:
    ids: tuple[str, ...]
    names: tuple[str, ...]
    deleted: tuple[Path, ...]
    bundle: Path
    notes: tuple[str, ...]


def list_people(key_path: Path, people: Path | None = None) -> list[Listed]:
    """Everybody in the folder or the history, but for the erased. Writes nothing."""
    people = people or _last_folder(key_path)
    history = _ledger(key_path, people).history if key_path.exists() else History(b"", "")
    folders = identify(history, people)
    own = {f.entry.id: f for f in folders if f.entry and f.name == f.entry.name}
    own = {f.entry.id: f for f in folders if f.entry and not f.evidence} | own
    kin: dict[str, list[Entry]] = {}
    for entry in history.stayers:
        kin.setdefault(entry.kin, []).append(entry)
    listed = [
        Listed("", f.name, "removed" if f.entry else "new", f.path)
        for f in folders
        if f.entry is None or own.get(f.entry.id) is not f
    ]
    for entry in filter(lambda entry: entry.name, history.people.values()):
        folder = own.get(entry.id)
        name = folder.name if folder else entry.name
        state: State = "enrolled" if entry.enrolled else "new" if folder else "left_out"
        alike = (other.name for other in kin.get(entry.kin or "-", ()) if other is not entry)
        listed.append(
            Listed(
                entry.id,
                name,
                "removed" if history.is_removed(entry.id) else state,
                folder and folder.path,
                tuple(former for former in entry.names if former != name),
                tuple(alike),
            )
        )
    spelled = {folded(one.name) for one in listed}
    rows = [name for name in _cards_by_name(people, None) if folded(name) not in spelled]
    listed += [Listed("", name, "new", None) for name in rows]
    return sorted(listed, key=lambda one: folded(one.name))


def list_changes(key_path: Path, people: Path | None = None) -> list[Event]:
    """Who was added, changed or removed, when and by whom. Oldest first."""
    return events(_ledger(key_path, people or _last_folder(key_path)).history)


def remove(
    name: str,
    key_path: Path,
    *,
    people: Path | None = None,
    bundle: Path | None = None,
    output: Path | None = None,
    keep: Collection[str] = (),
    by: str = "",
) -> Amended:
    """Sign the bundle anew without this person, named by name or ID.

    Whoever they could enter as goes too, unless named in `keep`.
    """
    with site_lock(key_path):
        removal = _Removal(key_path, bundle, people)
        removal.remove(name, keep)
        return removal.finish(output, by)


def restore(name: str, key_path: Path, *, people: Path | None = None, by: str = "") -> list[str]:
    """Let the next training enrol a removed person again. Returns lines for the user."""
    with site_lock(key_path):
        people = people or _last_folder(key_path)
        ledger = _ledger(key_path, people)
        history, name = ledger.history, name.rstrip("/")
        folders = identify(history, people)
        if people:
            obey_list(history, people, folders)
        folder = next((f for f in folders if folded(f.name) == folded(name)), None)
        named = [entry for entry in history.leavers if _is_named(entry, name)]
        if not named and folder and folder.evidence:
            named = [_somebody_else(history, folder)]
        if not named:
            names = Names(entry.name for entry in history.leavers)
            raise FacelatchError(
                f"{key_path}: nobody named {name!r} is removed."
                + (names.suggestion(name) or " 'facelatch people' lists those who are.")
            )
        for entry in named:
            history.restore(entry, entry.name or (folder.name if folder else name))
        if people:
            known = [*(f.name for f in folders), *(e.name for e in history.people.values())]
            Removed(people).delete((one for entry in named for one in entry.names), known)
        changes = history.commit("restore", by or current_user()).changes
        ledger.save(ledger.sealed())
        return summary(history, changes) + [
            f"{quoted(history, entry.kept_despite)}, who was removed, may enter as {entry.name!r}."
            for entry in named
            if entry.kept_despite
        ]


def erase(
    name: str,
    key_path: Path,
    people: Path | None = None,
    by: str = "",
    *,
    bundle: Path | None = None,
    keep: Collection[str] = (),
) -> Erased:
    """Remove a person, and delete their photos, row, cached faces and older bundles.

    The history keeps only digests of their name and files, by which they stay out.
    """
    with site_lock(key_path):
        removal = _Removal(key_path, bundle, people)
        history, people = removal.history, removal.people
        if people is None:
            raise FacelatchError(f"{removal.path}: its people's folder is not known. Name it.")
        entry = removal.remove(name, keep)
        names = entry.names or (name,)
        doomed = [path for folder in removal.folders for path in erasable(folder, entry)]
        history.erase(entry)
        amended = removal.finish(None, by)
        face_cache.erase(names, entry.photos)
        for path in doomed:
            shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()
        in_use = {folded(other.name) for other in history.people.values()}
        own = [one for one in names if folded(one) not in in_use]
        for one in own:
            delete_row(people, one)
        Removed(people).delete(own, [other.name for other in history.people.values()])
        doomed += _delete_bundles_with(entry, removal.ledger)
        return Erased((entry.id,), names, tuple(doomed), amended.path, tuple(amended.notes))


class _Removal(Amendment):
    def __init__(self, key_path: Path, bundle: Path | None, people: Path | None) -> None:
        super().__init__(key_path, bundle, people)
        self.people = self.training.folder
        if self.people is None and not self.bundle.manifest.history.id:
            raise FacelatchError(
                f"{self.path}: the folder that it was trained from is not known, or has moved. "
                "Name it with --people, so that the next training leaves the person out."
            )
        self.folders = identify(self.history, self.people)
        self._cards = _cards_by_name(self.people, self.bundle.recipe.rules)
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
        if not found:
            if erased := [entry for entry in history.leavers if _is_named(entry, typed)]:
                return erased[0]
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
        return [] if entry.id in pictured or entry.photos or entry.enrolled else lost

    def _with_same_card(self, entry: Entry) -> list[Entry]:
        """A row without a folder has only its card to show that it was renamed."""
        rows = set(map(folded, self._cards))
        found = []
        for person in self.bundle.recipe.cardholders:
            if folded(person.name) not in rows:
                renamed = [name for name, card in self._cards.items() if card == person.card]
                if person.id == entry.id:
                    found += map(self._find, renamed)
                elif entry.name in renamed:
                    found.append(self.history.people[person.id])
        return found


def _cards_by_name(people: Path | None, rules: Rules | None) -> dict[str, str]:
    """From the roster's rows that have a card. A fault there must not hold up a removal."""
    cards = {}
    with suppress(FacelatchError):
        for row in read_rows(people) if people else ():
            with suppress(ValueError):
                if typed := row.cells.get("card"):
                    card = parse_card(typed, rules.card_format if rules else DEFAULT_CARD_FORMAT)
                    cards[unicodedata.normalize("NFC", row.name)] = card
    return cards


def _is_named(entry: Entry, typed: str) -> bool:
    if entry.name:
        return typed == entry.id or folded(entry.name) == folded(typed)
    return typed == entry.id or digest(folded(typed)) in entry.name_digests


def _somebody_else(history: History, folder: Folder) -> Entry:
    """A folder that only resembles a leaver's becomes a person of its own."""
    assert folder.entry
    if not folder.entry.photos.isdisjoint(folder.photos.values()):
        raise FacelatchError(
            f"{folder.path}: holds {folder.evidence} of {quoted(history, [folder.entry.id])}, who "
            "was removed. Restore that person by name, or take their photos out of this folder."
        )
    return history.add(folder.name)


def _delete_bundles_with(entry: Entry, ledger: Ledger) -> list[Path]:
    """No door takes them any more. Copies that the user made are not known here."""
    deleted = []
    for path in trainings(ledger.key_path):
        deleted += sweep_partial_bundles(path.parent, ledger.signer)
        doomed = [Path(f"{path}.poses.png")]
        with suppress(FacelatchError):
            recipe = open_bundle(path, ledger.key.public_key(), check_members=False).recipe
            if any(person.id == entry.id for person in ledger.identified(recipe).everybody):
                doomed.append(path)
        for file in filter(Path.exists, doomed):
            file.unlink()
            deleted.append(file)
    return deleted


def _last_folder(key_path: Path) -> Path | None:
    folders = (training.folder for training in reversed(trainings(key_path).values()))
    return next(filter(None, folders), None)


def _ledger(key_path: Path, people: Path | None) -> Ledger:
    if people and not people.is_dir():
        raise FacelatchError(f"{people}: no such folder. Name the one with a folder per person.")
    ledger = Ledger(key_path, people)
    ledger.learn_from_file(people and last_bundle(key_path, people))
    return ledger
