"""The process and its host: systemd, memory, temperature and the state folder."""

import ctypes
import fcntl
import os
import resource
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from edge_runtime.errors import FacelatchError
from edge_runtime.limits import MIB

# glibc's M_ARENA_MAX, M_MMAP_THRESHOLD and M_TRIM_THRESHOLD. Frames stay under the second, so
# their memory is reused without a call to the kernel.
_HEAP_OPTIONS = {-8: 1, -3: 2 * MIB, -1: 8 * MIB}


def notify_systemd(message: str) -> None:
    if address := os.environ.get("NOTIFY_SOCKET"):
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as link:
            link.setblocking(False)
            link.sendto(message.encode(), "\0" + address[1:] if address[0] == "@" else address)


def keep_heap_small() -> None:
    """glibc would give each thread its own heap, and keep large blocks once they are freed."""
    with suppress(AttributeError):
        for option, value in _HEAP_OPTIONS.items():
            ctypes.CDLL(None).mallopt(option, value)


def release_free_memory() -> None:
    with suppress(AttributeError):
        ctypes.CDLL(None).malloc_trim(0)


def require_free_descriptors() -> None:
    """A driver that leaks them would leave a door that feeds its watchdog and can open nothing."""
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    if sum(1 for _ in Path("/proc/self/fd").iterdir()) > 0.8 * most:
        raise FacelatchError("the door is running out of file descriptors, and must restart.")


def memory_mib() -> float:
    """What this process has resident."""
    return _mib("/proc/self/status", b"VmRSS:") or 0


def available_mib() -> float | None:
    """What the door could have if this process were gone."""
    available = _mib("/proc/meminfo", b"MemAvailable:")
    return available and available + (_mib("/proc/self/status", b"RssAnon:") or 0)


def _mib(path: str, field: bytes) -> float | None:
    with suppress(OSError):
        for line in Path(path).read_bytes().splitlines():
            if line.startswith(field):
                return round(int(line.split()[1]) / 1024, 1)
    return None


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
