import itertools
import sys
import threading
import time
from contextlib import closing
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from edge_runtime.camera.capture import Lag, Pace, captured_frames
from edge_runtime.camera.feed import Feed, open_feed
from edge_runtime.camera.frames import Frame, prepare_frame
from edge_runtime.errors import FacelatchError
from edge_runtime.settings.camera import CameraSettings
from tests.brokers import wait_for

SETTINGS = CameraSettings("picamera2")


def picture(seed):
    return np.random.default_rng(seed).integers(0, 256, (48, 64, 3), np.uint8)


def test_a_slow_reader_gets_the_newest_frame():
    def frames():
        yield from (Frame(picture(index), index) for index in range(50))
        played.set()

    played = threading.Event()
    with closing(Feed(frames, live=False)) as feed:
        played.wait(30)
        assert [frame.seconds for frame in feed.frames(30)] == [49]


def test_a_frozen_camera_is_reported_and_reopened_and_its_frame_given_once():
    def frames():
        opened.append(True)
        for index in itertools.count():
            yield Frame(picture(index if thawed else 0), 0)
            time.sleep(0.01)

    opened, thawed = [], False
    with closing(Feed(frames, frozen_seconds=0.1)) as feed:
        assert feed.take(30) is not None
        wait_for(lambda: len(opened) > 1)
        assert "frozen" in feed.fault
        assert feed.take(0.05) is None
        thawed = True
        wait_for(lambda: feed.fault is None)


def test_a_black_night_is_not_a_frozen_camera():
    def frames():
        while True:
            yield Frame(np.zeros((48, 64, 3), np.uint8), 0)
            time.sleep(0.01)

    with closing(Feed(frames, frozen_seconds=0)) as feed:
        assert all(feed.take(30) for _ in range(5))
        assert feed.fault is None


def test_a_driver_that_never_returns_is_told_apart():
    def frames():
        released.wait()
        yield from ()

    released = threading.Event()
    with closing(Feed(frames, stuck_seconds=0.05)) as feed:
        wait_for(lambda: feed.stuck)
        assert "hangs" in feed.fault
        released.set()


def test_a_recording_plays_once_and_no_faster_than_real_time(tmp_path):
    for index in range(6):
        cv2.imwrite(str(tmp_path / f"{index}.png"), picture(index))
    start = time.monotonic()
    with closing(open_feed(CameraSettings(str(tmp_path), fps=10))) as feed:
        frames = list(feed.frames(30))
    assert np.array_equal(frames[-1].image, picture(5))
    assert frames[-1].seconds - start >= 0.5


def test_an_unplugged_usb_camera_is_named(tmp_path):
    feed = open_feed(CameraSettings("/dev/video-facelatch-test-absent"))
    with closing(feed), pytest.raises(FacelatchError, match="Check the plug"):
        list(feed.frames(1))


@pytest.mark.parametrize(
    ("shape", "rotation", "expected"),
    [((2160, 3840), 0, (2160, 3840)), ((480, 640), 90, (640, 480)), ((240, 320), 180, (240, 320))],
)
def test_frames_keep_their_size_and_come_upright(shape, rotation, expected):
    image = np.zeros((*shape, 3), np.uint8)
    image[:40, :40] = 255
    result = prepare_frame(image, CameraSettings(0, rotation=rotation))
    assert result.shape[:2] == expected
    assert result[{0: (0, 0), 90: (0, -1), 180: (-1, -1)}[rotation]].all()


def test_lag_counts_a_backlog_but_not_drift_or_missing_stamps():
    lag = Lag()
    assert max(lag.of(tick, 50 + tick * 1.0005) for tick in range(10_000)) < 0.01
    assert lag.of(10_000, 50 + 10_005 + 4) == pytest.approx(4, abs=0.01)
    unstamped = Lag()
    assert [unstamped.of(0, arrival) for arrival in range(5)] == [0] * 5


class FakePicamera2:
    """Sends three frames, then times out as the real one does when its cable comes loose."""

    sensor_resolution, sent = (3280, 2464), 0

    @staticmethod
    def global_camera_info():
        return [{}]

    def __getattr__(self, name):
        assert name in {"configure", "start", "cancel_all_and_flush", "stop", "close"}
        return lambda *_: self.calls.append(name)

    def create_video_configuration(self, main, *, queue, **_):
        assert (main["format"], queue) == ("RGB888", False)

    def capture_request(self, wait):
        if (sent := self.sent) == 3:
            raise TimeoutError
        self.sent += 1
        taken = time.clock_gettime_ns(time.CLOCK_BOOTTIME) - 10**9
        return SimpleNamespace(
            make_array=lambda name: picture(sent),
            get_metadata=lambda: {"SensorTimestamp": taken},
            release=lambda: self.calls.append("release"),
        )


def test_the_pi_camera_releases_each_request_and_is_reopened_after_a_time_out(monkeypatch):
    calls = []
    library = SimpleNamespace(Picamera2=type("Picamera2", (FakePicamera2,), {"calls": calls}))
    monkeypatch.setitem(sys.modules, "picamera2", library)
    with closing(open_feed(SETTINGS)) as feed:
        assert feed.take(30).seconds <= time.monotonic() - 1
        wait_for(lambda: calls.count("close") >= 2)
    once = ["configure", "start", *["release"] * 3, "cancel_all_and_flush", "stop", "close"]
    assert calls[:16] == once * 2
    assert "ribbon cable" in feed.fault


def test_a_usb_camera_is_drained_and_reopened_after_it_is_pulled_out(monkeypatch):
    class FakeCapture:
        def __init__(self, path, backend):
            assert (path, backend) == ("/dev/video99", cv2.CAP_V4L2)
            self.grabbed, self.retrieved, self.released = 0, 0, False
            captures.append(self)

        def grab(self):
            time.sleep(0.002)
            self.grabbed += 1
            return self.retrieved < 3

        def retrieve(self):
            self.retrieved += 1
            return True, picture(self.retrieved)

        def release(self):
            self.released = True

        isOpened = set = get = lambda *_: True

    captures = []
    monkeypatch.setattr(cv2, "VideoCapture", FakeCapture)
    with closing(open_feed(CameraSettings("/dev/video99"))) as feed:
        wait_for(lambda: len(captures) > 1)
        assert "stopped sending" in feed.fault
        assert np.array_equal(feed.take(0).image, picture(3))
    assert captures[0].released
    assert captures[0].grabbed > 10


def test_frames_that_fall_behind_their_stamps_are_dated_back_and_then_refused(monkeypatch):
    def grab():
        clock.now += 1
        return clock.now < 20

    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now)
    monkeypatch.setattr("edge_runtime.camera.capture.time", clock)
    half_speed = SimpleNamespace(
        grab=grab,
        get=lambda what: 500 * clock.now if what == cv2.CAP_PROP_POS_MSEC else 0,
        retrieve=lambda: (True, picture(0)),
    )
    frames = captured_frames(half_speed, "camera", SETTINGS, Pace(15))
    assert [next(frames).seconds for _ in range(3)] == pytest.approx([1, 1.5, 2], abs=0.01)
    with pytest.raises(FacelatchError, match="3 s late"):
        list(frames)
