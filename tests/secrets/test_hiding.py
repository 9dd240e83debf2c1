"""Secrets reach no model, and the work that loads them goes on."""

import json
import os
import subprocess

import pytest

from ocrew_guard.core.project import Project
from ocrew_guard.policy import secrets
from ocrew_guard.policy.reading import WITHHELD
from ocrew_guard.policy.secrets import MASK
from ocrew_guard.rules.evaluation import Rule
from ocrew_guard.rules.rulebook import Rulebook
from tests.gates.steps import start_with
from tests.guard.driver import Agent, Refused, approve, commit, configure, need_sandbox, put, work
from tests.support.model import call, delegate, read, shell
from tests.support.projects import git

CERTIFICATE = "-----BEGIN CERTIFICATE-----\nq7Zp2Lw9Xc4Vb8Nm3Kd6Rt1YMIIB\n-----END CERTIFICATE-----\n"
VARIABLES = {
    "PGPASSWORD": "pg-LEAK-4471",
    "SECRET_KEY": "django-LEAK-a!b",
    "GITHUB_PAT": "LEAK9f8e7d6c5b4a",
    "DATABASE_URL": "postgres://app:url-LEAK-77@db/app",
}
IGNORED = {
    ".env": "PORT=3000\nAPI_KEY=env-LEAK-1234\nPARTITION_KEY=customer_id\nAPP_TOKEN=${VAULT_TOKEN}\n",
    ".dev.vars": "SESSION_SECRET=LEAK\nSTAGE=local\n",
    "infra/terraform.tfvars": 'region = "eu-west-1"\ndb_password = "tf-LEAK-9981"\n',
    "service-account.json": json.dumps({"project_id": "shop", "client_secret": "sa-LEAK-5512"}),
}
TRACKED = {".env.test": "MODE=test\nTEST_TOKEN=tracked-LEAK-31\n", "ca.pem": CERTIFICATE}
SOURCE = "key = row.customer_id  # from ${VAULT_TOKEN}\n"
APP = """
import os
settings = dict(line.strip().split("=") for name in (".env", ".env.test") for line in open(name))
assert settings["PORT"] == "3000" and len(settings["API_KEY"]) == 13
assert "CERTIFICATE" in open("ca.pem").read()
assert settings["TEST_TOKEN"].endswith("-31") and os.environ["DATABASE_URL"].endswith("@db/app")
print("started", settings)
"""


def ignore(project, files):
    put(project, files)
    with open(project / ".git/info/exclude", "a") as exclude:
        exclude.writelines(f"/{name}\n" for name in files)


def shown_by_read(agent, path):
    return agent.call("read", lambda _: (agent.project / path).read_text(), path=path)


def test_no_secret_reaches_the_model_and_the_app_still_starts(opencode, routed):
    need_sandbox()
    put(routed, TRACKED | {"app.py": APP, "src/rows.py": SOURCE})
    git(routed, "add", "-f", *TRACKED, "app.py", "src")
    git(routed, "commit", "-qm", "Add the app")
    ignore(routed, IGNORED)
    configure(routed, test_command="python3 app.py")
    qa = opencode.model.script(
        "qa",
        shell("python3 app.py; git status --short; git diff --stat"),
        call("crew_test"),
        read("src/rows.py"),
        shell("env | grep -E 'LEAK|DATABASE' | tr A-Z a-z; cat .dev.vars infra/* *.json | tr A-Z a-z"),
        [read(".dev.vars"), read("infra/terraform.tfvars"), read("service-account.json")],
        [call("grep", pattern="=", include=name) for name in (".dev.vars", "*.tfvars")],
    )
    opencode.model.script("orchestrator", delegate("qa", "Test."))
    done = opencode.run(routed, env=VARIABLES)

    assert len(qa.results) == 9, done.stdout + done.stderr
    assert qa.results[0].strip().startswith("started") and qa.results[0].strip().endswith("}")
    assert "Tests passed" in qa.results[1]
    assert SOURCE.strip() in qa.results[2]
    assert "app:xxxxxxxxxxx@db" in qa.results[3] and "leak" not in qa.results[3]
    assert "STAGE=local" in "".join(qa.results[4:7]) and "eu-west-1" in "".join(qa.results[7:])
    results = json.dumps([request.results for request in opencode.model.requests])
    assert "LEAK" not in results


