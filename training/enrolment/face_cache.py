"""What was found in each photo last time, so that training again reads only what changed."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

import msgspec
import numpy as np

from edge_runtime.errors import FacelatchError
from training.cache import cache_folder, code_fingerprint, load, save
from training.enrolment.faces import Found


class _Entry(msgspec.Struct, array_like=True):
    person: str
    stamp: str
    problem: str
    # For each face, each array's type, shape and bytes.
    faces: list[dict[str, tuple[str, tuple[int, ...], bytes]]]


class FaceCache:
    """One people folder's entries. Saving keeps only those that this training asked for."""

    def __init__(self, people_folder: Path, recipe: str) -> None:
        self._path = _path(people_folder)
        self._recipe = f"{recipe} {code_fingerprint()}"
        self._old = _load(self._path)
        self._used: dict[bytes, _Entry] = {}

    def stamp(self, file: Path) -> str:
        """Take it before reading the file, so that a change during the read is noticed later."""
        status = file.stat()
        return f"{self._recipe} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"

    def get(self, file: Path, stamp: str) -> Found | None:
        entry = self._old.get(_key(file))
        if entry is None or entry.stamp != stamp:
            return None
        self._used[_key(file)] = entry
        faces = [
            {
                name: np.frombuffer(data, kind).reshape(shape)
                for name, (kind, shape, data) in face.items()
            }
            for face in entry.faces
        ]
        return Found(faces, entry.problem)

    def put(self, person: str, file: Path, stamp: str, found: Found) -> None:
        faces = [
            {name: (array.dtype.str, array.shape, array.tobytes()) for name, array in face.items()}
            for face in found.faces
        ]
        self._used[_key(file)] = _Entry(person, stamp, found.problem, faces)

    def save(self) -> None:
        if self._used != self._old:
            # Without a cache the next training is only slower.
            with suppress(FacelatchError):
                save(self._path, self._used)


def forget(people_folder: Path, name: str) -> None:
    """Erase what is cached of one person."""
    path = _path(people_folder)
    if path.exists():
        save(path, {key: entry for key, entry in _load(path).items() if entry.person != name})


def _key(path: Path) -> bytes:
    return os.fsencode(path.absolute())


def _path(people_folder: Path) -> Path:
    return cache_folder() / "faces" / hashlib.sha256(_key(people_folder.resolve())).hexdigest()[:16]


def _load(path: Path) -> dict[bytes, _Entry]:
    return load(path, dict[bytes, _Entry]) or {}
