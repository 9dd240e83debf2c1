"""HTTP calls to GitHub: its addresses, pages, rate limits and token scopes."""

import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import urlsplit

import httpx

from ocrew.forge.backends.http import Json, Patience
from ocrew.forge.backends.shared import PagedApi
from ocrew.forge.errors import ForgeDown
from ocrew.forge.keys import Token
from ocrew_sync.project.origin import is_github_cloud

HEADERS = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}
PAGE_SIZE = 100
# GitHub's documented limits on creating content. The first also keeps to its 80 writes a minute.
SECONDS_BETWEEN_WRITES = 1.0
WRITES_AN_HOUR = 500
SECONDS_FOR_UNSTATED_LIMIT = 60


def api_url(url: str) -> str:
    if is_github_cloud(url):
        return f"https://api.{urlsplit(url).netloc}"
    return f"{url}/api/v3"


class GitHubApi(PagedApi):
    product = "GitHub"

    def __init__(self, url: str, token: Token, patience: Patience, sharers: int):
        super().__init__(api_url(url), token, patience, HEADERS)
        self._sharers = sharers
        self._one_writer = threading.Lock()
        self._writes: deque[float] = deque(maxlen=max(1, WRITES_AN_HOUR // sharers))
        self._last_headers: httpx.Headers | None = None

    def _header(self, name: str) -> str | None:
        """A header that describes the server or the token. Every reply has these, so the last one serves."""
        headers = self._last_headers or self.request("GET", "/meta").headers
        value: str | None = headers.get(name)
        return value

    def is_enterprise_server(self) -> bool:
        return self._header("X-GitHub-Enterprise-Version") is not None

    def scopes(self) -> set[str] | None:
        """None for a fine-grained token or an app's, whose rights GitHub does not tell."""
        listed = self._header("X-OAuth-Scopes")
        if listed is None or self.token.value.startswith(("github_pat_", "ghs_", "ghu_")):
            return None
        return set(listed.replace(",", " ").split())

    def transmit(self, request: httpx.Request) -> httpx.Response:
        # Enterprise Server has no limits unless its administrator sets some, and those are waited out.
        if request.method == "GET" or self.is_enterprise_server():
            response = super().transmit(request)
        else:
            response = self._write_in_turn(request)
        if response.is_success:
            self._last_headers = response.headers
        return response

    def _write_in_turn(self, request: httpx.Request) -> httpx.Response:
        with self._one_writer:
            if self._writes:
                self.wait_until(self._writes[-1] + SECONDS_BETWEEN_WRITES * self._sharers)
            if len(self._writes) == self._writes.maxlen:
                self.wait_until(self._writes[0] + 3600)
            # The write before this one may have met a limit.
            self.wait_until(self._paused_until)
            try:
                return super().transmit(request)
            finally:
                self._writes.append(time.monotonic())

    def limit_in(self, response: httpx.Response, attempt: int) -> float | None:
        if response.status_code not in (403, 429):
            return None
        headers = response.headers
        if headers.get("Retry-After", "").isdecimal():
            return int(headers["Retry-After"])
        if headers.get("X-RateLimit-Remaining") == "0" and headers.get("X-RateLimit-Reset", "").isdecimal():
            return max(0, int(headers["X-RateLimit-Reset"]) - time.time()) + 1
        if response.status_code == 429 or "rate limit" in response.text.lower():
            return SECONDS_FOR_UNSTATED_LIMIT * 2.0**attempt
        return None

    def reason_in(self, response: httpx.Response) -> str:
        """A 422 says only "Validation Failed" in its message, and a 403 names the right in a header."""
        parts = [super().reason_in(response)]
        with suppress(ValueError, KeyError, TypeError):
            for error in response.json()["errors"]:
                if isinstance(error, str):
                    parts.append(error)
                else:
                    parts.append(error.get("message") or f"{error['field']}: {error['code']}")
        if response.status_code == 403 and (rights := response.headers.get("X-Accepted-GitHub-Permissions")):
            parts.append(f"{self.token.source} needs {rights}")
        return "; ".join(parts)

    def each(self, path: str, within: str = "", /, **query: str | int) -> Iterator[Json]:
        """Pages are asked for by number, so that no address in a reply decides where the token goes."""
        page = 1
        while True:
            response = self.request("GET", path, {**query, "page": page, "per_page": PAGE_SIZE})
            reply = self.decoded(response)
            if within:
                reply = reply[within]
            yield from reply
            if "next" not in response.links:
                return
            page += 1

    def download(self, path: str) -> str:
        """GitHub answers with a signed address on another host, which must not get the token."""
        response = self.request("GET", path, may_redirect=True)
        if not response.is_redirect:
            return response.text
        address = response.url.join(response.headers["Location"])
        try:
            stored = httpx.get(address, timeout=self.patience.timeout, follow_redirects=True)
            return stored.raise_for_status().text
        except httpx.HTTPError:
            raise ForgeDown(f"{address.host} did not give the file. Try again later.") from None
