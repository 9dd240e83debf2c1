"""HTTP calls to one Forgejo server: the token, retries, paging and errors."""

import json
import time
from collections.abc import Iterator
from typing import Any

import httpx

from ocrew.forge.keys import without_keys
from ocrew_sync.core.errors import OcrewError

Json = dict[str, Any]

PAGE_SIZE = 50
LONGEST_PAUSE = 60
TRY_AGAIN = {429, 502, 503, 504}


class ForgeError(OcrewError):
    """The forge refused a call."""

    def __init__(self, cause: str, status: int = 0):
        super().__init__(cause)
        self.status = status


class ForgeDown(ForgeError):
    """The forge gave no usable answer; the same call may work later."""


class Forge:
    """Safe to share between threads. Redirects are not followed, so the token stays on this server."""

    def __init__(self, url: str, token: str, timeout: float = 30, attempts: int = 4):
        self.url = url
        self.attempts = attempts
        self._paused_until = 0.0
        self._http = httpx.Client(
            base_url=f"{url}/api/v1",
            headers={"Authorization": f"token {token}", "Content-Type": "application/json"},
            timeout=httpx.Timeout(timeout, connect=min(timeout, 5)),
        )

    def get(self, path: str, **query: str | int) -> Any:
        return self._decoded(self.request("GET", path, query))

    def find(self, path: str) -> Any:
        """Like `get`, with None for something that does not exist."""
        try:
            return self.get(path)
        except ForgeError as error:
            if error.status != 404:
                raise
            return None

    def send(self, method: str, path: str, **fields: object) -> Any:
        return self._decoded(self.request(method, path, content=without_keys(json.dumps(fields))))

    def each(self, path: str, **query: str | int) -> Iterator[Json]:
        """Every item of a list. Servers cap the page size silently, so a short page is not the end."""
        seen: set[int] = set()
        page = 1
        while True:
            response = self.request("GET", path, {**query, "page": page, "limit": PAGE_SIZE})
            listed = self._decoded(response) or []
            items = listed["data"] if isinstance(listed, dict) else listed
            fresh = [item for item in items if item["id"] not in seen]
            seen.update(item["id"] for item in fresh)
            yield from fresh
            if not fresh or response.headers.get("X-Total-Count") == str(len(seen)):
                return
            page += 1

    def request(
        self, method: str, path: str, query: dict[str, str | int] | None = None, content: str | None = None
    ) -> httpx.Response:
        for attempt in range(self.attempts):
            time.sleep(max(0, self._paused_until - time.monotonic()))
            pause = 0.25 * 2**attempt
            try:
                response = self._http.request(method, path, params=query, content=content)
            except httpx.RequestError as error:
                failure = "timed out" if isinstance(error, httpx.TimeoutException) else str(error)
                arrived = not isinstance(error, httpx.ConnectError | httpx.ConnectTimeout)
            else:
                if response.is_success:
                    return response
                if response.status_code not in TRY_AGAIN:
                    raise self._refusal(response)
                failure = f"{response.status_code} {response.reason_phrase}"
                arrived = response.status_code != 429
                if (asked := response.headers.get("Retry-After", "")).isdecimal():
                    pause = int(asked)
            # A POST that arrived may have been carried out, and a second one would make a duplicate.
            if (arrived and method == "POST") or pause > LONGEST_PAUSE or attempt + 1 == self.attempts:
                break
            self._paused_until = max(self._paused_until, time.monotonic() + pause)
        raise ForgeDown(f"{self.url} is not available ({without_keys(failure)}). Try again later.")

    def _decoded(self, response: httpx.Response) -> Any:
        try:
            return response.json() if response.content else None
        except ValueError:
            raise ForgeDown(f"{self.url} does not answer like Forgejo. Check the address.") from None

    def _refusal(self, response: httpx.Response) -> ForgeError:
        status = response.status_code
        if status == 401:
            return ForgeError(f"{self.url} does not accept FORGEJO_TOKEN. Create a new token there.", status)
        if response.is_redirect:
            reason = f"moved to {response.headers.get('Location')}. Use the new address or name."
        elif status == 404:
            reason = "not found, or hidden from FORGEJO_TOKEN."
        else:
            try:
                reason = str(response.json()["message"]) or response.reason_phrase
            except (ValueError, KeyError, TypeError):
                reason = response.reason_phrase
        call = f"{response.request.method} {response.request.url.path}"
        return ForgeError(without_keys(f"{call}: {status}, {reason}"), status)
