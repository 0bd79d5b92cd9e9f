"""What a bundle says about itself. docs/bundle.md describes the format."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from edge_runtime.bundle.roster import Person, Rules
from edge_runtime.limits import MAX_BUNDLE_BYTES, MAX_PEOPLE

FORMAT_VERSION = 1

Precision = Literal["int8", "float"]
LocalizerName = Literal["yunet", "haar"]
Sha256 = Annotated[str, Meta(pattern=r"\A[0-9a-f]{64}\Z")]
Serial = Annotated[int, Meta(ge=0, le=253_402_300_799_000)]
MemberName = Annotated[str, Meta(pattern=r"\A[a-z0-9_.]{1,64}\Z")]

# The archives differ in what their axes count, so that a person can be cut out of any bundle.
GALLERY = "gallery.npz"  # first axis: templates, sorted by "owner", the index of their person
PEOPLE = "people.npz"  # first axis: people
PAIRS = "pairs.npz"  # first two axes: people
TABLES = "tables.npz"  # nothing about any one person


class Member(Struct, frozen=True, forbid_unknown_fields=True):
    sha256: Sha256
    size: Annotated[int, Meta(ge=0, le=MAX_BUNDLE_BYTES)]


class Calibration(Struct, frozen=True, forbid_unknown_fields=True):
    """The budget behind the thresholds in `people.npz`. Rates are per stranger's visit."""

    false_accept: float
    # The strictest rate that the data can back. Above `false_accept`, the bundle never grants.
    supported: float
    # How far a score must rise to make a stranger's match ten times rarer.
    score_per_decade: float
    basis: str

    @property
    def grants(self) -> bool:
        return self.supported <= self.false_accept


class Recipe(Struct, frozen=True, forbid_unknown_fields=True):
    """All that the pipeline needs beside graphs and arrays."""

    method: str
    localizer: LocalizerName
    people: Annotated[tuple[Person, ...], Meta(max_length=MAX_PEOPLE)]
    calibration: Calibration
    # Each stage's own settings under its name; the stage converts them to its own Struct.
    settings: dict[str, Any] = {}
    rules: Rules | None = None
    # Those with a card and no face. The arrays count `people` alone.
    cardholders: Annotated[tuple[Person, ...], Meta(max_length=MAX_PEOPLE)] = ()

    @property
    def everybody(self) -> tuple[Person, ...]:
        return self.people + self.cardholders


class Manifest(Struct, frozen=True, forbid_unknown_fields=True):
    format: int
    # Milliseconds since 1970 UTC at signing, and always above the key's last serial.
    serial: Serial
    # The Ed25519 public key, in hex.
    signer: str
    # Peak resident memory of `run`, for each choice of networks.
    memory_mib: dict[Precision, int]
    members: dict[MemberName, Member]
    recipe: Recipe
