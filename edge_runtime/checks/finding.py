"""The result of one test."""

from typing import Literal, NamedTuple


class Finding(NamedTuple):
    # "off" is for a part that the settings leave out. Only "FAIL" fails the command.
    status: Literal["ok", "off", "warn", "FAIL"]
    text: str
