"""The real OmniRoute on loopback, with scripted models as its providers."""

import shutil
import subprocess

import httpx

from tests.support import tools
from tests.support.opencode import TIMEOUT, kill_group, wait_until

OMNIROUTE = "omniroute@3.7.9"
# OmniRoute ships better-sqlite3 without its addon. This release of it carries built ones: no compiler needed.
SQLITE = "better-sqlite3@13.2.0"
PASSWORD = "only-for-tests"


def application():
    def install(folder):
        shutil.copytree(tools.npm_package("omniroute", OMNIROUTE) / "app", folder)
        sqlite = folder / "node_modules" / "better-sqlite3"
        shutil.rmtree(sqlite)
        shutil.copytree(tools.npm_package("better-sqlite3", SQLITE), sqlite)

    return tools.installed("omniroute-app", (OMNIROUTE, SQLITE), install)


class OmniRoute:
    """`key` is an inference key; `api` calls the management interface."""

    def __init__(self, home, proxy):
        port = tools.free_port()
        self.url = f"http://127.0.0.1:{port}"
        self.log = home / "server.log"
        env = {
            "HOME": str(home),
            "DATA_DIR": str(home / "data"),
            "HOSTNAME": "127.0.0.1",
            "PORT": str(port),
            "JWT_SECRET": "j" * 48,
            "API_KEY_SECRET": "k" * 48,
            "INITIAL_PASSWORD": PASSWORD,
            "REQUIRE_API_KEY": "true",
            "OMNIROUTE_ALLOW_PRIVATE_PROVIDER_URLS": "true",
            "OMNIROUTE_DISABLE_BACKGROUND_SERVICES": "true",
            "PRICING_SYNC_ENABLED": "false",
            "NEXT_TELEMETRY_DISABLED": "1",
            "HTTPS_PROXY": proxy,
            "NO_PROXY": "127.0.0.1,localhost",
        }
        # Its own launcher would listen on every interface, and it does not start on Node 20.
        command = [tools.conda("node22", "nodejs=22") / "node", application() / "server.js"]
        with self.log.open("w") as log:
            self._server = subprocess.Popen(
                command, env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
            )
        self._client = httpx.Client(base_url=self.url, timeout=TIMEOUT, trust_env=False)

    def __enter__(self):
        try:
            wait_until(self._healthy, "OmniRoute")
            self.api("POST", "/api/auth/login", {"password": PASSWORD})
            self.key = self.api("POST", "/api/keys", {"name": "tests"})["key"]
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        kill_group(self._server)
        self._client.close()

    def _healthy(self):
        assert self._server.poll() is None, self.log.read_text()
        try:
            return self._client.get("/api/monitoring/health").is_success
        except httpx.TransportError:
            return False

    def api(self, method, path, body=None):
        response = self._client.request(method, path, json=body)
        assert response.is_success, f"{method} {path}: {response.status_code} {response.text}"
        return response.json()

    def combos(self):
        return {combo["name"]: combo for combo in self.api("GET", "/api/combos")["combos"]}

    def connect(self, prefix, model):
        """Make a scripted model the provider of the targets `prefix/...`."""
        node = {"name": prefix, "prefix": prefix, "type": "openai-compatible", "apiType": "chat"}
        node = self.api("POST", "/api/provider-nodes", node | {"baseUrl": f"{model.url}/v1"})["node"]
        connection = {"provider": node["id"], "name": prefix, "apiKey": f"{prefix}-upstream-key"}
        return self.api("POST", "/api/providers", connection)["connection"]
