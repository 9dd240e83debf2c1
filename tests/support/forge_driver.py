"""What the drivers of Gitea and of the GitHub stand-in have in common."""

import itertools

import httpx


class ForgeDriver:
    """`url` is the server, and `token` its administrator's."""

    def __init__(self, url, api_path):
        self.url = url
        self.token = ""
        self.http = httpx.Client(base_url=url + api_path, timeout=120)
        self._numbers = itertools.count(1)

    def call(self, method, path, token=None, **fields):
        headers = {"Authorization": f"token {token or self.token}"}
        return self.http.request(method, path, headers=headers, json=fields or None)

    def api(self, method, path, token=None, **fields):
        """The decoded reply of a call that must succeed."""
        response = self.call(method, path, token, **fields)
        assert response.is_success, f"{method} {path}: {response.status_code} {response.text}"
        return response.json() if response.content else None

    def git_options(self):
        return "-c", f"http.{self.url}/.extraHeader=Authorization: token {self.token}"
