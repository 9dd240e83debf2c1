"""A house that uses every answer."""

import json

import yaml

from tests.support.fleet import rule

AWKWARD = """Žluťoučký "łoś" #1: it's {{ x }} {% raw %} {env:HOME} {file:/etc/passwd} \\ 😀"""
SKILL = ".opencode/skills/release/SKILL.md"
DBA = {
    "name": "dba",
    "like": "backend",
    "description": "Owns schemas and migrations",
    "edit": ["*.sql", "migrations/*"],
    "prompt": "You own the schema.",
}
HOUSE = {
    "roles": [
        DBA,
        {"name": "blogger", "remove": True},
        {"name": "reviewer", "rename": "crew-reviewer"},
        {"name": "poet", "description": AWKWARD, "prompt": f"{AWKWARD}\n---\nmore\n"},
    ],
    "mcp": [
        {
            "name": "docs",
            "url": "https://docs.example.test/mcp",
            "headers": {"X-Team": "{file:/etc/passwd}", "Authorization": "Bearer {env:DOCS_TOKEN}"},
            "agents": ["research", "reviewer", "build"],
        },
        {"name": "db", "command": ["db-mcp", "--note", "{file:x}"], "agents": "dba", "tools": ["query"]},
    ],
    "house_rules": [rule("./vault/", tool="read"), rule("*", tool="docs_delete", agents=["reviewer"])],
    "house_prompts": [{"agents": ["reviewer", "blogger"], "text": "Check the licences."}],
    "house_files": [
        {"path": SKILL, "text": f"---\nname: release\ndescription: Release\n---\n{AWKWARD}\n\nTag it.\n"},
        {"path": "scripts/release", "text": "#!/bin/sh\n", "executable": True},
    ],
    "settings": {"test_timeout": 60, "protected": ["vault/*"], "needs": {"reviewer": {"env": ["NPM_TOKEN"]}}},
    "models": {"review": ["acme/careful"]},
}


def write_house(path, **answers):
    path.parent.mkdir(exist_ok=True)
    path.write_text(yaml.safe_dump(answers, sort_keys=False))
    return path


def typed(**answers):
    return [f"-d{name}={json.dumps(value, ensure_ascii=False)}" for name, value in answers.items()]


def answers_of(project):
    return yaml.safe_load((project / ".copier-answers.yml").read_text())
