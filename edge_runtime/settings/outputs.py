"""[mqtt], [serial] and [log]: where events go."""

from typing import Annotated, Literal

from msgspec import Meta

from edge_runtime.settings.section import Section, Switch, Text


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
    # Obey commands even on a broker that admits clients without a login.
    anonymous_commands: Switch = False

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
    # "site" keeps each visit's picture for the key's holder. "home_assistant" sends it there too.
    pictures: Annotated[
        Literal["off", "site", "home_assistant"],
        Meta(description='"off", "site" or "home_assistant"'),
    ] = "off"
    picture_days: Annotated[
        int, Meta(ge=1, le=31, description="a whole number of days from 1 to 31")
    ] = 3
