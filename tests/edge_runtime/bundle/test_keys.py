"""The door's cryptography against the desktop's library, which wrote all that is stored."""

import subprocess
import sys

import pytest
from cryptography.hazmat.primitives.asymmetric import ec, x25519
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from hypothesis import given
from hypothesis import strategies as st

from edge_runtime.bundle.keys import Cipher, derive_key, is_signed, load_public_key
from edge_runtime.errors import FacelatchError

SECRETS, NONCE = st.binary(min_size=32, max_size=32), bytes(range(12))
SITE = Ed25519PrivateKey.from_private_bytes(bytes(32))


def pem(key):
    return key.public_key().public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo)


@given(SECRETS, st.binary())
def test_keys_derive_by_hkdf(secret, purpose):
    assert derive_key(secret, purpose) == HKDF(SHA256(), 32, None, purpose).derive(secret)


@given(SECRETS, st.binary(), st.binary())
def test_the_cipher_agrees_and_refuses_what_is_altered_or_cut(key, data, context):
    sealed, cipher = ChaCha20Poly1305(key).encrypt(NONCE, data, context), Cipher(key)
    assert cipher.encrypt(NONCE, data, context) == sealed
    assert cipher.decrypt(NONCE, sealed, context) == data
    for wrong in (NONCE, sealed, context + b"x"), (NONCE, sealed[:5], context), (b"", b"", b""):
        with pytest.raises(ValueError):
            cipher.decrypt(*wrong)


@given(SECRETS, st.binary(min_size=1))
def test_a_signature_holds_for_its_data_and_key_alone(seed, data):
    key = Ed25519PrivateKey.from_private_bytes(seed)
    signature, public = key.sign(data), key.public_key().public_bytes_raw()
    assert is_signed(data, signature, public)
    assert not is_signed(data + b"x", signature, public)
    assert not is_signed(data[1:], signature + data[:1], public)
    assert not is_signed(data, signature, public + b"x")
    assert not is_signed(data, signature, public[::-1])


@pytest.mark.parametrize("saved", [pem(SITE), b"\xef\xbb\xbf" + pem(SITE).replace(b"\n", b"\r\n")])
def test_a_public_key_is_read_as_any_editor_saves_it(tmp_path, saved):
    (tmp_path / "key").write_bytes(saved)
    raw = load_public_key(tmp_path / "key").public_bytes_raw()
    assert raw == SITE.public_key().public_bytes_raw()


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        (b"", "not a public key"),
        (pem(SITE).replace(b"MCow", b"MCo"), "not a public key"),
        (pem(x25519.X25519PrivateKey.from_private_bytes(bytes(32))), "not an Ed25519"),
        (pem(ec.derive_private_key(7, ec.SECP256R1())), "not an Ed25519"),
    ],
)
def test_any_other_file_is_named(tmp_path, saved, cause):
    (tmp_path / "key").write_bytes(saved)
    with pytest.raises(FacelatchError, match=cause):
        load_public_key(tmp_path / "key")


def test_a_door_does_not_load_the_desktops_library():
    modules = "edge_runtime.service.loop, edge_runtime.service.broker"
    script = f"import sys, {modules}; sys.exit('cryptography' in sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)
