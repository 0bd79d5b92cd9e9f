import signal
import subprocess
import time
from contextlib import closing, contextmanager

import pytest

from edge_runtime.camera.feed import open_feed
from edge_runtime.errors import FacelatchError
from edge_runtime.settings.camera import CameraSettings
from tests.brokers import HOST, free_port, wait_for
from tests.conftest import missing


@pytest.fixture
def camera(pytestconfig):
    port = free_port()

    @contextmanager
    def serve(width=320, height=240):
        video = f"video/x-raw,width={width},height={height},framerate=15/1"
        source = f"videotestsrc is-live=true pattern=ball ! {video}"
        script = pytestconfig.rootpath / "tests" / "rtsp_server.py"
        command = ["/usr/bin/python3", script, str(port), source]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
            try:
                if not server.stdout.readline():
                    missing("python3-gi, gir1.2-gst-rtsp-server-1.0 and GStreamer's plugins")
                yield server
            finally:
                server.kill()

    serve.settings = CameraSettings(f"rtsp://me:secret@{HOST}:{port}/door")
    return serve


def test_a_stream_that_hangs_and_vanishes_is_reported_and_reopened(camera):
    with camera() as server, closing(open_feed(camera.settings)) as feed:
        frame = feed.take(30)
        assert frame.image.shape == (240, 320, 3)
        assert frame.seconds <= time.monotonic()
        server.send_signal(signal.SIGSTOP)
        assert "secret" not in wait_for(lambda: feed.fault)
        server.kill()
        server.wait()
        with camera():
            wait_for(lambda: feed.fault is None)
            assert feed.take(30) is not None


def test_a_stream_too_large_for_the_budget_is_refused(camera):
    with camera(1280, 720), closing(open_feed(camera.settings, spare_mib=1)) as feed:
        wait_for(lambda: feed.fault)
        with pytest.raises(FacelatchError, match=r"1280x720.*raise memory_mib"):
            list(feed.frames(1))
