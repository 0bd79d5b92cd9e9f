"""`make console`: the console on the demo's faces, with a trial door and a broker of its own."""

import argparse
import getpass
import itertools
import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import cv2
import tomli_w

from edge_runtime.camera.recordings import listing, read_frames
from edge_runtime.command_line import dispatch, say
from edge_runtime.errors import FacelatchError
from edge_runtime.files import write_atomically
from edge_runtime.settings.outputs import MqttSettings
from export.keys import load_signing_key, update_key_text
from facelatch.console.command import DEFAULT_PORT, serve
from facelatch.console.state import Console
from firmware_config.fleet.publishing import publish
from firmware_config.provisioning.mosquitto import broker_files, desktop_login, door_login
from training.commands import demo
from training.demo import FPS
from training.train import last_options, train

_HOST = "127.0.0.1"
_DOOR = "Front door"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    demo.add_arguments(parser)
    parser.add_argument("--port", type=int, default=DEFAULT_PORT, metavar="N")


def run(arguments: argparse.Namespace) -> int:
    out = arguments.out.resolve()
    if not (out / "visits.png").exists():
        demo.run(arguments)
    site = out / "console"
    people, key, bundle = site / "people", site / "site.key", site / "site.bundle"
    if not bundle.exists():
        _train_copy(out, people, key, bundle)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with ExitStack() as stack:
        broker = _start_broker(stack, site / "broker", key)
        if broker:
            publish(bundle, key, broker)
        else:
            say("Mosquitto is not installed, so the trial door's visits show only here.")
        _start_door(stack, site, key, _start_camera(stack, out / "visits.mp4"), broker)
        say("A trial: the door watches the demo's film, has no lock, and lets photos pass.")
        serve(Console(people, key, broker), arguments.port)
    return 0


def _train_copy(out: Path, people: Path, key: Path, bundle: Path) -> None:
    """A site of its own, so that what is tried here leaves the demo as it was."""
    for number, folder in enumerate(filter(Path.is_dir, listing(out / "people")), 1):
        hidden = shutil.ignore_patterns(".*")
        shutil.copytree(folder, people / f"resident {number}", ignore=hidden, dirs_exist_ok=True)
    options = last_options(out / "demo.key", out / "door.bundle")
    rate, strangers = options.false_accept, out / "strangers"
    train(people, bundle, options.choices, key=key, false_accept=rate, strangers=strangers)


def _start_broker(stack: ExitStack, folder: Path, key: Path) -> MqttSettings | None:
    path = os.pathsep.join([os.environ.get("PATH", ""), "/usr/sbin", "/usr/local/sbin"])
    if (program := shutil.which("mosquitto", path=path)) is None:
        return None
    with socket.create_server((_HOST, 0)) as probe:
        port = probe.getsockname()[1]
    secret = load_signing_key(key)
    files = broker_files(secret, [_DOOR], ".")
    files["facelatch.conf"] += f"listener {port} {_HOST}\nuser {getpass.getuser()}\n".encode()
    for name, data in files.items():
        write_atomically(folder / name, data, 0o600)
    log = stack.enter_context((folder / "mosquitto.log").open("wb"))
    process = subprocess.Popen(
        [program, "-c", "facelatch.conf"], cwd=folder, stdout=log, stderr=log
    )
    _stop_with(stack, process)
    while process.poll() is None:
        with suppress(OSError), socket.create_connection((_HOST, port)):
            return MqttSettings(_HOST, port, *desktop_login(secret))
        time.sleep(0.05)
    raise FacelatchError(f"{log.name}: Mosquitto did not start. This file says why.")


def _start_camera(stack: ExitStack, film: Path) -> str:
    """The film without end, as a network camera would send it. Returns its address."""
    frames = [cv2.imencode(".jpg", image)[1].tobytes() for _, image in read_frames(film)]

    class Camera(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            self.send_response_only(200)
            self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
            self.end_headers()
            with suppress(OSError):
                for jpeg in itertools.cycle(frames):
                    head = b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n"
                    self.wfile.write(head % len(jpeg) + jpeg + b"\r\n")
                    time.sleep(1 / FPS)

    server = stack.enter_context(ThreadingHTTPServer((_HOST, 0), Camera))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    stack.callback(server.shutdown)
    return f"http://{_HOST}:{server.server_port}/"


def _start_door(
    stack: ExitStack, site: Path, key: Path, camera: str, broker: MqttSettings | None
) -> None:
    secret = load_signing_key(key)
    write_atomically(site / "update.key", update_key_text(secret).encode(), 0o600)
    settings: dict[str, object] = {
        "name": _DOOR,
        "bundle": "site.bundle",
        "trusted_key": f"{key.name}.pub",
        "state_dir": "door",
        "camera": {"source": camera, "fps": FPS},
        "recognition": {"liveness": False, "memory_mib": 512},
        "log": {"pictures": "site"},
        # A desktop's clock is set, whether or not the door can tell.
        "clock": {"real_time_clock": True},
    }
    if broker:
        # Only the first bundle comes as a file.
        shutil.copy(site / "site.bundle", site / "first.bundle")
        login = door_login(secret, _DOOR)._asdict()
        mqtt = {"host": _HOST, "port": broker.port, "home_assistant": False, **login}
        settings |= {"bundle": "first.bundle", "update_key": "update.key", "mqtt": mqtt}
    write_atomically(site / "door.toml", tomli_w.dumps(settings).encode(), 0o600)
    command = [sys.executable, "-m", "edge_runtime", "run", "--config", str(site / "door.toml")]
    _stop_with(stack, subprocess.Popen(command, stdout=subprocess.DEVNULL if broker else None))


def _stop_with(stack: ExitStack, process: "subprocess.Popen[bytes]") -> None:
    stack.enter_context(process)
    stack.callback(process.terminate)


if __name__ == "__main__":
    summary = "try the console on the demo's faces"
    sys.exit(dispatch("facelatch", {"trial": (__name__, summary)}, ["trial", *sys.argv[1:]]))
