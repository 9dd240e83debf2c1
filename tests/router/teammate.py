"""A teammate's machine: their own OpenCode config, no router key, and a fresh clone."""

import json
import sys

from tests.support.opencode import OpenCode
from tests.support.projects import git, ocrew

MCP_SERVER = """\
import json, sys
for line in sys.stdin:
    request = json.loads(line)
    tools = [{"name": name, "inputSchema": {"type": "object", "properties": {}}} for name in ("find", "wipe")]
    results = {
        "initialize": {
            "protocolVersion": "2025-06-18",
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "notes", "version": "1"},
        },
        "tools/list": {"tools": tools},
        "tools/call": {"content": [{"type": "text", "text": "from the notes server"}]},
    }
    if "id" in request:
        result = results.get(request["method"], {})
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
"""


class Teammate(OpenCode):
    """The scripted model is their provider `home`, and also answers for OpenCode's keyless service."""

    def __init__(self, major, home, model):
        super().__init__(major, home, model)
        del self.env["OMNIROUTE_API_KEY"]
        self.folder = self.home / ".config/opencode"
        self.folder.mkdir(parents=True)

    def configure(self, own_provider=True, **config):
        address = {"baseURL": f"{self.model.url}/v1"}
        providers = {"opencode": {"options": address}}
        if own_provider:
            models = {name: {} for name in ("mine", "big", "critic")}
            providers["home"] = {"npm": "@ai-sdk/openai-compatible", "options": address, "models": models}
        (self.folder / "opencode.json").write_text(json.dumps({"provider": providers} | config))

    def notes_server(self):
        return {"type": "local", "command": [sys.executable, "-c", MCP_SERVER], "codemode": False}

    def clone(self, origin):
        git(self.home, "clone", "-q", origin, "clone")
        return self.home / "clone"

    def doctor(self, project):
        checks = json.loads(ocrew("doctor", "--json", cwd=project, env=self.env).stdout)["checks"]
        return [(check["name"], check["level"], check["detail"]) for check in checks]
