"""The door's checks, made on the desktop, where the remedy is at hand."""

from pathlib import Path

import msgspec

from edge_runtime.bundle.archive import Bundle
from edge_runtime.bundle.manifest import Manifest, Version, require_fit
from edge_runtime.errors import FacelatchError
from edge_runtime.updates.status import BundleStatus, require_follows
from export.history.changes import news, summary
from export.history.store import history_for


def read_status(origin: object, data: bytes, advice: str) -> BundleStatus:
    try:
        return msgspec.json.decode(data, type=BundleStatus)
    except (msgspec.DecodeError, ValueError):
        raise FacelatchError(f"{origin}: does not tell the door's state. {advice}") from None


def require_acceptable(path: Path, manifest: Manifest, door: BundleStatus) -> None:
    require_signer(path, manifest, door.signer)
    require_follows(path, manifest, door.roster)
    require_fit(path, manifest, door.budget)


def require_signer(path: Path, manifest: Manifest, trusted: str) -> None:
    if manifest.signer != trusted:
        raise FacelatchError(
            f"{path}: is signed with key {manifest.signer[:16]}, and the door trusts key "
            f"{trusted[:16]}. Restore that key from its backup and train with --key, or re-key "
            "the door: run 'facelatch provision' with the new key, then install.sh on the door."
        )


def changes_since(before: Version, bundle: Bundle, key_path: Path) -> list[str]:
    """What a door that has `before` gets with this bundle. Only the bundle's key can tell."""
    if (ledger := history_for(bundle.manifest, key_path)) is None:
        return []
    ledger.learn(bundle)
    return summary(ledger.history, news(ledger.history, before, bundle.manifest))
