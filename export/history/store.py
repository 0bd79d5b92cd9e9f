"""Where the history is kept: beside the key, in each bundle, and in the people's folder.

Every copy is encrypted for the key's holders, and each command merges those that it finds. So any
one of them is enough to carry on from.
"""

import os
import zlib
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import msgspec
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305
from msgspec.structs import replace

from edge_runtime.bundle.archive import Bundle, open_bundle
from edge_runtime.bundle.contents import Contents
from edge_runtime.bundle.keys import derive_key, key_hex
from edge_runtime.bundle.manifest import HISTORY, PEOPLE, Manifest, Recipe
from edge_runtime.bundle.roster import Person, folded
from edge_runtime.errors import FacelatchError
from edge_runtime.files import write_atomically
from edge_runtime.host.device import device_id
from export.history.changes import summary
from export.history.records import Change, Copy, Revision, digest, terms_of
from export.history.site_history import History
from export.keys import load_signing_key

# In the people's folder.
HIDDEN_FOLDER = ".facelatch"
_NONCE_BYTES = 12


class Ledger:
    """One key's history on this desktop. Hold `site_lock` from loading it until it is saved."""

    def __init__(self, key_path: Path, people: Path | None = None) -> None:
        self.key_path = key_path
        self.key = load_signing_key(key_path)
        self.signer = key_hex(self.key.public_key())
        secret = self.key.private_bytes_raw()
        self.history = History(derive_key(secret, b"facelatch people"), device_id(key_path))
        self._cipher = ChaCha20Poly1305(derive_key(secret, b"facelatch history"))
        self._prefix = self.signer[:16].encode()
        self._path = Path(f"{key_path}.history")
        self._copy = people and people / HIDDEN_FOLDER / f"{self.signer[:16]}.history"
        self._merged: set[bytes] = set()
        # Version 0.1 kept the last serial that it signed here.
        self._serial_of_0_1 = 0
        with suppress(OSError, ValueError):
            self._serial_of_0_1 = int(Path(f"{key_path}.serial").read_bytes())
        self.history.format_1_serial = self._serial_of_0_1
        try:
            self._merge(self._path.read_bytes() if self._path.exists() else None)
        except InvalidTag:
            raise FacelatchError(
                f"{self._path}: is damaged. Delete it and try again: the newest bundle and the "
                "people's folder hold copies."
            ) from None
        with suppress(OSError, InvalidTag):
            self._merge(self._copy.read_bytes() if self._copy else None)

    def learn(self, bundle: Bundle) -> None:
        """Take in the history of one of the key's bundles."""
        if HISTORY in bundle.members:
            self._merge(bundle.read(HISTORY))
        elif str(bundle.manifest.serial) not in self.history.revisions:
            self._import(bundle)

    def learn_from_file(self, path: Path | None) -> Bundle | None:
        """None if it is missing, damaged or another key's."""
        with suppress(FacelatchError):
            if path:
                bundle = open_bundle(path, self.key.public_key(), check_members=False)
                self.learn(bundle)
                return bundle
        return None

    def sealed(self) -> bytes:
        nonce = os.urandom(_NONCE_BYTES)
        data = zlib.compress(msgspec.msgpack.encode(self.history.copy()), 1)
        return self._prefix + nonce + self._cipher.encrypt(nonce, data, None)

    def save(self, sealed: bytes) -> None:
        write_atomically(self._path, sealed, 0o600)
        # The folder may be read-only.
        with suppress(FacelatchError):
            if self._copy:
                write_atomically(self._copy, sealed)

    def identified(self, recipe: Recipe) -> Recipe:
        """With an ID for each who lacks one, as in format 1. The name is all there is to go by."""
        history = self.history
        if all(person.id for person in recipe.everybody):
            return recipe
        taken = {person.id for person in recipe.everybody}
        by_name = defaultdict(list)
        for entry in history.leavers + history.stayers:
            for name_digest in entry.name_digests:
                by_name[name_digest].append(entry)

        def with_id(person: Person) -> Person:
            if person.id:
                return person
            known = [e for e in by_name[digest(folded(person.name))] if e.id not in taken]
            known.sort(key=lambda e: (not history.is_removed(e.id), e.name != person.name))
            entry = known[0] if known else history.add(person.name)
            taken.add(entry.id)
            return replace(person, id=entry.id)

        people, cardholders = map(with_id, recipe.people), map(with_id, recipe.cardholders)
        return replace(recipe, people=tuple(people), cardholders=tuple(cardholders))

    def _merge(self, sealed: bytes | None) -> None:
        """Passes over the history of an earlier key that had the same file name."""
        if sealed is None or sealed in self._merged:
            return
        prefix, rest = sealed[: len(self._prefix)], sealed[len(self._prefix) :]
        try:
            data = self._cipher.decrypt(rest[:_NONCE_BYTES], rest[_NONCE_BYTES:], None)
        except (InvalidTag, ValueError):
            if prefix != self._prefix and len(prefix) == len(self._prefix) and prefix.isalnum():
                return
            raise InvalidTag from None
        self.history.merge(msgspec.msgpack.decode(zlib.decompress(data), type=Copy))
        self._merged.add(sealed)

    def _import(self, bundle: Bundle) -> None:
        history, serial = self.history, bundle.manifest.serial
        known = set(history.people)
        recipe = self.identified(bundle.recipe)
        lookalike = lookalike_marks(Contents(recipe, bundle.members, bundle.read))
        newcomers = [person for person in recipe.everybody if person.id not in known]
        for person in newcomers:
            entry = history.people[person.id]
            entry.terms, entry.lookalike, entry.enrolled = (
                terms_of(person),
                lookalike.get(person.id, ""),
                True,
            )
        changes = tuple(Change("added", person.id) for person in newcomers)
        desktop = history.desktop if serial <= self._serial_of_0_1 else ""
        revision = Revision(str(serial), serial, (), "import", serial // 1000, "", desktop, changes)
        history.merge(Copy([revision], [], serial, digest(recipe.rules)))


def lookalike_marks(contents: Contents) -> dict[str, str]:
    """For each person with a look-alike in the bundle, a digest of their group."""
    groups = defaultdict(list)
    numbers: Iterable[int] = contents.arrays(PEOPLE, {"kin"}).get("kin", ())
    for person, number in zip(contents.recipe.people, numbers, strict=False):
        groups[number].append(person.id)
    labelled = ((digest(sorted(group)), group) for group in groups.values() if len(group) > 1)
    return {person: label for label, group in labelled for person in group}


def history_for(manifest: Manifest, key_path: Path) -> Ledger | None:
    """None if this is not the bundle's key, which a flash to a card or over SSH does not need."""
    if key_path.exists() and key_hex(load_signing_key(key_path).public_key()) == manifest.signer:
        return Ledger(key_path)
    return None


def require_current(path: Path, manifest: Manifest, key_path: Path) -> None:
    """Refuse a bundle that lacks a removal or a lockdown, which a new door could not know."""
    if (ledger := history_for(manifest, key_path)) is None:
        return
    history = ledger.history
    # Of a bundle that the history has not seen, only the manifest tells what it follows.
    lacking = [
        change
        for revision in history.after(manifest.version)
        for change in revision.changes
        if (change.kind == "removed" and history.is_removed(change.person))
        or (change.kind == "lockdown" and history.lockdown)
        if not manifest.includes(revision.version)
    ]
    if lacking:
        raise FacelatchError(
            f"{path}: is older than the site's history, and lacks this: "
            f"{' '.join(summary(history, lacking))} Flash the newest bundle, or train again."
        )
