"""Settings that OpenCode refuses or drops are found, and each message says what real OpenCode does."""

import json

import pytest

from tests.check.repos import AGENT, agent, findings, put, repo
from tests.check.test_differential import real_agents
from tests.support.opencode import provider_config

LOCAL = {"type": "local", "command": ["true"], "enabled": False}


def model(**fields):
    return {"provider": {"p": {"npm": "@ai-sdk/openai-compatible", "models": {"MARK": fields}}}}


# Each has a text `MARK`, which is in the loaded config only if OpenCode kept that part.
FAULTY = {
    "stdio": {"mcp": {"s": {"type": "stdio", "command": ["MARK"]}}},
    "stdio with a switch": {"mcp": {"s": LOCAL | {"type": "stdio", "command": ["MARK"]}}},
    "a command as text": {"mcp": {"s": LOCAL | {"command": "MARK"}}},
    "a number for a variable": {
        "mcp": {"s": {"type": "local", "command": ["x"], "environment": {"MARK": 1}}}
    },
    "env": {"mcp": {"s": LOCAL | {"env": {"A": "MARK"}}}},
    "mcpServers": {"mcpServers": {"s": {"command": "MARK"}}},
    "a limit without output": model(limit={"context": 1}),
    "an unknown modality": model(modalities={"input": ["txt"]}),
    "a command without template": {"command": {"c": {"description": "MARK"}}},
    "one plugin": {"plugin": "MARK"},
    "a formatter's command": {"formatter": {"f": {"command": "MARK"}}},
}
SOUND = {
    "a server": {"mcp": {"s": LOCAL | {"environment": {"A": "MARK"}}, "t": {"enabled": False}}},
    "the servers of OpenCode 2": {
        "mcp": {"servers": {"MARK": {"type": "local", "command": ["true"], "disabled": True}}}
    },
    "a limit": model(limit={"context": 9, "output": 1}),
    "a list of skills": {"skills": ["MARK"]},
}
CASES = {name: {"opencode.json": config} for name, config in (FAULTY | SOUND).items()}
CASES["another name"] = {".opencode/config.json": {"username": "MARK", "permission": {"edit": "deny"}}}
CASES["a command file"] = {".opencode/commands/c.md": agent("subtask: maybe")}


@pytest.mark.parametrize("name", CASES)
def test_each_is_found_unless_it_is_sound(tmp_path, name):
    assert bool(findings(put(tmp_path, CASES[name]))) == (name not in SOUND)


@pytest.mark.slow
def test_opencode_refuses_drops_or_keeps_each_as_the_finding_says(opencode, tmp_path):
    for index, (name, files) in enumerate(CASES.items()):
        project = repo(tmp_path / str(index), files)
        said = " ".join(finding["message"] for finding in findings(project))
        try:
            loaded = opencode.api(project, "GET", "/config" if opencode.major == 1 else "/api/config")
        except RuntimeError:
            loaded = None
        assert (loaded is None) == (f"OpenCode {opencode.major} does not start" in said), name
        assert ("MARK" in json.dumps(loaded)) == (name in SOUND), name


@pytest.mark.slow
def test_a_broken_file_s_agent_lives_on_where_something_else_names_it(warm_opencodes, tmp_path):
    broken = agent("permission:\n  *: deny")
    files = {f".opencode/agents/{name}.md": broken for name in ("a", "build", "gone")}
    config = provider_config(warm_opencodes(2).model) | {"agent": {"a": {"description": "Named"}}}
    project = repo(tmp_path, files | {"opencode.json": config})
    said = {
        finding["file"]: finding["message"]
        for finding in findings(project)
        if finding["id"] == "invalid-yaml"
    }
    assert "still runs the agent that opencode.json names, with full access" in said[AGENT]
    assert "still runs its built-in agent, with full access" in said[".opencode/agents/build.md"]
    assert "OpenCode 2 drops it" in said[".opencode/agents/gone.md"]
    real = real_agents(warm_opencodes(2), project)
    warm_opencodes(2).reset()
    assert "gone" not in real and all(("*", "*", "deny") not in real[name][1] for name in ("a", "build"))
