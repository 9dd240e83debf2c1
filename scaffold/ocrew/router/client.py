"""OmniRoute's inference and management interfaces."""

from typing import Any

import httpx

from ocrew_guard.core.settings import ADDRESS
from ocrew_guard.models.router import is_loopback
from ocrew_sync.core.errors import OcrewError

Json = dict[str, Any]


class NotAuthorised(OcrewError):
    """The router answered 401 or 403."""


def plain_url(url: str) -> str:
    """The router's address without the `/v1` that OpenCode's has."""
    if not ADDRESS.fullmatch(url):
        raise OcrewError("the router's address must look like http://localhost:20128")
    return url.rstrip("/").removesuffix("/v1")


def _is_list_of_records(items: object) -> bool:
    if not isinstance(items, list):
        return False
    return all(isinstance(item, dict) and "id" in item for item in items)


def _reason_in(response: httpx.Response) -> str:
    try:
        error = response.json()["error"]
    except (ValueError, KeyError, TypeError):
        return response.reason_phrase
    if not isinstance(error, dict):
        return str(error)
    parts = [str(error.get("message"))]
    for detail in error.get("details") or []:
        parts.append(f"{detail.get('field')}: {detail.get('message')}")
    return "; ".join(parts)


class Router:
    def __init__(self, url: str, token: str = "", timeout: float = 30):
        if not (token.isascii() and token.isprintable()):
            raise OcrewError("the router's key holds a character that no key has; set it again")
        self.url = url
        self._http = httpx.Client(base_url=url, timeout=timeout, trust_env=not is_loopback(url))
        if token:
            self._http.headers["authorization"] = f"Bearer {token}"

    def _call(self, method: str, path: str, body: Json | None = None) -> Json:
        try:
            response = self._http.request(method, path, json=body)
        except httpx.HTTPError as error:
            raise OcrewError(
                f"no answer from OmniRoute at {self.url} ({error}).\n"
                "Start it, or set router_url in .ocrew/local/settings.json"
            ) from None
        if not response.is_success:
            cause = f"{method} {self.url}{path} gave {response.status_code}: {_reason_in(response)}"
            if response.status_code in (401, 403):
                raise NotAuthorised(cause)
            raise OcrewError(cause)
        try:
            value = response.json()
        except ValueError:
            value = None
        if not isinstance(value, dict):
            raise self._not_omniroute(path)
        return value

    def _not_omniroute(self, path: str) -> OcrewError:
        return OcrewError(f"{self.url}{path} does not answer as OmniRoute does; check router_url")

    def _list(self, path: str, key: str) -> list[Json]:
        """Newer routers give a `total`, and may then hand the list out in pages."""
        found: list[Json] = []
        address = path
        while True:
            page = self._call("GET", address)
            items: Any = page.get(key)
            if not _is_list_of_records(items):
                raise self._not_omniroute(path)
            found += items
            if not items or len(found) >= page.get("total", 0):
                return found
            address = str(httpx.URL(path).copy_add_param("offset", len(found)))

    def log_in(self, password: str) -> None:
        self._http.headers.pop("authorization", None)
        self._call("POST", "/api/auth/login", {"password": password})

    def models(self) -> list[Json]:
        """Targets and combos. This call alone needs no more than the inference key."""
        return self._list("/v1/models", "data")

    def combos(self) -> dict[str, Json]:
        return {combo["name"]: combo for combo in self._list("/api/combos", "combos")}

    def connections(self) -> list[Json]:
        return self._list("/api/providers", "connections")

    def models_of(self, connection_id: str) -> list[Json]:
        """Read afresh: the router's copy may be old, and it leaves out the models' limits."""
        return self._list(f"/api/providers/{connection_id}/models?refresh=true", "models")

    def compresses(self) -> bool:
        return bool(self._call("GET", "/api/settings/compression").get("enabled"))

    def create(self, combo: Json) -> None:
        self._call("POST", "/api/combos", combo)

    def update(self, combo: Json, fields: Json) -> None:
        self._call("PUT", f"/api/combos/{combo['id']}", fields)
