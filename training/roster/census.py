"""Holding a people's folder against the site's history before it is trained."""

from collections.abc import Iterable
from pathlib import Path

from msgspec.structs import replace

from edge_runtime.bundle.roster import Person, Rules, folded
from edge_runtime.errors import FacelatchError
from export.history.changes import quoted, removed_too
from export.history.records import Change, Entry, digest, terms_digest, terms_of
from export.history.site_history import History
from export.history.store import Ledger
from export.history.trainings import last_bundle, other_folders
from training.roster.identities import (
    Folder,
    LastTraining,
    Leavers,
    identify,
    moved_inside,
    short,
)
from training.roster.removed import Removed
from training.roster.site import Site, read_site


def obey_list(history: History, people: Path, folders: list[Folder]) -> None:
    """Remove whoever removed.txt names."""
    by_name: dict[str, Folder] = {folder.name: folder for folder in folders}
    stayers = {entry.name: entry for entry in history.stayers}
    leavers = Leavers(history)
    gone = {name for entry in leavers.by_id.values() for name in entry.names}
    for name in Removed(people).names({*by_name, *stayers} - gone, gone):
        if folder := by_name.get(name):
            remove_folder(history, folder)
        elif name in stayers:
            history.remove(stayers[name])
        elif not leavers.by_name(name) and name not in gone:
            gone.add(name)
            history.remove(history.add(name))


def remove_folder(history: History, folder: Folder) -> Entry:
    """Remove its person, and remember it as it is now, with the photos not yet trained."""
    entry = folder.entry = folder.entry or history.add(folder.name)
    if not history.is_removed(entry.id) or (not entry.photos and folder.name in entry.names):
        photos = set(folder.photos.values())
        for other in history.stayers if entry.photos else ():
            # A misfiled photo, which training did not take for this person.
            photos -= other.photos
        entry.photos |= photos
        history.rename(entry, folder.name)
        history.remove(entry)
    return entry


