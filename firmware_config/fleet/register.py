"""The doors that this desktop knows of, so that one that falls silent is missed."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from edge_runtime.bundle.roster import folded
from edge_runtime.errors import FacelatchError
from edge_runtime.files import write_atomically
from export.keys import site_lock

_Doors = dict[str, list[str]]


class _Saved(msgspec.Struct, forbid_unknown_fields=True):
    # The devices that have proven themselves under each name.
    doors: _Doors = {}
    # From version 0.1, which listed other sites' doors too.
    inherited: list[str] = []
    # Named by a rule, and never heard of.
    ruled: list[str] = []


class Register:
    """Kept beside the signing key. One list serves for all brokers, since one has many addresses.

    A broker that restarts may forget its retained messages, and with them every door that is off.
    """

    def __init__(self, key_path: Path) -> None:
        self._path = Path(f"{key_path}.doors")
        self._saved = self._load()

    @property
    def names(self) -> list[str]:
        return sorted({*self._saved.doors, *self._saved.inherited, *self._saved.ruled})

    @property
    def ruled(self) -> list[str]:
        return self._saved.ruled

    def devices(self, name: str) -> list[str]:
        return self._saved.doors.get(name, [])

    @property
    def sure_names(self) -> Collection[str]:
        """Of those that were provisioned here or have proven themselves."""
        return self._saved.doors.keys()

    def add(self, doors: Iterable[tuple[str, str]]) -> None:
        """Names, each with a device or with "". Each replaces the spelling that a rule gave it."""
        new = [
            (n, d)
            for n, d in doors
            if n not in self._saved.doors or d not in ("", *self.devices(n))
        ]
        if new:
            with self._editing() as saved:
                for name, device in new:
                    saved.doors[name] = sorted({*saved.doors.get(name, ()), device} - {""})
                    self._drop_spellings(name)

    def note_rules(self, folded_names: Iterable[str]) -> None:
        """Expect the doors that the newest rules name."""
        known = set(map(folded, [*self._saved.doors, *self._saved.inherited]))
        unknown = sorted(set(folded_names) - known)
        if unknown != self._saved.ruled:
            with self._editing() as saved:
                saved.ruled = unknown

    def forget(self, name: str, keep: Iterable[str] = ()) -> None:
        """Drop a door, but for the devices in `keep`."""
        with self._editing() as saved:
            saved.doors.pop(name, None)
            self._drop_spellings(name)
            if devices := sorted(keep):
                saved.doors[name] = devices

    def _drop_spellings(self, name: str) -> None:
        saved = self._saved
        saved.inherited = [other for other in saved.inherited if other not in (name, folded(name))]
        saved.ruled = [other for other in saved.ruled if other != folded(name)]

    @contextmanager
    def _editing(self) -> Iterator[_Saved]:
        # Not the site's lock, or a look at the doors would wait for a training.
        with site_lock(self._path):
            self._saved = self._load()
            yield self._saved
            write_atomically(self._path, msgspec.json.format(msgspec.json.encode(self._saved)))

    def _load(self) -> _Saved:
        data = self._path.read_bytes() if self._path.exists() else b"{}"
        with suppress(msgspec.DecodeError, ValueError):
            return msgspec.json.decode(data, type=_Saved)
        with suppress(msgspec.DecodeError, ValueError):
            by_broker = msgspec.json.decode(data, type=_Doors)
            return _Saved(inherited=sorted({name for one in by_broker.values() for name in one}))
        raise FacelatchError(f"{self._path}: not a list of doors. Delete it.")
