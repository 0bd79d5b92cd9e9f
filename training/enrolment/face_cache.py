"""What was found in each photo last time, so that training again reads only what changed."""

import hashlib
import os
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import msgspec
import numpy as np

from edge_runtime.errors import FacelatchError
from training.cache import cache_folder, code_fingerprint, load, save
from training.enrolment.faces import Found


class _Entry(msgspec.Struct, array_like=True):
    person: str
    # The file's size and times, which spare hashing it again.
    stamp: str
    digest: str
    recipe: str
    problem: str
    # For each face, each array's type, shape and bytes.
    faces: list[dict[str, tuple[str, tuple[int, ...], bytes]]]


class FaceCache:
    """One people folder's entries. Saving keeps only those that were put since it was opened."""

    def __init__(self, people_folder: Path, recipe: str) -> None:
        self._path = _folder() / hashlib.sha256(_key(people_folder.resolve())).hexdigest()[:16]
        self._recipe = f"{recipe} {code_fingerprint()}"
        self._old = _load(self._path)
        self._by_digest = {e.digest: e for e in self._old.values() if e.recipe == self._recipe}
        self._used: dict[bytes, _Entry] = {}

    def known_digest(self, file: Path, stamp: str) -> str | None:
        entry = self._old.get(_key(file))
        return entry.digest if entry and entry.stamp == stamp else None

    def get(self, digest: str | None) -> Found | None:
        """What a file of this content held, whatever its name was."""
        entry = self._by_digest.get(digest or "")
        if entry is None:
            return None
        faces = [
            {
                name: np.frombuffer(data, kind).reshape(shape)
                for name, (kind, shape, data) in face.items()
            }
            for face in entry.faces
        ]
        return Found(faces, entry.problem)

    def put(self, person: str, file: Path, stamp: str, digest: str, found: Found) -> None:
        faces = [
            {name: (array.dtype.str, array.shape, array.tobytes()) for name, array in face.items()}
            for face in found.faces
        ]
        self._used[_key(file)] = _Entry(person, stamp, digest, self._recipe, found.problem, faces)

    def save(self) -> None:
        if self._used != self._old:
            # Without a cache the next training is only slower.
            with suppress(FacelatchError):
                save(self._path, self._used)


def stamp(file: Path) -> str:
    """Take it before reading the file, so that a change during the read is noticed later."""
    status = file.stat()
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def digest(file: Path) -> str:
    """The SHA-256 of the file's content, in hex."""
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def erase(names: Iterable[str] = (), digests: Iterable[str] = ()) -> int:
    """Erase a person from the cache of every people folder, and return how many files had gone in.

    They are known by their names, and by the digests of their files or the starts of those.
    """
    folded = set(map(_folded, names))
    caches = {path: _load(path) for path in _folder().glob("*")}
    everything = (entry for entries in caches.values() for entry in entries.values())
    starts = (
        *filter(None, digests),
        *(e.digest for e in everything if _folded(e.person) in folded),
    )
    erased = 0
    for path, entries in caches.items():
        # Where they had another name, their other photos go as well.
        aliases = {entry.person for entry in entries.values() if entry.digest.startswith(starts)}
        kept = {key: entry for key, entry in entries.items() if entry.person not in aliases}
        erased += len(entries) - len(kept)
        # A file that is half written, damaged or another version's may hold anybody.
        if not kept or path.name.startswith("."):
            _delete(path)
        elif aliases:
            save(path, kept)
    return erased


def _delete(path: Path) -> None:
    try:
        path.unlink(missing_ok=True)
    except OSError as error:
        raise FacelatchError(
            f"{path}: may hold the person's face, and cannot be deleted ({error.strerror}). "
            "Delete it yourself."
        ) from error


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _key(path: Path) -> bytes:
    return os.fsencode(path.absolute())


def _folder() -> Path:
    return cache_folder() / "faces"


def _load(path: Path) -> dict[bytes, _Entry]:
    return load(path, dict[bytes, _Entry]) or {}
