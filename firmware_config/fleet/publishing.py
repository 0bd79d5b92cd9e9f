"""Flashing a whole site through its broker, and catching up from there."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from edge_runtime.bundle.archive import Bundle, open_bundle
from edge_runtime.bundle.manifest import Version
from edge_runtime.errors import FacelatchError
from edge_runtime.settings.outputs import MqttSettings
from edge_runtime.updates.topics import UpdateTopics
from export.history.amending import Amended, catch_up, set_lockdown
from export.history.changes import news, summary
from export.history.store import Ledger, require_current
from export.history.trainings import locate, trainings
from export.keys import site_lock
from firmware_config.flashing.checks import changes_since, require_acceptable
from firmware_config.fleet.doors import Fleet
from firmware_config.fleet.session import Session
from firmware_config.fleet.transfer import download, published, published_manifest, upload


@dataclass(frozen=True)
class Published:
    version: Version
    bytes_sent: int
    # Lines for the user: how it differs from the last, and what they should know.
    changes: list[str]
    notes: list[str]

    @property
    def lines(self) -> list[str]:
        sent = f"Published bundle {self.version.serial}: {self.bytes_sent / 1000:,.0f} kB sent."
        return [*self.changes, sent, *self.notes]


def publish(path: Path, key_path: Path, broker: MqttSettings) -> Published:
    """Put a bundle on the broker, unless that would undo a change."""
    # The lock keeps a removal from replacing the file while it is read.
    with site_lock(key_path), Session(broker) as session:
        ledger, bundle = Ledger(key_path), open_bundle(path)
        manifest = bundle.manifest
        if ledger.signer != manifest.signer:
            raise FacelatchError(
                f"{path}: is not signed with {key_path}. Name its key with --key, or train again."
            )
        fleet = Fleet(session, key_path)
        before = published(session, fleet.topics)
        if not manifest.includes(before):
            _refuse(path, bundle, ledger, session, fleet.topics)
        require_current(path, manifest, key_path)
        doors = fleet.doors()
        sent = upload(session, fleet.topics, bundle)
    rules = manifest.recipe.rules
    fleet.register.note_rules(rules.doors if rules else ())
    notes = fleet.unknown_doors(doors)
    # One door that will refuse must not keep a removal from the others.
    has_own = any(door.proven for door in doors)
    for door in doors:
        try:
            if door.bundle and (door.counted or not has_own):
                require_acceptable(path, manifest, door.bundle)
        except FacelatchError as error:
            notes.append(f"The door {door.label!r} will not take it: {error}")
    return Published(manifest.version, sent, changes_since(before, bundle, key_path), notes)


def catch_up_from_broker(
    key_path: Path, broker: MqttSettings, bundle: Path | None = None, by: str = ""
) -> Amended | None:
    """None if the broker has nothing that the site's bundle lacks."""
    with site_lock(key_path), Session(broker) as session:
        ledger, topics = Ledger(key_path), Fleet(session, key_path).topics
        ours = ledger.learn_from_file(locate(key_path, bundle, None)[0])
        signed = published_manifest(session, topics, ledger.key.public_key())
        if signed is None or (ours and ours.manifest.includes(signed.manifest.version)):
            return None
        return catch_up(key_path, download(session, topics, signed, ours), bundle=bundle, by=by)


def lock_down(
    key_path: Path, broker: MqttSettings, on: bool, *, bundle: Path | None = None, by: str = ""
) -> Published:
    """Catch up, sign and publish in one step, since a lockdown must not wait for a person."""
    with site_lock(key_path):
        # If the broker cannot be reached, the signed bundle is still there to flash over SSH.
        with suppress(FacelatchError):
            bundle = bundle or _flashed_bundle(key_path, broker)
            catch_up_from_broker(key_path, broker, bundle, by)
        return publish(set_lockdown(key_path, on, bundle=bundle, by=by).path, key_path, broker)


def _flashed_bundle(key_path: Path, broker: MqttSettings) -> Path | None:
    """Of several that the key has trained, the one that is on the broker."""
    if len(paths := trainings(key_path)) < 2:
        return None
    with Session(broker) as session:
        head, ledger = published(session, Fleet(session, key_path).topics), Ledger(key_path)
    bundles = ((path, ledger.learn_from_file(path)) for path in paths)
    return next((path for path, one in bundles if one and one.manifest.version == head), None)


def _refuse(
    path: Path, bundle: Bundle, ledger: Ledger, session: Session, topics: UpdateTopics
) -> None:
    """Say what the bundle lacks of the broker's."""
    history, manifest, head = ledger.history, bundle.manifest, published(session, topics)
    ledger.learn(bundle)
    is_known = any(revision.version == head for revision in history.revisions.values())
    with suppress(FacelatchError):
        if signed := published_manifest(session, topics, ledger.key.public_key()):
            ledger.learn(download(session, topics, signed, None))
    lacking = news(history, manifest.version)
    relation = "is older than" if manifest.serial < head.serial else "does not follow"
    advice = (
        "Flash the newest bundle." if is_known else "Run 'facelatch catch-up' with this broker."
    )
    what = " ".join(["It lacks this:", *summary(history, lacking), ""]) if lacking else ""
    raise FacelatchError(
        f"{path}: bundle {manifest.serial} {relation} the broker's bundle {head.serial}. "
        f"{what}{advice}"
    )
