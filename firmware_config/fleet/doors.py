"""What the broker knows of each door."""

import hmac
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar
from urllib.parse import unquote

import msgspec

from edge_runtime.outputs.topics import ROOT, Health, topic
from edge_runtime.updates.status import BundleStatus
from edge_runtime.updates.topics import CONFIRMATION, Confirmation, UpdateTopics
from firmware_config.fleet.register import Register
from firmware_config.fleet.session import Session

Message = TypeVar("Message")
_LEAVES = ("status", "health", CONFIRMATION)


@dataclass(frozen=True)
class DoorReport:
    name: str
    # "online", "offline", or "unseen" if the broker has nothing from it.
    presence: str
    health: Health | None
    bundle: BundleStatus | None
    # Whether `bundle` was written with the site's update key.
    proven: bool

    def confirms(self, serial: int) -> bool:
        """The roster of that bundle, or a later one, is on the door's disk and in force."""
        return self.proven and self.bundle is not None and self.bundle.roster_serial >= serial


class Fleet:
    def __init__(self, session: Session, topics: UpdateTopics, register: Register) -> None:
        self._session = session
        self._topics = topics
        self._register = register
        session.watch(*(f"{ROOT}/+/{leaf}" for leaf in _LEAVES), topics.head_topic)

    def doors(self) -> list[DoorReport]:
        messages = self._session.latest()
        levels = (heard.split("/") for heard in messages if heard.startswith(f"{ROOT}/"))
        names = ((unquote(level), leaf) for _, level, leaf in levels)
        self._register.add(name for name, leaf in names if name and topic(name, leaf) in messages)
        return [self._door(name, messages) for name in self._register.names]

    def forget(self, name: str) -> None:
        self._session.retain((topic(name, leaf), b"") for leaf in _LEAVES)
        self._register.forget(name)

    def _door(self, name: str, messages: dict[str, bytes]) -> DoorReport:
        status, health, said = (messages.get(topic(name, leaf)) for leaf in _LEAVES)
        presence = "online" if status == b"online" else "offline" if status or said else "unseen"
        confirmation = _decoded(said, Confirmation)
        if confirmation is None:
            return DoorReport(name, presence, _decoded(health, Health), None, proven=False)
        proof = self._topics.proof(topic(name, CONFIRMATION), confirmation.status)
        proven = hmac.compare_digest(proof.encode(), confirmation.proof.encode())
        return DoorReport(name, presence, _decoded(health, Health), confirmation.status, proven)


def _decoded(payload: bytes | None, kind: type[Message]) -> Message | None:
    with suppress(msgspec.DecodeError, ValueError, RecursionError):
        return msgspec.json.decode(payload or b"", type=kind)
    return None
