"""Noticing a bundle that kills the process as it loads, which no exception would tell."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_FILE = "loading"
# One unfinished load may be a power cut.
_UNFINISHED_LOADS = 2


class Attempts:
    """A file lists the serial of every load that has begun and not ended."""

    def __init__(self, state_dir: Path) -> None:
        self._path = state_dir / _FILE
        self._unfinished: list[str] = []
        with suppress(OSError, ValueError):
            self._unfinished = self._path.read_text().split()

    def is_fatal(self, serial: int) -> bool:
        return self._unfinished.count(str(serial)) >= _UNFINISHED_LOADS

    @contextmanager
    def loading(self, serial: int) -> Iterator[None]:
        self._write([*self._unfinished, str(serial)])
        try:
            yield
        finally:
            self._unfinished = [other for other in self._unfinished if other != str(serial)]
            self._write(self._unfinished)

    def forget_up_to(self, serial: int) -> None:
        self._unfinished = [s for s in self._unfinished if s.isdecimal() and int(s) > serial]
        self._write(self._unfinished)

    def _write(self, serials: list[str]) -> None:
        # Not synced: it need only outlive the process, and a power cut should not count.
        with suppress(OSError):
            if serials:
                self._path.write_text(" ".join(serials[-8:]))
            else:
                self._path.unlink()
