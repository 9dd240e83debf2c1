"""HTTP calls to one server: the token, retries, rate limits and errors."""

import json
import logging
import time
from collections.abc import Mapping
from typing import Any, NamedTuple

import httpx

from ocrew.forge.errors import ForgeDown, ForgeError
from ocrew.forge.keys import Token

Json = dict[str, Any]
Query = Mapping[str, str | int]

OUTAGES = {502, 503, 504}
ABSENT = {404, 410}
LONGEST_OUTAGE_PAUSE = 60
LONGEST_SILENT_WAIT = 10


class Patience(NamedTuple):
    """How long to keep trying. Times are in seconds, and `longest_wait` is for a rate limit to end."""

    timeout: float
    attempts: int
    longest_wait: float


# GitHub's limits last up to an hour.
PATIENT = Patience(timeout=30, attempts=4, longest_wait=3700)
# An agent is waiting, and OpenCode gives up on a tool after a minute.
HURRIED = Patience(timeout=10, attempts=2, longest_wait=20)


class Setback(NamedTuple):
    """A temporary failure, after which the call is tried again in `pause` seconds."""

    cause: str
    pause: float
    may_have_arrived: bool = False
    is_limit: bool = False


class Api:
    """Safe to share between threads. Redirects are not followed, so the token stays on this server."""

    product = "a forge"

    def __init__(self, url: str, token: Token, patience: Patience, headers: Mapping[str, str] | None = None):
        self.url = url
        self.token = token
        self.patience = patience
        self._paused_until = 0.0
        self._http = httpx.Client(
            base_url=url,
            headers={
                "Authorization": f"token {token.value}",
                "Content-Type": "application/json",
                **(headers or {}),
            },
            timeout=httpx.Timeout(patience.timeout, connect=min(patience.timeout, 5)),
        )

    def get(self, path: str, **query: str | int) -> Any:
        return self.decoded(self.request("GET", path, query))

    def find(self, path: str, **query: str | int) -> Any:
        """Like `get`, with None for something that does not exist."""
        try:
            return self.get(path, **query)
        except ForgeError as error:
            if error.status not in ABSENT:
                raise
            return None

    def peek(self, path: str, **query: str | int) -> Any:
        """Like `find`, also with None for something that this token may not see."""
        try:
            return self.find(path, **query)
        except ForgeError as error:
            if error.status != 403:
                raise
            return None

    def send(self, method: str, path: str, /, **fields: object) -> Any:
        content = None
        if fields:
            content = self.token.hidden_in(json.dumps(fields))
        return self.decoded(self.request(method, path, content=content))

    def request(
        self,
        method: str,
        path: str,
        query: Query | None = None,
        content: str | None = None,
        accept: str = "",
        may_redirect: bool = False,
    ) -> httpx.Response:
        request = self._http.build_request(method, path, params=query, content=content)
        if accept:
            request.headers["Accept"] = accept
        for attempt in range(self.patience.attempts):
            self.wait_until(self._paused_until)
            outcome = self._attempt(request, attempt)
            if isinstance(outcome, httpx.Response):
                if outcome.is_success or (may_redirect and outcome.is_redirect):
                    return outcome
                raise self._refusal(outcome)
            setback = outcome
            # A POST that arrived may have been carried out, and a second one would make a duplicate.
            if setback.may_have_arrived and method == "POST":
                break
            is_last = attempt + 1 == self.patience.attempts
            if not setback.is_limit and (is_last or setback.pause > LONGEST_OUTAGE_PAUSE):
                break
            self._paused_until = max(self._paused_until, time.monotonic() + setback.pause)
        cause = self.token.hidden_in(setback.cause)
        raise ForgeDown(f"{self.url} is not available ({cause}). Try again later.")

    def wait_until(self, moment: float) -> None:
        seconds = moment - time.monotonic()
        if seconds > self.patience.longest_wait:
            raise ForgeDown(f"{self.url} takes no more calls for {seconds:.0f} seconds. Try again later.")
        if seconds > LONGEST_SILENT_WAIT:
            logging.getLogger(__name__).warning("ocrew: waiting %.0f seconds for %s", seconds, self.url)
        if seconds > 0:
            time.sleep(seconds)

    def transmit(self, request: httpx.Request) -> httpx.Response:
        return self._http.send(request)

    def limit_in(self, response: httpx.Response, attempt: int) -> float | None:
        """The seconds to wait, if the response tells of a rate limit."""
        if response.status_code != 429:
            return None
        return _pause(response, attempt)

    def _attempt(self, request: httpx.Request, attempt: int) -> httpx.Response | Setback:
        try:
            response = self.transmit(request)
        except httpx.RequestError as error:
            cause = str(error)
            if isinstance(error, httpx.TimeoutException):
                cause = "timed out"
            connected = not isinstance(error, httpx.ConnectError | httpx.ConnectTimeout)
            return Setback(cause, _backoff(attempt), may_have_arrived=connected)
        status = f"{response.status_code} {response.reason_phrase}"
        if (pause := self.limit_in(response, attempt)) is not None:
            return Setback(f"{status}, a rate limit", pause, is_limit=True)
        if response.status_code in OUTAGES:
            return Setback(status, _pause(response, attempt), may_have_arrived=True)
        return response

    def decoded(self, response: httpx.Response) -> Any:
        if not response.content:
            return None
        try:
            return response.json()
        except ValueError:
            raise ForgeDown(f"{self.url} does not answer like {self.product}. Check the address.") from None

    def reason_in(self, response: httpx.Response) -> str:
        try:
            return str(response.json()["message"]) or response.reason_phrase
        except (ValueError, KeyError, TypeError):
            return response.reason_phrase

    def _refusal(self, response: httpx.Response) -> ForgeError:
        status = response.status_code
        if status == 401:
            return ForgeError(f"{self.url} does not accept {self.token.source}. Create a new token.", status)
        if response.is_redirect:
            reason = f"moved to {response.headers.get('Location')}. Use the new address or name."
        elif status == 404:
            reason = f"not found, or hidden from {self.token.source}."
        else:
            reason = self.reason_in(response)
        call = f"{response.request.method} {response.request.url.path}"
        return ForgeError(self.token.hidden_in(f"{call}: {status}, {reason}"), status)


def _backoff(attempt: int) -> float:
    return 0.25 * 2.0**attempt


def _pause(response: httpx.Response, attempt: int) -> float:
    asked = response.headers.get("Retry-After", "")
    if asked.isdecimal():
        return int(asked)
    return _backoff(attempt)
