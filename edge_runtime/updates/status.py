"""What a door says about its bundle, and the checks that door and desktop both make."""

from datetime import UTC, datetime

from msgspec import Struct

from edge_runtime.bundle.manifest import Manifest, Precision, Serial
from edge_runtime.errors import FacelatchError
from edge_runtime.limits import MAX_BUNDLE_BYTES, MIB

# Under the state folder. SSH leaves a bundle there and reads the door's answer.
INBOX = "inbox"
INBOX_STATUS = "status.json"
BUNDLE_SUFFIX = ".bundle"


class Budget(Struct, frozen=True):
    memory_mib: int
    precision: Precision

    def spare_mib(self, manifest: Manifest) -> int:
        return self.memory_mib - manifest.memory_mib[self.precision]


class Refusal(Struct, frozen=True):
    # None when the bundle was too damaged to tell.
    serial: Serial | None
    reason: str


class BundleStatus(Struct, frozen=True):
    # The key that the door trusts, in hex.
    signer: str
    budget: Budget
    # The bundle in use, and the newest one on disk, whose roster holds even after a fallback.
    serial: Serial = 0
    roster_serial: Serial = 0
    refusal: Refusal | None = None


def serial_text(serial: int) -> str:
    return f"{serial} ({datetime.fromtimestamp(serial / 1000, UTC):%Y-%m-%d %H:%M:%S} UTC)"


def require_fit(label: object, manifest: Manifest, budget: Budget) -> None:
    if sum(member.size for member in manifest.members.values()) > MAX_BUNDLE_BYTES:
        raise FacelatchError(
            f"{label}: is over the limit of {MAX_BUNDLE_BYTES // MIB} MiB. Enrol fewer people."
        )
    needed = manifest.memory_mib.get(budget.precision)
    if needed is None:
        raise FacelatchError(f"{label}: has no {budget.precision} networks. Train again.")
    if needed > budget.memory_mib:
        raise FacelatchError(
            f"{label}: needs {needed} MiB with {budget.precision} networks, and the door's budget "
            f"is {budget.memory_mib} MiB. Raise memory_mib in the door's settings, or enrol fewer."
        )


def require_not_older(label: object, serial: int, highest_serial: int) -> None:
    if serial < highest_serial:
        raise FacelatchError(
            f"{label}: serial {serial_text(serial)} is older than "
            f"{serial_text(highest_serial)}, which is already there. Flash the newest bundle, "
            "or train again."
        )