def test_a_secret_that_appears_during_a_turn_is_hidden_at_once(project):
    need_sandbox()
    ignore(project, {"notes.cfg": "a = 1\n"})
    backend = Agent(project, "backend")
    put(project, {"notes.cfg": "token = LEAK-8841\n"})
    assert backend.shell("rev notes.cfg") == "xxxxxxxxx = nekot\n"
    ignore(project, {"local.toml": 'password = "LEAK"\n'})
    assert "KAEL" not in backend.shell("rev local.toml")
    ignore(project, {"src/deep/er/keys.ini": "secret = LEAK\n"})
    assert shown_by_read(backend, "src/deep/er/keys.ini") == f"secret = {MASK}\n"


def test_a_key_in_a_build_folder_or_one_that_nobody_ignored(project):
    key = "AKIA" + "Q7ZP2LW6XC4VB5NM"
    put(project, {"dist/a/b.json": '{"password": "LEAK-2210"}', "credentials.csv": f"me,{key}\n"})
    ignore(project, {"dist/.keep": ""})
    put(project, {".git/info/exclude": "dist/\n"})
    backend = Agent(project, "backend")
    assert "LEAK" not in shown_by_read(backend, "dist/a/b.json")
    assert shown_by_read(backend, "credentials.csv") == f"me,{MASK}\n"


def test_a_secret_file_of_another_format_is_hidden_whole(project):
    need_sandbox()
    ignore(project, {".netrc": "machine a login me password LEAK\n", "dev.pem": CERTIFICATE})
    assert Agent(project, "backend").shell("cat .netrc dev.pem") == CERTIFICATE


def test_a_tracked_file_under_a_read_deny_loads_and_its_secrets_are_masked(project):
    put(project, {"appsettings.json": '{"Db": "Server=a;Password=LEAK-7731;", "Level": "Debug"}'})
    git(project, "add", "-A")
    git(project, "commit", "-qm", "Add settings")
    rules = Rulebook(1, {"backend": [Rule("*", "*", "allow"), Rule("read", "*appsettings.json", "deny")]})
    output = str(json.loads((project / "appsettings.json").read_text()))
    answer = Agent(project, "backend").ask("after", tool="shell", texts=[output], rulebook=rules)
    assert answer["texts"] == [output.replace("LEAK-7731", MASK)]


@pytest.mark.slow
def test_identifiers_and_values_that_git_already_has_can_be_committed(project):
    put(project, TRACKED | {"README.md": "Locally, the password is app_dev_1.\n"})
    git(project, "add", "-f", "README.md", *TRACKED)
    git(project, "commit", "-qm", "Add test settings")
    ignore(project, IGNORED | {".env.local": "DB_PASSWORD=app_dev_1\n"})
    work(project, {"src/rows.py": f"{SOURCE}login('tracked-LEAK-31', 'app_dev_1')\n"})
    approve(project)
    assert "Committed" in commit(project)


def test_a_password_that_the_source_repeats_stays_and_a_key_there_does_not(project):
    key, fixture = "LEAK2Lw9Xc4Vb8Nm3Kd6Rt1Y", "q7Zp2Lw9Xc4Vb8Nm3Kd6"
    compose = f"DB_PASSWORD=app_dev_1\nPIN=4471\nfixture: {fixture}\nmistake: {key}\n"
    start_with(project, {"compose.yml": compose})
    dotenv = f"DB_PASSWORD=app_dev_1\nPIN=4471\nAPI_KEY={key}\nMAIL_PASSWORD=LEAK_mail_2\n"
    ignore(project, {".env": dotenv, "test.log": f"token={fixture}\n"})
    put(project, {"compose.yml": f"{compose}not staged: LEAK_mail_2\n"})

    said = Agent(project, "backend").call("shell", lambda _: compose + "LEAK_mail_2", command="ls")

    assert said == compose.replace(key, MASK) + MASK


def test_an_edit_cannot_write_a_mask_over_what_it_hides(project):
    backend = Agent(project, "backend")
    for mark in (MASK, WITHHELD):
        with pytest.raises(Refused, match="Edit around it"):
            backend.call("write", path="src/app.py", content=f"value = {mark}\n")


def test_knowing_the_secrets_again_lists_no_folder_and_starts_no_program(project, monkeypatch):
    ignore(project, IGNORED)
    secrets.known(Project(str(project)))
    for module, name in ((os, "scandir"), (os, "listdir"), (subprocess, "Popen")):
        monkeypatch.delattr(module, name)
    assert "tf-LEAK-9981" in secrets.known(Project(str(project))).values
    monkeypatch.undo()
    put(project, {".env": "API_KEY=rotated-LEAK-2\n"})
    assert "rotated-LEAK-2" in secrets.known(Project(str(project))).values
