"""What a site's history stores: revisions with their changes, and an entry for each person."""

import hashlib
from collections.abc import Mapping
from typing import Literal

import msgspec
from msgspec import Struct

from edge_runtime.bundle.manifest import Version
from edge_runtime.bundle.roster import Person

# "dropped" is left out of a bundle without being removed, as by training another folder.
Kind = Literal[
    "added", "changed", "dropped", "removed", "restored", "erased", "rules", "lockdown", "lifted"
]
# "import" stands for a bundle of format 1. "restore" alone signs no bundle.
Action = Literal["train", "amend", "restore", "import"]

TERMS = {
    "groups": ("groups",),
    "dates": ("valid_from", "from_time", "valid_until", "until_time"),
    "hours": ("hours",),
    "card": ("card",),
    "PIN": ("pin_hash",),
}


class Change(Struct, frozen=True, omit_defaults=True, gc=False):
    kind: Kind
    # An ID, so that erasing a name leaves the revisions as they are.
    person: str = ""
    # What changed, such as "groups".
    parts: tuple[str, ...] = ()
    # A digest of the terms or rules before, by which an outdated roster is known.
    was: str = ""
    # The revisions whose removal or lockdown this one ends.
    undoes: tuple[str, ...] = ()


class Revision(Struct, frozen=True, gc=False):
    id: str
    serial: int
    parents: tuple[str, ...]
    action: Action
    signed_at: int
    by: str
    desktop: str
    changes: tuple[Change, ...]

    @property
    def version(self) -> Version:
        return Version(self.serial, "" if self.action == "import" else self.id)


class Entry(Struct, omit_defaults=True, gc=False):
    """One person. Nothing here describes a face."""

    id: str
    # Newest first. None are left of someone who was erased, only their digests.
    names: tuple[str, ...] = ()
    name_digests: frozenset[str] = frozenset()
    # A digest of each file that has ever stood for them.
    photos: frozenset[str] = frozenset()
    # A digest of each of their terms, and of their present photos.
    terms: dict[str, str] = {}
    # Shared by those whom the door cannot tell apart.
    lookalike: str = ""
    # Leavers who may pass for this person, and in spite of whom it was decided that they stay.
    kept_despite: frozenset[str] = frozenset()
    enrolled: bool = False
    # The revision that last wrote this.
    serial: int = 0

    @property
    def name(self) -> str:
        return self.names[0] if self.names else ""


class Copy(Struct):
    """A whole history, as it is saved and merged."""

    revisions: list[Revision] = []
    people: list[Entry] = []
    format_1_serial: int = 0
    rules: str = ""


def digest(value: object) -> str:
    return hashlib.sha256(msgspec.json.encode(value, order="deterministic")).hexdigest()[:16]


def terms_of(person: Person) -> dict[str, str]:
    values = {term: [getattr(person, field) for field in fields] for term, fields in TERMS.items()}
    return {term: digest(value) for term, value in values.items() if any(value)}


def terms_digest(terms: Mapping[str, str]) -> str:
    return digest([terms.get(term) for term in TERMS])
