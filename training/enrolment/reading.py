"""Reading many files at once, on every core, past the cache."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from edge_runtime.arrays import Arrays
from training.enrolment.face_cache import FaceCache, digest, stamp
from training.enrolment.faces import Finder, Found
from training.enrolment.folder import is_media

# Each thread may hold a decoded photo of 100 MB or more.
_MOST_THREADS = 8

Progress = Callable[[Iterable[Any], int], Iterable[Any]]
# Why a person's file of this digest may not be used, if so.
Barred = Callable[[str, str], str | None]


def nothing_barred(name: str, digest: str) -> None:
    return None


@dataclass(frozen=True, eq=False)
class Photo:
    """One face from a photo or a clip."""

    path: Path
    features: Arrays
    # The SHA-256 of the file, in hex.
    digest: str = ""


@dataclass(frozen=True)
class Problem:
    person: str
    path: Path
    why: str


def read_files(
    files: Sequence[tuple[str, Path]],
    new_finder: Callable[[], Finder],
    cache: FaceCache,
    progress: Progress,
    barred: Barred = nothing_barred,
) -> Iterator[tuple[str, list[Photo] | Problem]]:
    """What each (person, file) holds, in their order. Each thread gets a finder of its own."""
    local = threading.local()

    def read(path: Path) -> tuple[str, Found]:
        try:
            content = digest(path)
        except OSError as error:
            return "", Found(problem=f"cannot be read: {error.strerror}")
        if cached := cache.get(content):
            return content, cached
        if not hasattr(local, "finder"):
            local.finder = new_finder()
        return content, local.finder.in_file(path)

    stamps = {path: stamp(path) for _, path in files if path.is_file() and is_media(path)}
    known = {}
    for path, mark in stamps.items():
        if (content := cache.known_digest(path, mark)) and (found := cache.get(content)):
            known[path] = content, found
    fresh = [path for path in stamps if path not in known]
    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS))
    try:
        known |= zip(fresh, progress(pool.map(read, fresh), len(fresh)), strict=True)
    finally:
        pool.shutdown(cancel_futures=True)
        # What was read before an interruption is worth keeping too.
        for person, path in files:
            content, found = known.get(path) or ("", Found())
            if content and (why := barred(person, content)):
                known[path] = "", Found(problem=why)
            elif content:
                cache.put(person, path, stamps[path], content, found)
    for person, path in files:
        content, found = known.get(path) or ("", Found(problem="not a photo or a clip"))
        photos = [Photo(path, features, content) for features in found.faces]
        yield person, photos or Problem(person, path, found.problem)