class Census:
    """Who is to be trained, each with their ID. Raises rather than undo another's change."""

    def __init__(self, ledger: Ledger, people: Path, output: Path) -> None:
        self._ledger, self._people = ledger, people
        self._history = history = ledger.history
        self._notes: list[str] = []
        own = ledger.learn_from_file(last_bundle(ledger.key_path, people))
        ledger.learn_from_file(output)
        last = LastTraining.of(people, ledger)
        if last is None and own and not own.manifest.history.id:
            last = LastTraining("", frozenset(p.id for p in ledger.identified(own.recipe).people))
        self._last = last or LastTraining()
        self.folders = identify(history, people)
        obey_list(history, people, self.folders)
        self._leavers = Leavers(history)
        for folder in self.folders:
            if folder.entry is None:
                self._leavers.claim(folder)
            elif self._leavers.by_photo and folder.entry.enrolled and not folder.entry.photos:
                # Enrolled by version 0.1, which kept no digests.
                folder.entry.photos = frozenset(folder.photos.values())
        self.left_out = [f for f in self.folders if f.entry and history.is_removed(f.entry.id)]
        self.newcomers = [folder.name for folder in self.folders if folder.entry is None]
        left_out = set(self.left_out)
        self._staying = {f.name: f for f in self.folders if f not in left_out}
        self._names = {folded(name) for name in self._staying}
        self._names |= {folded(entry.name) for entry in history.stayers}
        self._names_left_out = {folded(folder.name) for folder in self.left_out}
        self.site = self._with_ids(read_site(people, [f.name for f in self.folders], self))
        self._present = {person.id for person in (*self.site.people, *self.site.cardholders)}
        self._require_up_to_date()
        self._remove_the_deleted()
        self._require_no_doubles()

    def __contains__(self, name: object) -> bool:
        """Whether a folder or a row of this name is left out."""
        spelling = folded(str(name))
        if name in self._staying:
            return False
        return spelling in self._names_left_out or (
            spelling not in self._names and self._leavers.by_name(str(name)) is not None
        )

    @property
    def notes(self) -> list[str]:
        return self._notes + [
            f"{folder.path} is taken for {quoted(self._history, [folder.entry.id])}, who was "
            f"removed, because of {folder.evidence}. See 'facelatch restore'."
            for folder in self.left_out
            if folder.entry and folder.name != folder.entry.name
        ]

    def paths(self) -> dict[str, Path]:
        return {person.name: self._staying[person.name].path for person in self.site.people}

    def barred(self, name: str, photo_digest: str) -> str | None:
        """Why this file must not stand for this person."""
        photo, entry = short(photo_digest), self._staying[name].entry
        leaver = self._leavers.by_photo.get(photo)
        if leaver is None or (entry and (photo in entry.photos or leaver.id in entry.kept_despite)):
            return None
        return f"a photo of {quoted(self._history, [leaver.id])}, who was removed"

    def remove_double(self, name: str, leaver: Entry) -> None:
        """Of a newcomer, whose face has turned out to be a leaver's."""
        entry = remove_folder(self._history, self._staying[name])
        self._present.discard(entry.id)
        self._notes.append(removed_too(self._history, entry, [leaver.id]))

    def save(self, revision: str) -> None:
        for folder in self._staying.values():
            folder.write_id()
        LastTraining(revision, frozenset(self._present)).save(self._people, self._ledger)

    def _with_ids(self, site: Site) -> Site:
        history = self._history
        taken = {folder.entry.id for folder in self.folders if folder.entry}
        free = {folded(entry.name): entry for entry in history.stayers if entry.id not in taken}

        def with_ids(people: Iterable[Person]) -> Iterable[Person]:
            for person in people:
                folder = self._staying.get(person.name)
                entry = (folder and folder.entry) or free.pop(folded(person.name), None)
                entry = entry or history.add(person.name)
                if folder:
                    folder.entry = entry
                yield replace(person, id=entry.id)

        people, cardholders = tuple(with_ids(site.people)), tuple(with_ids(site.cardholders))
        return Site(people, site.rules, site.notes, cardholders)

    def _unseen(self) -> list[Change]:
        """What other desktops have changed since this one, or this folder, was last trained."""
        history, revisions = self._history, self._history.revisions.values()
        trained = (r.id for r in revisions if r.desktop == history.desktop and r.action == "train")
        seen = history.up_to([*trained, self._last.revision])
        unseen = (r for r in revisions if r.id not in seen and r.desktop != history.desktop)
        return [change for revision in unseen for change in revision.changes]

    def _require_up_to_date(self) -> None:
        history, unseen = self._history, self._unseen()
        added = {
            c.person for c in unseen if c.kind == "added" and history.people[c.person].enrolled
        }
        if missing := added - self._present - self._last.people:
            raise FacelatchError(
                f"{self._people}: lacks {quoted(history, missing)}, whom another desktop has "
                "added. Copy their folders and rows from there, or run 'facelatch remove' for them."
            )
        rules: Rules | None = self.site.rules
        ours = {
            p.id: terms_digest(terms_of(p)) for p in (*self.site.people, *self.site.cardholders)
        }
        stale = {
            change.person
            for change in unseen
            if change.kind == "changed"
            and ours.get(change.person) == change.was
            and change.was != terms_digest(history.people[change.person].terms)
        }
        if stale:
            raise FacelatchError(
                f"{self._people}: its roster lacks what another desktop has changed for "
                f"{quoted(history, stale)}. Copy the roster from there."
            )
        if any(c.kind == "rules" and c.was == digest(rules) != history.rules for c in unseen):
            raise FacelatchError(
                f"{self._people}: lacks the rules that another desktop has changed. "
                "Copy rules.toml from there."
            )

    def _remove_the_deleted(self) -> None:
        """Deleting a folder is a removal too, unless the person is in another set of the key's."""
        history = self._history
        for folder in self._staying.values():
            entry = folder.entry
            if entry and folder.name != entry.name and (inner := moved_inside(folder, entry)):
                raise FacelatchError(
                    f"{inner}: would be enrolled as {folder.name!r}. Move it back, or run "
                    f"'facelatch remove' for {entry.name!r}."
                )
        deleted = (self._last.people - self._present) & {entry.id for entry in history.stayers}
        for other in other_folders(self._ledger.key_path, self._people) if deleted else ():
            if kept := deleted & {f.entry.id for f in identify(history, other) if f.entry}:
                deleted -= kept
                self._notes.append(
                    f"{other} still holds {quoted(history, kept)}, who is therefore only left "
                    "out. 'facelatch remove' makes that final."
                )
        for person in sorted(deleted):
            history.remove(history.people[person])
        if deleted:
            self._notes.append(
                f"{self._people} no longer holds {quoted(history, deleted)}. If that is a slip, "
                "put back what is missing, run 'facelatch restore' and train again."
            )

    def _require_no_doubles(self) -> None:
        for person, leavers in self._history.doubles().items():
            if person in self._present:
                stayer, leaver = (quoted(self._history, [one]) for one in (person, min(leavers)))
                raise FacelatchError(
                    f"{self._people}: {leaver} has left, and could still enter as {stayer}. Run "
                    f"'facelatch remove' for {leaver} to shut both out, or with --keep {stayer}."
                )
