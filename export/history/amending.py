"""Signing a bundle anew, without photos and without training."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from edge_runtime.bundle.archive import Bundle, open_bundle, write_archive
from edge_runtime.bundle.contents import Contents, pack_arrays
from edge_runtime.bundle.manifest import GALLERY, PAIRS, PEOPLE, Manifest, Version
from edge_runtime.errors import FacelatchError
from edge_runtime.files import replacing
from export.history.changes import news, removed_too, summary
from export.history.site_history import History
from export.history.store import Ledger
from export.history.trainings import locate, remember_training
from export.keys import site_lock
from export.signing import sign


@dataclass(frozen=True)
class Amended:
    path: Path
    manifest: Manifest
    # Lines for the user: what changed, and what they should know.
    changes: list[str]
    notes: list[str]

    @property
    def lines(self) -> list[str]:
        serial, count = self.manifest.serial, len(self.manifest.recipe.everybody)
        return [
            *self.changes,
            f"{self.path} is bundle {serial}, with {count} enrolled.",
            *self.notes,
        ]


class Amendment:
    """A site's bundle with its history, to be changed under `site_lock` and then signed."""

    def __init__(self, key_path: Path, bundle: Path | None, people: Path | None) -> None:
        self.path, self.training = locate(key_path, bundle, people)
        self.ledger = Ledger(key_path, self.training.folder)
        self.history = self.ledger.history
        self.bundle = open_bundle(self.path, self.ledger.key.public_key(), check_members=False)
        self.ledger.learn(self.bundle)

    def sign(self, output: Path | None, by: str) -> Amended:
        history, manifest = self.history, self.bundle.manifest
        later = history.after(manifest.version)
        later = [r for r in later if r.action == "train" and r.changes]
        if foreign := [c for r in later if r.desktop != history.desktop for c in r.changes]:
            raise FacelatchError(
                f"{self.path}: lacks what another desktop has done, so nothing was signed. "
                f"{' '.join(summary(history, foreign))} Run 'facelatch catch-up' first, or train."
            )
        amended = _sign_without_leavers(self.ledger, self.bundle, output or self.path, by)
        remember_training(self.ledger.key_path, amended.path, self.training)
        if later or manifest.serial < history.format_1_serial:
            amended.notes.append(
                f"{self.path} was not the key's newest bundle. Train again to bring back later "
                "changes."
            )
        return amended


def set_lockdown(key_path: Path, on: bool, *, bundle: Path | None = None, by: str = "") -> Amended:
    """Sign a bundle that shuts every door, or lifts that. Later bundles keep the state."""
    with site_lock(key_path):
        amendment = Amendment(key_path, bundle, None)
        amendment.history.set_lockdown(on)
        return amendment.sign(None, by)


def catch_up(
    key_path: Path, theirs: Bundle, *, bundle: Path | None = None, by: str = ""
) -> Amended | None:
    """Make the site's bundle follow another desktop's too. None if it already does."""
    with site_lock(key_path):
        path, training = locate(key_path, bundle, None)
        ledger = Ledger(key_path, training.folder)
        history, manifest = ledger.history, theirs.manifest
        ours = ledger.learn_from_file(path)
        if ours is None and path.exists():
            raise FacelatchError(
                f"{path}: is not a bundle of this key. Name another with --bundle."
            )
        if ours and ours.manifest.includes(manifest.version):
            return None
        _learn(ledger, theirs)
        changes = summary(history, news(history, ours.manifest.version if ours else Version()))
        if manifest.history.id and not history.after(manifest.version):
            with replacing(path, 0o600) as file:
                write_archive(file, theirs)
            ledger.save(ledger.sealed())
            amended = Amended(path, manifest, changes, [])
        else:
            signed = _sign_without_leavers(ledger, theirs, path, by)
            note = (
                "It joins the removals of both desktops, so flash it. Whom you had added or "
                "changed here comes with your next training."
            )
            amended = Amended(path, signed.manifest, changes, [*signed.notes, note])
        remember_training(key_path, path, training)
        return amended


def _learn(ledger: Ledger, theirs: Bundle) -> None:
    """Format 1 records no removals, so whoever is missing from a later bundle counts as one."""
    history = ledger.history
    imports = [revision for revision in history.revisions.values() if revision.action == "import"]
    earlier = {c.person for r in imports if r.serial < theirs.manifest.serial for c in r.changes}
    ledger.learn(theirs)
    if not theirs.manifest.history.id:
        present = {person.id for person in ledger.identified(theirs.recipe).everybody}
        for person in sorted(earlier - present):
            if not history.is_removed(person):
                history.remove(history.people[person])


def _sign_without_leavers(ledger: Ledger, bundle: Bundle, path: Path, by: str) -> Amended:
    history = ledger.history
    contents = Contents(ledger.identified(bundle.recipe), bundle.members, bundle.read)
    notes = _remove_doubles(history)
    leavers = {entry.id for entry in history.leavers}
    manifest = sign(ledger, path, without(contents, leavers), "amend", by).manifest
    changes = summary(history, history.revisions[manifest.history.id].changes)
    return Amended(path, manifest, changes, notes)


def _remove_doubles(history: History) -> list[str]:
    """A removal is not true while the leaver can enter as somebody else."""
    notes = []
    while doubles := history.doubles():
        for person, leavers in doubles.items():
            entry = history.people[person]
            history.remove(entry)
            notes.append(removed_too(history, entry, leavers))
    return notes


def without(contents: Contents, people: Collection[str]) -> Contents:
    """Cut out those with these IDs. Graphs and thresholds stay, and are now a little strict."""
    recipe = contents.recipe
    stays = np.array([person.id not in people for person in recipe.people], dtype=bool)
    gallery = dict(contents.arrays(GALLERY))
    if gallery:
        rows = stays[gallery["owner"]]
        gallery = {name: column[rows] for name, column in gallery.items()}
        gallery["owner"] = (np.cumsum(stays) - 1)[gallery["owner"]].astype(gallery["owner"].dtype)
    archives = {
        GALLERY: gallery,
        PEOPLE: {name: array[stays] for name, array in contents.arrays(PEOPLE).items()},
        PAIRS: {name: array[stays][:, stays] for name, array in contents.arrays(PAIRS).items()},
    }
    cut = {name: pack_arrays(arrays) for name, arrays in archives.items() if arrays}
    recipe = replace(
        recipe,
        people=tuple(person for person in recipe.people if person.id not in people),
        cardholders=tuple(person for person in recipe.cardholders if person.id not in people),
    )
    return Contents(recipe, contents.members, contents.read).replacing({} if stays.all() else cut)
