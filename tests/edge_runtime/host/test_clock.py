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


def polled(real_time_clock=False, state=None):
    clock = Clock(partial(time_source, ClockSettings(real_time_clock)), state)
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
    clock = Clock(partial(time_source, ClockSettings()))
    clock.note_signing(int(time.time() + 2 * 86400))
    clock.poll()
    assert clock.now() is None
    clock.note_signing(int(time.time()))
    assert clock.trusted()


def test_a_door_that_knows_the_time_is_not_misled_by_a_desktop_years_ahead(host, tmp_path):
    host.kernel, signed_at = 0, int(time.time() + 3e8)
    for _ in "before", "after a restart":
        clock = polled(state=tmp_path)
        clock.note_signing(signed_at)
        clock.poll()
        assert clock.trusted()


@pytest.mark.parametrize("is_running", [True, False])
@pytest.mark.parametrize("source", ["marker", "rtc"])
def test_a_clock_that_was_set_back_stays_untrusted_over_a_restart(
    host, tmp_path, source, is_running
):
    def shift(seconds):
        host.shift = seconds
        if source == "rtc":
            host.rtc.write_text(str(int(time.time())))

    if source == "marker":
        host.marker.touch()
        os.utime(host.marker, (time.time() - 7200,) * 2)
    shift(0)
    clock = polled(True, tmp_path)
    assert clock.trusted()
    shift(-3600)
    if is_running:
        clock.poll()
    assert not any(polled(True, tmp_path).trusted() for _ in range(2))
    host.marker.touch()
    os.utime(host.marker, (time.time(),) * 2)
    assert polled(True, tmp_path).trusted()


def test_a_new_bundle_frees_a_real_time_clock_that_had_run_ahead(host, tmp_path):
    for host.shift in 3e8, 0:
        host.rtc.write_text(str(int(time.time())))
        clock = polled(True, tmp_path)
    assert not clock.trusted()
    clock.note_signing(int(time.time()))
    clock.poll()
    assert clock.trusted()


def test_a_time_servers_mark_from_the_future_vouches_for_nothing(host):
    host.marker.touch()
    os.utime(host.marker, (time.time() + 3600,) * 2)
    assert not polled().trusted()


def test_a_restart_remembers_that_the_date_was_before_the_signing(host, tmp_path):
    clock = polled(state=tmp_path)
    clock.note_signing(int(time.time() + 2 * 86400))
    clock.poll()
    host.kernel = 0
    assert not polled(state=tmp_path).trusted()


def test_the_card_is_not_written_at_every_poll(host, tmp_path, monkeypatch):
    host.kernel, saves = 0, []
    clock = polled(state=tmp_path)
    monkeypatch.setattr(module, "save_state", lambda *_, **__: saves.append(1))
    for _ in range(5):
        clock.poll()
    assert saves == []
