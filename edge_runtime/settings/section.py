"""What all sections share. Each description completes "must be ..." in an error message."""

from typing import Annotated

from msgspec import Meta, Struct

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


class Section(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """A table of the settings file."""
