"""The roster and the rules, as the signed manifest carries them."""

from datetime import date

from msgspec import Struct


class Person(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    name: str
    groups: tuple[str, ...] = ()
    valid_from: date | None = None
    valid_until: date | None = None


class Rules(Struct, frozen=True, forbid_unknown_fields=True):
    timezone: str
