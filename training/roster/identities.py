"""Which person of the history each folder is, whatever it is called now.

A folder is known by a hidden file with the ID, by its name, or by digests of its photos. The last
two also recognize a backup from before there were IDs.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import msgspec

from edge_runtime.bundle.roster import folded
from edge_runtime.camera.recordings import listing
from edge_runtime.errors import FacelatchError
from edge_runtime.files import write_atomically
from export.history.records import Entry, digest
from export.history.site_history import History
from export.history.store import HIDDEN_FOLDER, Ledger
from training.enrolment import face_cache
from training.enrolment.folder import files_under, is_media, name_of
from training.roster.removed import bare

ID_FILE = ".facelatch-id"
_DIGEST_LENGTH = 16


@dataclass(eq=False)
class Folder:
    name: str
    path: Path
    # Whose it is, and None for a newcomer's. A leaver's is left out of training.
    entry: Entry | None = None
    # What shows it to be a leaver's.
    evidence: str = ""

    @cached_property
    def photos(self) -> dict[Path, str]:
        """Each photo's or clip's digest."""
        found = {}
        for path in filter(is_media, files_under(self.path)):
            with suppress(OSError):
                if path.is_file() and path.stat().st_size:
                    found[path] = short(face_cache.digest(path))
        return found

    def write_id(self) -> None:
        """If it is read-only, its name and photos will do."""
        if self.entry and _id_in(self.path) != self.entry.id:
            with suppress(FacelatchError):
                write_atomically(self.path / ID_FILE, f"{self.entry.id}\n".encode())


class LastTraining(msgspec.Struct, frozen=True):
    """Kept in the people's folder, so that a backup of it is known for what it is.

    For a folder that is read-only, it is kept beside the key.
    """

    revision: str = ""
    people: frozenset[str] = frozenset()

    @staticmethod
    def of(people: Path, ledger: Ledger) -> "LastTraining | None":
        for path in reversed(_records(people, ledger)):
            with suppress(OSError, ValueError, msgspec.DecodeError):
                return msgspec.json.decode(path.read_bytes(), type=LastTraining)
        return None

    def save(self, people: Path, ledger: Ledger) -> None:
        inside, beside_key = _records(people, ledger)
        try:
            write_atomically(inside, msgspec.json.encode(self))
            beside_key.unlink(missing_ok=True)
        except FacelatchError:
            write_atomically(beside_key, msgspec.json.encode(self))


def _records(people: Path, ledger: Ledger) -> tuple[Path, Path]:
    signer, folder = ledger.signer[:16], digest([ledger.signer, bytes(people.resolve())])
    return people / HIDDEN_FOLDER / f"{signer}.trained", Path(f"{ledger.key_path}.{folder}.trained")


def short(photo_digest: str) -> str:
    return photo_digest[:_DIGEST_LENGTH]


class Leavers:
    """The removed, by all that is remembered of them."""

    def __init__(self, history: History) -> None:
        leavers = history.leavers
        self.by_id = {entry.id: entry for entry in leavers}
        self.by_photo = {photo: entry for entry in leavers for photo in entry.photos}
        self._by_name = {name: entry for entry in leavers for name in entry.name_digests}

    def by_name(self, name: str) -> Entry | None:
        found = (self._by_name.get(digest(folded(one))) for one in (name, bare(name)))
        return next(filter(None, found), None)

    def claim(self, folder: Folder) -> None:
        """Give the folder to the leaver whose it seems to be, if there is one."""
        # The usual case, which needs no photo to be read.
        if (entry := self.by_name(folder.name)) and entry.name == folder.name:
            folder.entry, folder.evidence = entry, "the name"
            return
        for path, photo in folder.photos.items() if self.by_photo else ():
            if photo in self.by_photo:
                folder.entry = self.by_photo[photo]
                folder.evidence = f"the photo {path.relative_to(folder.path)}"
                return
        for path in (folder.path, *_folders_under(folder.path)):
            by_id = self.by_id.get(_id_in(path))
            if entry := by_id or self.by_name(path.name):
                folder.entry = entry
                folder.evidence = f"the hidden file {ID_FILE}" if by_id else "the name"
                return


def identify(history: History, people: Path | None) -> list[Folder]:
    """The folders in their natural order. No two stand for one person who is not removed."""
    paths = [path for path in listing(people) if path.is_dir()] if people else []
    folders = [Folder(_name(path), path) for path in paths]
    free = {entry.id: entry for entry in history.stayers}
    named = {entry.name: entry.id for entry in sorted(free.values(), key=lambda e: e.serial)}
    spelled = {folded(name): person for name, person in named.items()}
    ids = {folder.path: _id_in(folder.path) for folder in folders}

    def match(candidates: Iterable[tuple[Folder, str | None]]) -> None:
        for folder, person in candidates:
            if folder.entry is None and person in free:
                folder.entry = free.pop(person)

    # Of a folder and its copy, the person is the one that has kept the name, or else the photos.
    match((f, ids[f.path]) for f in folders if ids[f.path] == named.get(f.name))
    match(
        (f, entry.id)
        for f in folders
        if (entry := free.get(ids[f.path])) and not entry.photos.isdisjoint(f.photos.values())
    )
    match((f, ids[f.path]) for f in folders)
    match((f, named.get(f.name)) for f in folders)
    match((f, spelled.get(folded(f.name))) for f in folders)
    leavers = Leavers(history)
    for folder in folders if leavers.by_id else ():
        if folder.entry is None:
            leavers.claim(folder)
    owners = {photo: entry.id for entry in free.values() for photo in entry.photos}
    for folder in folders if owners else ():
        if folder.entry is None:
            votes = Counter(owners[photo] for photo in folder.photos.values() if photo in owners)
            match((folder, person) for person, _ in votes.most_common())
    return folders


def moved_inside(folder: Folder, entry: Entry) -> Path | None:
    """Where the person's own folder now lies within this one, as in `_old/Bob`."""
    inside = _folders_under(folder.path)
    return next((p for p in inside if _id_in(p) == entry.id or _name(p) == entry.name), None)


def erasable(folder: Folder, entry: Entry) -> list[Path]:
    """What of a folder is this person's. One that holds others too gives up only their files."""
    own = {path for path, photo in folder.photos.items() if photo in entry.photos}
    is_labelled = (
        _id_in(folder.path) == entry.id or digest(folded(folder.name)) in entry.name_digests
    )
    if folder.entry in (entry, None) and (is_labelled or (own and own == folder.photos.keys())):
        return [folder.path]
    if folder.entry and folder.entry is not entry and folder.entry.enrolled:
        # A second name that was kept still needs its photos.
        own = {path for path in own if folder.photos[path] not in folder.entry.photos}
    inner = moved_inside(folder, entry)
    return [*filter(None, [inner]), *(path for path in sorted(own) if inner not in path.parents)]


def _folders_under(folder: Path) -> Iterator[Path]:
    inside = {parent for file in files_under(folder) for parent in file.parents}
    return iter(sorted(path for path in inside if folder in path.parents))


def _id_in(folder: Path) -> str:
    with suppress(OSError), (folder / ID_FILE).open("rb") as file:
        return file.read(64).decode(errors="replace").strip()
    return ""


def _name(folder: Path) -> str:
    """A name that is not Unicode stops a training, and must not stop a removal."""
    try:
        return name_of(folder)
    except FacelatchError:
        return ascii(folder.name)
