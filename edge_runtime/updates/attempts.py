"""Noticing a bundle that kills the process as it loads, which no exception would tell."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_FILE = "loading"
# One or two unfinished loads may be bad luck.
_UNFINISHED_LOADS = 3
_MOST_KEPT = 16


class Attempts:
    """A file lists the serial of every load that has begun and not ended.

    A bundle is given up for the life of this process only, so that a restart gives it a new chance.
    """

    def __init__(self, state_dir: Path) -> None:
        self._path = state_dir / _FILE
        serials: list[int] = []
        with suppress(OSError, ValueError):
            serials = [int(word) for word in self._path.read_bytes().split()[-_MOST_KEPT:]]
        self._fatal = {serial for serial in serials if serials.count(serial) >= _UNFINISHED_LOADS}
        self._unfinished = [serial for serial in serials if serial not in self._fatal]

    def is_fatal(self, serial: int) -> bool:
        return serial in self._fatal

    @contextmanager
    def loading(self, serial: int) -> Iterator[None]:
        self._write([*self._unfinished, serial])
        try:
            yield
        finally:
            self._unfinished = [other for other in self._unfinished if other != serial]
            self._write(self._unfinished)

    def _write(self, serials: list[int]) -> None:
        # Not synced: it need only outlive the process.
        with suppress(OSError):
            if serials:
                self._path.write_text(" ".join(map(str, serials)))
            else:
                self._path.unlink()
