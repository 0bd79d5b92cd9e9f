"""Listing, removing, restoring and erasing a site's people. Nothing here reads a face."""

import shutil
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from edge_runtime.bundle.archive import open_bundle, sweep_partial_bundles
from edge_runtime.bundle.roster import folded
from edge_runtime.errors import FacelatchError
from export.history.amending import Amended
from export.history.changes import SignedChange, current_user, quoted, signed_changes, summary
from export.history.records import Entry
from export.history.site_history import History
from export.history.store import Ledger
from export.history.trainings import last_bundle, trainings
from export.keys import site_lock
from training.enrolment import face_cache
from training.roster.census import obey_list
from training.roster.editing import delete_row
from training.roster.files import Names
from training.roster.identities import Folder, erasable, identify
from training.roster.removal import Removal, cards_by_name, is_named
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
    # A fault in removed.txt is for training to report.
    with suppress(FacelatchError):
        if people:
            obey_list(history, people, folders)
    own = {f.entry.id: f for f in folders if f.entry and f.name == f.entry.name}
    own = {f.entry.id: f for f in folders if f.entry and not f.evidence} | own
    lookalike: dict[str, list[Entry]] = {}
    for entry in history.stayers:
        lookalike.setdefault(entry.lookalike, []).append(entry)
    listed = [
        Listed("", f.name, "removed" if f.entry else "new", f.path)
        for f in folders
        if f.entry is None or own.get(f.entry.id) is not f
    ]
    for entry in filter(lambda entry: entry.name, history.people.values()):
        folder = own.get(entry.id)
        name = folder.name if folder else entry.name
        state: State = "enrolled" if entry.enrolled else "new" if folder else "left_out"
        alike = (
            other.name for other in lookalike.get(entry.lookalike or "-", ()) if other is not entry
        )
        listed.append(
            Listed(
                entry.id,
                name,
                "removed" if history.is_removed(entry.id) else state,
                folder.path if folder else None,
                tuple(former for former in entry.names if former != name),
                tuple(alike),
            )
        )
    spelled = {folded(one.name) for one in listed}
    rows = [name for name in cards_by_name(people, None) if folded(name) not in spelled]
    listed += [Listed("", name, "new", None) for name in rows]
    return sorted(listed, key=lambda one: folded(one.name))


def list_changes(key_path: Path, people: Path | None = None) -> list[SignedChange]:
    """Who was added, changed or removed, when and by whom. Oldest first."""
    return signed_changes(_ledger(key_path, people or _last_folder(key_path)).history)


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
        removal = Removal(key_path, bundle, people)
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
        named = [entry for entry in history.leavers if is_named(entry, name)]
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
        removal = Removal(key_path, bundle, people)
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
