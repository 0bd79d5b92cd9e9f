"""`facelatch console`: the site in a browser."""

import argparse
import ipaddress
import signal
from contextlib import suppress
from pathlib import Path

from edge_runtime.command_line import say
from edge_runtime.errors import FacelatchError
from export.history.store import HIDDEN_FOLDER
from export.keys import add_key_argument, ensure_key
from facelatch.console.server import Server
from facelatch.console.state import Console
from firmware_config.fleet.address import ADDRESS_FORM, add_ca_argument, broker_settings

DEFAULT_PORT = 8470


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("people", type=Path, metavar="PEOPLE", help="a folder for each person; it may be empty")
    add("--port", type=int, default=DEFAULT_PORT, metavar="N", help="default: %(default)s")
    add_key_argument(parser)
    add("--broker", metavar="ADDRESS", help=ADDRESS_FORM)
    add_ca_argument(parser)
    add(
        "--network",
        nargs="?",
        const="0.0.0.0",
        type=ipaddress.ip_address,
        metavar="IP",
        help="serve the local network over TLS, on every address or on this one",
    )
    add("--certificate", type=Path, metavar="FILE", help="your own, with its key, as PEM")
    add("--bundle", type=Path, metavar="FILE", help="if this folder has not been trained here")
    add("--reset-login", action="store_true", help="print a link that sets up an administrator")


def run(arguments: argparse.Namespace) -> int:
    people, key = arguments.people, arguments.key
    if not people.is_dir():
        raise FacelatchError(f"{people}: no such folder. Name the people's, or make an empty one.")
    if not 0 <= arguments.port <= 65535:
        raise FacelatchError(f"--port {arguments.port}: no such port. Give one up to 65535.")
    if key.resolve().is_relative_to(people.resolve()):
        raise FacelatchError(f"{key}: lies in the people's folder. Move it out, with its files.")
    if not key.exists():
        if any((people / HIDDEN_FOLDER).glob("*.history")):
            raise FacelatchError(
                f"{key}: no such key, and {people} has been trained with one. Name it with --key."
            )
        say(f"Making a new key, {key}. Back it up: your doors take bundles from no other key.")
    ensure_key(key)
    broker = broker_settings(arguments.broker, arguments.ca_file, key) if arguments.broker else None
    console = Console(people, key, broker, arguments.bundle)
    if arguments.reset_login:
        console.accounts.offer_setup()
    serve(console, arguments.port, arguments.network, arguments.certificate)
    return 0


def serve(
    console: Console,
    port: int,
    network: ipaddress.IPv4Address | ipaddress.IPv6Address | None = None,
    certificate: Path | None = None,
) -> None:
    """Until it is interrupted or told to end."""
    if not console.accounts.all():
        console.accounts.offer_setup()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    server = Server(console, port, network, certificate)
    with suppress(KeyboardInterrupt), server, console:
        print(*server.greeting, sep="\n", flush=True)
        server.serve()
