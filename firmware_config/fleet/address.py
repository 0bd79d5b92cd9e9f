"""The broker as the command line names it."""

import argparse
import getpass
import os
import sys
from pathlib import Path
from urllib.parse import unquote, urlsplit

import msgspec

from edge_runtime.errors import FacelatchError
from edge_runtime.settings.outputs import MqttSettings

SCHEMES = ("mqtt://", "mqtts://")
PASSWORD_VARIABLE = "FACELATCH_MQTT_PASSWORD"
ADDRESS_FORM = "mqtt://[USER@]HOST[:PORT], or mqtts:// for TLS"


def add_ca_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--ca-file", type=Path, metavar="FILE", help="the certificate behind the broker's own"
    )


def broker_settings(address: str, ca_file: Path | None = None) -> MqttSettings:
    """A user's password comes from the address, the environment or the keyboard."""
    try:
        url = urlsplit(address if "://" in address else f"mqtt://{address}")
        if f"{url.scheme}://" not in SCHEMES or url.path.strip("/") or url.query or url.fragment:
            raise ValueError
        table = {
            "host": url.hostname,
            "port": url.port,
            "username": unquote(url.username) if url.username else None,
            "tls": True if url.scheme == "mqtts" else None,
            "ca_file": str(ca_file) if ca_file else None,
        }
        settings = msgspec.convert(table, MqttSettings)
    except (ValueError, msgspec.ValidationError):
        shown = address.rpartition("@")[2]
        raise FacelatchError(f"{shown}: not a broker's address. Write {ADDRESS_FORM}.") from None
    if settings.username is None:
        return settings
    password = unquote(url.password or "") or os.environ.get(PASSWORD_VARIABLE)
    if password is None and sys.stdin.isatty():
        password = getpass.getpass(f"Password of {settings.username} at {settings.host}: ")
    if password is None:
        raise FacelatchError(
            f"{settings.host}: {settings.username} has no password. Set {PASSWORD_VARIABLE}."
        )
    return msgspec.structs.replace(settings, password=password or None)
