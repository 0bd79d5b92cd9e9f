"""Reading, verifying and erasing from a log, also while the door runs."""

import json
import sqlite3
import unicodedata
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

from edge_runtime.command_line import say
from edge_runtime.errors import FacelatchError
from edge_runtime.log.database import DAMAGED_FILE, LOG_FILE, Database, is_damage
from edge_runtime.log.events import Event, encode
from edge_runtime.log.journal import PROGRESS_FILE, Progress
from edge_runtime.log.spool import read_spool
from edge_runtime.state_files import load_state


@dataclass
class Verification:
    intact: int = 0
    problems: list[str] = field(default_factory=list)
    # Gaps that the door reported itself.
    notes: list[str] = field(default_factory=list)


def same_name(one: str | None, other: str) -> bool:
    return one is not None and _folded(one) == _folded(other)


def read_events(folder: Path) -> Iterator[Event]:
    with _opened(folder) as database:
        for row in chain(database.rows(), read_spool(folder, database.last_seq)):
            if row.intact:
                yield json.loads(row.body)
            else:
                say(f"Event {row.seq} is damaged or altered, and is left out.")


def verify(folder: Path) -> Verification:
    """Find rows that were altered, and rows that are gone from the start, middle or end."""
    verification = Verification()
    gaps: list[tuple[int, int]] = []
    reported: list[tuple[int, int]] = []
    progress = load_state(folder / PROGRESS_FILE, Progress) or Progress()
    with _opened(folder) as database:
        database.check()
        previous = 0
        for row in database.rows():
            gaps += [(previous + 1, row.seq - 1)] if row.seq > previous + 1 else []
            previous = row.seq
            if not row.intact:
                verification.problems.append(f"Event {row.seq} is damaged or altered.")
                continue
            verification.intact += 1
            if b'"dropped"' in row.body and (event := json.loads(row.body))["type"] == "dropped":
                reported.append((event["first_seq"], event["last_seq"]))
        gaps.append((previous + 1, progress.seq))
        pruned = database.pruned_through
    for start, last in gaps:
        first = unexplained = max(start, pruned + 1)
        for low, high in sorted(reported):
            if low <= unexplained <= high:
                unexplained = high + 1
        span = f"Events {first} to {last} are" if first < last else f"Event {first} is"
        if unexplained <= last:
            verification.problems.append(f"{span} missing.")
        elif first <= last:
            verification.notes.append(f"{span} lost, as the door reported.")
    return verification


def erase(folder: Path, name: str) -> int:
    """Take a name out of its events, which stay. Returns how many there were."""
    bodies = {}
    with _opened(folder) as database:
        for row in database.rows():
            if row.intact:
                event = json.loads(row.body)
                if same_name(event.get("person"), name):
                    bodies[row.seq] = encode({**event, "person": None, "erased": True})
            elif _mentions(row.body or b"", name):
                bodies[row.seq] = b""
        database.rewrite({seq: body for seq, body in bodies.items() if body})
        database.delete(seq for seq, body in bodies.items() if not body)
    damaged = folder / DAMAGED_FILE
    if damaged.exists() and _mentions(damaged.read_bytes(), name):
        damaged.unlink()
        say(f"{damaged}: deleted, because it held the name and cannot be edited.")
    return len(bodies)


def _mentions(data: bytes, name: str) -> bool:
    composed = unicodedata.normalize("NFC", name.strip())
    spellings = {composed, composed.title(), composed.lower(), composed.upper()}
    return any(json.dumps(spelling).encode().lower() in data.lower() for spelling in spellings)


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name.strip().casefold())


@contextmanager
def _opened(folder: Path) -> Iterator[Database]:
    path = folder / LOG_FILE
    if not path.exists():
        raise FacelatchError(f"{path}: there is no log. Check state_dir, or run the door first.")
    try:
        with closing(Database(path)) as database:
            yield database
    except (sqlite3.Error, UnicodeDecodeError) as error:
        advice = (
            "Restart the door, which keeps what it can and begins a new log."
            if is_damage(error)
            else "Try with sudo, and check the free space."
        )
        raise FacelatchError(f"{path}: the log cannot be used ({error}). {advice}") from error
