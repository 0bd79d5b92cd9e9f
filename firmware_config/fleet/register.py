"""The doors that this desktop knows of, so that one that falls silent is missed."""

import json
from collections.abc import Iterable
from pathlib import Path

import msgspec

from edge_runtime.bundle.roster import folded
from edge_runtime.errors import FacelatchError
from edge_runtime.files import write_atomically


class Register:
    """Kept beside the signing key, with a list for each broker.

    A broker that restarts may forget its retained messages, and with them every door that is off.
    """

    def __init__(self, key_path: Path, broker: tuple[str, int]) -> None:
        self._path = Path(f"{key_path}.doors")
        self._broker = "{}:{}".format(*broker)
        try:
            data = self._path.read_bytes() if self._path.exists() else b"{}"
            self._lists = msgspec.json.decode(data, type=dict[str, list[str]])
        except (msgspec.DecodeError, ValueError):
            raise FacelatchError(f"{self._path}: not a list of doors. Delete it.") from None

    @property
    def names(self) -> list[str]:
        return self._lists.get(self._broker, [])

    def add(self, names: Iterable[str]) -> None:
        """Doors by the names that they go by. Each replaces the spelling that a rule gave it."""
        added = set(names)
        spellings = set(map(folded, added))
        self._save(added | {name for name in self.names if name not in spellings})

    def expect(self, folded_names: Iterable[str]) -> None:
        """Doors as the rules name them."""
        self._save({*self.names, *set(folded_names) - set(map(folded, self.names))})

    def forget(self, name: str) -> None:
        self._save(set(self.names) - {name})

    def _save(self, names: set[str]) -> None:
        if sorted(names) != self.names:
            self._lists[self._broker] = sorted(names)
            write_atomically(self._path, json.dumps(self._lists, indent=1).encode())
