"""Cards and PINs, in the forms that the roster keeps.

A card is the text `FACILITY:NUMBER` without leading zeros, so equal cards are equal strings. A
plain number stands for all of a card's data bits, as a typing reader gives them, and is split as
the site's format splits them. One too long for any Wiegand format stays plain.
"""

import hashlib
import hmac
import os
import re

from edge_runtime.bundle.roster import CardFormat

# The length of a frame -> the bits of its facility and of its number.
WIEGAND_FORMATS = {26: (8, 16), 34: (16, 16), 37: (16, 19)}
_FACILITIES, _NUMBERS = 1 << 16, 1 << 19
_CARD = re.compile(r"(?:(\d{1,10}) ?: ?)?(\d{1,25})", re.A)

PIN = re.compile(r"\d{4,12}", re.A)
PIN_HASH = re.compile(r"scrypt1\$([0-9a-f]{32})\$([0-9a-f]{32})")


def parse_card(text: str, card_format: CardFormat) -> str:
    """A card as people or readers type it. Raises ValueError, worded to follow the text."""
    parts = _CARD.fullmatch(text.strip())
    if parts is None:
        raise ValueError("is neither FACILITY:NUMBER nor a plain number")
    if parts[1] is None:
        facility, number = divmod(int(parts[2]), 1 << WIEGAND_FORMATS[card_format][1])
        if facility >= _FACILITIES:
            return str(int(parts[2]))
    else:
        facility, number = int(parts[1]), int(parts[2])
    if facility >= _FACILITIES or number >= _NUMBERS:
        raise ValueError("is too large for any card format")
    if facility == number == 0:
        raise ValueError("is what a reader gives for no card")
    return f"{facility}:{number}"


def card_from_bits(bits: str) -> str | None:
    """The card in a Wiegand frame of "0" and "1". None for a wrong length or parity."""
    if len(bits) not in WIEGAND_FORMATS or bits != _with_parity(bits[1:-1]):
        return None
    facility, number = divmod(int(bits[1:-1], 2), 1 << WIEGAND_FORMATS[len(bits)][1])
    return f"{facility}:{number}"


def card_to_bits(card: str, card_format: CardFormat) -> str | None:
    """The Wiegand frame for a card. None if the format cannot hold it."""
    facility, colon, number = card.partition(":")
    if not colon:
        return None
    facility_bits, number_bits = WIEGAND_FORMATS[card_format]
    data = f"{int(facility):0{facility_bits}b}{int(number):0{number_bits}b}"
    return _with_parity(data) if len(data) == facility_bits + number_bits else None


def _with_parity(data: str) -> str:
    """Even over the first half and odd over the last. Of 35 bits, both take the middle one."""
    half = (len(data) + 1) // 2
    return f"{data[:half].count('1') % 2}{data}{1 - data[-half:].count('1') % 2}"


def hash_pin(pin: str) -> str:
    """Raises ValueError, which does not repeat the PIN."""
    if not PIN.fullmatch(pin):
        raise ValueError("a PIN is 4 to 12 digits")
    salt = os.urandom(16)
    return f"scrypt1${salt.hex()}${_scrypt(pin, salt)}"


def pin_matches(pin: str, pin_hash: str) -> bool:
    parts = PIN_HASH.fullmatch(pin_hash)
    if parts is None or not PIN.fullmatch(pin):
        return False
    return hmac.compare_digest(_scrypt(pin, bytes.fromhex(parts[1])), parts[2])


def _scrypt(pin: str, salt: bytes) -> str:
    # A door can spare 4 MiB (128 n r bytes), so the cost comes from making p passes over them.
    return hashlib.scrypt(pin.encode(), salt=salt, n=1 << 12, r=8, p=8, dklen=16).hex()
