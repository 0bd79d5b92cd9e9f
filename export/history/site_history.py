"""A site's history: its revisions, and what it remembers of each person.

Two desktops may each go on from the same revision, so any two copies merge. A removal stands
until a restoration names that very removal, and a lockdown likewise, so a merge never undoes one.
"""

import secrets
import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

from msgspec.structs import replace

from edge_runtime.bundle.manifest import Lineage, Recipe, Version
from edge_runtime.bundle.roster import folded
from export.history.records import (
    TERMS,
    Action,
    Change,
    Copy,
    Entry,
    Kind,
    Revision,
    digest,
    terms_digest,
    terms_of,
)

# A door that has missed more bundles than this checks only the serial and the removals.
_FOLLOWED = 1024
_UNDOES: dict[Kind, tuple[Kind, ...]] = {"restored": ("removed", "erased"), "lifted": ("lockdown",)}


class History:
    """Changes gather until `commit` makes a revision of them."""

    def __init__(self, secret: bytes, desktop: str) -> None:
        self.desktop = desktop
        self.revisions: dict[str, Revision] = {}
        self.people: dict[str, Entry] = {}
        self.format_1_serial = 0
        self.rules = ""
        self.pending: list[Change] = []
        self._secret = secret
        self._next_id = secrets.token_hex(8)
        self._last_serial = 0
        # The revisions that no other follows. There are several after a fork.
        self._heads: tuple[str, ...] = ()
        # For each kind of change and each person, the revisions in which it still stands.
        self._standing: defaultdict[tuple[Kind, str], set[str]] = defaultdict(set)

    def copy(self) -> Copy:
        people = list(self.people.values())
        return Copy(list(self.revisions.values()), people, self.format_1_serial, self.rules)

    def merge(self, other: Copy) -> None:
        """Take in another copy, before any change is made."""
        self.format_1_serial = max(self.format_1_serial, other.format_1_serial)
        theirs = {revision.id: revision for revision in other.revisions}
        if theirs.keys() <= self.revisions.keys():
            return
        is_fork = not self.revisions.keys() <= theirs.keys()
        if not is_fork or other.revisions[-1].serial > self._last_serial:
            self.rules = other.rules
        for entry in other.people:
            own = self.people.get(entry.id) if is_fork else None
            self.people[entry.id] = _merged(own, entry) if own else entry
        merged = (self.revisions | theirs).values()
        self.revisions = {r.id: r for r in sorted(merged, key=lambda r: (r.serial, r.id))}
        parents = {parent for revision in merged for parent in revision.parents}
        self._heads = tuple(revision for revision in self.revisions if revision not in parents)
        self._standing.clear()
        for revision in self.revisions.values():
            self._last_serial = revision.serial
            for change in revision.changes:
                self._apply(revision.id, change)
        for entry in self.people.values():
            self._scrub(entry)

    def is_removed(self, person: str) -> bool:
        return bool(self._standing.get(("removed", person)))

    @property
    def leavers(self) -> list[Entry]:
        return [entry for entry in self.people.values() if self.is_removed(entry.id)]

    @property
    def stayers(self) -> list[Entry]:
        return [entry for entry in self.people.values() if not self.is_removed(entry.id)]

    @property
    def lockdown(self) -> bool:
        return bool(self._standing.get(("lockdown", "")))

    @property
    def newest(self) -> Version:
        """The last revision. After a restoration no bundle is that new, until the next one."""
        last = next((revision.version for revision in reversed(self.revisions.values())), Version())
        return max(last, Version(self.format_1_serial), key=lambda version: version.serial)

    def up_to(self, revisions: Iterable[str]) -> set[str]:
        """These revisions, and all that they follow."""
        found = set(revisions)
        for revision in reversed(self.revisions.values()):
            if revision.id in found:
                found.update(revision.parents)
        return found

    def after(self, version: Version) -> list[Revision]:
        """All that this bundle knows nothing of."""
        known = self.up_to(r.id for r in self.revisions.values() if r.version == version)
        return [revision for revision in self.revisions.values() if revision.id not in known]

    def add(self, name: str) -> Entry:
        """The ID derives from the name, so that two desktops give one newcomer the same."""
        person = folded(name)
        while (person := digest([self._secret, person])) in self.people:
            pass
        entry = self.people[person] = Entry(person)
        self.rename(entry, name)
        return entry

    def rename(self, entry: Entry, name: str) -> None:
        entry.names = tuple(dict.fromkeys([name, *entry.names]))
        entry.name_digests |= {digest(folded(name))}
        entry.serial = self._next_serial

    def remove(self, entry: Entry) -> None:
        """Even if they are removed already, since another desktop may be restoring them."""
        if self._next_id not in self._standing["removed", entry.id]:
            self._change(Change("removed", entry.id))
            self._scrub(entry)

    def erase(self, entry: Entry) -> None:
        self.remove(entry)
        self._change(Change("erased", entry.id))
        self._scrub(entry)

    def restore(self, entry: Entry, name: str) -> None:
        self._undo("restored", entry.id)
        self.rename(entry, name)
        for other in self.people.values():
            other.kept_despite -= {entry.id}
        entry.kept_despite |= self.doubles().get(entry.id, set())

    def set_lockdown(self, on: bool) -> None:
        if on:
            # Even if one stands, since another desktop may be lifting that one.
            self._change(Change("lockdown"))
        elif self.lockdown:
            self._undo("lifted", "")

    def doubles(self) -> dict[str, set[str]]:
        """Each person whom leavers could enter as, with those leavers, unless that is decided."""
        leavers = defaultdict(set)
        for leaver in self.leavers:
            for sign in {*leaver.photos, leaver.lookalike} - {""}:
                leavers[sign].add(leaver.id)
        found = {}
        for entry in self.stayers if leavers else ():
            alike = {
                one for sign in (*entry.photos, entry.lookalike) for one in leavers.get(sign, ())
            }
            if undecided := alike - entry.kept_despite:
                found[entry.id] = undecided
        return found

    def enrol(
        self, recipe: Recipe, lookalike: Mapping[str, str], photos: Mapping[str, Collection[str]]
    ) -> None:
        """Note how the next bundle differs from the last. `photos` has those that were trained."""
        for person in recipe.everybody:
            entry = self.people.setdefault(person.id, Entry(person.id))
            before, terms = entry.terms, terms_of(person)
            if own := photos.get(person.id):
                terms["photos"] = digest(sorted(own))
            elif "photos" in before and person.id not in photos:
                terms["photos"] = before["photos"]
            parts = [term for term in TERMS if before.get(term) != terms.get(term)]
            parts += ["photos"] * (before.get("photos", terms.get("photos")) != terms.get("photos"))
            parts += ["name"] * (person.name != entry.name)
            if not entry.enrolled:
                self._change(Change("added", person.id))
            elif parts:
                self._change(Change("changed", person.id, tuple(parts), terms_digest(before)))
            if parts or not entry.enrolled or entry.lookalike != lookalike.get(person.id, ""):
                self.rename(entry, person.name)
            entry.photos |= frozenset(own or ())
            entry.terms, entry.lookalike, entry.enrolled = terms, lookalike.get(person.id, ""), True
        present = {person.id for person in recipe.everybody}
        for entry in self.people.values():
            if entry.enrolled and entry.id not in present:
                self._change(Change("dropped", entry.id))
                entry.enrolled, entry.serial = False, self._next_serial
        rules = digest(recipe.rules)
        if self.rules not in ("", rules):
            self._change(Change("rules", was=self.rules))
        self.rules = rules

    def commit(self, action: Action, by: str) -> Revision:
        revision = Revision(
            self._next_id,
            self._next_serial,
            self._heads,
            action,
            int(time.time()),
            by,
            self.desktop,
            tuple(self.pending),
        )
        self.revisions[revision.id], self._heads = revision, (revision.id,)
        self.pending, self._next_id, self._last_serial = [], secrets.token_hex(8), revision.serial
        return revision

    def lineage(self) -> Lineage:
        """For the manifest of the revision that was just committed."""
        newest, *earlier = (r for r in reversed(self.revisions.values()) if r.action != "import")
        changes = [change for r in self.revisions.values() for change in r.changes]
        return Lineage(
            id=newest.id,
            signed_at=newest.signed_at,
            follows=" ".join(revision.id for revision in earlier[:_FOLLOWED]),
            since=earlier[_FOLLOWED].serial if len(earlier) > _FOLLOWED else 0,
            format_1_serial=self.format_1_serial,
            removed=" ".join(entry.id for entry in self.leavers),
            restored=" ".join(change.person for change in changes if change.kind == "restored"),
            erasures=sum(change.kind == "erased" for change in changes),
            lockdown=self.lockdown,
        )

    @property
    def _next_serial(self) -> int:
        return max(self._last_serial, self.format_1_serial) + 1

    def _change(self, change: Change) -> None:
        self.pending.append(change)
        self._apply(self._next_id, change)

    def _undo(self, kind: Kind, person: str) -> None:
        standing = {one for undone in _UNDOES[kind] for one in self._standing[undone, person]}
        self._change(Change(kind, person, undoes=tuple(sorted(standing))))

    def _apply(self, revision: str, change: Change) -> None:
        if change.kind in ("removed", "erased", "lockdown"):
            self._standing[change.kind, change.person].add(revision)
        for undone in _UNDOES.get(change.kind, ()):
            self._standing[undone, change.person].difference_update(change.undoes)

    def _scrub(self, entry: Entry) -> None:
        if self.is_removed(entry.id):
            entry.terms, entry.enrolled = {}, False
        if self._standing.get(("erased", entry.id)):
            entry.names = ()


def _merged(one: Entry, other: Entry) -> Entry:
    older, newer = sorted((one, other), key=lambda entry: (entry.serial, entry.names))
    return replace(
        newer,
        names=tuple(dict.fromkeys(newer.names + older.names)),
        name_digests=one.name_digests | other.name_digests,
        photos=one.photos | other.photos,
        lookalike=newer.lookalike or older.lookalike,
        kept_despite=one.kept_despite | other.kept_despite,
    )
