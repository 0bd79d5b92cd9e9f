"""A door's MQTT topics, and what it says about its health."""

import unicodedata
from urllib.parse import quote

from msgspec import Struct

from edge_runtime.log.chain import Link

ROOT = "facelatch"
# The broker is told to send nothing larger, so a message can never fill the door's memory.
MAX_MESSAGE_BYTES = 1 << 20


def topic(door: str, leaf: str) -> str:
    """`facelatch/DOOR/LEAF`. What MQTT reserves or forbids in a name is percent-encoded."""
    level = "".join(
        quote(character, safe="")
        if character in "+#/%" or unicodedata.category(character) in {"Cc", "Cn", "Zl", "Zp"}
        else character
        for character in door
    )
    return f"{ROOT}/{level}/{leaf}"


class Health(Struct, frozen=True):
    """Retained on `health`, sent when the door's state changes and every half minute."""

    door: str
    bundle_serial: int
    people: int = 0
    time: str = ""
    uptime_seconds: int = 0
    clock_trusted: bool = False
    # The parts that are failing now, each with its cause.
    faults: dict[str, str] = {}
    paused: bool = False
    unlocked: bool = False
    # None without a door sensor.
    open: bool | None = None
    alarm: str | None = None
    fps: float = 0
    frame_ms: float = 0
    memory_mib: float = 0
    temperature_c: float | None = None
    undelivered: int = 0
    dropped: int = 0
    # Whether the door obeys commands from this broker.
    commands: bool = False
    mode: str = "normal"
    # The newest event of each of the log's chains. A copy kept off the door exposes a rewrite.
    chain: dict[str, Link] = {}
