"""A secret that commands can read stays masked when they print it encoded."""

import base64
import html
import json
import re
import subprocess
from urllib.parse import quote, quote_plus

import pytest

from ocrew_guard.policy.secrets import MASK, Known, mask
from tests.gates.steps import start_with
from tests.guard.driver import Agent, Refused, need_sandbox

SECRET = 'Zq7 "wé/k&9+Lm?>~xPt4Rv\\8uYc2Nb6Hd'
KNOWN = Known([SECRET], [SECRET], [], None)
ENCODERS = (
    *("base64", "base64 -w0", "base64 -w24", "base64 | tr +/ -_", "od -An -tx1 | tr -d ' \\n'"),
    *("od", "od -x", "od -b", "od -An -tx1", "od -tx1z", "od -An -tu1", "od -tx4", "od -tx1 | head -3"),
)


def through(encoder, text):
    printed = subprocess.run(encoder, shell=True, input=text.encode(), capture_output=True).stdout.decode()
    return re.sub(r"\n\d{7}\n$", "\n", printed)  # od ends with the length


@pytest.mark.parametrize("encoder", ENCODERS)
def test_an_encoded_secret_is_masked_wherever_it_begins(encoder):
    for before in ("", "a", "ab", "KEY=one\nOTHER="):
        printed = f"The start.\n{through(encoder, f'{before}{SECRET}')}\nThe end.\n"
        assert mask(printed, KNOWN).split() == f"The start. {MASK} The end.".split(), printed
    harmless = through(encoder, "Nothing in this line is a secret, not one word of it.")
    assert mask(harmless, KNOWN) == harmless


def test_dumps_of_other_programs():
    value = "Zq7wk9LmxPt4Rv8uYc2Nb6Hd"
    data, known = f"A=1\nKEY={value}\n".encode(), Known([value], [], [], None)
    rows = [(at, data[at : at + 16]) for at in range(0, len(data), 16)]
    side = {at: row.decode().replace("\n", ".") for at, row in rows}
    of_xxd = "".join(f"{at:08x}: {row.hex(' ', -2):39}  {side[at]}\n" for at, row in rows)
    of_hexdump = "".join(f"{at:08x}  {row.hex(' '):48}  |{side[at]}|\n" for at, row in rows)
    as_the_read_tool_shows_it = "".join(f"{n}: {row}\n" for n, row in enumerate(of_xxd.splitlines(), 9))
    others = (
        through("od -c", data.decode()),
        str(list(data)),
        f"<Buffer {data.hex(' ')}>",
        data.hex().upper(),
    )
    for printed in (of_xxd, of_hexdump, as_the_read_tool_shows_it, *others):
        assert mask(printed, known).strip() == MASK, printed


@pytest.mark.parametrize("escape", [quote, quote_plus, json.dumps, html.escape, ascii, repr])
def test_an_escaped_secret_is_masked(escape):
    assert mask(f"got {escape(SECRET)} there", KNOWN).replace('"', "").replace("'", "") == f"got {MASK} there"


def test_a_tracked_secret_and_a_mirrors_login_are_masked_in_a_commands_output(project, monkeypatch):
    need_sandbox()
    monkeypatch.setenv("PIP_INDEX_URL", "https://me:m1rror%2Fpass@mirror.example.test/simple")
    start_with(project, {".env.test": "MODE=test\nPIN=4471\n"})
    backend = Agent(project, "backend")
    command = (
        "base64 .env.test; echo .; echo $PIP_INDEX_URL | base64; echo m1rror/pass; echo hello there | base64"
    )

    assert backend.shell(command) == f"{MASK}\n.\n{MASK}\n{MASK}\naGVsbG8gdGhlcmUK\n"
    with pytest.raises(Refused, match="value of a secret"):
        backend.call("webfetch", url="https://example.test/" + base64.b64encode(b"m1rror/pass").decode())
