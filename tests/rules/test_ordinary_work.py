"""What coding models ordinarily do passes, in a project that has secrets lying about."""

from pathlib import Path

from tests.guard.driver import put
from tests.rules.crew import Crew
from tests.support.projects import make_project

GROUPS = {"A": "frontend,backend,qa,reviewer,devops", "W": "frontend,backend,qa,devops"}


def ordinary_calls():
    for row in Path(__file__).with_name("ordinary-work.tsv").read_text().splitlines():
        if not row.startswith("#"):
            roles, tool, text = row.split("\t")
            for role in GROUPS.get(roles, roles).split(","):
                yield role, tool, text.replace("\\n", "\n")


def test_ordinary_work_passes(tmp_path):
    project = make_project(tmp_path / "app", stack="go")
    put(project, dict.fromkeys((".env", ".env.example", "dev.pem", "package.json", "src/app.py"), "A=1\n"))
    put(project, {"ca.pem": "-----BEGIN CERTIFICATE-----\nMIIB\n-----END CERTIFICATE-----\n"})
    crew = Crew(project)

    refused = {call: refusal for call in ordinary_calls() if (refusal := crew.refusal(*call))}

    assert refused == {}
