"""What training asks of every method."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from edge_runtime.arrays import Array, Arrays
from edge_runtime.vision.face import Face


@dataclass(frozen=True, eq=False)
class Sample:
    """One usable face of one person, as `Trainer.describe` kept it."""

    person: int
    features: Arrays


@dataclass
class Fitted:
    """A stage's share of the bundle. edge_runtime.bundle.manifest explains the four archives."""

    graphs: dict[str, bytes] = field(default_factory=dict)
    gallery: Arrays = field(default_factory=dict)
    people: Arrays = field(default_factory=dict)
    pairs: Arrays = field(default_factory=dict)
    tables: Arrays = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)


class Trainer(Protocol):
    def describe(self, image: Array, face: Face) -> Arrays:
        """All that `fit` needs of one face. It is cached, and is called from several threads."""

    def fit(self, samples: Sequence[Sample]) -> Fitted:
        """Fit and export. `samples` are sorted by person, and people count from 0 without gaps."""
