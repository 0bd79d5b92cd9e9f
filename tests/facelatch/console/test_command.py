"""Starting the console, and how it listens."""

import socket
import ssl
import stat
import threading
from contextlib import contextmanager
from http.client import HTTPConnection, HTTPSConnection
from ipaddress import ip_address
from urllib.parse import urlsplit

from facelatch.cli import main
from facelatch.console.server import Server
from facelatch.console.state import Console


@contextmanager
def serving(site, network=None):
    with Server(Console(site.people, site.key, None), 0, network) as server:
        threading.Thread(target=server.serve, daemon=True).start()
        yield urlsplit(server.url)


def test_it_listens_on_loopback(site):
    with serving(site) as url:
        assert (url.scheme, url.hostname) == ("http", "127.0.0.1")
        connection = HTTPConnection(url.netloc)
        connection.request("GET", "/")
        assert connection.getresponse().getheader("Location") == "/login"


def test_the_network_gets_tls_under_a_certificate_that_is_kept(site):
    certificate, seen = site.folder / "key.console" / "certificate.pem", set()
    for _ in range(2):
        with serving(site, ip_address("127.0.0.1")) as url:
            context = ssl.create_default_context(cafile=certificate)
            # A phone that connects and then says nothing holds up nobody.
            with socket.create_connection((url.hostname, url.port)):
                connection = HTTPSConnection(url.netloc, context=context, timeout=5)
                connection.request("GET", "/login")
                assert "Secure" in connection.getresponse().getheader("Set-Cookie")
        seen.add(certificate.read_bytes())
    assert len(seen) == 1 and stat.S_IMODE(certificate.stat().st_mode) == 0o600


def test_what_stops_it_is_said_in_one_line(site, capsys):
    def refusal(*words, people=site.people, key=site.key):
        capsys.readouterr()
        assert main(["console", str(people), "--key", str(key), *map(str, words)]) == 1
        (line,) = capsys.readouterr().err.splitlines()
        return line

    assert "no such folder" in refusal(people=site.folder / "typo")
    assert (
        "no such key" in refusal(key=site.folder / "typo") and not (site.folder / "typo").exists()
    )
    assert "lies in the people's folder" in refusal(key=site.people / "Ana" / "key")
    assert "no such port" in refusal("--port", 70000)
    assert "not a certificate" in refusal("--certificate", site.update_key)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "another --port" in refusal("--port", taken.getsockname()[1])
    (site.folder / "key.console" / "accounts.json").write_text("[{")
    assert "is damaged" in refusal()
