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

from edge_runtime.bundle.roster import folded
from edge_runtime.log.chain import Subject, without_names
from edge_runtime.log.events import encode
from edge_runtime.outputs.log_messages import Erasure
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


def erase_from_logs(key_path: Path, names: Iterable[str], ids: Iterable[str]) -> Receipt:
    """Erase here at once, and leave a request that a `Collector` takes to every door."""
    key, path = load_signing_key(key_path), log_path(key_path)
    with opened(path, write=True) as sql:
        people = people_seen(sql)
        subject = Subject().including(names, ids).widened(set(people))
        rows = [row for whose, row in people.items() if subject.is_person(*whose)]
        count = sum(_erase_sightings(sql, row, subject) for row in rows)
        request = Erasure(secrets.token_hex(8), subject)
        request = replace(request, signature=key.sign(request.signed_part))
        values = request.id, time.time(), count, msgspec.json.encode(request)
        sql.execute("INSERT INTO erasures VALUES (?, ?, ?, ?)", values)
    scrub(path)
    return receipt(key_path, request.id)


def receipt(key_path: Path, erasure: str) -> Receipt:
    return next(found for found in receipts(key_path) if found.id == erasure)


def receipts(key_path: Path) -> list[Receipt]:
    """Newest first."""
    with opened(log_path(key_path)) as sql:
        query = "SELECT id, time, events, request IS NULL FROM erasures ORDER BY rowid DESC"
        erasures = sql.execute(query).fetchall()
        heard = sql.execute("SELECT door, device FROM sources WHERE present").fetchall()
        known = Register(key_path).names
        return [_receipt(sql, known, heard, *erasure) for erasure in erasures]


def _receipt(
    sql: sqlite3.Connection,
    known: list[str],
    heard: list[tuple[str, str]],
    erasure: str,
    seconds: float,
    events: int,
    closed: int,
) -> Receipt:
    done = set(sql.execute("SELECT door, device FROM confirmations WHERE erasure = ?", (erasure,)))
    # Rules spell a door's name in their own way, and two devices may share one.
    met = {folded(door) for door, _ in (*done, *heard)}
    waiting = {door for door, _ in set(heard) - done} | {d for d in known if folded(d) not in met}
    waiting = set() if closed else waiting
    confirmed = sorted({door for door, _ in done} - waiting)
    moment = datetime.fromtimestamp(seconds, UTC)
    return Receipt(erasure, moment, events, confirmed, sorted(waiting), bool(closed))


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
