import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_runtime.decision.credentials import (
    WIEGAND_FORMATS,
    card_from_bits,
    card_to_bits,
    hash_pin,
    parse_card,
    pin_matches,
)


@pytest.mark.parametrize(
    ("card", "bits"),
    [
        ("212:7041", "11101010000011011100000010"),
        ("1:1", "1" + "0000000000000001" * 2 + "0"),
        # The 18th data bit counts toward both parities.
        ("0:131072", "1" + "0" * 17 + "1" + "0" * 17 + "0"),
    ],
)
def test_known_frames(card, bits):
    assert (card_from_bits(bits), card_to_bits(card, len(bits))) == (card, bits)


@given(st.sampled_from(sorted(WIEGAND_FORMATS)), st.data())
def test_typed_and_wired_agree_and_any_flipped_bit_is_caught(length, data):
    value = data.draw(st.integers(1, 2 ** (length - 2) - 1))
    card = parse_card(f"{value:010}", length)
    bits = card_to_bits(card, length)
    assert (int(bits[1:-1], 2), card_from_bits(bits), parse_card(card, 26)) == (value, card, card)
    for i in range(length):
        assert card_from_bits(bits[:i] + "10"[int(bits[i])] + bits[i + 1 :]) is None
    assert card_from_bits(bits[1:]) is card_from_bits(bits + "0") is card_from_bits("") is None


@pytest.mark.parametrize("typed", ["256:1", "1:65536", str(2**24), str(2**55)])
def test_a_card_is_never_cut_to_fit(typed):
    card = parse_card(typed, 26)
    assert parse_card(card, 26) == card
    assert card_to_bits(card, 26) is None


def test_a_pin_is_salted_and_matches_only_itself():
    pin_hash = hash_pin("0123")
    assert pin_hash != hash_pin("0123")
    assert [pin_matches(p, pin_hash) for p in ("0123", "123", "0124", "0123\0")] == [1, 0, 0, 0]
    assert not pin_matches("0123", "")
    assert not pin_matches("0123", "0123")


@pytest.mark.parametrize("typed", ["65536:1", "1:524288", "0:0", "0000000000", "1A2", ""])
def test_what_no_card_can_hold_is_refused(typed):
    with pytest.raises(ValueError, match=r"card|neither"):
        parse_card(typed, 26)


@pytest.mark.parametrize("pin", ["123", "1" * 13, "12a4", "١٢٣٤"])
def test_a_pin_that_no_keypad_can_give_is_refused(pin):
    with pytest.raises(ValueError, match="4 to 12 digits"):
        hash_pin(pin)
