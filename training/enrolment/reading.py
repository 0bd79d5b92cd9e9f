"""Reading many files at once, on every core, past the cache."""

import os
import threading
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from edge_runtime.arrays import Arrays
from training.enrolment.face_cache import FaceCache
from training.enrolment.faces import Finder, Found
from training.enrolment.folder import is_media

# Each thread may hold a decoded photo of 100 MB or more.
_MOST_THREADS = 8

Progress = Callable[[Iterable[Found], int], Iterable[Found]]


@dataclass(frozen=True, eq=False)
class Photo:
    """One face from a photo or a clip."""

    path: Path
    features: Arrays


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
) -> dict[Path, Found]:
    """What each (person, file) holds. Each thread gets a finder of its own."""
    found, fresh = {}, []
    for person, path in files:
        if not path.is_file() or not is_media(path):
            found[path] = Found(problem="not a photo or a clip")
        elif cached := cache.get(path, stamp := cache.stamp(path)):
            found[path] = cached
        else:
            fresh.append((person, path, stamp))
    local = threading.local()

    def read(path: Path) -> Found:
        if not hasattr(local, "finder"):
            local.finder = new_finder()
        result: Found = local.finder.in_file(path)
        return result

    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS))
    try:
        results = progress(pool.map(read, [path for _, path, _ in fresh]), len(fresh))
        for (person, path, stamp), result in zip(fresh, results, strict=True):
            found[path] = result
            cache.put(person, path, stamp, result)
    finally:
        pool.shutdown(cancel_futures=True)
        cache.save()
    return found
