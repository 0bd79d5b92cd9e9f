"""Sizes past which input is refused. All lie well above real use (docs/reference/limits.md)."""

MIB = 1 << 20

MAX_PEOPLE = 100_000
MAX_PHOTO_PIXELS = 120_000_000
MAX_FRAME_PIXELS = 7680 * 4320
MAX_BUNDLE_BYTES = 512 * MIB
MAX_MANIFEST_BYTES = 16 * MIB
