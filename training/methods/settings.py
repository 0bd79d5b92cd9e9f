"""Turning `--set NAME=VALUE` into a method's settings."""

from collections.abc import Mapping
from typing import Any, TypeVar

import msgspec

from edge_runtime.errors import FacelatchError

Settings = TypeVar("Settings", bound=msgspec.Struct)
_SWITCHES = {"on": True, "yes": True, "off": False, "no": False}


def override(defaults: Settings, given: Mapping[str, Any]) -> Settings:
    """`defaults` with those of `given` that it has. Values may be text, as typed."""
    changes = {}
    for field in msgspec.structs.fields(defaults):
        if field.name not in given:
            continue
        value = given[field.name]
        if isinstance(value, str):
            value = value.strip()
            if field.type is not str:
                value = value.lower()
                value = "0" + value if value.startswith(".") else value
            if field.type is bool:
                value = _SWITCHES.get(value, value)
        try:
            changes[field.name] = msgspec.convert(value, field.type, strict=False)
        except msgspec.ValidationError as error:
            raise FacelatchError(
                f"The setting {field.name}={given[field.name]} is wrong ({error}). "
                "docs/papers.md lists the values of each setting."
            ) from error
    return msgspec.structs.replace(defaults, **changes)
