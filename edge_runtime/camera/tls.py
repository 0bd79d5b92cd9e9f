"""Encrypted streams. FFmpeg's TLS checks no certificate in most builds, so Python's does the job.

FFmpeg speaks the plain protocol to a loopback port, and each connection is relayed to the camera.
"""

import hashlib
import re
import select
import socket
import ssl
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from edge_runtime.camera.frames import READ_TIMEOUT_SECONDS
from edge_runtime.errors import FacelatchError
from edge_runtime.settings.camera import CameraSettings

Address = tuple[str, int]
_CHUNK_BYTES = 1 << 16
_POLL_SECONDS = 0.5
_HOST = re.compile(rb"\r\nHost: [^\r]*")
# FFmpeg would follow one by itself, to a server that nobody has verified.
_REDIRECT = re.compile(rb"(HTTP|RTSP)/\S+ +3")


@contextmanager
def tls_relay(
    camera: Address, place: str, settings: CameraSettings, label: str
) -> Iterator[Address]:
    """The loopback address that leads to the camera, once its certificate has been verified.

    `place` is the host and port as the camera's address has them.
    """
    context = _context(settings)
    # Made here, so that a refusal reaches the caller. FFmpeg's first connection takes it.
    ready = [_connect(camera, context, settings.fingerprint, label)]
    closed = threading.Event()

    def serve(near: socket.socket) -> None:
        with near, suppress(OSError, FacelatchError):
            far = ready.pop() if ready else _connect(camera, context, settings.fingerprint, label)
            with far:
                _copy(near, far, place, closed)

    def accept(listener: socket.socket) -> None:
        # FFmpeg connects again to answer a login, while its first connection may still be open.
        with listener:
            while not closed.is_set():
                with suppress(OSError):
                    threading.Thread(target=serve, args=listener.accept()[:1], daemon=True).start()

    try:
        listener = socket.create_server(("127.0.0.1", 0))
        listener.settimeout(_POLL_SECONDS)
        threading.Thread(target=accept, args=[listener], name="tls", daemon=True).start()
        yield listener.getsockname()
    finally:
        closed.set()
        for unused in ready:
            unused.close()


def _copy(near: socket.socket, far: ssl.SSLSocket, place: str, closed: threading.Event) -> None:
    near.settimeout(READ_TIMEOUT_SECONDS)
    while not closed.is_set():
        readable = select.select([near, far], [], [], _POLL_SECONDS)[0]
        if near in readable:
            if not (request := near.recv(_CHUNK_BYTES)):
                return
            far.settimeout(READ_TIMEOUT_SECONDS)
            far.sendall(_HOST.sub(lambda _: f"\r\nHost: {place}".encode(), request, count=1))
        if far in readable:
            # TLS has records of its own, such as tickets, so a readable socket may hold no data.
            far.setblocking(False)
            with suppress(ssl.SSLWantReadError):
                if not (answer := far.recv(_CHUNK_BYTES)) or _REDIRECT.match(answer):
                    return
                near.sendall(answer)


def _context(settings: CameraSettings) -> ssl.SSLContext:
    if settings.fingerprint:
        return _unverified()
    try:
        context = ssl.create_default_context(cafile=settings.ca_file)
    except OSError as error:
        raise FacelatchError(
            f"{settings.ca_file}: cannot be read as a certificate ({error.strerror}). "
            "Name the camera's CA certificate, in PEM form."
        ) from error
    # Python 3.13 would refuse most home-made authorities, for want of a key usage.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return context


def _unverified() -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context


def _connect(
    camera: Address, context: ssl.SSLContext, fingerprint: str | None, label: str
) -> ssl.SSLSocket:
    try:
        try:
            link = _shake_hands(camera, context)
        except ssl.SSLCertVerificationError as error:
            # Only to see the certificate: nothing is sent.
            with _shake_hands(camera, _unverified()) as look:
                raise FacelatchError(
                    f"{label}: its certificate is not trusted ({error.verify_message}). Set "
                    f'ca_file, or if this is your camera, fingerprint = "{_fingerprint(look)}".'
                ) from error
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise FacelatchError(
            f"{label}: no encrypted connection can be made ({cause}). "
            "Check the address and its port."
        ) from error
    if fingerprint and (found := _fingerprint(link)) != re.sub("[: ]", "", fingerprint).lower():
        link.close()
        raise FacelatchError(
            f"{label}: its certificate is not the one in the settings. "
            f'If you changed it, set fingerprint = "{found}".'
        )
    return link


def _shake_hands(camera: Address, context: ssl.SSLContext) -> ssl.SSLSocket:
    with socket.create_connection(camera, READ_TIMEOUT_SECONDS) as plain:
        return context.wrap_socket(plain, server_hostname=camera[0])


def _fingerprint(link: ssl.SSLSocket) -> str:
    return hashlib.sha256(link.getpeercert(binary_form=True) or b"").hexdigest()
