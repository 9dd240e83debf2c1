"""Programs get a private key that parses, in place of the person's."""

import base64
import json
import subprocess

import pytest

from ocrew_guard.policy.secrets import files
from tests.guard.driver import Agent, need_sandbox
from tests.secrets.test_hiding import ignore

MAKERS = {
    "rsa": "openssl genpkey -algorithm RSA",
    "rsa, traditional": "openssl genrsa -traditional 1024",
    "rsa, odd size": "openssl genrsa 1536",
    "p-256": "openssl genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-256",
    "p-384, traditional": "openssl ecparam -genkey -name secp384r1",
    "p-521": "openssl genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-521",
    "secp256k1": "openssl ecparam -genkey -noout -name secp256k1",
    "ed25519": "openssl genpkey -algorithm ED25519",
}
LOAD_A_PAIR = "import ssl; ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain('{}', '{}'); print('ok')"


def output(command, given="", cwd=None):
    return subprocess.run(
        command, shell=True, input=given, capture_output=True, text=True, check=True, cwd=cwd
    ).stdout


def blanked(folder, name, text):
    (folder / name).write_text(text)
    return files.examine(str(folder / name)).blanked


@pytest.mark.parametrize("maker", MAKERS.values(), ids=MAKERS)
def test_the_stand_in_is_another_valid_key(tmp_path, maker):
    real = output(maker)
    stand_in = blanked(tmp_path, "a.pem", real)

    assert "Key is valid" in output("openssl pkey -check -noout", stand_in)
    assert output("openssl pkey -pubout", stand_in) != output("openssl pkey -pubout", real)
    assert stand_in.splitlines()[-1] == real.splitlines()[-1]


def test_a_key_inside_another_format_keeps_its_layout(tmp_path):
    real = output(MAKERS["p-256"])
    stand_in = blanked(tmp_path, "a.pem", real)

    assert (
        json.loads(blanked(tmp_path, "a.json", json.dumps({"private_key": real})))["private_key"] == stand_in
    )
    assert blanked(tmp_path, "a.yml", real.replace("\n", "\n  ")) == stand_in.replace("\n", "\n  ")
    packed = blanked(tmp_path, ".env", f"JWT_KEY={base64.b64encode(real.encode()).decode()}")
    assert base64.b64decode(packed.removeprefix("JWT_KEY=")).decode() == stand_in


def test_an_encrypted_key_is_only_blanked(tmp_path):
    real = output(MAKERS["ed25519"] + " -aes128 -pass pass:made-up")
    assert set("".join(blanked(tmp_path, "a.pem", real).splitlines()[1:-1])) == {"x"}


@pytest.mark.parametrize("kind", ["ed25519", "rsa -b 1024"])
def test_a_key_of_openssh(tmp_path, kind):
    output(f"ssh-keygen -q -t {kind} -N '' -f real", cwd=tmp_path)
    (tmp_path / "stand-in").touch(0o600)
    (tmp_path / "stand-in").write_text(files.examine(str(tmp_path / "real")).blanked)

    public, real_public = (
        output(f"ssh-keygen -y -f {name}", cwd=tmp_path).split() for name in ("stand-in", "real")
    )
    assert public[0] == real_public[0] and public[1] != real_public[1]


def test_a_tls_server_loads_its_certificate_and_key(project, tmp_path):
    need_sandbox()
    pairs = {("a.pem", "a-key.pem"): "rsa:2048", ("b.crt", "b.key"): "ec -pkeyopt ec_paramgen_curve:P-256"}
    for (certificate, key), kind in pairs.items():
        output(
            f"openssl req -x509 -newkey {kind} -nodes -subj /CN=a -out {certificate} -keyout {key}",
            cwd=tmp_path,
        )
        ignore(project, {name: (tmp_path / name).read_text() for name in (certificate, key)})
    backend = Agent(project, "backend")

    for certificate, key in pairs:
        assert backend.shell(f'python3 -c "{LOAD_A_PAIR.format(certificate, key)}"') == "ok\n"
        assert backend.shell(f"md5sum {key}") != output(f"md5sum {key}", cwd=project)
