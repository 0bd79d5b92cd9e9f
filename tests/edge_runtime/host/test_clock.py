import ctypes
import os
import time
from functools import partial
from types import SimpleNamespace

import pytest

from edge_runtime.host import clock as module
from edge_runtime.host.clock import Clock, time_source
from edge_runtime.settings.model import ClockSettings


@pytest.fixture
def host(tmp_path, monkeypatch):
    """A machine whose kernel, time service and real-time clock have nothing to say yet."""
    host = SimpleNamespace(kernel=5, marker=tmp_path / "marker", rtc=tmp_path / "rtc", shift=0)
    real = time.time
    monkeypatch.setattr(ctypes, "CDLL", lambda _: SimpleNamespace(adjtimex=lambda _: host.kernel))
    monkeypatch.setattr(module, "_TIMESYNCD_MARKER", host.marker)
    monkeypatch.setattr(module, "_REAL_TIME_CLOCK", host.rtc)
    monkeypatch.setattr(time, "time", lambda: real() + host.shift)
    return host


def polled(real_time_clock=False):
    clock = Clock(partial(time_source, ClockSettings(real_time_clock)))
    clock.poll()
    return clock


def test_trust_starts_with_synchronization_and_outlasts_the_network(host):
    clock = polled()
    assert clock.now() is None
    host.kernel = 0
    clock.poll()
    host.kernel = 5
    clock.poll()
    assert clock.now().timestamp() == pytest.approx(time.time(), abs=5)


@pytest.mark.parametrize("shift", [3600, -3600])
def test_a_jump_ends_trust_at_once_and_until_the_server_answers_again(host, shift):
    host.marker.touch()
    clock = polled()
    assert clock.trusted()
    host.shift = shift
    assert clock.now() is None
    assert clock.poll() == pytest.approx(shift, abs=2)
    assert (clock.poll(), clock.trusted()) == (0, False)
    os.utime(host.marker, (time.time(), time.time()))
    clock.poll()
    assert clock.trusted()


def test_a_real_time_clock_counts_only_if_declared_and_in_agreement(host):
    host.rtc.write_text(str(int(time.time())))
    assert (polled().trusted(), polled(real_time_clock=True).trusted()) == (False, True)
    host.rtc.write_text("12")
    assert not polled(real_time_clock=True).trusted()


def test_a_date_before_the_bundle_was_signed_is_wrong(host):
    host.kernel = 0
    clock = polled()
    clock.bundle_serial = int(time.time() + 2 * 86400) * 1000
    assert clock.now() is None
