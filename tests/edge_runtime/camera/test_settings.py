import pytest

from edge_runtime.errors import FacelatchError
from edge_runtime.settings.file import check_settings

DOOR = {"name": "front", "bundle": "b", "trusted_key": "k", "state_dir": "s"}


@pytest.mark.parametrize(
    ("camera", "words"),
    [
        ({"zone": [0.5, 0, 0.5, 1]}, "zone is empty"),
        ({"zone": [0, 0.8, 1, 0.2]}, "zone is empty"),
        ({"zone": [0, 0, 640, 480]}, "from 0 to 1"),
        ({"aspect_ratio": "16:1"}, '"1:4" to "4:1"'),
        ({"aspect_ratio": "16:0"}, 'such as "16:9"'),
        ({"password": "hunter2"}, "no username"),
        ({"username": "me", "password": 987654}, "text in quotes"),
        ({"source": "picamera2", "username": "me"}, "only a network camera"),
        ({"ca_file": "ca.pem", "fingerprint": "ab" * 32}, "Delete one"),
        ({"source": "rtsp://camera", "fingerprint": "ab" * 32}, "not encrypted"),
        ({"fingerprint": "ab" * 20}, "SHA-256"),
    ],
)
def test_a_mistake_is_named_without_the_password(camera, words):
    with pytest.raises(FacelatchError, match=words) as error:
        check_settings({**DOOR, "camera": {"source": "rtsps://camera", **camera}}, "door.toml")
    assert str(camera.get("password", "no password")) not in str(error.value)
