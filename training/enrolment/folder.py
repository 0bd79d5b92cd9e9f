"""Finding people and their files."""

import unicodedata
from pathlib import Path

from edge_runtime.camera.recordings import VIDEO_SUFFIXES, is_photo, listing
from edge_runtime.errors import FacelatchError
from edge_runtime.limits import MAX_PEOPLE


def person_folders(people: Path) -> list[Path]:
    if not people.is_dir():
        raise FacelatchError(f"{people}: no such folder. Name one that holds a folder per person.")
    folders = [entry for entry in listing(people) if entry.is_dir()]
    if not folders:
        raise FacelatchError(
            f"{people}: holds no people. Add a folder for each person, named after them, "
            "with their photos or clips in it."
        )
    if len(folders) > MAX_PEOPLE:
        raise FacelatchError(f"{people}: over the limit of {MAX_PEOPLE} people. Split the site.")
    return folders


def name_of(folder: Path) -> str:
    """The folder's name in one Unicode form, whichever the file system stores."""
    try:
        return unicodedata.normalize("NFC", folder.name.encode().decode())
    except UnicodeError:
        raise FacelatchError(f"{folder}: its name is not valid Unicode. Rename it.") from None


def files_under(folder: Path, above: frozenset[Path] = frozenset()) -> list[Path]:
    """Every file at any depth, in natural order. A link back to a parent is not followed."""
    files = []
    for entry in listing(folder):
        if not entry.is_dir():
            files.append(entry)
        elif entry.resolve() not in (seen := above | {folder.resolve()}):
            files += files_under(entry, seen)
    return files


def is_clip(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES


def is_media(path: Path) -> bool:
    return is_clip(path) or is_photo(path)
