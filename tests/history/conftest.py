import pytest

from tests.brokers import Broker
from tests.desktops import Desktop, Doors, fit_made_up_faces


@pytest.fixture
def made_up_faces(monkeypatch):
    monkeypatch.setattr("training.train.fit_faces", fit_made_up_faces)


@pytest.fixture
def desk(tmp_path, made_up_faces):
    """A desktop that has trained Ann and Bob."""
    return Desktop(tmp_path / "first").hire("Ann", "Bob").train()


@pytest.fixture
def other(tmp_path, desk):
    """A second one, with the key, the same photos and nothing else."""
    return Desktop(tmp_path / "second", desk.key).hire("Ann", "Bob")


@pytest.fixture
def broker(tmp_path, program):
    with Broker(program("mosquitto"), tmp_path / "broker") as broker:
        yield broker


@pytest.fixture
def doors(tmp_path, broker, desk):
    with Doors(tmp_path, broker, desk, desk.bundle) as doors:
        yield doors


@pytest.fixture
def said(capsys):
    """What the commands have told the user since the last call."""
    return lambda: "".join(capsys.readouterr())
