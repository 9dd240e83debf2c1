"""Finding secrets that a program printed as Base64, as hexadecimal, as a dump or with escapes."""

from __future__ import annotations

import binascii
import re
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

# The read tool puts this before each line.
LINE_NUMBER = r"(?:\d+: )?"
# Base64 and plain hexadecimal, with the further lines that it is wrapped to.
PACKED = re.compile(
    r"[\w+/-]{11,}" + rf"(?:\r?\n{LINE_NUMBER}[\w+/-]+(?==*\r?$))*=*", re.ASCII | re.MULTILINE
)
NOT_PACKED = re.compile(rf"\r?\n{LINE_NUMBER}|=")
HEXADECIMAL = re.compile(r"[0-9a-fA-F]{16,}")
READABLE = re.compile(r"[^\ufffd\x00-\x08\x0e-\x1a\x1c-\x1f]{6,}")
FROM_URL_SAFE = str.maketrans("-_", "+/")

# A dump shows each byte, or each few, as a number or a character: `od`, `xxd`, `hexdump`, or a list of bytes.
NUMBER = r"[0-9a-fA-F]{2,8}"
SEPARATOR = r"(?:[ ,:]{1,4}(?:0x)?|%|\\x)"
NUMBERS = re.compile(SEPARATOR.join([NUMBER] * 4))
CHARACTERS = re.compile(r"   \S(?: {1,3}\S{1,3}(?!\S)){3}")
OFFSET = re.compile(LINE_NUMBER + r"(?:[0-9a-f]{6,8}:?(?= |$))?")
LAST_ROW = re.compile(OFFSET.pattern + r"(?: +(?:[0-9a-fA-F]{4,8}|\S{1,3})(?!\S)){1,3}(?:  .*)?")
# Beside the numbers, these programs show the same bytes as text.
SIDE_TEXT = re.compile(r"  [|>].{1,32}[|<]$")
SIDE_TEXT_OF_XXD = re.compile(r"  .*")
FIELD = re.compile(rf"(?:(?<!\w)(?:0x)?|\\x)({NUMBER})(?!\w)")
COLUMNS_OF_A_CHARACTER = 4

SIGN_OF_AN_ESCAPE = re.compile(r"%[0-9a-fA-F]{2}|\\|&#?\w{1,8};|\+")
ESCAPED_CHARACTER = r"(?:%[0-9a-fA-F]{2}){1,4}|(?:\\{1,2}[ux][0-9a-fA-F]{2,4}){1,4}|&#?\w{1,8};"


class Encoded(NamedTuple):
    """The blocks of one encoding in a text."""

    blocks: list[str]
    decode: Callable[[str], Iterator[bytes]]
    decoded: str  # all of them together


def blocks_hiding(text: str, has_secret: Callable[[str], bool]) -> list[str]:
    """The encoded blocks of the text that have a secret once they are decoded, the longest first."""
    found = []
    for encoded in _encoded_in(text):
        # Nearly always there is nothing to find, and one test of all the blocks together shows that.
        if has_secret(encoded.decoded):
            found += [block for block in encoded.blocks if has_secret(_as_text(encoded.decode(block)))]
    return sorted(found, key=len, reverse=True)


@lru_cache(maxsize=1)
def _encoded_in(text: str) -> list[Encoded]:
    """A tool's output is searched for three kinds of secret in a row."""
    found = []
    for blocks, decode in ((list(_dumps(text)), _decode_dump), (PACKED.findall(text), _decode_packed)):
        if blocks:
            found.append(Encoded(list(dict.fromkeys(blocks)), decode, _as_text(decode("\n".join(blocks)))))
    return found


def replace_escaped(text: str, values: Iterable[str], replacement: str) -> str:
    """Replace the values also where their punctuation is escaped, as in a URL, JSON, HTML or a shell."""
    if SIGN_OF_AN_ESCAPE.search(text):
        for value in values:
            if not (value.isascii() and value.isalnum()) and _longest_plain_part(value) in text:
                text = _escaped_forms(value).sub(replacement, text)
    return text


@lru_cache(maxsize=4096)
def _longest_plain_part(value: str) -> str:
    return max(re.split(r"[^A-Za-z0-9]", value), key=len)


@lru_cache(maxsize=256)
def _escaped_forms(value: str) -> re.Pattern[str]:
    pattern = ""
    for character in value:
        if character.isascii() and character.isalnum():
            pattern += character
        else:
            plain = re.escape(character).replace("\\ ", "[ +]")
            pattern += r"(?:\\{0,3}" + f"{plain}|{ESCAPED_CHARACTER})"
    return re.compile(pattern)


def _as_text(readings: Iterable[bytes]) -> str:
    """Nearly all that is decoded is noise, from checksums and long words. Dropping it saves the searches."""
    return "\n".join(READABLE.findall(b"\n".join(readings).decode(errors="replace")))


def _decode_packed(block: str) -> Iterator[bytes]:
    """Other text may touch the block, so each character is tried as the first."""
    packed = NOT_PACKED.sub("", block).translate(FROM_URL_SAFE)
    for start in range(4):
        yield binascii.a2b_base64(packed[start:] + "A" * ((start - len(packed)) % 4))
    for digits in HEXADECIMAL.findall(packed):
        yield _from_hexadecimal(digits)
        yield _from_hexadecimal(digits[1:])


def _from_hexadecimal(digits: str) -> bytes:
    return bytes.fromhex(digits[: len(digits) // 2 * 2])


def _dumps(text: str) -> Iterator[str]:
    if not _has_columns(text):
        return
    for is_dump, rows in groupby(text.split("\n"), key=_is_row):
        block = "\n".join(rows)
        if is_dump and _has_columns(block):
            yield block


def _has_columns(text: str) -> bool:
    return bool(NUMBERS.search(text) or CHARACTERS.search(text))


def _is_row(line: str) -> bool:
    return _has_columns(line) or bool(LAST_ROW.fullmatch(line))


def _decode_dump(block: str) -> Iterator[bytes]:
    """A dump does not say which base and byte order it has, so each is tried."""
    rows = [_without_margins(row) for row in block.split("\n")]
    yield "".join(map(_characters, rows)).encode(errors="replace")
    fields = FIELD.findall(" ".join(rows))
    groups = [_from_hexadecimal(field) for field in fields]
    yield b"".join(groups)
    yield b"".join(group[::-1] for group in groups)
    decimal = [int(field) for field in fields if field.isdigit()]
    octal = [int(field, 8) for field in fields if not field.strip("01234567")]
    for numbers in (decimal, octal):
        yield b"".join(number.to_bytes(4, "little").rstrip(b"\0") for number in numbers)


def _without_margins(row: str) -> str:
    offset = OFFSET.match(row)
    margin = offset[0] if offset else ""
    side_text = SIDE_TEXT_OF_XXD if margin.endswith(":") else SIDE_TEXT
    return side_text.sub("", row.removeprefix(margin))


def _characters(row: str) -> str:
    """The bytes of a row of `od -c`, which gives each one four columns."""
    return row.replace("  \\n", "   \n")[COLUMNS_OF_A_CHARACTER - 1 :: COLUMNS_OF_A_CHARACTER]
