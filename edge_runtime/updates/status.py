"""What a door says about its bundle, and the checks that door and desktop both make."""

from datetime import UTC, datetime

from msgspec import Struct

from edge_runtime.bundle.manifest import Serial
from edge_runtime.bundle.memory import MemoryBudget
from edge_runtime.errors import FacelatchError

# Under the state folder. SSH leaves a bundle there and reads the door's answer.
INBOX = "inbox"
INBOX_STATUS = "status.json"
BUNDLE_SUFFIX = ".bundle"


class Refusal(Struct, frozen=True):
    # None when the bundle was too damaged to tell.
    serial: Serial | None
    reason: str


class BundleStatus(Struct, frozen=True):
    # The key that the door trusts, in hex.
    signer: str
    budget: MemoryBudget
    # The bundle in use, and the newest one on disk, whose roster holds even after a fallback.
    serial: Serial = 0
    roster_serial: Serial = 0
    refusal: Refusal | None = None


def serial_text(serial: int) -> str:
    return f"{serial} ({datetime.fromtimestamp(serial / 1000, UTC):%Y-%m-%d %H:%M:%S} UTC)"


def require_not_older(label: object, serial: int, highest_serial: int) -> None:
    if serial < highest_serial:
        raise FacelatchError(
            f"{label}: serial {serial_text(serial)} is older than "
            f"{serial_text(highest_serial)}, which is already there. Flash the newest bundle, "
            "or train again."
        )
