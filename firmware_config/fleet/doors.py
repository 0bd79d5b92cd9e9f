"""What the broker knows of each door, and whether it confirms a bundle."""

import hmac
import time
from collections import defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from difflib import get_close_matches
from pathlib import Path
from typing import TypeVar
from urllib.parse import unquote

import msgspec

from edge_runtime.bundle.archive import open_bundle
from edge_runtime.bundle.keys import key_hex
from edge_runtime.bundle.manifest import Version
from edge_runtime.bundle.roster import folded
from edge_runtime.errors import FacelatchError
from edge_runtime.outputs.topics import ROOT, Health, topic
from edge_runtime.settings.outputs import MqttSettings
from edge_runtime.updates.status import BundleStatus
from edge_runtime.updates.topics import CONFIRMATION, Confirmation, UpdateTopics
from export.history.store import Ledger
from export.keys import load_signing_key, update_key_text
from firmware_config.fleet.register import Register
from firmware_config.fleet.session import Session
from firmware_config.fleet.transfer import published, published_manifest

Message = TypeVar("Message")
_LEAVES = ("status", "health", CONFIRMATION)
_LOOK_SECONDS = 0.05


@dataclass(frozen=True)
class DoorReport:
    name: str
    # "online", "offline", or "unseen" if the broker has nothing from it. Doors of one name share
    # this and their health.
    presence: str
    health: Health | None = None
    bundle: BundleStatus | None = None
    # Whether `bundle` was written with the site's update key.
    proven: bool = False
    # False for one that nothing shows to be this site's. Nobody waits for it.
    counted: bool = True
    device: str = ""
    # The name, and the device too if the name is shared.
    label: str = ""

    def confirms(self, version: Version) -> bool:
        """That very bundle is in use, and its roster is on the door's disk."""
        return self.proven and self.bundle is not None and self.bundle.confirms(version)


@dataclass(frozen=True)
class Survey:
    signer: str
    # The bundle that was asked about, and the one on the broker. A serial of 0 is none.
    version: Version
    published: Version
    doors: list[DoorReport]
    notes: list[str]

    @property
    def unconfirmed(self) -> list[DoorReport]:
        return [door for door in self.doors if door.counted and not door.confirms(self.version)]

    @property
    def confirmed(self) -> bool:
        return any(door.counted for door in self.doors) and not self.unconfirmed

    def update(self, door: DoorReport) -> str:
        """Where the door stands with the bundle, in a few words."""
        status, serial = door.bundle, self.version.serial
        if status is None:
            return "unknown"
        if status.signer != self.signer:
            return f"trusts another key ({status.signer[:16]})"
        if not door.proven:
            return "unproven: check its update_key"
        if door.confirms(self.version):
            return "confirmed"
        refusal = status.refusal
        cause = f": {refusal.reason}" if refusal and refusal.serial in (None, serial) else ""
        if status.roster == self.version:
            return f"roster only{cause}"
        if cause:
            return f"refused{cause}"
        return "behind" if status.roster_serial < serial else "has another bundle"


