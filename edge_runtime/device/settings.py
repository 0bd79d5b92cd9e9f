"""The settings of one door. Each description completes "must be ..." in an error message."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from edge_runtime.updates.status import Budget

PI_CAMERA = "picamera2"

# No control characters: in double quotes, the Windows path "doors\new" holds a line break.
Text = Annotated[
    str,
    Meta(
        pattern=r"\A[^\x00-\x1f]{1,4096}\Z",
        description="text in quotes (single ones if it has a backslash)",
    ),
]
Switch = Annotated[bool, Meta(description="true or false, without quotes")]
Pin = Annotated[int, Meta(ge=2, le=27, description="a GPIO (BCM) number from 2 to 27")]
Pixels = Annotated[
    int, Meta(ge=120, le=1920, multiple_of=2, description="an even number from 120 to 1920")
]


class Section(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """A table of the settings file."""


class CameraSettings(Section, frozen=True):
    source: Annotated[
        Text | Annotated[int, Meta(ge=0, le=255)],
        Meta(description='"picamera2", "/dev/video0", an "rtsp://" address, or a file in quotes'),
    ]
    # Asked of the camera. Frames that come larger are shrunk, at a cost in CPU.
    width: Pixels = 640
    height: Pixels = 480
    fps: Annotated[float, Meta(ge=1, le=120, description="a number from 1 to 120")] = 15
    rotation: Annotated[
        Literal[0, 90, 180, 270], Meta(description="0, 90, 180 or 270 degrees clockwise")
    ] = 0


class RecognitionSettings(Section, frozen=True):
    liveness: Switch = True
    # Face width over the frame's shorter side. Lower opens from farther away, for passers-by too.
    min_face: Annotated[
        float, Meta(ge=0.04, le=0.6, description="a fraction of the frame from 0.04 to 0.6")
    ] = 0.125
    networks: Annotated[Literal["int8", "float"], Meta(description='"int8" or "float"')] = "int8"
    threads: Annotated[int, Meta(ge=1, le=16, description="a whole number from 1 to 16")] = 1
    memory_mib: Annotated[
        int, Meta(ge=64, le=65536, description="a whole number of MiB from 64 to 65536")
    ] = 128

    @property
    def budget(self) -> Budget:
        return Budget(self.memory_mib, self.networks)


class DoorSettings(Section, frozen=True):
    relay_pin: Pin
    # No default: the wrong guess holds the door unlocked.
    relay_active: Annotated[
        Literal["high", "low"], Meta(description='"high" or "low", the level that unlocks')
    ]
    unlock_seconds: Annotated[
        float, Meta(ge=0.1, le=60, description="a number of seconds from 0.1 to 60")
    ] = 5
    # The button and the sensor connect their pin to ground when pressed and when shut.
    exit_button_pin: Pin | None = None
    sensor_pin: Pin | None = None
    light_pin: Pin | None = None
    buzzer_pin: Pin | None = None
    forced_alarm: Switch = True
    held_open_seconds: Annotated[
        float, Meta(ge=1, le=86400, description="a number of seconds from 1 to 86400")
    ] = 30
    # Longer keeps a slow leaver from reopening the door, and the next arrival waiting.
    just_left_seconds: Annotated[
        float, Meta(ge=0, le=300, description="a number of seconds from 0 to 300")
    ] = 8

    @property
    def pins(self) -> dict[str, int]:
        names = (name for name in self.__struct_fields__ if name.endswith("_pin"))
        return {name: getattr(self, name) for name in names if getattr(self, name) is not None}


class MqttSettings(Section, frozen=True):
    host: Annotated[
        str,
        Meta(
            pattern=r"\A(?:(?:[\w-]{1,63}\.)*[\w-]{1,63}\.?|[0-9a-fA-F]*:[0-9a-fA-F]*:[\w:.%]*)\Z",
            description="a host name or address in quotes, without mqtt:// or a port",
        ),
    ]
    port: Annotated[int, Meta(ge=1, le=65535, description="a number from 1 to 65535")] | None = None
    username: Text | None = None
    password: Text | None = None
    # Left out, it is on when there is a `ca_file` or the port is 8883.
    tls: Switch | None = None
    ca_file: Text | None = None
    home_assistant: Switch = True
    remote_unlock: Switch = False

    @property
    def encrypted(self) -> bool:
        return self.tls if self.tls is not None else bool(self.ca_file or self.port == 8883)

    @property
    def address(self) -> tuple[str, int]:
        return self.host, self.port or (8883 if self.encrypted else 1883)

    @property
    def label(self) -> str:
        return "{}:{}".format(*self.address)


class SerialSettings(Section, frozen=True):
    port: Text
    baud: Annotated[
        int, Meta(ge=300, le=4_000_000, description="a whole number from 300 to 4000000")
    ] = 115200


class LogSettings(Section, frozen=True):
    max_mib: Annotated[
        float, Meta(ge=0.25, le=1024, description="a number of MiB from 0.25 to 1024")
    ] = 16
    max_days: Annotated[
        int, Meta(ge=1, le=3660, description="a whole number of days from 1 to 3660")
    ] = 90


class ClockSettings(Section, frozen=True):
    # A battery-backed clock is fitted and was set, so it may stand in for a time server.
    real_time_clock: Switch = False


class Settings(Section, frozen=True):
    name: Annotated[
        str,
        Meta(
            pattern=r"\A(?=\s*\S)[^\x00]{1,64}\Z",
            description="the door's name in quotes, of 1 to 64 characters",
        ),
    ]
    bundle: Text
    trusted_key: Text
    state_dir: Text
    camera: CameraSettings
    # The site's secret that decrypts updates from the broker. Without it the door takes none.
    update_key: Text | None = None
    recognition: RecognitionSettings = RecognitionSettings()
    door: DoorSettings | None = None
    mqtt: MqttSettings | None = None
    serial: SerialSettings | None = None
    log: LogSettings = LogSettings()
    clock: ClockSettings = ClockSettings()
