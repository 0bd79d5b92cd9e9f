"""What every method gives the pipeline."""

from dataclasses import dataclass
from typing import Protocol

from edge_runtime.arrays import Array
from edge_runtime.vision.face import Face


@dataclass(frozen=True, eq=False)
class Reading:
    """One face in one frame against the whole gallery. Higher is always more alike."""

    # (n_areas, n_templates): log-likelihoods, up to a constant, for ranking people.
    scores: Array
    # (n_people,): what the door compares with its thresholds. Never normalized over people, so
    # it can say "nobody".
    match: Array
    # Unit length. Two readings of one person have a high dot product.
    signature: Array
    # False when the picture is too poor for `match` to mean what calibration assumed.
    clear: bool = True


class Method(Protocol):
    # Signatures whose dot product is below this belong to different people.
    different_below: float

    def read(self, image: Array, face: Face) -> Reading: ...
