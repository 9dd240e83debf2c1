"""Stand-ins for private keys. A program parses its key, so it gets a valid one that protects nothing."""

from __future__ import annotations

import base64
import binascii
import re
from collections.abc import Iterable
from typing import NamedTuple

# In JSON and in .env files the line ends are escaped.
GAP = r"(?:\\[nr]|\s)*"
BLOCK = re.compile(
    r"-----BEGIN (?P<label>[A-Z ]{1,40})-----"
    f"(?P<gap>{GAP})"
    r"(?P<body>[A-Za-z0-9+/](?:[^-]|-(?!----)){1,20000})-----END (?P=label)-----"
)
NOT_BASE64 = re.compile(r"\\[nr]|[^A-Za-z0-9+/=]")
LINE = re.compile(r".{1,64}")

# Tags and object identifiers in DER, the encoding of all these formats but OpenSSH's.
INTEGER, BITS, BYTES, SEQUENCE, PARAMETERS, PUBLIC_PART = 0x02, 0x03, 0x04, 0x30, 0xA0, 0xA1
RSA = bytes.fromhex("06092a864886f70d0101010500")
ELLIPTIC = bytes.fromhex("06072a8648ce3d0201")
# An Ed25519, Ed448, X25519 or X448 key is a fixed beginning and then any bytes.
EDWARDS = re.compile(rb"\x30.\x02\x01\x00\x30\x05\x06\x03\x2b\x65[\x6e-\x71]\x04.\x04.", re.DOTALL)
MODULUS = re.compile(rb"\x02\x01\x00\x02(\x81.|\x82..)\x00", re.DOTALL)

EXPONENT = 65537
# By a key's size in bits: how far the next primes lie above 13/16 and 15/16 of 2 ** (bits / 2).
PRIME_OFFSETS = {1024: (309, 127), 2048: (1125, 1627), 3072: (321, 1637), 4096: (435, 2857)}
USUAL_BITS = 2048
# Each curve's identifier and base point, which is the public key for the private key 1.
CURVES = {
    "06082a8648ce3d030107": (  # P-256
        "046b17d1f2e12c4247f8bce6e563a440f277037d812deb33a0f4a13945d898c296"
        "4fe342e2fe1a7f9b8ee7eb4a7c0f9e162bce33576b315ececbb6406837bf51f5"
    ),
    "06052b81040022": (  # P-384
        "04aa87ca22be8b05378eb1c71ef320ad746e1d3b628ba79b9859f741e082542a385502f25dbf55296c3a545e3872760ab7"
        "3617de4a96262c6f5d9e98bf9292dc29f8f41dbd289a147ce9da3113b5f0b8c00a60b1ce1d7e819d7a431d7c90ea0e5f"
    ),
    "06052b81040023": (  # P-521
        "0400c6858e06b70404e9cd9e3ecb662395b4429c648139053fb521f828af606b4d3dbaa14b5e77efe75928fe1dc127a2ffa8"
        "de3348b3c1856a429bf97e7e31c2e5bd66011839296a789a3bc0045c8a5fb42c7d1bd998f54449579b446817afbd17273e66"
        "2c97ee72995ef42640c550b9013fad0761353c7086a272c24088be94769fd16650"
    ),
    "06052b8104000a": (  # secp256k1
        "0479be667ef9dcbbac55a06295ce870b07029bfcdb2dce28d959f2815b16f81798"
        "483ada7726a3c4655da4fbfc0e1108a8fd17b448a68554199c47d08ffb10d4b8"
    ),
}
# The public key for the Ed25519 seed of 32 zero bytes.
ED25519_PUBLIC = bytes.fromhex("3b6a27bcceb6a42d62a3a8d02a6f0d73653215771de243a63ac048a18b59da29")


class StandIn(NamedTuple):
    encoded: bytes
    # The public parts of the real key and of the stand-in, of one length. Empty if they are not known.
    real_public: bytes = b""
    public: bytes = b""


class RsaKey(NamedTuple):
    modulus: int
    private_exponent: int
    p: int
    q: int


def stand_in(text: str) -> str | None:
    """Another key of the same kind and layout, unless this is no key, or one that is encrypted."""
    block = BLOCK.fullmatch(text)
    key = _stand_in_for(block) if block else None
    return _with_body(block, key.encoded) if block and key else None


def paired(text: str, texts_with_keys: Iterable[str]) -> str:
    """Make the certificates and public keys in the text belong to the stand-ins for these private keys.

    A TLS server does not start unless its certificate and its key belong together.
    """
    if "-----BEGIN " not in text:
        return text
    keys = [_stand_in_for(block) for other in texts_with_keys for block in BLOCK.finditer(other)]

    def replace(block: re.Match[str]) -> str:
        encoded = _decoded(block)
        for key in keys:
            if key and key.real_public and key.real_public in encoded and "PRIVATE" not in block["label"]:
                return _with_body(block, encoded.replace(key.real_public, key.public))
        return block[0]

    return BLOCK.sub(replace, text)


