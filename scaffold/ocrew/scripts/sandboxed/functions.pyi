"""What a script may use. Its checks hold it to these types before it starts."""

from typing import Any, Literal, TypedDict

class Tests(TypedDict):
    passed: bool
    output: str

class Gates(TypedDict):
    tests: bool
    review: bool
    paths: list[str]

class Finding(TypedDict):
    id: str
    path: str
    line: int
    message: str
    status: Literal["blocking", "minor", "dismissed"]
    reporters: int
    author: Any
    decided: bool

class Budget(TypedDict):
    preset: str
    left: int
    tokens_left: int
    fix_rounds: int

class Roles(TypedDict):
    authors: list[str]
    researcher: str
    tester: str
    reviewer: str
    committer: str

args: str
roles: Roles

# A role or a prompt often comes out of a dict of mixed values, which a checker cannot tell apart.
async def agent(role: Any, prompt: Any, schema: Any = None, tier: Any = None, paths: Any = None) -> Any: ...
async def parallel(calls: Any, at_once: int | None = None) -> list[Any]: ...
async def pipeline(items: Any, *stages: Any, at_once: int | None = None) -> list[Any]: ...
async def test() -> Tests: ...
def is_done(reply: Any) -> bool: ...
def gates() -> Gates: ...
def findings() -> list[Finding]: ...
def budget() -> Budget: ...
def phase(name: Any) -> None: ...
