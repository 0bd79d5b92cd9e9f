"""Putting an update on the broker piece by piece, and fetching it back."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import msgspec

from edge_runtime.bundle.archive import Bundle
from edge_runtime.bundle.contents import describe
from edge_runtime.bundle.keys import PublicKey
from edge_runtime.bundle.manifest import Member, Version
from edge_runtime.errors import FacelatchError
from edge_runtime.updates.folder import Signed
from edge_runtime.updates.topics import Head, UpdateTopics
from firmware_config.fleet.session import Session

Message = TypeVar("Message")


class _Inventory(msgspec.Struct, frozen=True):
    """What lies on the broker, so that the next flash knows what to skip and what to erase."""

    whole: frozenset[Member] = frozenset()
    # Being written or erased.
    partial: frozenset[Member] = frozenset()


def upload(session: Session, topics: UpdateTopics, bundle: Bundle) -> int:
    """Returns the bytes sent. Flashing the same bundle again sends all of it, as a repair.

    Cut off at any point, it leaves the last update whole.
    """
    session.watch(topics.head_topic, topics.inventory_topic)
    head = _read(session, topics, topics.head_topic, Head)
    before = _read(session, topics, topics.inventory_topic, _Inventory) or _Inventory()
    serial = bundle.manifest.serial
    signed = bundle.signature + bundle.signed_manifest
    manifest = describe(signed)
    names = {member: name for name, member in bundle.members.items()}
    needed = frozenset({*names, manifest})
    missing = needed - before.whole if head and head.serial < serial else needed
    stale = (before.whole | before.partial) - needed

    def note(topic: str, record: msgspec.Struct) -> None:
        session.retain([(topic, topics.seal(topic, msgspec.json.encode(record)))])

    def pieces(member: Member) -> Iterator[tuple[str, bytes]]:
        data = signed if member == manifest else bundle.read(names[member])
        for topic, place in topics.pieces(member):
            yield topic, topics.seal(topic, data[place])

    note(topics.inventory_topic, _Inventory(needed - missing, missing | stale))
    session.retain(piece for member in missing for piece in pieces(member))
    note(
        topics.head_topic, Head(serial, manifest.sha256, manifest.size, bundle.manifest.history.id)
    )
    # The templates of those who have left go too.
    session.retain((topic, b"") for member in stale for topic, _ in topics.pieces(member))
    note(topics.inventory_topic, _Inventory(needed))
    return sum(member.size for member in missing)


def published(session: Session, topics: UpdateTopics) -> Version:
    """Of serial 0 if the broker holds no update. The head's topic must be watched."""
    head = _read(session, topics, topics.head_topic, Head)
    return head.version if head else Version()


def published_manifest(session: Session, topics: UpdateTopics, key: PublicKey) -> Signed | None:
    head = _read(session, topics, topics.head_topic, Head)
    if head is None:
        return None
    return Signed.verify(Path(session.label), _fetch(session, topics, head.manifest), key)


def download(session: Session, topics: UpdateTopics, signed: Signed, ours: Bundle | None) -> Bundle:
    """Each member is fetched when it is read, unless our own bundle has it."""
    names = {member: name for name, member in ours.members.items()} if ours else {}

    def read(name: str) -> bytes:
        member = signed.manifest.members[name]
        if ours and member in names:
            return ours.read(names[member])
        return _fetch(session, topics, member)

    return signed.bundle(read)


def _fetch(session: Session, topics: UpdateTopics, member: Member) -> bytes:
    wanted = [topic for topic, _ in topics.pieces(member)]
    if not session.latest().keys() >= set(wanted):
        session.watch(*wanted)
    latest = session.latest()
    data = b"".join(topics.unseal(topic, latest[topic]) for topic in wanted if topic in latest)
    if describe(data) != member:
        raise FacelatchError(
            f"{session.label}: its update is not whole. Flash it again from the desktop that "
            "signed it, or catch up from a copy of that bundle."
        )
    return data


def _read(
    session: Session, topics: UpdateTopics, topic: str, kind: type[Message]
) -> Message | None:
    if payload := session.latest().get(topic):
        with suppress(FacelatchError, msgspec.DecodeError):
            return msgspec.json.decode(topics.unseal(topic, payload), type=kind)
    return None
