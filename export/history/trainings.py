"""Which bundles a key has trained here, from which folders and with which choices.

So `remove` needs only a name, and a training can be repeated.
"""

import argparse
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from edge_runtime.errors import FacelatchError
from edge_runtime.files import write_atomically


class Training(msgspec.Struct, frozen=True):
    # Empty for a bundle that was only fetched.
    people: str = ""
    # Empty for a training by version 0.1.
    choices: dict[str, Any] = {}
    # Every people's folder that has been trained to this file.
    all_people: frozenset[str] = frozenset()

    @property
    def folder(self) -> Path | None:
        return Path(self.people) if self.people and Path(self.people).is_dir() else None

    def is_of(self, people: Path) -> bool:
        return self.people == str(people.resolve())


def trainings(key_path: Path) -> dict[Path, Training]:
    """For each bundle that still exists, oldest first."""
    with suppress(OSError, ValueError, msgspec.DecodeError):
        known = msgspec.json.decode(_record(key_path).read_bytes(), type=dict[str, Training | str])
        return {
            Path(path): Training(training) if isinstance(training, str) else training
            for path, training in known.items()
            if Path(path).is_file()
        }
    return {}


def remember_training(key_path: Path, bundle: Path, training: Training) -> None:
    known = trainings(key_path)
    last = known.pop(bundle.resolve(), Training())
    all_people = last.all_people | {last.people, training.people} - {""}
    known[bundle.resolve()] = Training(training.people, training.choices, all_people)
    # A path that is not Unicode cannot be kept, and is then asked for.
    with suppress(UnicodeError):
        text = msgspec.json.encode({str(path): one for path, one in known.items()}, enc_hook=str)
        write_atomically(_record(key_path), msgspec.json.format(text))


def last_bundle(key_path: Path, people: Path) -> Path | None:
    """The newest that was trained from this folder."""
    paths = [path for path, training in trainings(key_path).items() if training.is_of(people)]
    return paths[-1] if paths else None


def other_folders(key_path: Path, people: Path) -> list[Path]:
    """The other people's folders that the key has trained here, such as trial sets."""
    known = trainings(key_path).values()
    paths = {Path(path) for one in known for path in (one.people, *one.all_people) if path}
    return sorted(path for path in paths if path.is_dir() and not path.samefile(people))


def add_bundle_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--bundle", type=Path, help="the site's bundle (default: the one that the key has trained)"
    )


def add_people_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--people", type=Path, help="the people's folder (default: the one that was trained)"
    )


def locate(key_path: Path, bundle: Path | None, people: Path | None) -> tuple[Path, Training]:
    """The site's bundle and how it was trained, from whatever of the two the user has named."""
    known = trainings(key_path)
    if bundle is None:
        # A folder that has moved matches no training.
        paths = [path for path in known if people and known[path].is_of(people)] or list(known)
        if len(paths) != 1:
            found = f"has signed {' and '.join(map(str, paths))}" if paths else "knows of no bundle"
            raise FacelatchError(f"{key_path}: {found}. Name the doors' one with --bundle.")
        bundle = paths[0]
    training = known.get(bundle.resolve(), Training())
    if people is None:
        return bundle, training
    if not people.is_dir():
        raise FacelatchError(f"{people}: no such folder. Name the one with a folder per person.")
    return bundle, Training(str(people.resolve()), training.choices)


def _record(key_path: Path) -> Path:
    return Path(f"{key_path}.trainings")
