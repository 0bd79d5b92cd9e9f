"""The hash chain over a door's events, which erasing a name leaves whole.

Each event holds the hash of the `previous` one. The hash covers the event as it would be after
erasure, in which a salted hash stands for each name. Erasure drops the name together with its salt,
so the event's hash stays the same, and no guess at the name can be tested.

There is a chain for each stream of events. A full log drops the oldest of the least important
stream, and the other chains do not notice.
"""

import hashlib
import json
import re
import secrets
from collections.abc import Iterable
from typing import NamedTuple

from msgspec import Struct

from edge_runtime.bundle.roster import folded
from edge_runtime.log.events import Event

# The most important first.
STREAMS = ("granted", "denied", "alarms", "other")
# The fields that name someone. Each may have a FIELD_id beside it.
NAME_FIELDS = ("person", "likely")
_UNHASHED = {"late", "erased"}
# A quote inside a name is escaped, so no name can pass for these.
_ALARM = re.compile(rb'"type": "(?:unlock|alarm)"|"dropped", "reason": "(?:missing|not_saved)"')


class Link(NamedTuple):
    """An event's place in its chain. The default comes before the first."""

    seq: int = 0
    hash: str = ""


def stream_of(body: bytes) -> str:
    if b'"type": "visit"' in body:
        return "granted" if b'"decision": "granted"' in body else "denied"
    return "alarms" if _ALARM.search(body) else "other"


def salts(event: Event) -> Event:
    return {f"{field}_salt": secrets.token_hex(16) for field in _named(event)}


def event_hash(event: Event) -> str:
    erased = without_names(event, [field for field in NAME_FIELDS if f"{field}_salt" in event])
    return _digest({key: value for key, value in erased.items() if key not in _UNHASHED})


def without_names(event: Event, fields: Iterable[str]) -> Event:
    event = dict(event)
    for field in fields:
        salt, person_id = event.pop(f"{field}_salt", None), event.pop(f"{field}_id", None)
        if salt:
            event[f"{field}_hash"] = _digest([salt, event.get(field), person_id])
        event |= {field: None, "erased": True}
    return event


class Subject(Struct, frozen=True):
    """Whom an erasure is about. It holds digests, so that a pending one spells out no name."""

    names: frozenset[str] = frozenset()
    ids: frozenset[str] = frozenset()

    @staticmethod
    def named(name_or_id: str, people: set[tuple[str, str]]) -> "Subject":
        if any(name_or_id == person_id for _, person_id in people):
            return Subject().including(ids=[name_or_id]).widened(people)
        return Subject().including([name_or_id]).widened(people)

    def including(self, names: Iterable[str] = (), ids: Iterable[str] = ()) -> "Subject":
        return Subject(
            self.names | {_digest(folded(name)) for name in names if name},
            self.ids | {_digest(person_id) for person_id in ids if person_id},
        )

    def is_person(self, name: str | None, person_id: str | None = None) -> bool:
        """An ID decides where there is one, because a name can pass to someone else."""
        if person_id:
            return _digest(person_id) in self.ids
        return name is not None and _digest(folded(name)) in self.names

    def widened(self, people: set[tuple[str, str]]) -> "Subject":
        """Given each (name, ID) in a log: the ID behind a bare name, and the ID's other names."""
        found = () if self.ids else [id_ for name, id_ in people if self.is_person(name)]
        known = self.including(ids=found)
        return known.including(name for name, id_ in people if known.is_person(name, id_))

    def fields_in(self, event: Event) -> list[str]:
        return [f for f in _named(event) if self.is_person(event.get(f), event.get(f"{f}_id"))]


def people_in(event: Event) -> set[tuple[str, str]]:
    return {(event.get(field) or "", event.get(f"{field}_id") or "") for field in _named(event)}


def _named(event: Event) -> list[str]:
    return [field for field in NAME_FIELDS if event.get(field) or event.get(f"{field}_id")]


_canonical = json.JSONEncoder(sort_keys=True).encode


def _digest(value: object) -> str:
    return hashlib.sha256(_canonical(value).encode()).hexdigest()[:32]