class Fleet:
    """One site's doors on one connection, which may be kept open and asked again."""

    def __init__(self, session: Session, key_path: Path) -> None:
        key = load_signing_key(key_path)
        self.signer = key_hex(key.public_key())
        self.topics = UpdateTopics(update_key_text(key), self.signer)
        self.register = Register(key_path, session.port)
        self._session = session
        self._key_path = key_path
        patterns = (f"{ROOT}/+/{leaf}" for leaf in (*_LEAVES, f"{CONFIRMATION}/+"))
        session.watch(*patterns, self.topics.head_topic)

    def doors(self) -> list[DoorReport]:
        messages = self._session.latest()
        proven: defaultdict[str, dict[str, BundleStatus]] = defaultdict(dict)
        claimed: dict[str, BundleStatus | None] = {}
        # A device's own topic sorts after the one that it shares, and so has the last word.
        for heard in sorted(heard for heard in messages if heard.startswith(f"{ROOT}/")):
            _, level, leaf, *_ = heard.split("/")
            name = unquote(level)
            if not name or leaf not in _LEAVES or not heard.startswith(topic(name, leaf)):
                continue
            claimed.setdefault(name, None)
            if leaf == CONFIRMATION and (said := _decoded(messages[heard], Confirmation)):
                status = _decoded(bytes(said.status), BundleStatus)
                proof = self.topics.proof(topic(name, leaf), said.status)
                if status and hmac.compare_digest(proof.encode(), said.proof.encode()):
                    proven[name][status.device] = status
                else:
                    claimed[name] = status or claimed[name]
        self.register.add((name, device) for name in proven for device in proven[name])
        # Rules spell a door's name in small letters.
        spelled = set(map(folded, claimed))
        silent = (
            n for n in self.register.names if n not in spelled or n in self.register.sure_names
        )
        return [
            door
            for name in sorted({*claimed, *silent})
            for door in self._named(name, proven.get(name, {}), claimed.get(name), messages)
        ]

    def newest(self) -> Version:
        """The last that this desktop signed, or the broker's if that follows it."""
        ledger, head = Ledger(self._key_path), published(self._session, self.topics)
        own = ledger.history.newest
        if head.serial > own.serial:
            with suppress(FacelatchError):
                signed = published_manifest(self._session, self.topics, ledger.key.public_key())
                if signed and signed.manifest.includes(own):
                    return signed.manifest.version
        return own

    def survey(self, version: Version, wait: float = 0, names: Collection[str] = ()) -> Survey:
        """Waits up to `wait` seconds for these doors, or for all, to confirm."""
        deadline = time.monotonic() + wait
        while True:
            doors, head = self.doors(), published(self._session, self.topics)
            notes = [] if names else self._notes(doors)
            survey = Survey(self.signer, version, head, _chosen(doors, names), notes)
            if survey.confirmed or time.monotonic() >= deadline:
                return survey
            time.sleep(_LOOK_SECONDS)

    def forget(self, typed: str) -> str:
        """Drop a door that has been taken down, or that another of its name has replaced."""
        doors = self.doors()
        found = [door for door in doors if typed in (door.name, door.label)]
        found = found or [door for door in doors if folded(door.name) == folded(typed)]
        if not found:
            raise FacelatchError(f"{typed}: no such door. Spell it as 'facelatch doors' lists it.")
        name = found[0].name
        others = [door.device for door in doors if door.name == name and door not in found]
        if found[0].presence == "online" and not others and found[0].proven:
            advice = f"name one of them as {found[0].label!r}" if found[1:] else "switch it off"
            raise FacelatchError(f"{typed}: is online. To forget it, {advice}.")
        leaves = [f"{CONFIRMATION}/{door.device}" for door in found if door.device]
        is_foreign = found[0].bundle is not None and found[0].bundle.signer != self.signer
        leaves += [CONFIRMATION] if others else [] if is_foreign else _LEAVES
        self._session.retain((topic(name, leaf), b"") for leaf in leaves)
        self.register.forget(name, set(others) - {""})
        return found[0].label if others else name

    def unknown_doors(self, doors: list[DoorReport]) -> list[str]:
        heard = (door.name for door in doors if door.presence != "unseen")
        return unknown_doors(self.register.ruled, [*heard, *self.register.sure_names])

    def _named(
        self,
        name: str,
        proven: dict[str, BundleStatus],
        claimed: BundleStatus | None,
        messages: dict[str, bytes],
    ) -> list[DoorReport]:
        status, health, said = (messages.get(topic(name, leaf)) for leaf in _LEAVES)
        presence = "online" if status == b"online" else "offline" if status or said else "unseen"
        state, register = _decoded(health, Health), self.register
        devices = sorted({*proven, *register.devices(name)})
        if not devices:
            is_foreign = claimed is not None and claimed.signer != self.signer
            is_expected = not {name, folded(name)}.isdisjoint(register.names) and not is_foreign
            counted = name in register.sure_names or is_expected
            return [DoorReport(name, presence, state, claimed, False, counted, "", name)]
        rows = [(device, proven.get(device), True) for device in devices]
        if claimed and claimed.device not in devices:
            rows.append((claimed.device, claimed, False))
        return [
            DoorReport(
                name,
                presence if bundle or len(devices) == 1 else "unseen",
                state,
                bundle or claimed,
                counted and bundle is not None,
                counted,
                device,
                f"{name} #{device}" if len(devices) > 1 else name,
            )
            for device, bundle, counted in rows
        ]

    def _notes(self, doors: list[DoorReport]) -> list[str]:
        strays = [
            d.name for d in doors if not d.counted and d.bundle and d.bundle.signer == self.signer
        ]
        shared = sorted({door.name for door in doors if door.label != door.name})
        return [
            *(
                f"{name!r} is not counted: it gives no proof of being this site's. If it is, it "
                "takes no update from here and may still let a leaver in. Set its update_key."
                for name in strays
            ),
            *(
                f"Several doors have had the name {name!r}. Give each its own, and drop one that "
                "is gone with --forget."
                for name in shared
            ),
            *self.unknown_doors(doors),
        ]


def unknown_doors(named: Iterable[str], doors: Iterable[str]) -> list[str]:
    """A slip in a rule's door leaves the real one without that rule."""
    known = {folded(name): name for name in doors}
    return [
        f"The rules name the door {name!r}, and no door of that name is known."
        + "".join(f" Did you mean {known[one]!r}?" for one in get_close_matches(name, known, 1))
        for name in sorted(named)
        if name not in known
    ]


def survey(
    key_path: Path,
    broker: MqttSettings,
    wait: float = 0,
    bundle: Path | None = None,
    names: Collection[str] = (),
) -> Survey:
    """Each door's state, and whether it confirms `bundle` or else the newest."""
    with Session(broker) as session:
        fleet = Fleet(session, key_path)
        if bundle:
            key = load_signing_key(key_path).public_key()
            version = open_bundle(bundle, key, check_members=False).manifest.version
        else:
            version = fleet.newest()
        # One that was signed and never flashed cannot arrive.
        can_arrive = bundle or version == published(session, fleet.topics)
        return fleet.survey(version, wait if can_arrive else 0, names)


def _chosen(doors: list[DoorReport], names: Collection[str]) -> list[DoorReport]:
    chosen = []
    for name in names:
        found = [door for door in doors if folded(name) in (folded(door.name), folded(door.label))]
        own = [door for door in found if door.counted] or [replace(d, counted=True) for d in found]
        chosen += own or [DoorReport(name, "unseen", label=name)]
    return chosen or doors


def _decoded(payload: bytes | None, kind: type[Message]) -> Message | None:
    with suppress(msgspec.DecodeError, ValueError, RecursionError):
        return msgspec.json.decode(payload or b"", type=kind)
    return None
