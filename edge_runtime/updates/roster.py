"""The newest roster and the highest serial, kept apart from the bundles that brought them."""

from contextlib import suppress
from pathlib import Path

import msgspec

from edge_runtime.bundle.manifest import Manifest
from edge_runtime.bundle.roster import Person, Rules
from edge_runtime.decision.access import Access
from edge_runtime.errors import FacelatchError
from edge_runtime.files import write_atomically
from edge_runtime.updates.folder import BundleFolder

_FILE = "roster.json"


class Roster(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    signer: str
    serial: int = 0
    people: tuple[Person, ...] = ()
    rules: Rules | None = None
    lockdown: bool = False

    @staticmethod
    def of(manifest: Manifest) -> "Roster":
        recipe = manifest.recipe
        return Roster(manifest.signer, manifest.serial, recipe.everybody, recipe.rules)

    @staticmethod
    def newest(state_dir: Path, folder: BundleFolder) -> "Roster":
        """From its own file or from the newest manifest, so that either may be lost."""
        roster = Roster(folder.signer)
        with suppress(OSError, ValueError, msgspec.DecodeError):
            saved = msgspec.json.decode((state_dir / _FILE).read_bytes(), type=Roster)
            if saved.signer == folder.signer:
                roster = saved
        for serial in folder.serials():
            if serial >= roster.serial:
                try:
                    return Roster.of(folder.signed(serial).manifest)
                except FacelatchError:
                    # Both copies are lost. An older roster could let a removed person in.
                    return roster if serial == roster.serial else Roster(folder.signer, serial)
        return roster

    def access(self, door: str) -> Access:
        return Access(self.people, self.rules, door)

    def save(self, state_dir: Path) -> None:
        keep(state_dir / _FILE, self, 0o640)


def keep(path: Path, value: msgspec.Struct, mode: int) -> None:
    """Write a value that has changed, if the disk allows. The door works without it."""
    data = msgspec.json.encode(value)
    with suppress(OSError):
        if path.read_bytes() == data:
            return
    with suppress(FacelatchError):
        write_atomically(path, data, mode)
