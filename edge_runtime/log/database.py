"""The log's SQLite file."""

import hashlib
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

LOG_FILE = "events.sqlite"
DAMAGED_FILE = "events.damaged"

_FORMAT = 1
_SCHEMA = f"""
PRAGMA auto_vacuum = FULL;
BEGIN;
CREATE TABLE events (
    seq INTEGER PRIMARY KEY, body TEXT NOT NULL, checksum BLOB NOT NULL,
    running_seconds REAL NOT NULL, trusted_time REAL
);
CREATE TABLE pruned (through INTEGER NOT NULL);
INSERT INTO pruned VALUES (0);
PRAGMA user_version = {_FORMAT};
COMMIT;
"""
# Cast, because in a damaged file a column can hold anything.
_COLUMNS = (
    "seq, CAST(body AS BLOB), CAST(checksum AS BLOB), "
    "ifnull(CAST(running_seconds AS REAL), 0), CAST(trusted_time AS REAL)"
)
_PAGE_ROWS = 500


class Row(NamedTuple):
    seq: int
    # The event as JSON.
    body: bytes
    checksum: bytes
    # How long the door had run in all. Unlike the date, it never jumps.
    running_seconds: float
    # Seconds since 1970, or None if the clock could not be trusted.
    trusted_time: float | None

    @property
    def intact(self) -> bool:
        return self.checksum == checksum(self.seq, self.body or b"")


def checksum(seq: int, body: bytes) -> bytes:
    return hashlib.sha256(b"%d %b" % (seq, body)).digest()[:12]


def is_damage(error: Exception) -> bool:
    """Tells a broken file from a full disk or a busy one. A broken schema is a plain ERROR."""
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    broken = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)
    return code in broken or isinstance(error, UnicodeDecodeError)


class Database:
    """Methods raise `sqlite3.Error` or `OSError`. One thread may use it at a time."""

    def __init__(self, path: Path, *, create: bool = False) -> None:
        if create and not path.exists():
            path.touch(0o640)
        address = f"{path.absolute().as_uri()}?mode=rw"
        self._sql = sqlite3.connect(address, timeout=5, uri=True, check_same_thread=False)
        try:
            version = self._number("PRAGMA user_version")
            if version > _FORMAT:
                raise sqlite3.NotSupportedError("a newer Facelatch wrote it")
            if create and not version:
                self._sql.executescript(_SCHEMA)
            # Not WAL: that cannot even be read on a full disk, and it keeps copies of erased names.
            self._sql.executescript(
                "PRAGMA journal_mode = TRUNCATE; PRAGMA secure_delete = ON; PRAGMA cache_size = 32"
            )
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._sql.close()

    @property
    def size(self) -> int:
        return self._number("PRAGMA page_count") * self._number("PRAGMA page_size")

    @property
    def pruned_through(self) -> int:
        return self._number("SELECT through FROM pruned")

    @property
    def last_seq(self) -> int:
        return max(self._number("SELECT max(seq) FROM events"), self.pruned_through)

    @property
    def running_seconds(self) -> int:
        return self._number("SELECT running_seconds FROM events ORDER BY seq DESC LIMIT 1")

    def check(self) -> None:
        if self._sql.execute("PRAGMA quick_check(1)").fetchall() != [("ok",)]:
            error = sqlite3.DatabaseError("database disk image is malformed")
            error.sqlite_errorcode = sqlite3.SQLITE_CORRUPT
            raise error

    def store(self, rows: Iterable[Row]) -> None:
        with self._sql:
            statement = "INSERT OR REPLACE INTO events VALUES (?, CAST(? AS TEXT), ?, ?, ?)"
            self._sql.executemany(statement, rows)

    def rewrite(self, bodies: dict[int, bytes]) -> None:
        with self._sql:
            self._sql.executemany(
                "UPDATE events SET body = CAST(? AS TEXT), checksum = ? WHERE seq = ?",
                ((body, checksum(seq, body), seq) for seq, body in bodies.items()),
            )

    def delete(self, seqs: Iterable[int]) -> None:
        with self._sql:
            self._sql.executemany("DELETE FROM events WHERE seq = ?", ((seq,) for seq in seqs))

    def after(self, seq: int, limit: int) -> list[Row]:
        query = f"SELECT {_COLUMNS} FROM events WHERE seq > ? ORDER BY seq LIMIT ?"
        return [Row(*values) for values in self._sql.execute(query, (seq, limit))]

    def rows(self) -> Iterator[Row]:
        """Every row, a page at a time, so that a slow reader never holds up the door's writes."""
        seq = 0
        while page := self.after(seq, _PAGE_ROWS):
            yield from page
            if page[-1].seq <= seq:
                raise sqlite3.DatabaseError("its rows are out of order")
            seq = page[-1].seq

    def count(self, after: int, through: int) -> int:
        return self._number(
            "SELECT count(*) FROM events WHERE seq > ? AND seq <= ?", after, through
        )

    def oldest(self, share: float) -> int:
        """The seq that ends this share of the rows."""
        query = "SELECT seq FROM events ORDER BY seq LIMIT 1 OFFSET ?"
        return self._number(query, int(share * self._number("SELECT count(*) FROM events")))

    def last_before(self, running_seconds: float, trusted_time: float | None) -> int:
        query = "SELECT max(seq) FROM events WHERE running_seconds < ? OR trusted_time < ?"
        return self._number(query, running_seconds, trusted_time)

    def prune(self, through: int) -> None:
        with self._sql:
            self._sql.execute("DELETE FROM events WHERE seq <= ?", (through,))
            self._sql.execute("UPDATE pruned SET through = ?", (through,))

    def salvage(self, damaged: Path) -> None:
        """Copy what can be read of a damaged log from its newest row back, for the outputs."""

        def readable() -> Iterator[Row]:
            with suppress(sqlite3.Error, ValueError), closing(sqlite3.connect(damaged)) as old:
                for values in old.execute(f"SELECT {_COLUMNS} FROM events ORDER BY seq DESC"):
                    if not (row := Row(*values)).intact:
                        return
                    yield row

        self.store(readable())

    def _number(self, query: str, *values: float | None) -> int:
        rows = self._sql.execute(query, values).fetchall()
        return int(rows[0][0]) if rows and isinstance(rows[0][0], int | float) else 0
