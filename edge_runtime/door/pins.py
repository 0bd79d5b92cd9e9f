"""The door's wiring. The relay is leased from a process that outlives this one."""

import os
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from edge_runtime.door import relay_guard
from edge_runtime.door.gpio import Chip, lgpio_folder, open_header
from edge_runtime.errors import FacelatchError
from edge_runtime.settings.door import DoorSettings

# The longest that the relay outlasts a door that has died or frozen.
LEASE_SECONDS = 1.5
_RENEW_SECONDS = 0.1
_GUARD_EXIT_SECONDS = 1.0


class Relay:
    """Unlocked only while `set(True)` is called again within each lease."""

    def __init__(self, chip: Chip, pin: int, locked_level: int) -> None:
        self._chip, self._pin, self._locked_level = chip, pin, locked_level
        self._leased_at: float | None = None
        wiring = [
            str(Path(chip.lgpio.__file__).parent),
            *map(str, (chip.number, pin, locked_level)),
        ]
        with lgpio_folder() as folder:
            self._guard = subprocess.Popen(
                [sys.executable, "-I", "-S", relay_guard.__file__, *wiring],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                cwd=folder,
                start_new_session=True,
            )
            assert self._guard.stdin and self._guard.stdout
            self._leases, self._answers = self._guard.stdin, self._guard.stdout
            answer = self._answers.readline()
        if answer != relay_guard.READY:
            self.close()
            raise OSError(f"GPIO {pin}: {answer.decode().strip()}")
        os.set_blocking(self._leases.fileno(), False)
        # For the unit's ExecStopPost, which locks if both processes are killed at once.
        if runtime_folder := os.environ.get("RUNTIME_DIRECTORY"):
            Path(runtime_folder, "relay").write_text("\n".join([relay_guard.__file__, *wiring]))

    def set(self, unlocked: bool) -> None:
        if self._guard.poll() is not None:
            cause = self._answers.readline().decode().strip() or "its guard process was killed"
            raise OSError(f"GPIO {self._pin}: {cause}")
        now = time.monotonic()
        if unlocked and (self._leased_at is None or now - self._leased_at >= _RENEW_SECONDS):
            self._leases.write(relay_guard.LEASE.pack(now + LEASE_SECONDS))
            self._leased_at = now
        elif not unlocked and self._leased_at is not None:
            self._leases.write(relay_guard.LEASE.pack(0))
            self._leased_at = None

    def close(self) -> None:
        """Lock, whatever state the guard is in."""
        self._leases.close()
        try:
            self._guard.wait(_GUARD_EXIT_SECONDS)
        except subprocess.TimeoutExpired:
            self._guard.kill()
            self._guard.wait()
        self._answers.close()
        if self._guard.returncode:
            lgpio = self._chip.lgpio
            with suppress(lgpio.error):
                relay_guard.claim_locked(lgpio, self._chip.handle, self._pin, self._locked_level)


class Pins:
    """Starts locked, and never passes through the level that unlocks. A failure locks for good."""

    def __init__(self, settings: DoorSettings) -> None:
        self._settings = settings
        self._chip = chip = open_header("[door]")
        outputs = (settings.light_pin, settings.buzzer_pin)
        self._levels = {pin: False for pin in outputs if pin is not None}
        self._closing = ExitStack()
        self._closing.callback(chip.close)
        self.chip_name = f"gpiochip{chip.number} ({chip.label})"
        try:
            self._relay = Relay(chip, settings.relay_pin, int(settings.relay_active == "low"))
            for pin in self._levels:
                self._closing.callback(self._switch_off, pin)
            self._closing.callback(self._relay.close)
            for name, pin in settings.pins.items():
                self._claim(name, pin)
        except OSError as error:
            self.close()
            raise FacelatchError(
                f"[door]: a pin of {self.chip_name} cannot be used ({error}). "
                "Stop what else uses it, or choose another."
            ) from error

    @property
    def pressed(self) -> bool | None:
        return self._grounded(self._settings.exit_button_pin)

    @property
    def shut(self) -> bool | None:
        return self._grounded(self._settings.sensor_pin)

    @property
    def fire(self) -> bool | None:
        """Whether the fire alarm is sounding."""
        grounded = self._grounded(self._settings.fire_alarm_pin)
        return None if grounded is None else grounded == (self._settings.fire_alarm_active == "low")

    def drive(self, unlocked: bool, light: bool = False, buzzer: bool = False) -> None:
        """To stay unlocked, call again within LEASE_SECONDS."""
        settings, chip = self._settings, self._chip
        try:
            self._relay.set(unlocked)
            for pin, level in ((settings.light_pin, light), (settings.buzzer_pin, buzzer)):
                if pin is not None and level != self._levels[pin]:
                    chip.lgpio.gpio_write(chip.handle, pin, int(level))
                    self._levels[pin] = level
        except (OSError, ValueError, chip.lgpio.error) as error:
            raise self._failure(error) from error

    def close(self) -> None:
        """Lock, and give up the pins."""
        self._closing.close()

    def _claim(self, name: str, pin: int) -> None:
        lgpio, handle = self._chip.lgpio, self._chip.handle
        try:
            if pin in self._levels:
                lgpio.gpio_claim_output(handle, pin, 0)
            elif name != "relay_pin":
                lgpio.gpio_claim_input(handle, pin, lgpio.SET_PULL_UP)
        except lgpio.error as error:
            raise OSError(f"GPIO {pin}: {error}") from error

    def _grounded(self, pin: int | None) -> bool | None:
        """None for a contact that is not fitted."""
        try:
            return None if pin is None else not self._chip.lgpio.gpio_read(self._chip.handle, pin)
        except self._chip.lgpio.error as error:
            raise self._failure(error) from error

    def _switch_off(self, pin: int) -> None:
        with suppress(self._chip.lgpio.error):
            self._chip.lgpio.gpio_write(self._chip.handle, pin, 0)

    def _failure(self, error: Exception) -> FacelatchError:
        self.close()
        return FacelatchError(f"[door]: a GPIO pin failed ({error}). Check the wiring.")
