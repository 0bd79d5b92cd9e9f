"""Erasing someone from the site's log, and keeping track of the doors that have done the same."""

import json
import secrets
import sqlite3
import time
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import msgspec
from msgspec.structs import replace

from edge_runtime.log.chain import Subject, without_names
from edge_runtime.log.events import encode
from edge_runtime.outputs.log_messages import NO_SERIAL, Erasure
from export.keys import load_signing_key
from firmware_config.fleet.register import Register
from firmware_config.log.tables import log_path, opened, people_seen, scrub


@dataclass(frozen=True)
class Receipt:
    """It names nobody."""

    id: str
    time: datetime
    # How many events of the site's log named the person.
    events: int
    confirmed: list[str]
    waiting: list[str]
    # Every door has confirmed, and the request has left the broker.
    closed: bool


def names_in_log(key_path: Path, name_or_id: str) -> set[tuple[str, str]]:
    """Each (name, ID) under which the site's log knows this person."""
    with opened(log_path(key_path)) as sql:
        people = set(people_seen(sql))
    subject = Subject.named(name_or_id, people)
    return {whose for whose in people if subject.is_person(*whose)}


def erase_from_logs(
    key_path: Path, names: Iterable[str], ids: Iterable[str], serial: int = NO_SERIAL
) -> Receipt:
    """Erase here at once, and leave a request that a `Collector` takes to every door.

    `serial` is that of the first bundle without the person.
    """
    key, path = load_signing_key(key_path), log_path(key_path)
    with opened(path, write=True) as sql:
        people = people_seen(sql)
        subject = Subject().including(names, ids).widened(set(people))
        rows = [row for whose, row in people.items() if subject.is_person(*whose)]
        count = sum(_erase_sightings(sql, row, subject) for row in rows)
        request = Erasure(secrets.token_hex(8), subject, serial)
        request = replace(request, signature=key.sign(request.signed_part))
        values = request.id, time.time(), count, msgspec.json.encode(request)
        sql.execute("INSERT INTO erasures VALUES (?, ?, ?, ?)", values)
    scrub(path)
    return receipt(key_path, request.id)


def receipt(key_path: Path, erasure: str) -> Receipt:
    return next(found for found in receipts(key_path) if found.id == erasure)


def receipts(key_path: Path) -> list[Receipt]:
    """Newest first."""
    register, found = Register(key_path), []
    query = "SELECT id, time, events, request IS NULL FROM erasures ORDER BY rowid DESC"
    confirmations = "SELECT door, device FROM confirmations WHERE erasure = ?"
    with opened(log_path(key_path)) as sql:
        for erasure, seconds, events, closed in sql.execute(query).fetchall():
            done = set(sql.execute(confirmations, (erasure,)))
            waiting = [] if closed else _waiting(register, done)
            confirmed = sorted({door for door, _ in done} - set(waiting))
            moment = datetime.fromtimestamp(seconds, UTC)
            found.append(Receipt(erasure, moment, events, confirmed, waiting, bool(closed)))
    return found


def _waiting(register: Register, done: set[tuple[str, str]]) -> list[str]:
    """Every device that has had a name must confirm. A name without one has not been heard."""
    return [
        name
        for name in register.names
        if any((name, device) not in done for device in register.devices(name) or [""])
    ]


def _erase_sightings(sql: sqlite3.Connection, person: int, subject: Subject) -> int:
    rows = sql.execute("SELECT event FROM sightings WHERE person = ?", (person,)).fetchall()
    for row in rows:
        event = json.loads(sql.execute("SELECT body FROM events WHERE id = ?", row).fetchone()[0])
        body = encode(without_names(event, subject.fields_in(event)))
        sql.execute("UPDATE events SET body = CAST(? AS TEXT) WHERE id = ?", (body, *row))
        sql.execute("DELETE FROM pictures WHERE id = ?", (event.get("picture"),))
    sql.execute("DELETE FROM sightings WHERE person = ?", (person,))
    sql.execute("DELETE FROM people WHERE id = ?", (person,))
    return len(rows)
