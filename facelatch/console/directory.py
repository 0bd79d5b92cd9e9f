"""The site's people and history as pages need them, read again only when their files change."""

import re
import threading
import time
from collections.abc import Callable, Hashable
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime
from functools import cached_property
from pathlib import Path
from typing import Generic, TypeVar
from zoneinfo import ZoneInfo

from edge_runtime.bundle.roster import Person, Rules, folded
from edge_runtime.errors import FacelatchError
from export.history.changes import SignedChange, signed_changes
from export.history.records import digest, terms_digest, terms_of
from export.history.site_history import History
from export.history.store import Ledger
from training.people import Listed, list_people
from training.roster.editing import Terms, read_terms
from training.roster.files import ROSTER_FILES, RULES_FILE, site_files
from training.roster.rules_toml import read_rules

Value = TypeVar("Value")
# Keeping a value fresh takes at most about this share of a core.
_SHARE_OF_TIME = 0.05
_NUMBER = re.compile("[0-9]+")


def stamps(*paths: Path) -> Hashable:
    found = []
    for path in paths:
        with suppress(OSError):
            status = path.stat()
            found.append((path, status.st_ino, status.st_mtime_ns, status.st_size))
    return tuple(found)


class Cached(Generic[Value]):
    """A value that is read again when its stamp has changed."""

    def __init__(self, stamp: Callable[[], Hashable], read: Callable[[], Value]) -> None:
        self._stamp, self._read = stamp, read
        self._held: tuple[Hashable, Value] | None = None
        self._rest_until = 0.0
        self._lock = threading.Lock()

    def current(self) -> Value:
        with self._lock:
            stamp, began = self._stamp(), time.thread_time()
            if self._held is None or self._held[0] != stamp:
                self._held = stamp, self._read()
                self._rest_until = time.monotonic() + (time.thread_time() - began) / _SHARE_OF_TIME
            return self._held[1]

    def recent(self) -> Value:
        """As of the last `refresh`, without waiting for one."""
        return self._held[1] if self._held else self.current()

    def refresh(self) -> None:
        with suppress(FacelatchError, OSError):
            if time.monotonic() >= self._rest_until:
                self.current()


@dataclass(frozen=True)
class RosterFiles:
    terms: dict[str, Terms]
    rules: Rules | None
    # Why the roster or the rules cannot be read. Removals must work even so.
    problem: str = ""


class Listing:
    def __init__(self, people: list[Listed]) -> None:
        spelled = [(folded(one.name), one) for one in people]
        # "Flat 2" comes before "Flat 10".
        spelled.sort(key=lambda pair: _NUMBER.sub(lambda digits: digits[0].zfill(12), pair[0]))
        self.people = [one for _, one in spelled]
        self.spellings = [spelling for spelling, _ in spelled]
        self._by_name = dict(spelled)

    def named(self, name: str) -> Listed | None:
        return self._by_name.get(folded(name))

    @cached_property
    def by_handle(self) -> dict[str, Listed]:
        """A newcomer's address keeps working once they have an ID."""
        by_digest = {digest(one.name): one for one in self.people}
        return by_digest | {one.id: one for one in self.people if one.id}

    @cached_property
    def removed(self) -> set[str]:
        return {one.name for one in self.people if one.state == "removed"}


def handle(person: Listed) -> str:
    """Stands for a person in an address, where a name never goes."""
    return person.id or digest(person.name)


class Directory:
    def __init__(self, people: Path, key: Path) -> None:
        self._people, self._key = people, key
        self._roster_files = [people / name for name in (*ROSTER_FILES, RULES_FILE)]
        self.site_tag = digest(bytes(key.resolve()))[:8]
        signed = Path(f"{key}.history")
        self.history: Cached[History] = Cached(
            lambda: stamps(signed), lambda: Ledger(key, people).history
        )
        self.changes: Cached[list[SignedChange]] = Cached(
            lambda: stamps(signed), lambda: signed_changes(self.history.current())
        )
        self.roster = Cached(lambda: stamps(people, *self._roster_files), self._read_roster)
        self.listing = Cached(
            lambda: stamps(people, signed, *self._roster_files),
            lambda: Listing(list_people(key, people)),
        )

    def refresh(self) -> None:
        for cached in self.history, self.roster, self.listing, self.changes:
            cached.refresh()

    def terms(self, person: Listed) -> Terms:
        return self.roster.current().terms.get(folded(person.name)) or Terms({})

    def is_unsigned(self, person: Listed) -> bool:
        """Whether the folder says something of them that the last bundle does not."""
        entry, row = self.history.current().people.get(person.id), self.terms(person).person
        if person.state != "enrolled" or entry is None:
            return person.state == "new"
        return entry.name != person.name or (
            row is not None and terms_digest(terms_of(row)) != terms_digest(entry.terms)
        )

    def has_ended(self, row: Person) -> bool:
        rules = self.roster.current().rules
        now = datetime.now(ZoneInfo(rules.timezone) if rules else None)
        end = row.valid_until or date.max, row.until_time or datetime.max.time()
        return end <= (now.date(), now.time())

    def _read_roster(self) -> RosterFiles:
        try:
            rosters, path = site_files(self._people)
            # They may be spelled with capitals.
            self._roster_files = [*rosters, *filter(None, [path])]
            return RosterFiles(read_terms(self._people), read_rules(path) if path else None)
        except FacelatchError as error:
            return RosterFiles({}, None, str(error))
