"""The real Home Assistant on loopback. The first run installs it in the user's cache folder."""

import hashlib
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import platformdirs
import pytest
from filelock import FileLock

from tests.brokers import HOST, Broker, free_port, wait_for
from tests.conftest import missing
from tests.installations import Installation

HERE = Path(__file__).parent
# Both are taken before the tests are given a home folder of their own.
CACHE = platformdirs.user_cache_path("facelatch-tests")
ENVIRONMENT = dict(os.environ)


def run(*words):
    subprocess.run(words, env=ENVIRONMENT, check=True)


def python_313():
    system = shutil.which("python3.13")
    if system and subprocess.run([system, "-m", "ensurepip", "--version"]).returncode == 0:
        return system
    prefix = CACHE / "python-3.13"
    if not (prefix / "bin" / "python").exists():
        mamba = shutil.which("micromamba") or missing("python3.13, or micromamba to install it")
        run(mamba, "create", "-y", "-q", "-p", prefix, "-c", "conda-forge", "python=3.13.16")
    return prefix / "bin" / "python"


@pytest.fixture(scope="session")
def home_assistant_python():
    pins = HERE / "requirements.txt"
    venv = CACHE / f"home-assistant-{hashlib.sha256(pins.read_bytes()).hexdigest()[:12]}"
    CACHE.mkdir(parents=True, exist_ok=True)
    with FileLock(CACHE / "home-assistant.lock"):
        if not (venv / "ready").exists():
            run(python_313(), "-m", "venv", "--clear", venv)
            run(venv / "bin" / "pip", "install", "-q", "--no-compile", "--no-deps", "-r", pins)
            (venv / "ready").touch()
    return venv / "bin" / "python"


class Home:
    """Talks to serve.py."""

    def __init__(self, python, folder, broker):
        folder.mkdir()
        (folder / "configuration.yaml").write_text("{}")
        login = {"username": broker.settings.username, "password": broker.settings.password}
        mqtt = {"broker": HOST, "port": broker.port, **login}
        settings = json.dumps({"broker": mqtt, "http_port": free_port()})
        self.command = [python, "-I", HERE / "serve.py", folder, settings]
        self.log = folder / "log"
        self.listener = broker.listen("homeassistant/status")

    def start(self):
        births = self._births()
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.process = subprocess.Popen(self.command, text=True, bufsize=1, **pipes)
        self.ask("states")
        wait_for(lambda: self._births() > births, 120)

    def stop(self):
        try:
            self.process.communicate(timeout=60)
        finally:
            self.process.kill()

    def ask(self, *request):
        print(json.dumps(request), file=self.process.stdin)
        return json.loads(self.process.stdout.readline())

    def entity(self, name):
        return self.ask("states").get(name, {"state": None})

    def wait(self, name, start):
        """The entity, once its state starts so."""
        wait_for(lambda: str(self.entity(name)["state"]).startswith(start), 60)
        return self.entity(name)

    def logbook(self, name):
        return [row["state"] for row in self.ask("logbook") if row.get("entity_id") == name]

    def notify_on_triggers(self):
        """As if each of the door's triggers had been picked in the automation editor."""
        automations = []
        for offered in wait_for(lambda: self.ask("triggers")):
            trigger = {key: value for key, value in offered.items() if key != "metadata"}
            message = f"{trigger['subtype']} {trigger['type']}: {{{{trigger.payload_json.person}}}}"
            action = {"action": "persistent_notification.create", "data": {"message": message}}
            automations.append({"triggers": [trigger], "actions": [action], "mode": "queued"})
        self.ask("automate", json.dumps({"automation": automations}))

    def _births(self):
        return self.listener.payloads("homeassistant/status").count(b"online")


@pytest.fixture
def broker(program, tmp_path):
    with Broker(program("mosquitto"), tmp_path / "broker", password="secret") as broker:
        yield broker


@pytest.fixture
def home(home_assistant_python, broker, tmp_path):
    home = Home(home_assistant_python, tmp_path / "home", broker)
    try:
        home.start()
        yield home
    finally:
        home.stop()
    # A template or a message that Home Assistant cannot use shows only in its log.
    # helpers.frame complains of Home Assistant's own order of starting.
    lines = home.log.read_text().splitlines()
    assert [
        line for line in lines if re.match(r"\w+:homeassistant\.(?!helpers\.frame)", line)
    ] == []


@pytest.fixture
def door(tmp_path, nuaa_site, broker):
    mqtt = {"host": HOST, "port": broker.port, "username": "door", "password": "secret"}
    sections = {"mqtt": mqtt, "recognition": {"liveness": False}}
    installation = Installation(tmp_path, nuaa_site.bundle, nuaa_site.key, **sections)
    yield installation
    installation.stop(kill=True)
