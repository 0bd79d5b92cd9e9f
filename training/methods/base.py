"""What training asks of every method, and how `--set NAME=VALUE` changes its settings."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

import msgspec

from edge_runtime.arrays import Array, Arrays
from edge_runtime.errors import FacelatchError
from edge_runtime.vision.face import Face
from training.calibration.result import Calibrated


@dataclass(frozen=True, eq=False)
class Sample:
    """One usable face of one person, as `Trainer.describe` kept it."""

    person: int
    features: Arrays


def samples_of(people: Iterable[Iterable[Arrays]]) -> list[Sample]:
    return [Sample(person, features) for person, own in enumerate(people) for features in own]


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


class MethodTrainer(Trainer, Protocol):
    @property
    def signatures(self) -> Callable[[Sequence[Arrays]], Array] | None:
        """Unit vectors that tell whose photo is whose. None for a method too weak for that."""

    def calibrate(
        self,
        names: Sequence[str],
        samples: Sequence[Sample],
        strangers: Mapping[str, Sequence[Arrays]],
        false_accept: float,
    ) -> Calibrated:
        """Each person's threshold. `strangers` holds the faces of the user's own strangers."""


Settings = TypeVar("Settings", bound=msgspec.Struct)
_SWITCHES = {"on": True, "yes": True, "off": False, "no": False}


def override(defaults: Settings, given: Mapping[str, Any]) -> Settings:
    """`defaults` with those of `given` that it has. Values may be text, as typed."""
    changes = {}
    for setting in msgspec.structs.fields(defaults):
        if setting.name not in given:
            continue
        value = given[setting.name]
        if isinstance(value, str):
            value = value.strip()
            if setting.type is not str:
                value = value.lower()
                value = "0" + value if value.startswith(".") else value
            if setting.type is bool:
                value = _SWITCHES.get(value, value)
        try:
            changes[setting.name] = msgspec.convert(value, setting.type, strict=False)
        except msgspec.ValidationError as error:
            raise FacelatchError(
                f"The setting {setting.name}={given[setting.name]} is wrong ({error}). "
                "docs/method/papers.md lists the values of each setting."
            ) from error
    return msgspec.structs.replace(defaults, **changes)
