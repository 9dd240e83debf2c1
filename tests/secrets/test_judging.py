"""Which values count as secrets, and what their blanks look like."""

import base64
import json
import uuid

import pytest

from ocrew_guard.policy.secrets import files, values, variables

RANDOM = "q7Zp2Lw9Xc4Vb8Nm3Kd6Rt1Y"
PEM = f"-----BEGIN PRIVATE KEY-----\n{RANDOM}{RANDOM[::-1]}\nTm8gcmVhbA==\n-----END PRIVATE KEY-----\n"


@pytest.mark.parametrize(
    "assignment",
    [
        *("PGPASSWORD=tiger", "SECRET_KEY=django-insecure-a!b", "GITHUB_PAT=abc", "MYSQL_PWD=s3cret"),
        *(
            f"ANYTHING={RANDOM}",
            f"STRIPE=sk_live_{RANDOM}",
            "apiKey=letmein",
            f"AWS_SECRET_ACCESS_KEY=/{RANDOM}",
        ),
        "SENTRY_AUTH=9f8e7d6c5b4a39281706f5e4d3c2b1a0",
    ],
)
def test_a_secret_variable_is_dropped(assignment):
    name, value = assignment.split("=", 1)
    assert variables.examine({name: value}, ()).dropped == [name]


@pytest.mark.parametrize(
    ("value", "blanked"),
    [
        ("postgres://app:p@ss1@db:5432/app", "postgres://app:xxxxx@db:5432/app"),
        ("redis://:tiger@cache", "redis://:xxxxx@cache"),
        (
            "Server=db;User Id=sa;Password=Tig3r!;Pooling=true",
            "Server=db;User Id=sa;Password=xxxxxx;Pooling=true",
        ),
        ("jdbc:mysql://db/app?password=tiger&ssl=true", "jdbc:mysql://db/app?password=xxxxx&ssl=true"),
        ('{"user": "me", "apiKey": "tiger"}', '{"user": "me", "apiKey": "xxxxx"}'),
        (f"https://hooks.example.test/T1/{RANDOM}", f"https://hooks.example.test/T1/{'x' * 24}"),
        (f"https://{RANDOM}@errors.example.test/7", f"https://{'x' * 24}@errors.example.test/7"),
    ],
)
def test_a_secret_inside_a_variable_is_blanked(value, blanked):
    assert variables.examine({"SERVICE": value}, ()).blanked == {"SERVICE": blanked}


def test_ordinary_variables_stay():
    ordinary = {
        "PWD": "/home/me/app",
        "OLDPWD": "/gone",
        "PATH": "/nix/store/9f8e7d6c5b4a39281706f5e4d3c2b1a0-go/bin:/usr/bin",
        "GITHUB_SHA": "9f8e7d6c5b4a39281706f5e4d3c2b1a09f8e7d6c",
        "PARTITION_KEY": "customer_id",
        "MAX_TOKENS": "4096",
        "TOKENIZERS_PARALLELISM": "false",
        "GIT_CONFIG_KEY_0": "safe.directory",
        "SSH_KEY_FILE": "~/.ssh/id",
        "PASSWORD_STORE_DIR": "/home/me/.pass",
        "COMPASS": "north",
        "LS_COLORS": "rs=0:di=01;34:ln=01;36:*.key=00;90",
        "DATABASE_URL": "postgres://postgres:postgres@localhost/test",
        "CC": "x86_64-conda-linux-gnu-cc",
        "ANTHROPIC_MODEL": "claude-3-5-sonnet-20241022",
    }
    assert variables.examine(ordinary, ()) == ([], {}, [])


def test_the_login_of_a_mirror_stays_for_installs_and_is_known():
    found = variables.examine({"PIP_INDEX_URL": f"https://me:{RANDOM}@mirror.example.test"}, ())
    assert (found.dropped, found.blanked, found.secrets[0].value) == ([], {}, RANDOM)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (".dev.vars", f"\ufeffSESSION={RANDOM}\r\nPORT=3000\r\n# OLD_TOKEN=tiger\r\n"),
        ("terraform.tfvars", 'region = "eu-west-1"\ndb_password   = "tiger" # ours\n'),
        ("account.json", json.dumps({"type": "service_account", "private_key": PEM})),
        ("config.yml", "db:\n  host: localhost\n  password: a tiger # ours\n"),
        ("settings.xml", '<password>tiger</password><add key="ApiKey" value="tiger"/>'),
        ("wp-config.php", f"define('DB_PASSWORD', '{RANDOM}');\n$token = get_token();\n"),
        (".env.local", f"RPC_URL=https://node.example.test/v2/{RANDOM}\n"),
        ("auth.json", json.dumps({"github-oauth": {"github.com": RANDOM}, "client_id": RANDOM[::-1]})),
        ("secrets.yml", f"live:\n  - {RANDOM}\nmail_password: >-\n  tiger\nhost: localhost\n"),
        ("me_accessKeys.csv", f"Region,Secret access key\neu-west-1,/{RANDOM}\n"),
        ("run.sh", "curl -s -u me:tiger localhost\nmysql -ptiger -h localhost\nmysql -p # ours\n"),
        ("notes.txt", f"eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiJtZSJ9.{RANDOM}\n"),
        (".vault-pass", f"{RANDOM}\n"),
        (".env", f'KEY="{PEM}"\nDB_PASS="two\ntiger lines"\n'),
    ],
)
def test_only_the_secrets_of_a_file_are_blanked(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    blanked = files.examine(str(tmp_path / name)).blanked

    assert not any(secret in blanked for secret in (RANDOM, "tiger", "Tm8gcmVhbA"))
    assert len(blanked) == len(text)
    for kept in (
        "PORT=3000\r\n",
        "eu-west-1",
        "service_account",
        "localhost",
        "# ours",
        "get_token()",
        "END PRIV",
        ">-",
        f'"{RANDOM[::-1]}"',
    ):
        assert (kept in blanked) == (kept in text)
    if name == "account.json":
        assert json.loads(blanked)["private_key"].count("\n") == 4


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            ".env",
            "PARTITION_KEY=customer_id\nAPP_TOKEN=${VAULT_TOKEN}\nB_SECRET=$OTHER\nC_TOKEN=\nSORT_KEY=createdAt",
        ),
        (
            ".env",
            f"NEXT_PUBLIC_SITE_KEY={RANDOM}\nURL=postgres://app:${{DB_PASSWORD}}@db\nA_TOKEN=$(pass show a)",
        ),
        ("en.json", '{"password": "Enter your password", "hash": "9f8e7d6c5b4a39281706f5e4d3c2b1a0"}'),
        ("parser.js", 'const token = next(); rule = {token: "identifier"}'),
        ("server.log", "Error: unexpected token: utf8name_2 at line 3\n"),
        ("build.sha", "9f8e7d6c5b4a39281706f5e4d3c2b1a0\n"),
    ],
)
def test_identifiers_references_and_public_values_are_no_secrets(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    assert files.examine(str(tmp_path / name)).secrets == []


def test_a_blank_passes_the_checks_that_apps_make_at_their_start():
    key = base64.b64encode(bytes(range(32))).decode()
    assert base64.b64encode(base64.b64decode(values.blank(key))).decode() == values.blank(key)
    assert len(base64.b64decode(values.blank(f"base64:{key}").removeprefix("base64:"))) == 32
    assert len(bytes.fromhex(values.blank("9f8e" * 8))) == 16
    assert uuid.UUID(values.blank(str(uuid.UUID(int=7**40))))
    assert values.blank(f"sk_test_{RANDOM}").startswith("sk_test_x")
    assert json.loads(values.blank("4711")) == 1111
