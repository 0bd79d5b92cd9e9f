"""The process and its host: systemd, descriptors, temperature and the state folder."""

import fcntl
import os
import resource
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from edge_runtime.errors import FacelatchError


def notify_systemd(message: str) -> None:
    if address := os.environ.get("NOTIFY_SOCKET"):
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as link:
            link.setblocking(False)
            link.sendto(message.encode(), "\0" + address[1:] if address[0] == "@" else address)


def require_free_descriptors() -> None:
    """A driver that leaks them would leave a door that feeds its watchdog and can open nothing."""
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    if sum(1 for _ in Path("/proc/self/fd").iterdir()) > 0.8 * most:
        raise FacelatchError("the door is running out of file descriptors, and must restart.")


def temperature_c() -> float | None:
    with suppress(OSError, ValueError):
        return round(int(Path("/sys/class/thermal/thermal_zone0/temp").read_text()) / 1000, 1)
    return None


@contextmanager
def claim_state(folder: Path) -> Iterator[None]:
    """One process at a time may have the door's camera, pins and log."""
    try:
        folder.mkdir(0o750, parents=True, exist_ok=True)
        descriptor = os.open(folder, os.O_RDONLY)
    except OSError as error:
        raise FacelatchError(
            f"{folder}: cannot be used as state_dir ({error.strerror}). "
            "Name a folder that this user may write to."
        ) from error
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise FacelatchError(
                f"{folder}: the door is running. Stop it first: sudo systemctl stop facelatch"
            ) from None
        yield
    finally:
        os.close(descriptor)
