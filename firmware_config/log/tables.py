"""The site log's SQLite file, which lies beside the signing key."""

import sqlite3
from collections.abc import Iterator, Sized
from contextlib import closing, contextmanager
from pathlib import Path

from filelock import FileLock

from edge_runtime.errors import FacelatchError
from edge_runtime.log.database import is_damage

_FORMAT = 1
_KEEP_DAYS = 90
_SCHEMA = f"""
PRAGMA journal_mode = WAL;
BEGIN IMMEDIATE;
-- One log of one device. `synced`: all that it still had up to this seq is here. `forked`: from
-- this seq on the device has had other events, which are in a new source.
CREATE TABLE IF NOT EXISTS sources (
    id INTEGER PRIMARY KEY, door TEXT, device TEXT, synced INTEGER DEFAULT 0, forked INTEGER
);
-- The combinations that filters choose from. They are few, so any filter is some runs of an index.
CREATE TABLE IF NOT EXISTS kinds (
    id INTEGER PRIMARY KEY, door TEXT, type TEXT, decision TEXT, reason TEXT, stream TEXT,
    UNIQUE (door, type, decision, reason)
);
-- `time` is in milliseconds. It is that of arrival if the door's clock was in doubt.
CREATE TABLE IF NOT EXISTS events (
    id INTEGER PRIMARY KEY, source INTEGER, stream TEXT, seq INTEGER, hash TEXT, unsaved INTEGER,
    kind INTEGER, time INTEGER, body TEXT
);
CREATE INDEX IF NOT EXISTS chains ON events (source, stream, seq);
CREATE INDEX IF NOT EXISTS by_kind ON events (kind, time);
CREATE TABLE IF NOT EXISTS people (
    id INTEGER PRIMARY KEY, name TEXT, person_id TEXT, UNIQUE (name, person_id)
);
CREATE TABLE IF NOT EXISTS sightings (
    person INTEGER, time INTEGER, event INTEGER, kind INTEGER, margin REAL,
    PRIMARY KEY (person, time, event)
) WITHOUT ROWID;
-- Hashes that an event or a door's health pointed back at, from `seq`, and that are not here.
CREATE TABLE IF NOT EXISTS loose_ends (
    source INTEGER, hash TEXT, stream TEXT, seq INTEGER, is_head INTEGER, PRIMARY KEY (source, hash)
);
-- `sealed` is null until the door has sent it.
CREATE TABLE IF NOT EXISTS pictures (
    id TEXT PRIMARY KEY, source INTEGER, expires REAL, sealed BLOB
);
-- `request` is null once every door has confirmed.
CREATE TABLE IF NOT EXISTS erasures (id TEXT PRIMARY KEY, time REAL, events INTEGER, request BLOB);
CREATE TABLE IF NOT EXISTS confirmations (
    erasure TEXT, door TEXT, device TEXT, PRIMARY KEY (erasure, door, device)
);
CREATE TABLE IF NOT EXISTS retention AS SELECT {_KEEP_DAYS} AS days;
PRAGMA user_version = {_FORMAT};
COMMIT;
"""


def log_path(key_path: Path) -> Path:
    return Path(f"{key_path}.log")


@contextmanager
def opened(path: Path, *, write: bool = False) -> Iterator[sqlite3.Connection]:
    """A connection of its own for each use, so any thread or process may come at any time."""
    try:
        if not path.exists():
            path.touch(0o600)
        with closing(sqlite3.connect(path, timeout=60, isolation_level=None)) as sql:
            (version,) = sql.execute("PRAGMA user_version").fetchone()
            if version > _FORMAT:
                raise FacelatchError(f"{path}: a newer Facelatch wrote it. Upgrade this one.")
            if not version:
                # SQLite does not wait if two connections switch to WAL at once.
                with FileLock(f"{path}.lock"):
                    sql.executescript(_SCHEMA)
            sql.execute("PRAGMA secure_delete = ON")
            sql.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            yield sql
            sql.commit()
    except (sqlite3.Error, OSError) as error:
        advice = (
            "Move it away, and it is collected anew from the doors."
            if is_damage(error)
            else "Check the folder and its free space."
        )
        raise FacelatchError(
            f"{path}: the site's log cannot be used ({error}). {advice}"
        ) from error


def scrub(path: Path) -> None:
    """Write the file anew. Deleted rows can linger in its pages and in the write-ahead log."""
    with opened(path) as sql:
        sql.commit()
        sql.execute("VACUUM")
        if sql.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
            raise FacelatchError(f"{path}: another program is reading it. Close that, and repeat.")


def keep_days(sql: sqlite3.Connection) -> int:
    return int(sql.execute("SELECT days FROM retention").fetchone()[0])


def people_seen(sql: sqlite3.Connection) -> dict[tuple[str, str], int]:
    """The row of each (name, ID)."""
    rows = sql.execute("SELECT id, name, person_id FROM people")
    return {(name, person_id): row for row, name, person_id in rows}


def marks(values: Sized) -> str:
    return ", ".join("?" * len(values))
