"""MCP servers that a house gives to roles."""

import json
import sys

import pytest

from tests.house.samples import DBA, HOUSE, typed, write_house
from tests.support.fleet import action, append, header, rule, run, sync
from tests.support.model import call, delegate, write

KEY = "hunter2"
SERVER = """
import json, os, sys

TOOLS = [{"name": name, "inputSchema": {"type": "object", "properties": {}}} for name in ("query", "drop")]
for request in map(json.loads, sys.stdin):
    result = {"tools": TOOLS}
    if request.get("method") == "initialize":
        version, about = request["params"]["protocolVersion"], {"name": "db", "version": "1"}
        result = {"protocolVersion": version, "capabilities": {"tools": {}}, "serverInfo": about}
    elif request.get("method") == "tools/call":
        with open(sys.argv[1], "a") as log:
            print(json.dumps([request["params"]["name"], sys.argv[2], os.environ["DB_HOME"]]), file=log)
        result = {"content": [{"type": "text", "text": "42 rows"}]}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
"""


def remote(**more):
    return {"name": "docs", "url": "https://docs.example.test/mcp", "agents": ["qa"], **more}


def local(*words, **more):
    return {"name": "docs", "command": ["npx", *words], "agents": ["qa"], **more}


@pytest.mark.slow
def test_a_new_role_uses_its_server_in_opencode(opencode, tmp_path):
    project, log, script = tmp_path / "p", tmp_path / "calls", tmp_path / "server.py"
    script.write_text(SERVER)
    text = f"{{file:{script}}}"
    server = {
        "name": "db",
        "command": [sys.executable, str(script), str(log), text],
        "environment": {"DB_HOME": "{env:HOME}"},
        "timeout": 60000,
        "agents": ["dba"],
    }
    house = write_house(
        tmp_path / "house.yml",
        roles=[DBA, {"name": "orchestrator", "rename": "lead"}],
        mcp=[server],
        house_rules=[rule("*", tool="db_drop")],
        router_url=opencode.model.url,
    )
    assert run("new", project, "--house", house)[0] == 0
    turns = [call("db_query"), call("db_drop"), write("schema.sql"), write("app.py"), "DONE"]
    dba = opencode.model.script("dba", *turns)
    backend = opencode.model.script("backend", call("db_query"), "DONE")
    opencode.model.script("lead", delegate("dba"), delegate("backend"))
    opencode.prompt(project, "Build it.")

    assert [json.loads(line) for line in log.read_text().splitlines()] == [
        ["query", text, str(opencode.home)]
    ]
    assert "42 rows" in dba.results[0] and "You own the schema." in dba.requests[0].system
    assert ((project / "schema.sql").exists(), (project / "app.py").exists()) == (True, False)
    assert ("db_query" in dba.tools, "db_query" in backend.tools) == (True, False)


def test_only_the_named_agents_get_the_tools_and_only_env_expands(project):
    append(project / "opencode.json", "// The server is then spliced into a file that a person edited.\n")
    assert sync(project, *typed(**HOUSE))[0] == 0
    agents = project / ".opencode/agents"
    assert {path.stem for path in agents.iterdir() if action(path, "docs_search", "*") == "allow"} == {
        "research",
        "crew-reviewer",
    }
    assert action(agents / "crew-reviewer.md", "docs_delete", "*") == "deny"
    assert [action(agents / "dba.md", tool, "*") for tool in ("db_query", "db_drop")] == ["allow", "deny"]
    config = project / "opencode.json"
    assert header(config)["mcp"]["docs"]["headers"] == HOUSE["mcp"][0]["headers"]
    assert "{file:" not in config.read_text() and "Bearer {env:DOCS_TOKEN}" in config.read_text()


@pytest.mark.parametrize(
    "server",
    [
        remote(headers={"Authorization": f"Bearer {KEY}"}),
        remote(headers={"authorization": f"Basic {KEY}"}),
        remote(headers={"X-Api-Key": KEY}),
        remote(headers={"X-Auth": f"{KEY}{{env:REST}}"}),
        remote(url=f"https://me:{KEY}@docs.example.test/"),
        remote(url=f"https://docs.example.test/?v=1&apiKey={KEY}"),
        remote(url=f"https://docs.example.test/s/{KEY * 5}/mcp"),
        local("--api-key", KEY),
        local(f"--token={KEY}"),
        local("-e", f"GITHUB_PAT={KEY}"),
        local(f"postgres://app:{KEY}@db/shop"),
        local("--header", f"Authorization:Bearer {KEY}"),
        local("--config", json.dumps({"apiKey": KEY})),
        local(environment={"DB_PASSWORD": KEY}),
        local(environment={"SECRET_KEY_BASE": KEY}),
        local(environment={"GH": f"ghp_{KEY * 3}"}),
    ],
)
def test_a_literal_key_is_refused_and_not_repeated(tmp_path, server):
    status, output = run("new", tmp_path / "p", *typed(mcp=[server]))
    assert (status, list(tmp_path.iterdir()), KEY in output) == (2, [], False)
    assert "write {env:NAME} in its place" in output


def test_ordinary_servers_pass(project):
    servers = [
        remote(url="https://docs.example.test/mcp?key={env:KEY}&v=2", headers={"X-Api-Key": "{env:KEY}"}),
        local("--api-key", "{env:KEY}", "--no-token", "stdio", "--max-tokens", "100"),
        local("-e", "GITHUB_TOKEN", f"ghcr.io/acme/auth:1@sha256:{'a1' * 32}"),
        local("postgres://app:{env:PASSWORD}@db/shop", f"git+ssh://git@example.test/mcp@{'a1' * 20}"),
        local("--config", json.dumps({"apiKey": "{env:KEY}"}), "--header", "Authorization: Bearer {env:KEY}"),
        local(
            environment={"GOOGLE_APPLICATION_CREDENTIALS": "/etc/gcp.json", "AUTH_MODE": "oauth", "KEY": ""}
        ),
    ]
    named = [server | {"name": f"s{number}"} for number, server in enumerate(servers)]
    status, output = run("sync", project, *typed(mcp=named))
    assert status == 0, output


@pytest.mark.parametrize(
    ("servers", "cause"),
    [
        ([remote(name="crew")], "could not be told"),
        ([remote(name="external")], "could not be told"),
        ([remote(), remote(name="docs_admin")], "could not be told"),
        ([remote(name='a"b')], "name must be"),
        ([remote(command=["x"])], "either url or command"),
        ([remote(url="file:///etc/passwd")], "http or https"),
        ([local() | {"command": "npx docs"}], "list of words"),
        ([local(environment={"PORT": 1})], "numbers in quotes"),
        ([remote(agents=["dba"])], "unknown agent dba"),
        ([{"name": "docs", "command": ["x"]}], "name the agents"),
    ],
)
def test_a_server_that_could_not_work_is_refused(tmp_path, servers, cause):
    status, output = run("new", tmp_path / "p", *typed(mcp=servers))
    assert (status, cause in output) == (2, True), output
