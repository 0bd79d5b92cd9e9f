"""Keeping the log's file usable and within its bounds."""

import sqlite3
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from edge_runtime.errors import FacelatchError
from edge_runtime.limits import MIB
from edge_runtime.log.database import DAMAGED_FILE, LOG_FILE, Database, Row, is_damage
from edge_runtime.settings.outputs import LogSettings

_SECONDS_A_DAY = 86400
# Room is made for many events at once, which spares the card.
_PRUNED_SHARE = 0.1
_FULL_AT = 0.8


class Loss(NamedTuple):
    """Events that have left the log."""

    reason: str
    first_seq: int
    last_seq: int
    # How many of them the output that is furthest behind never got.
    undelivered: int

    @staticmethod
    def of_all(reason: str, first: int, last: int, cursors: Mapping[str, int]) -> "Loss":
        delivered = max(min(cursors.values(), default=last), first - 1)
        return Loss(reason, first, last, max(last - delivered, 0))


class TryAgainError(FacelatchError):
    """The log will soon be usable: another process is writing to it, or it was just replaced."""


class Storage:
    """Reopens the file after any error, and replaces it when damaged. For one thread at a time."""

    def __init__(self, folder: Path, settings: LogSettings, cursors: Mapping[str, int]) -> None:
        # For the caller to record and clear.
        self.losses: list[Loss] = []
        self._path = folder / LOG_FILE
        self._damaged = folder / DAMAGED_FILE
        self._settings = settings
        self._cursors = cursors
        self._database: Database | None = None

    def close(self) -> None:
        if self._database is not None:
            self._database.close()
            self._database = None

    @contextmanager
    def opened(self) -> Iterator[Database]:
        try:
            self._database = self._database or Database(self._path, create=True)
            yield self._database
        except (sqlite3.Error, OSError, UnicodeDecodeError) as error:
            self.close()
            if is_damage(error) and self._replace():
                raise TryAgainError(
                    f"{self._path}: was damaged ({error}). It is now {DAMAGED_FILE}, and a new log "
                    "has begun. Check the card."
                ) from error
            busy = getattr(error, "sqlite_errorcode", 0) == sqlite3.SQLITE_BUSY
            raise (TryAgainError if busy else FacelatchError)(
                f"{self._path}: cannot be written ({error}). Events wait in memory. "
                "Check the folder and its free space."
            ) from error

    def check(self) -> None:
        with self.opened() as database:
            database.check()

    def store(self, rows: list[Row], previous_seq: int) -> None:
        """Append rows. `previous_seq` is the last that should be there already."""
        with self.opened() as database:
            while database.size > _FULL_AT * self._settings.max_mib * MIB and (
                through := database.oldest(_PRUNED_SHARE)
            ):
                self._prune(database, "log_full", through)
            found = database.last_seq
            database.store(rows)
        if found < previous_seq:
            self.losses.append(Loss.of_all("missing", found + 1, previous_seq, self._cursors))

    def expire(self, running_seconds: float, trusted_time: float | None) -> None:
        """An event is old once the door has run that long since, or by two trusted dates."""
        limit = self._settings.max_days * _SECONDS_A_DAY
        earliest = None if trusted_time is None else trusted_time - limit
        with self.opened() as database:
            if through := database.last_before(running_seconds - limit, earliest):
                self._prune(database, "too_old", through)
        with suppress(OSError):
            # A damaged log holds names too.
            if self._damaged.stat().st_mtime < time.time() - limit:
                self._damaged.unlink()

    def _prune(self, database: Database, reason: str, through: int) -> None:
        first = database.pruned_through + 1
        undelivered = database.count(min(self._cursors.values(), default=through), through)
        database.prune(through)
        if undelivered:
            self.losses.append(Loss(reason, first, through, undelivered))

    def _replace(self) -> bool:
        with suppress(sqlite3.Error, OSError):
            self._path.replace(self._damaged)
            self._path.with_name(f"{LOG_FILE}-journal").unlink(missing_ok=True)
            self._database = Database(self._path, create=True)
            self._database.salvage(self._damaged)
            if (first := self._database.oldest(0)) > 1:
                self.losses.append(Loss.of_all("missing", 1, first - 1, self._cursors))
        return self._database is not None
