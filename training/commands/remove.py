"""`facelatch remove`: sign a new bundle without one person, at once."""

import argparse
import unicodedata
from pathlib import Path

from edge_runtime.bundle.archive import open_bundle
from edge_runtime.command_line import say
from edge_runtime.errors import FacelatchError
from edge_runtime.updates.status import serial_text
from export.keys import add_key_argument, last_serial, load_signing_key
from export.signing import write_bundle
from training.enrolment.face_cache import forget
from training.roster.files import Names
from training.roster.removal import without
from training.roster.removed import Removed
from training.roster.trainings import remember_training, trainings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME")
    parser.add_argument("--bundle", type=Path, help="default: the one that the key has trained")
    parser.add_argument(
        "--people", type=Path, metavar="PEOPLE", help="default: the folder behind the bundle"
    )
    parser.add_argument(
        "-o", "--output", type=Path, metavar="BUNDLE", help="default: in the bundle's place"
    )
    add_key_argument(parser)


def run(arguments: argparse.Namespace) -> int:
    key = load_signing_key(arguments.key)
    path, people_folder = _locate(arguments)
    bundle = open_bundle(path, key.public_key())
    enrolled = [person.name for person in bundle.recipe.people]
    removed = Removed(people_folder)
    name = _the_person(arguments.name, path, enrolled, people_folder, removed)
    is_newest = bundle.manifest.serial >= last_serial(arguments.key)
    output = arguments.output or path
    try:
        removed.add(name)
    finally:
        # Whatever became of the list, the person goes. So do those removed since this bundle
        # was made, whom a new serial would otherwise let back in.
        leavers = {other for other in enrolled if other == name or other in removed}
        new = write_bundle(output, without(bundle, leavers), arguments.key)
        gone = ", ".join(map(repr, sorted(leavers | {name})))
        say(
            f"Removed {gone}. {output} is bundle {serial_text(new.manifest.serial)}, "
            f"with {len(new.recipe.people)} enrolled."
        )
    remember_training(arguments.key, people_folder, output)
    forget(people_folder, name)
    if not is_newest:
        say(f"{path} was not the key's newest bundle. Train again to bring back later changes.")
    say(f"Training leaves out those listed in {removed.path}. Photos are yours to delete.")
    say("The doors still let this person in until you run 'facelatch flash'.")
    return 0


def _locate(arguments: argparse.Namespace) -> tuple[Path, Path]:
    known = trainings(arguments.key)
    path, folder = arguments.bundle, arguments.people
    if path is None:
        paths = [p for p, source in known.items() if folder is None or source == folder.resolve()]
        if len(paths) != 1:
            found = f"has signed {' and '.join(map(str, paths))}" if paths else "knows of no bundle"
            raise FacelatchError(f"{arguments.key}: {found}. Name the doors' one with --bundle.")
        path = paths[0]
    folder = folder or known.get(path.resolve())
    if folder is None or not folder.is_dir():
        raise FacelatchError(
            f"{path}: the folder that it was trained from is not known, or has moved. Name it "
            "with --people, so that the next training leaves the person out."
        )
    return path, folder


def _the_person(
    typed: str, path: Path, enrolled: list[str], people_folder: Path, removed: Removed
) -> str:
    """Someone who is enrolled, has a folder that awaits training, or was removed before."""
    folders = (entry.name for entry in people_folder.iterdir() if entry.is_dir())
    names = Names({*enrolled, *(unicodedata.normalize("NFC", folder) for folder in folders)})
    # A shell completes a folder's name with a slash.
    typed = typed.rstrip("/")
    found = names.matching(typed) or ([typed] if typed.strip() and typed in removed else [])
    if len(found) > 1:
        raise FacelatchError(f"{typed!r} could be {' or '.join(map(repr, found))}. Spell it so.")
    if not found:
        raise FacelatchError(
            f"{path}: nobody is named {typed!r}, and nobody was removed."
            + (names.suggestion(typed) or " 'facelatch inspect' lists the names.")
        )
    return found[0]
