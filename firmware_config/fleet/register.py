"""The doors that this desktop knows of, so that one that falls silent is missed."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from edge_runtime.bundle.roster import folded
from edge_runtime.errors import FacelatchError
from edge_runtime.files import write_atomically
from export.keys import site_lock


class _Door(msgspec.Struct, frozen=True, order=True, omit_defaults=True):
    name: str
    # Empty until it has proven itself.
    device: str = ""
    # Its broker's, and 0 for any.
    port: int = 0
    # From version 0.1, which listed other sites' doors too.
    inherited: bool = False


class _Saved(msgspec.Struct, forbid_unknown_fields=True):
    doors: set[_Door] = set()
    # Named by a rule, and never heard of.
    ruled: list[str] = []


class Register:
    """Kept beside the signing key, because a broker that restarts may forget a door that is off.

    One broker goes by many host names, so only its `port` is told apart, and two ports at which
    the same door is heard are one broker too. Without a port, the doors of all brokers count.
    """

    def __init__(self, key_path: Path, port: int = 0) -> None:
        self._path = Path(f"{key_path}.doors")
        self._port = port
        self._load()

    @property
    def names(self) -> list[str]:
        return sorted({*(door.name for door in self._here()), *self.ruled})

    @property
    def ruled(self) -> list[str]:
        return self._saved.ruled

    @property
    def sure_names(self) -> Collection[str]:
        """Of those that were provisioned here or have proven themselves."""
        return self._devices.keys()

    def devices(self, name: str) -> list[str]:
        return sorted(self._devices.get(name, set()) - {""})

    def add(self, doors: Iterable[tuple[str, str]]) -> None:
        """Names, each with a device or with "". Each replaces the spelling that a rule gave it."""
        self._load()
        known = self._saved.doors
        new = {_Door(name, device, self._port) for name, device in doors} - known
        if not self._port:
            new = {door for door in new if door.device not in self._devices.get(door.name, ())}
        if not new:
            return
        with self._editing() as saved:
            for door in new:
                spellings = door.name, folded(door.name)
                same = {
                    d for d in saved.doors if d.name in spellings and d.device in ("", door.device)
                }
                ports = {other.port for other in same} if self._port else set()
                linked = {
                    replace(d, port=self._port) for d in saved.doors - same if d.port in ports - {0}
                }
                replaced = {other for other in same if other.port in (0, self._port)}
                saved.doors = saved.doors - replaced | linked | {door}
                saved.ruled = [name for name in saved.ruled if name != folded(door.name)]

    def note_rules(self, folded_names: Iterable[str]) -> None:
        """Expect the doors that the newest rules name."""
        unknown = sorted(set(folded_names) - {folded(door.name) for door in self._saved.doors})
        if unknown != self.ruled:
            with self._editing() as saved:
                saved.ruled = unknown

    def forget(self, name: str, keep: Collection[str] = ()) -> None:
        """Drop a door, but for the devices in `keep`."""
        with self._editing() as saved:
            saved.doors = {door for door in saved.doors if door.name != name or door.device in keep}
            saved.ruled = [other for other in saved.ruled if other != folded(name)]

    def _here(self) -> Iterator[_Door]:
        return (
            door for door in self._saved.doors if not self._port or door.port in (0, self._port)
        )

    @contextmanager
    def _editing(self) -> Iterator[_Saved]:
        # A lock of its own, or a look at the doors would wait for a training.
        with site_lock(self._path):
            self._load()
            yield self._saved
            text = msgspec.json.encode(self._saved, order="deterministic")
            write_atomically(self._path, msgspec.json.format(text))
            self._load()

    def _load(self) -> None:
        self._saved = _decode(self._path)
        self._devices: dict[str, set[str]] = {}
        for door in self._here():
            if not door.inherited:
                self._devices.setdefault(door.name, set()).add(door.device)


def _decode(path: Path) -> _Saved:
    data = path.read_bytes() if path.exists() else b"{}"
    with suppress(msgspec.DecodeError, ValueError):
        return msgspec.json.decode(data, type=_Saved)
    with suppress(msgspec.DecodeError, ValueError):
        lists = msgspec.json.decode(data, type=dict[str, list[str]]).items()
        ports = ((int(address.rpartition(":")[2]), names) for address, names in lists)
        return _Saved({_Door(name, "", port, True) for port, names in ports for name in names})
    raise FacelatchError(f"{path}: not a list of doors. Delete it.")
