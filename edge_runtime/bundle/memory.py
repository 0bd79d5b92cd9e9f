"""Whether a bundle fits a door's memory."""

from msgspec import Struct

from edge_runtime.bundle.manifest import Manifest, Precision
from edge_runtime.errors import FacelatchError
from edge_runtime.limits import MAX_BUNDLE_BYTES, MIB


class MemoryBudget(Struct, frozen=True):
    memory_mib: int
    precision: Precision

    def spare_mib(self, manifest: Manifest) -> int:
        return self.memory_mib - manifest.memory_mib[self.precision]


def require_fit(label: object, manifest: Manifest, budget: MemoryBudget) -> None:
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