def _decoded(block: re.Match[str]) -> bytes:
    try:
        return base64.b64decode(NOT_BASE64.sub("", block["body"]))
    except binascii.Error:
        return b""


def _with_body(block: re.Match[str], encoded: bytes) -> str:
    lines = LINE.findall(base64.b64encode(encoded).decode())
    return block["gap"].join([f"-----BEGIN {block['label']}-----", *lines, f"-----END {block['label']}-----"])


def _stand_in_for(block: re.Match[str]) -> StandIn | None:
    label, real = block["label"], _decoded(block)
    if label == "OPENSSH PRIVATE KEY":
        return StandIn(_openssh_key(is_rsa=b"ssh-rsa" in real))
    if label not in ("PRIVATE KEY", "RSA PRIVATE KEY", "EC PRIVATE KEY") or not real.startswith(b"\x30"):
        return None
    # Without a kind in its label, a key is wrapped together with the identifier of its kind.
    is_wrapped = label == "PRIVATE KEY"
    if edwards := EDWARDS.match(real):
        return StandIn(edwards[0].ljust(len(real), b"\1"))
    for curve, base_point in CURVES.items():
        if bytes.fromhex(curve) in real:
            return _elliptic_key(real, bytes.fromhex(curve), bytes.fromhex(base_point), is_wrapped)
    modulus = MODULUS.search(real)
    if modulus is None:
        return None
    size = int.from_bytes(modulus[1][1:], "big") - 1
    return _rsa_key(real[modulus.end() : modulus.end() + size], is_wrapped)


def _elliptic_key(real: bytes, curve: bytes, base_point: bytes, is_wrapped: bool) -> StandIn:
    public = _der(BITS, b"\0", base_point)
    one = (1).to_bytes(len(base_point) // 2, "big")
    key = _der(SEQUENCE, _integer(1), _der(BYTES, one), _der(PARAMETERS, curve), _der(PUBLIC_PART, public))
    if is_wrapped:
        key = _wrapped(ELLIPTIC + curve, key)
    # If the real key holds its public part, that comes last.
    return StandIn(key, real[-len(base_point) :], base_point)


def _rsa_key(real_modulus: bytes, is_wrapped: bool) -> StandIn:
    bits = len(real_modulus) * 8
    n, d, p, q = _rsa_numbers(bits if bits in PRIME_OFFSETS else USUAL_BITS)
    key = _der(SEQUENCE, *map(_integer, (0, n, EXPONENT, d, p, q, d % (p - 1), d % (q - 1), pow(q, -1, p))))
    if is_wrapped:
        key = _wrapped(RSA, key)
    if bits not in PRIME_OFFSETS:
        return StandIn(key)
    return StandIn(key, real_modulus, n.to_bytes(len(real_modulus), "big"))


def _rsa_numbers(bits: int) -> RsaKey:
    sixteenth = 1 << (bits // 2 - 4)
    above_13, above_15 = PRIME_OFFSETS[bits]
    p, q = 15 * sixteenth + above_15, 13 * sixteenth + above_13
    return RsaKey(p * q, pow(EXPONENT, -1, (p - 1) * (q - 1)), p, q)


def _wrapped(kind: bytes, key: bytes) -> bytes:
    return _der(SEQUENCE, _integer(0), _der(SEQUENCE, kind), _der(BYTES, key))


def _der(tag: int, *parts: bytes) -> bytes:
    content = b"".join(parts)
    if len(content) < 0x80:
        return bytes([tag, len(content)]) + content
    length = len(content).to_bytes(2, "big").lstrip(b"\0")
    return bytes([tag, 0x80 + len(length)]) + length + content


def _integer(number: int) -> bytes:
    return _der(INTEGER, _signed(number))


def _signed(number: int) -> bytes:
    return number.to_bytes(number.bit_length() // 8 + 1, "big")


def _openssh_key(is_rsa: bool) -> bytes:
    """The format is described in PROTOCOL.key of OpenSSH's source."""
    if is_rsa:
        n, d, p, q = _rsa_numbers(USUAL_BITS)
        public = _ssh_strings(b"ssh-rsa", _signed(EXPONENT), _signed(n))
        private = _ssh_strings(b"ssh-rsa", *map(_signed, (n, EXPONENT, d, pow(q, -1, p), p, q)))
    else:
        public = _ssh_strings(b"ssh-ed25519", ED25519_PUBLIC)
        private = public + _ssh_strings(bytes(32) + ED25519_PUBLIC)
    private = bytes(8) + private + _ssh_strings(b"")
    padding = bytes(range(1, 1 + -len(private) % 8))
    header = b"openssh-key-v1\0" + _ssh_strings(b"none", b"none", b"") + (1).to_bytes(4, "big")
    return header + _ssh_strings(public, private + padding)


def _ssh_strings(*strings: bytes) -> bytes:
    return b"".join(len(string).to_bytes(4, "big") + string for string in strings)
