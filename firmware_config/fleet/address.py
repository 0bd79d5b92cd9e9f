"""The broker as the command line names it."""

import argparse
import getpass
import os
import sys
from pathlib import Path
from urllib.parse import unquote, urlsplit

import msgspec

from edge_runtime.errors import FacelatchError
from edge_runtime.outputs.client import LoginRefusedError, connect, hang_up
from edge_runtime.settings.outputs import MqttSettings
from export.keys import load_signing_key
from firmware_config.provisioning.mosquitto import desktop_login

SCHEMES = ("mqtt://", "mqtts://")
PASSWORD_VARIABLE = "FACELATCH_MQTT_PASSWORD"
ADDRESS_FORM = "mqtt://[USER@]HOST[:PORT], or mqtts:// for TLS"


def add_ca_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--ca-file", type=Path, metavar="FILE", help="the certificate behind the broker's own"
    )


def broker_settings(
    address: str, ca_file: Path | None = None, key_path: Path | None = None
) -> MqttSettings:
    """A user's password comes from the address, the environment or the keyboard.

    With the signing key, a broker that has the files from `provision` needs neither.
    """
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
    password = unquote(url.password or "") or os.environ.get(PASSWORD_VARIABLE)
    if key_path and key_path.exists():
        own = desktop_login(load_signing_key(key_path))
        is_own = settings.username == own.username and not password
        if is_own or (settings.username is None and _needs_login(settings)):
            return msgspec.structs.replace(settings, **own._asdict())
    if settings.username is None:
        return settings
    if password is None and sys.stdin.isatty():
        password = getpass.getpass(f"Password of {settings.username} at {settings.host}: ")
    if password is None:
        raise FacelatchError(
            f"{settings.host}: {settings.username} has no password. Set {PASSWORD_VARIABLE}."
        )
    return msgspec.structs.replace(settings, password=password or None)


def _needs_login(settings: MqttSettings) -> bool:
    """A broker that cannot be reached is for the command itself to report."""
    try:
        hang_up(connect(settings))
    except FacelatchError as error:
        return isinstance(error, LoginRefusedError)
    return False
